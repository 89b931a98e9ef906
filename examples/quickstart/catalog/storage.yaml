apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buckets.storage.example.com
spec:
  group: storage.example.com
  names: {kind: Bucket, plural: buckets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A store of objects.
          type: object
          properties:
            spec:
              type: object
              properties:
                versioned: {type: boolean}
                keyRef:
                  description: The key that encrypts it.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: vault.example.com}
                    kind: {type: string, default: Key}
                    name: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fileshares.storage.example.com
spec:
  group: storage.example.com
  names: {kind: FileShare, plural: fileshares}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A network file system.
          type: object
          properties:
            spec:
              type: object
              properties:
                sizeGiB: {type: integer, minimum: 1}
                networkRef:
                  description: The network to join.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: VirtualNetwork}
                    name: {type: string}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: networks.overlay.test}
spec:
  group: overlay.test
  names: {kind: Network, plural: networks}
  scope: Cluster
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.overlay.test}
spec:
  group: overlay.test
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                networkRef: &reference
                  type: object
                  properties:
                    group: {type: string, default: overlay.test}
                    kind: {type: string, default: Network}
                    name: {type: string}
                example.com/backupRef: *reference
                byRegion: {type: object, additionalProperties: *reference}
                replicas:
                  type: array
                  items: {type: object, properties: {networkRef: *reference}}
                users:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, role: {type: string}}
                flags:
                  type: array
                  items: {type: object, properties: {name: {type: string}}}
    # Here the reference is a string, which a path to networkRef/name would trip over.
    - name: v1alpha1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {networkRef: {type: string}}}

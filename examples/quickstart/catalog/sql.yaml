apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servers.sql.example.com
spec:
  group: sql.example.com
  names: {kind: Server, plural: servers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A managed SQL server.
          type: object
          properties:
            spec:
              type: object
              properties:
                version: {type: string}
                storageGiB: {type: integer, minimum: 1}
                networkRef:
                  description: The network to join.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: VirtualNetwork}
                    name: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.sql.example.com
spec:
  group: sql.example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A database on a server.
          type: object
          properties:
            spec:
              type: object
              properties:
                collation: {type: string}
                serverRef:
                  description: The server that holds it.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: sql.example.com}
                    kind: {type: string, default: Server}
                    name: {type: string}

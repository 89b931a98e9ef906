apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servers.sql.example.com
  labels: {tier: data}
  annotations:
    cert-manager.io/inject-ca-from: system/serving-cert
    example.com/maintainer: Zoë & co <sql@example.com>
spec:
  group: sql.example.com
  names: {kind: Server, plural: servers, shortNames: [srv], categories: [sql]}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: system, name: webhook, path: /convert}
  versions:
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: use v1
      schema: {openAPIV3Schema: {type: object}}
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
                description: {type: string, description: Free text.}
                backups: {type: string, enum: [on, off]}
                quota: {type: integer, default: 9007199254740993}
                load: {type: number, maximum: 0.75}
                networkRef:
                  type: object
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: Network}
                    name: {type: string}
                keyRef:
                  description: A reference to a vault.example.com/Key resource.
                  type: object
                  properties:
                    name: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.sql.example.com}
spec:
  group: sql.example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: projects.core.example.com}
spec:
  group: core.example.com
  names: {kind: Project, plural: projects}
  scope: Cluster
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: networks.network.example.com}
spec:
  group: network.example.com
  names: {kind: Network, plural: networks}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: keys.vault.example.com}
spec:
  group: vault.example.com
  names: {kind: Key, plural: keys}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.messaging.example.com}
spec:
  group: messaging.example.com
  names: {kind: Queue, plural: queues}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: topics.messaging.example.com}
spec:
  group: messaging.example.com
  names: {kind: Topic, plural: topics}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}

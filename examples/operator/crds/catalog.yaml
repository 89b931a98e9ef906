name: example-operator
version: 1.2.0
tolerant: true
groups:
  - name: network
    description: Virtual networks
    crds: [network.example.com/*]
  - name: sql
    description: Database servers
    crds: [sql.example.com/*]
  - name: storage
    description: Buckets
    crds: [storage.example.com/*]
  - name: messaging
    description: Queues, in two versions
    crds: [messaging.example.com/*]

apiVersion: crdset.io/v1
kind: Catalog
name: frozen-operator
version: 1.10.0
infer: true
groups:
  - name: core
    crds: [core.example.com/Project]
    default: true
  - name: sql
    description: SQL servers and databases
    crds: [sql.example.com/*]
    condition: sql.enabled,global.sql
    aliases: [db]
  - name: queues
    crds: [queues.messaging.example.com]
    deprecated: {message: Queues are retired., replacedBy: messaging.example.com/Topic, removedIn: 2.0.0}
dependencies:
  - from: sql
    requires: [core]
  - from: sql.example.com/Database
    requires: [sql.example.com/Server]
    recommends: [messaging.example.com/Topic]
  - from: servers.sql.example.com
    ignore: [vault.example.com/*]
    needs: [cert-manager.io/v1/Certificate]

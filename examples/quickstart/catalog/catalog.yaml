# An invented cloud. Fields such as a Server's networkRef add inferred edges to those below.
name: sample-operator
version: 1.0.0
groups:
  - name: core
    description: What every user needs
    crds: [core.example.com]
    default: true
  - name: sql
    description: SQL servers and databases
    crds: [sql.example.com]
    condition: sql.enabled
    aliases: [db]
  - name: storage
    description: Buckets and file shares
    crds: [storage.example.com]
    condition: storage.enabled
  - name: compute
    description: Machines and their disks
    crds: [compute.example.com]
    condition: compute.enabled
  - name: queues
    crds: [messaging.example.com/Queue]
    deprecated: {replacedBy: messaging.example.com/Topic, removedIn: 2.0.0}
dependencies:
  - from: [sql, storage, compute]
    requires: [core]
  - from: sql.example.com/Database
    requires: [sql.example.com/Server]
  - from: sql.example.com/Server
    recommends: [vault.example.com/Key]
  - from: vault.example.com/Key
    requires: [vault.example.com/KeyRing]
  - from: compute.example.com/Machine
    requires: [compute.example.com/Disk]
  # A cycle: these three come together.
  - from: compute.example.com/Disk
    requires: [compute.example.com/Image]
  - from: compute.example.com/Image
    requires: [compute.example.com/Snapshot]
  - from: compute.example.com/Snapshot
    requires: [compute.example.com/Disk]

apiVersion: overlay.test/v1
kind: Network
metadata: {name: main}
---
apiVersion: overlay.test/v1
kind: Database
metadata: {name: orders}
spec:
  networkRef: {name: main}
  example.com/backupRef: {name: main}
  byRegion: {north: {name: main}}
  replicas: [{networkRef: {name: main}}, {networkRef: {name: elsewhere}}]
  users: [{name: ann, role: reader}, {name: bob, role: reader}]
  flags: [{name: old}]
---
apiVersion: overlay.test/v1alpha1
kind: Database
metadata: {name: legacy}
spec: {networkRef: main}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "app:1"}, {name: proxy, image: "proxy:1"}]

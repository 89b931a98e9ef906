apiVersion: overlay.test/v1
kind: Database
metadata: {name: orders}
spec:
  users: [{name: ann, role: admin}]
  flags: [{name: new}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers: [{name: app, image: "app:2"}]

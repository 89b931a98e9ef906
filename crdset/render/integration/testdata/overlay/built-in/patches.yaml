apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, finalizers: [new]}
spec:
  template:
    spec:
      initContainers: [{name: new}]
      containers:
        - name: app
          args: [new]
          env: [{name: A, value: new}]
          ports: [{containerPort: 53, protocol: UDP, name: new}]
          volumeMounts: [{mountPath: /new}]
      volumes: [{name: new}]
      imagePullSecrets: [{name: new}]
      tolerations: [{key: new}]
      topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, maxSkew: 2}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app, image: new}]}}}}}
---
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {ports: [{port: 53, protocol: UDP, name: new}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: a}
secrets: [{name: new}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: new}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: a, finalizers: [new]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a}
rules: [{verbs: [new]}]

apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, finalizers: [kept]}
spec:
  template:
    spec:
      initContainers: [{name: kept}]
      containers:
        - name: app
          args: [old]
          env: [{name: kept}, {name: A, value: old}]
          ports: [{containerPort: 53, protocol: TCP, name: kept}, {containerPort: 53, protocol: UDP}]
          volumeMounts: [{mountPath: /kept}]
        - name: kept
      volumes: [{name: kept}]
      imagePullSecrets: [{name: kept}]
      tolerations: [{key: old}]
      topologySpreadConstraints:
        - {topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: kept}}}
        - {topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app}, {name: kept}]}}}}}
---
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {ports: [{port: 53, protocol: TCP, name: kept}, {port: 53, protocol: UDP}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: a}
secrets: [{name: kept}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: kept}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: a, finalizers: [kept]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a}
rules: [{verbs: [old]}]

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projects.core.example.com
spec:
  group: core.example.com
  names: {kind: Project, plural: projects}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A project holds resources and pays for them.
          type: object
          properties:
            spec:
              type: object
              properties:
                billingAccount: {type: string}

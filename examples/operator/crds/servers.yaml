apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servers.sql.example.com
spec:
  group: sql.example.com
  scope: Namespaced
  names:
    kind: Server
    plural: servers
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                network:
                  type: string
                  description: The name of a VirtualNetwork in the same namespace.
                backups:
                  type: boolean
                  description: Whether the operator makes a place for the backups of this server.
            status:
              type: object
              properties:
                phase:
                  type: string

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: keyrings.vault.example.com
spec:
  group: vault.example.com
  names: {kind: KeyRing, plural: keyrings}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A set of keys in one region.
          type: object
          properties:
            spec:
              type: object
              properties:
                region: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: keys.vault.example.com
spec:
  group: vault.example.com
  names: {kind: Key, plural: keys}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: An encryption key.
          type: object
          properties:
            spec:
              type: object
              properties:
                rotationDays: {type: integer, minimum: 1}

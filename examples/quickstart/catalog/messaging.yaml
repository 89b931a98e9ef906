apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topics.messaging.example.com
spec:
  group: messaging.example.com
  names: {kind: Topic, plural: topics}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A stream of messages.
          type: object
          properties:
            spec:
              type: object
              properties:
                partitions: {type: integer, minimum: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.messaging.example.com
spec:
  group: messaging.example.com
  names: {kind: Queue, plural: queues}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A queue with one consumer.
          type: object
          properties:
            spec:
              type: object
              properties:
                maxMessages: {type: integer, minimum: 1}

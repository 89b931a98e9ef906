apiVersion: crdset.io/v1
kind: Selection
include: [queues, vault.example.com/Key]
exclude: [messaging.example.com/Topic]
defaults: false
recommends: false
values: {sql: {enabled: true}}
overrides:
  webhookService: {namespace: ops, name: converter, port: 8443}
  injectCAFrom: ops/serving-cert
  labels: {team: platform}
  annotations: {example.com/contact: platform@example.com}

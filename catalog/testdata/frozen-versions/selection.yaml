include: ["*"]
overrides:
  clear: [webhook, injectCAFrom, labels, annotations]
  versions: newest
  keepVersions: [messaging.example.com/v1beta1/Queue]

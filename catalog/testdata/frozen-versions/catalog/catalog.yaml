name: frozen-operator
version: 3.0.0
tolerant: true
acceptLossyVersions: [messaging.example.com/Queue]

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualnetworks.network.example.com
spec:
  group: network.example.com
  names: {kind: VirtualNetwork, plural: virtualnetworks, shortNames: [vnet]}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A private network.
          type: object
          properties:
            spec:
              type: object
              properties:
                cidr: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subnets.network.example.com
spec:
  group: network.example.com
  names: {kind: Subnet, plural: subnets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: An address range of a network.
          type: object
          properties:
            spec:
              type: object
              properties:
                cidr: {type: string}
                networkRef:
                  description: The network to join.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: VirtualNetwork}
                    name: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancers.network.example.com
spec:
  group: network.example.com
  names: {kind: LoadBalancer, plural: loadbalancers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A public address that spreads traffic.
          type: object
          properties:
            spec:
              type: object
              properties:
                port: {type: integer, minimum: 1}
                subnetRef:
                  description: The subnet of the back ends.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: Subnet}
                    name: {type: string}

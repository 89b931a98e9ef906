apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.compute.example.com
spec:
  group: compute.example.com
  names: {kind: Machine, plural: machines}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A virtual machine.
          type: object
          properties:
            spec:
              type: object
              properties:
                cores: {type: integer, minimum: 1}
                subnetRef:
                  description: The subnet of its address.
                  type: object
                  required: [name]
                  properties:
                    group: {type: string, default: network.example.com}
                    kind: {type: string, default: Subnet}
                    name: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: disks.compute.example.com
spec:
  group: compute.example.com
  names: {kind: Disk, plural: disks}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A block device, empty or made from an image.
          type: object
          properties:
            spec:
              type: object
              properties:
                sizeGiB: {type: integer, minimum: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: images.compute.example.com
spec:
  group: compute.example.com
  names: {kind: Image, plural: images}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A bootable image, made from a snapshot.
          type: object
          properties:
            spec:
              type: object
              properties:
                family: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: snapshots.compute.example.com
spec:
  group: compute.example.com
  names: {kind: Snapshot, plural: snapshots}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A copy of a disk at one moment.
          type: object
          properties:
            spec:
              type: object
              properties:
                retentionDays: {type: integer, minimum: 1}

namePrefix: prod-
namespace: default
resources: [objects.yaml, base]
components: [base/components/sql]
patches: [{path: patches.yaml}]

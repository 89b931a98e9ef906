name: overlay
groups:
  - {name: core, crds: [overlay.test/Network], default: true}
  - {name: sql, crds: [overlay.test/Database], condition: sql.enabled}

package integration_test

import (
	"testing"
)

func TestExportReproducesWhatAnyoneInstalled(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	const head = "apiVersion: crdset.io/v1\nkind: Selection\n"
	check(t, "export of an empty cluster", ok(head+"defaults: false\n"), run(t, "export -c catalog", ""))

	const selection = " -c catalog sql Topic --exclude vnet"
	mustRun(t, "install --name someone-else"+selection)
	c.Take()
	exported := run(t, "export -c catalog", "")
	check(t, "export", ok(head+"⋮"), exported)
	check(t, "its closure", ok(mustRun(t, "resolve -o name"+selection)), run(t, "resolve -c catalog -f - -o name", exported.Stdout))
	c.wantNoWrite(t)
}

func TestExportWarnsOfAMissingRequirement(t *testing.T) {
	scratch(t, nil)
	newCluster(t)
	mustRun(t, "install -c catalog/vault.yaml --name partial Key")
	check(t, "export", outcome{0, "apiVersion: crdset.io/v1\n⋮", "warning: keyrings.vault.example.com is not on the cluster, but is in the closure: …\n⋮"},
		run(t, "export -c catalog", ""))
}

package integration_test

import (
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestList(t *testing.T) {
	scratch(t, files{"plain/widget.yaml": crdFile(t, testcrd.New("a.example.com", "Widget")), "plain/notes.txt": "hello"})
	runSteps(t, []step{
		{name: "shows declared groups, then API groups", args: "list -c catalog", want: ok(`
GROUP                  CRDS  DEFAULT  CONDITION        DESCRIPTION
core                   1     yes                       What every user needs
sql                    2     no       sql.enabled      SQL servers and databases (also db)
storage                2     no       storage.enabled  Buckets and file shares
compute                4     no       compute.enabled  Machines and their disks
queues                 1     no                        (deprecated, to be removed in 2.0.0; use messaging.example.com/Topic)
compute.example.com    4     no
⋮vault.example.com      2     no
`)},
		{name: "leaves out empty columns, and files that are no CRDs", args: "list -c plain", want: ok("GROUP          CRDS  DEFAULT\na.example.com  1     no\n")},
		{name: "which lint lists", args: "lint -c plain", want: ok("info: plain/notes.txt: skipped: …\n⋮")},
		{name: "shows a term's CRDs, without their dependencies", args: "list -c catalog sql", want: ok(`
CRD                        KIND      SCOPE       VERSIONS
databases.sql.example.com  Database  Namespaced  v1
servers.sql.example.com    Server    Namespaced  v1
2 of 16 CRDs
`)},
		{name: "prints JSON", args: "list -c catalog Server -o json", want: ok(`{
  "name": "sample-operator",
  "version": "1.0.0",
  "groups": [
⋮      "name": "sql",
⋮  "crds": [
    {
      "name": "servers.sql.example.com",
      "group": "sql.example.com",
      "kind": "Server",
      "scope": "Namespaced",
      "versions": [
        {
          "name": "v1",
          "served": true,
          "storage": true,
          "deprecated": false
        }
      ]
    }
  ]
}
`)},
		{name: "refuses an unknown term", args: "list -c catalog sqll", want: refusedInput(`"sqll" matches nothing…`)},
	})
}

func TestDependents(t *testing.T) {
	scratch(t, nil)
	runSteps(t, []step{
		{name: "shows how each depends", args: "dependents -c catalog Key", want: ok(`
CRD                          DEPENDENCY
buckets.storage.example.com  recommends it (spec.keyRef)
servers.sql.example.com      recommends it
2 of 16 CRDs
`)},
		{name: "follows requirements", args: "dependents -c catalog Image", want: ok(`
CRD                            DEPENDENCY
disks.compute.example.com      requires it
machines.compute.example.com   requires it through others
snapshots.compute.example.com  requires it through others
3 of 16 CRDs
`)},
		{name: "leaves a group's own members out", args: "dependents -c catalog vault.example.com", want: ok(`
CRD                          DEPENDENCY
buckets.storage.example.com  recommends keys.vault.example.com (spec.keyRef)
servers.sql.example.com      recommends keys.vault.example.com
2 of 16 CRDs
`)},
		{name: "prints names alone", args: "dependents -c catalog Server -o name", want: ok("databases.sql.example.com\n")},
		{name: "may find none", args: "dependents -c catalog Database", want: ok("0 of 16 CRDs\n")},
		{name: "refuses an empty argument", args: "dependents -c catalog ''", want: refusedInput("the argument is empty; name a CRD")},
	})
}

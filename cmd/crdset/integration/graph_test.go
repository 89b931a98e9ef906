package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestGraph(t *testing.T) {
	scratch(t, nil)
	runSteps(t, []step{
		{name: "draws kinds in their API groups, and marks the selection", args: "graph -c catalog Key --no-defaults", want: ok(`digraph {
⋮  subgraph cluster_0 {
    label="vault.example.com";
    "keyrings.vault.example.com" [label="KeyRing", tooltip="keyrings.vault.example.com"];
    "keys.vault.example.com" [label="Key", tooltip="keys.vault.example.com", fillcolor=gold, penwidth=2];
  }
  "keys.vault.example.com" -> "keyrings.vault.example.com";
}
`)},
		{name: "draws Mermaid", args: "graph -c catalog Key --no-defaults -o mermaid", want: ok(`
flowchart LR
  subgraph c0["vault.example.com"]
    n0["KeyRing"]
    n1["Key"]
  end
  n1 --> n0
  classDef marked …
  class n1 marked
`)},
		{name: "marks nothing in a whole catalog", args: "graph -c catalog -o mermaid", want: ok("flowchart LR\n⋮  n… n…\n")},
		{name: "lists from, to and strength", args: "graph -c catalog Server --exclude Key -o tsv", want: ok(
			"servers.sql.example.com\tprojects.core.example.com\trequires\nservers.sql.example.com\tvirtualnetworks.network.example.com\trecommends\n")},
		{name: "covers the whole catalog with no selection, and warns of nothing", args: "graph -c catalog -o tsv", want: ok(mustRun(t, "graph -c catalog -o tsv *"))},
		{name: "takes a setting as a selection", args: "graph -c catalog -o tsv --set sql.enabled=true", want: ok(mustRun(t, "graph -c catalog -o tsv sql"))},
	})
}

func TestGraphOfADenseCatalogGrowsWithItsCRDs(t *testing.T) {
	const size = 40
	dense := files{"dense/catalog.yaml": "dependencies: [{from: a.example.com, requires: [a.example.com]}]\n"}
	for i := range size {
		dense["dense/crds.yaml"] += crdFile(t, testcrd.New("a.example.com", fmt.Sprint("Kind", i)))
	}
	scratch(t, dense)
	if arrows := strings.Count(mustRun(t, "graph -c dense"), " -> "); arrows != 2*size {
		t.Errorf("DOT has %d arrows, want %d", arrows, 2*size)
	}
	if edges := strings.Count(mustRun(t, "graph -c dense -o tsv"), "\n"); edges != size*(size-1) {
		t.Errorf("TSV has %d edges, want all %d", edges, size*(size-1))
	}
}

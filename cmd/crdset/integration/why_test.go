package integration_test

import (
	"testing"
)

func TestWhy(t *testing.T) {
	scratch(t, files{"selection.yaml": "include: [sql]\n"})
	runSteps(t, []step{
		{name: "shows the chain", args: "why KeyRing -c catalog --include sql", want: ok(`
servers.sql.example.com (selected by sql)
  recommends keys.vault.example.com
    requires keyrings.vault.example.com
`)},
		{name: "shows the field of an inferred edge", args: "why vnet -c catalog -f selection.yaml", want: ok(`
servers.sql.example.com (selected by sql)
  recommends virtualnetworks.network.example.com (spec.networkRef)
`)},
		{name: "names a default group", args: "why Project -c catalog", want: ok("projects.core.example.com (default group core)\n")},
		{name: "covers the members of a group that are in", args: "why sql -c catalog --include Server", want: ok("servers.sql.example.com (selected by Server)\n")},
		{name: "fails for a CRD that is not in", args: "why Key -c catalog", want: failed("Key is not in this selection's closure; give the selection with --include or -f")},
		{name: "refuses an unknown CRD", args: "why Kye -c catalog", want: refusedInput(`"Kye" matches nothing in the catalog…`)},
		{name: "refuses an empty argument", args: "why '' -c catalog", want: refusedInput("the argument is empty; name a CRD")},
	})
}

func TestWhyNamesTheController(t *testing.T) {
	scratch(t, files{"edges.yaml": "dependencies:\n  - {controller: topic, from: messaging.example.com/Topic, requires: [messaging.example.com/Queue]}\n"})
	const topics = " -c catalog/messaging.yaml --catalog-file edges.yaml --include Topic"
	runSteps(t, []step{
		{name: "in text", args: "why Queue" + topics, want: ok("⋮  requires queues.messaging.example.com (controller topic)\n")},
		{name: "in JSON", args: "resolve -o json" + topics, want: ok("⋮…\"strength\": \"requires\",\n…\"controller\": \"topic\"\n⋮")},
	})
}

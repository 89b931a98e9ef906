package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestLint(t *testing.T) {
	widget, gadget := testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Gadget")
	gadget.Spec.Names.ShortNames = []string{"widget"}
	catalogs := files{
		"clash.yaml": crdFile(t, widget, gadget),
		"twins.yaml": crdFile(t, widget, testcrd.New("b.example.com", "Widget")),
	}
	for i := range 12 {
		kind := fmt.Sprintf("Kind%c", 'A'+i)
		catalogs["many.yaml"] += crdFile(t, testcrd.New("a.example.com", kind), testcrd.New("b.example.com", kind))
	}
	scratch(t, catalogs)
	const ambiguous = "warning: …kubectl get…\n"
	runSteps(t, []step{
		{name: "passes the sample in silence", args: "lint -c catalog", want: ok("16 CRDs: 0 errors, 0 warnings\n")},
		{name: "prints an empty list, not null", args: "lint -c catalog -o json", want: ok("{\n  \"findings\": []\n}\n")},
		{name: "passes with a warning", args: "lint -c twins.yaml", want: ok("warning: …widgets.a.example.com…widgets.b.example.com…\n2 CRDs: 0 errors, 1 warning\n")},
		{name: "fails on an error", args: "lint -c clash.yaml", want: outcome{1, "error: …widget…\n2 CRDs: 1 error, 0 warnings\n", "error: the catalog has 1 error\n"}},
		{name: "fails with JSON too", args: "lint -c clash.yaml -o json", want: outcome{1, `{
  "findings": [
    {
      "severity": "error",
      "rule": "name-collision",
      "where": "…",
      "message": "…widget…"
    }
  ]
}
`, "error: the catalog has 1 error\n"}},
		{name: "sums up many of a kind", args: "lint -c many.yaml",
			want: ok(strings.Repeat(ambiguous, 10) + "warning: 2 more of the kind ambiguous-name; --all lists them\n24 CRDs: 0 errors, 12 warnings\n")},
		{name: "lists all if asked", args: "lint -c many.yaml --all", want: ok(strings.Repeat(ambiguous, 12) + "24 CRDs: 0 errors, 12 warnings\n")},
		{name: "says that a context alone checks no cluster", args: "lint -c catalog --context prod",
			want: outcome{0, "16 CRDs: 0 errors, 0 warnings\n", "warning: no cluster is checked without --cluster\n"}},
	})
}

func TestLintChecksNamesAgainstACluster(t *testing.T) {
	squatter := testcrd.New("messaging.example.com", "Subject")
	squatter.Spec.Names.ShortNames = []string{"topic"}
	scratch(t, files{"other.yaml": crdFile(t, testcrd.New("other.example.com", "Server"), squatter)})
	c := newCluster(t)
	mustRun(t, "install -c other.yaml --name other *")
	c.Take()
	runSteps(t, []step{
		{name: "passes a selection that meets nothing", args: "lint -c catalog --cluster storage", want: ok("16 CRDs: 0 errors, 0 warnings\n")},
		{name: "warns of a name in another group", args: "lint -c catalog --cluster sql",
			want: ok("warning: cluster: …servers.other.example.com…servers.sql.example.com…\n16 CRDs: 0 errors, 1 warning\n")},
		{name: "checks all with no selection, and fails on a name that is taken", args: "lint -c catalog --cluster",
			want: outcome{1, "error: cluster: …subjects.messaging.example.com…\nwarning: cluster: …\n16 CRDs: 1 error, 1 warning\n", "error: the catalog has 1 error\n"}},
	})
	c.wantNoWrite(t)
}

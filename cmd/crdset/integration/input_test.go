package integration_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestBadInputIsRefusedBeforeAnyRequest(t *testing.T) {
	widget := crdFile(t, testcrd.New("a.example.com", "Widget"))
	scratch(t, files{
		"key.yaml":              "include: [sql]\nexclud: [core]\n",
		"term.yaml":             "include:\n  - sql\n  - storag\n",
		"syntax.yaml":           "sql:\n\tenabled: true\n",
		"old.yaml":              "apiVersion: sql.example.com/v1beta1\nkind: Server\n",
		"edge/widget.yaml":      widget,
		"edge/catalog.yaml":     "name: edge\ndependencies:\n  - from: Widget\n    requires: [Gadget]\n",
		"twins/a.yaml":          widget,
		"twins/b.yaml":          crdFile(t, testcrd.New("b.example.com", "Widget")),
		"beta/widget.yaml":      strings.Replace(widget, "apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1", 1),
		"misspelt/widget.yaml":  widget,
		"misspelt/catalog.yaml": "name: misspelt\ngrups: []\n",
	})
	c := newCluster(t)
	cases := []step{
		{name: "no catalog", args: "sql", want: refusedInput("no catalog; give -c with a file, folder or archive of CRDs, a pack, or - for standard input")},
		{name: "missing catalog", args: "-c missing", want: refusedInput("… missing: …; give a file, folder …")},
		{name: "two catalog files", args: "-c catalog -c edge", want: refusedInput("…catalog/catalog.yaml…")},
		{name: "unset variable as a catalog", args: "-c catalog -c ''", want: refusedUsage("…", `invalid argument "" for "-c, --catalog" flag: it is empty`)},
		{name: "missing catalog file", args: "-c twins --catalog-file missing", want: refusedInput("…missing…")},
		{name: "failed pipe as a catalog", args: "-c -", want: refusedInput("standard input…")},
		{name: "one pipe for the catalog too", args: "-c - -f -", want: refusedInput("standard input can be read only once; give a file for the others")},
		{name: "URL as a catalog", args: "-c https://127.0.0.1/crds.yaml", want: refusedInput("…`curl -fsSL https://127.0.0.1/crds.yaml`\nhint: …`-c -`…")},
		{name: "unknown key in the catalog", args: "-c misspelt", want: refusedInput(`misspelt/catalog.yaml:2: unknown key "grups"; did you mean "groups"?`)},
		{name: "edge to nothing", args: "-c edge", want: refusedInput(`edge/catalog.yaml:4: "Gadget" matches nothing in the catalog; …`)},
		{name: "retired API", args: "-c beta", want: refusedInput("beta/widget.yaml:2: …v1beta1…; regenerate it as v1…")},
		{name: "bad name", args: "-c catalog --name a/b", want: refusedInput(`the catalog's name "a/b" cannot be a label's value; use …`)},
		{name: "bad version", args: "-c catalog --catalog-version new", want: refusedInput(`the catalog's version "new" is not a semantic version; write …`)},
		{name: "unknown term", args: "-c catalog sqll", want: refusedInput(`"sqll" matches nothing in the catalog; did you mean sql or sql.example.com?`)},
		{name: "ambiguous term", args: "-c twins --name twins Widget", want: refusedInput(`"Widget" …widgets.a.example.com…widgets.b.example.com…`)},
		{name: "excluded requirement", args: "-c catalog Machine --exclude Image", want: refusedInput("machines.compute.example.com …disks.compute.example.com…images.compute.example.com, which is excluded; drop that exclusion…")},
		{name: "missing selection", args: "-c catalog -f missing", want: refusedInput("open missing: …; name a file, or - for standard input")},
		{name: "two selections", args: "-c catalog -f key.yaml -f term.yaml", want: refusedUsage("…", `…it is already "key.yaml"; give it once…`)},
		{name: "unset variable as a selection", args: "-c catalog -f ''", want: refusedUsage("…", `invalid argument "" for "-f, --file" flag: the path is empty`)},
		{name: "unknown key in a selection", args: "-c catalog -f key.yaml", want: refusedInput(`key.yaml:2: unknown key "exclud"; did you mean "exclude"?`)},
		{name: "unknown term in a selection", args: "-c catalog -f term.yaml", want: refusedInput(`term.yaml:3: "storag" matches nothing in the catalog; did you mean storage…`)},
		{name: "bad selection in a pipe", args: "-c catalog -f -", stdin: "\nincludes: []", want: refusedInput(`standard input:2: unknown key "includes"; did you mean "include"?`)},
		{name: "bad values", args: "-c catalog --values syntax.yaml", want: refusedInput("syntax.yaml:2: …")},
		{name: "bad setting", args: "-c catalog --set sql", want: refusedInput(`"sql" is not KEY=VALUE; write it like sql.enabled=true`)},
		{name: "unserved version", args: "-c catalog --for old.yaml", want: refusedInput("a manifest uses sql.example.com/v1beta1/Server, and the catalog serves that kind as v1; change its apiVersion")},
		{name: "failed pipe", args: "-c catalog --for -", want: refusedInput("--for - holds no Kubernetes object; give objects that have apiVersion and kind")},
		{name: "one pipe twice", args: "-c catalog --for - -f -", want: refusedInput("standard input can be read only once; give a file for the others")},
	}
	for _, command := range []string{"resolve", "graph", "lint --cluster", "render yaml", "plan -o json", "install", "verify", "migrate", "prune --yes"} {
		steps := slices.Clone(cases)
		for i := range steps {
			steps[i].args = command + " " + steps[i].args
		}
		t.Run(command, func(t *testing.T) { runSteps(t, steps) })
	}
	runSteps(t, []step{
		{name: "no owner", args: "install -c twins * -o json", want: refusedInput("…the catalog has no name…\nhint: name the catalog with `--name NAME`…")},
		{name: "no concurrency", args: "install -c catalog --concurrency 0 -o json", want: refusedInput("…concurrency (0)…above zero")},
		{name: "no rate", args: "install -c catalog --rate-limit NaN", want: refusedInput("…rate limit (NaN)…above zero")},
		{name: "nothing to remove", args: "remove -c catalog '' --yes", want: refusedInput("…name the CRDs to remove")},
		{name: "unset variable as what stays", args: "prune -c catalog '' --yes", want: refusedInput("an argument is empty; name a group or a CRD, or leave it out for just the default groups")},
		{name: "unset variable as a setting", args: "prune -c catalog --set '' --yes", want: refusedInput("an argument is empty; …")},
		{name: "failed pipe as what stays", args: "prune -c catalog -f - --yes", want: refusedInput("standard input states no selection; …")},
		{name: "failed pipe as values", args: "prune -c catalog --values - --yes", stdin: "\n", want: refusedInput("standard input states no values; …")},
		{name: "not a kind", args: "wait Server", want: refusedInput(`"Server" is not GROUP/VERSION/KIND; write it like cert-manager.io/v1/Certificate`)},
	})
	if diff := cmp.Diff([]testproxy.Request(nil), c.Take()); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}

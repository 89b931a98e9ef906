package integration_test

import (
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestCatalogIsReadAsItIsPublished(t *testing.T) {
	widget, gadget := crdFile(t, testcrd.New("a.example.com", "Widget")), crdFile(t, testcrd.New("b.example.com", "Gadget"))
	scratch(t, files{
		"chart/Chart.yaml":          "apiVersion: v2\nname: widgets\nversion: 1.0.0\n",
		"chart/README.md":           "Widgets",
		"chart/values.yaml":         "replicas: 1\n",
		"chart/templates/NOTES.txt": "Thanks",
		"chart/templates/pod.yaml":  "{{- if .Values.pod }}\napiVersion: v1\nkind: Pod\n{{- end }}\n",
		"chart/crds/widget.yaml":    widget,
		"gadget.yaml":               gadget,
		"edges.yaml":                "name: vendor\ndependencies:\n  - from: a.example.com/Widget\n    requires: [b.example.com/Gadget]\n",
		"twice.yaml":                "sql: {enabled: false}\nsql: {enabled: true}\n",
	})
	const both = "gadgets.b.example.com\nwidgets.a.example.com\n"
	runSteps(t, []step{
		{name: "a chart, in silence", args: "resolve -o name -c chart *", want: ok("widgets.a.example.com\n")},
		{name: "several inputs", args: "resolve -o name -c chart -c gadget.yaml *", want: ok(both)},
		{name: "standard input beside a folder", args: "resolve -o name -c chart -c - *", stdin: "apiVersion: v1\nkind: Pod\n" + gadget, want: ok(both)},
		{name: "edges from elsewhere", args: "resolve -o name -c chart -c gadget.yaml --catalog-file edges.yaml Widget", want: ok(both)},
		{name: "values with a repeated key", args: "resolve -o name -c catalog --values twice.yaml",
			want: outcome{0, "⋮servers.sql.example.com\n⋮", "warning: twice.yaml:2: …\n"}},
	})
}

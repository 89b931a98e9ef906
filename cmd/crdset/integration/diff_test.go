package integration_test

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// releases writes old.yaml, adds.yaml, which only adds to it, and next/, which also takes away.
func releases(t *testing.T) {
	t.Helper()
	old, adds, next := testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Widget")
	for i := range 4 {
		field := fmt.Sprint("field", i)
		testcrd.SpecFields(old, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		testcrd.SpecFields(adds, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		testcrd.SpecFields(next, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string", MaxLength: ptr.To(int64(5))}
	}
	testcrd.SpecFields(adds, 0)["shape"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	delete(testcrd.SpecFields(next, 0), "color")
	gadget, gizmo := testcrd.New("a.example.com", "Gadget"), testcrd.New("a.example.com", "Gizmo")
	scratch(t, files{
		"old.yaml": crdFile(t, old, gadget), "adds.yaml": crdFile(t, adds, gadget, gizmo), "next/crds.yaml": crdFile(t, next, gizmo),
		"next/catalog.yaml": "dependencies: [{from: a.example.com/Widget, requires: [a.example.com/Gizmo]}]\n",
	})
}

func TestDiff(t *testing.T) {
	releases(t)
	const risky = "error: an upgrade to the new catalog could harm objects or be blocked\n"
	runSteps(t, []step{
		{name: "passes the same catalog", args: "diff old.yaml old.yaml", want: ok("2 CRDs: 0 added, 0 removed, 0 changed; 0 changes could block, 0 warnings\n")},
		{name: "passes a release that only adds", args: "diff old.yaml -", stdin: read(t, "adds.yaml"), want: ok(`
New CRDs
  gizmos.a.example.com: new in the catalog
Other changes
  widgets.a.example.com v1 spec.shape: field added
3 CRDs: 1 added, 0 removed, 1 changed; 0 changes could block, 0 warnings
`)},
		{name: "puts the riskiest first", args: "diff old.yaml next", want: outcome{1, `
Could block an upgrade
  gadgets.a.example.com: CRD dropped; …
  widgets.a.example.com v1 spec.color: field removed; …
  if the data may go, add to …retired… in catalog.yaml:
    - {crds: [widgets.a.example.com], fields: ["spec.color"]}
Warnings
  maxLength of 5 added; 4 places in 1 CRD, such as widgets.a.example.com v1 spec.field0
New CRDs
  gizmos.a.example.com: new in the catalog
Groups and edges
  widgets.a.example.com: now requires gizmos.a.example.com
3 CRDs: 1 added, 1 removed, 1 changed; 2 changes could block, 1 warning
`, risky}},
		{name: "lists every place if asked", args: "diff old.yaml next --all",
			want: outcome{1, "⋮  maxLength of 5 added\n" + strings.Repeat("      widgets.a.example.com v1 spec.field…\n", 4) + "⋮", risky}},
		{name: "writes a review comment", args: "diff old.yaml next -o markdown", want: outcome{1, strings.ReplaceAll(`
**3 CRDs: 1 added, 1 removed, 1 changed; 2 changes could block, 1 warning**

### Could block an upgrade

- 'gadgets.a.example.com': CRD dropped; …
- 'widgets.a.example.com v1 spec.color': field removed; …
- if the data may go, …
  '''yaml
  - {crds: [widgets.a.example.com], fields: ["spec.color"]}
  '''

### Warnings

- maxLength of 5 added; 4 places in 1 CRD, such as 'widgets.a.example.com v1 spec.field0'
⋮`, "'", "`"), risky}},
		{name: "prints plan's JSON", args: "diff old.yaml next -o json",
			want: outcome{1, "{\n  \"crds\": [\n⋮      \"action\": \"blocked\",\n⋮          \"path\": \"spec.color\",\n⋮}\n", risky}},
		{name: "keeps to a selection", args: "diff old.yaml adds.yaml Gadget", want: ok("1 CRD: 0 added, 0 removed, 0 changed; 0 changes could block, 0 warnings\n")},
		{name: "fails a selection that the new release breaks", args: "diff old.yaml next Gadget", want: outcome{1, "⋮  the selection no longer resolves: …\n⋮", risky}},
		{name: "refuses a term that neither has", args: "diff old.yaml next Nothing", want: refusedInput("…Nothing…")},
		{name: "refuses another level", args: "diff old.yaml next --fail-on never", want: refusedUsage("diff", "…use one of block, warning")},
		{name: "needs two", args: "diff old.yaml", want: refusedUsage("diff", "diff takes two catalogs, OLD and NEW; …")},
		{name: "reads a pipe once", args: "diff - -", want: refusedInput("standard input can be read only once; …")},
		{name: "tells bad input from a risky change", args: "diff old.yaml missing", want: refusedInput("…missing…")},
	})
}

func TestDiffsEntrySettlesTheBlock(t *testing.T) {
	releases(t)
	_, entry, _ := strings.Cut(run(t, "diff old.yaml next", "").Stdout, "catalog.yaml:\n")
	entry, _, _ = strings.Cut(entry, "\n")
	write(t, files{"settled.yaml": "retired:\n" + entry})
	const args, summary = "diff old.yaml next/crds.yaml --catalog-file settled.yaml --exclude Gadget", "⋮…; 0 changes could block, 1 warning\n"
	runSteps(t, []step{
		{name: "a warning fails by default", args: args, want: outcome{1, summary, "error: the new catalog has warnings; …\n"}},
		{name: "and not if only blocks do", args: args + " --fail-on block", want: ok(summary)},
	})
}

func TestDiffSaysOnceWhatRepeats(t *testing.T) {
	release := func(edit func(map[string]apiextensionsv1.JSONSchemaProps), kinds ...string) string {
		var crds []*apiextensionsv1.CustomResourceDefinition
		for _, kind := range kinds {
			crd := testcrd.New("a.example.com", kind, "v2", "v1")
			edit(testcrd.SpecFields(crd, 0))
			edit(testcrd.SpecFields(crd, 1))
			crds = append(crds, crd)
		}
		return crdFile(t, crds...)
	}
	kinds, n := []string{"Bolt", "Cog", "Nut", "Pin"}, 0
	scratch(t, files{
		"old.yaml": release(func(map[string]apiextensionsv1.JSONSchemaProps) {}, kinds...),
		"next.yaml": release(func(fields map[string]apiextensionsv1.JSONSchemaProps) {
			delete(fields, "color")
			fields["size"] = apiextensionsv1.JSONSchemaProps{Type: "string", Pattern: fmt.Sprint(n / 2)}
			n++
		}, kinds...),
	})
	check(t, "diff", outcome{1, `
Could block an upgrade
  spec.color: field removed; …; 4 CRDs, such as bolts.a.example.com v2 spec.color
  if the data may go, …
    - {crds: [bolts.a.example.com, cogs.a.example.com, nuts.a.example.com, pins.a.example.com], fields: ["spec.color"]}
Warnings
  spec.size: pattern changed; 4 CRDs, such as bolts.a.example.com v1,v2 spec.size: pattern added: 0
4 CRDs: 0 added, 0 removed, 4 changed; 1 change could block, 1 warning
`, "⋮"}, run(t, "diff old.yaml next.yaml", ""))
}

func TestSchemasTextStaysTextInMarkdown(t *testing.T) {
	old, next := testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Widget")
	testcrd.SpecFields(next, 0)["a``b\n# c"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	testcrd.SpecFields(next, 0)["color"] = apiextensionsv1.JSONSchemaProps{Type: "string", Pattern: "<b>[x](https://y) @z *"}
	scratch(t, files{"old.yaml": crdFile(t, old), "next.yaml": crdFile(t, next)})
	got := run(t, "diff old.yaml next.yaml -o markdown", "").Stdout
	for _, want := range []string{`\<b\>\[x\](https:&#8203;//y) @&#8203;z \*`, "- ``` widgets.a.example.com v1 spec"} {
		if !strings.Contains(got, want) || strings.Contains(got, "\n# c") {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}

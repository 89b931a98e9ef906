package crdset_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// releaseOf loads CRDs of one API group, each given as its kind and the rest of its spec.
func releaseOf(t *testing.T, catalogFile string, kindsAndSpecs ...string) *catalog.Catalog {
	t.Helper()
	files := fstest.MapFS{"catalog.yaml": {Data: []byte("name: example\n" + catalogFile)}}
	for i := 0; i < len(kindsAndSpecs); i += 2 {
		kind, names, _ := strings.Cut(kindsAndSpecs[i], " ")
		files[kind+".yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: %[1]ss.example.com}, spec: {group: example.com, scope: Namespaced, names: {plural: %[1]ss, kind: %[2]s, %[3]s}, %[4]s}}`,
			strings.ToLower(kind), kind, names, kindsAndSpecs[i+1])}
	}
	cat, err := catalog.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return cat
}

// versionsWith serves and stores the first version, and serves the others, each given as its name and its root's keywords.
func versionsWith(namesAndRoots ...string) string {
	var versions []string
	for i := 0; i < len(namesAndRoots); i += 2 {
		versions = append(versions, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, %s}}}", namesAndRoots[i], i == 0, namesAndRoots[i+1]))
	}
	return "versions: [" + strings.Join(versions, ", ") + "]"
}

func diffLines(t *testing.T, from, to *catalog.Catalog) (lines []string) {
	t.Helper()
	report, err := crdset.Diff(from, to)
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range report.CRDs {
		for _, f := range result.Findings {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(result.Action, f.Severity, string(f.Code), f.Version, f.Path)), " "))
		}
	}
	for _, f := range report.Findings {
		lines = append(lines, f.String())
	}
	return lines
}

func TestDiffBlocksOnlyWhatCouldHarmAnObjectOrRefuseAnInstall(t *testing.T) {
	t.Parallel()
	const (
		a, b    = "a: {type: string}", "b: {type: string}"
		webhook = ", conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}"
		retire  = "widgets.example.com: spec.b: if the data may go, add to `retired` in catalog.yaml: {crds: [widgets.example.com], fields: [\"spec.b\"]}"
	)
	root := func(spec string) string { return "properties: {spec: {type: object, " + spec + "}}" }
	v1 := func(spec string) string { return versionsWith("v1", root(spec)) }
	has := func(fields ...string) string { return "properties: {" + strings.Join(fields, ", ") + "}" }
	rule := func(text string) string { return `, x-kubernetes-validations: [{rule: "` + text + `"}]` }
	both := versionsWith("v2", root(has(a)), "v1", root(has(a)))
	for _, tc := range []struct {
		name, from, to, catalogFile string
		want                        []string
	}{
		{"a field is added", v1(has(a)), v1(has(a, b)), "", []string{"update info field-added v1 spec.b"}},
		{"a field with a default is added", v1(has(a)), v1(has(a, "b: {type: string, default: x}")), "", []string{"update warning default-added v1 spec.b"}},
		{"a field is removed", v1(has(a, b)), v1(has(a)), "", []string{"blocked blocking data-loss v1 spec.b", retire}},
		{"a retired field is removed", v1(has(a, b)), v1(has(a)), "retired: [{crds: [Widget], fields: [spec.b]}]", []string{"update info field-removed v1 spec.b"}},
		{"what holds a removed field is retired", v1(has(a, b)), v1(has(a)), "retired: [{crds: [Widget], fields: [spec]}]", []string{"blocked blocking data-loss v1 spec.b", retire}},
		{"a retired field changes its type", v1(has(b)), v1(has("b: {type: integer}")), "retired: [{crds: [Widget], fields: [spec.b]}]", []string{"blocked blocking data-loss v1 spec.b"}},
		{"a free-form spec gains a schema, and no entry is advised", v1("x-kubernetes-preserve-unknown-fields: true"), v1(has(a)), "",
			[]string{"blocked blocking data-loss v1 spec.*", "blocked blocking data-loss v1 spec.a"}},
		{"a status field is removed", versionsWith("v1", has("status: {type: object, "+has(a, b)+"}")), versionsWith("v1", has("status: {type: object, "+has(a)+"}")), "",
			[]string{"update info field-removed v1 status.b"}},
		{"a default changes", v1(has("a: {type: string, default: x}")), v1(has("a: {type: string, default: z}")), "", []string{"blocked blocking data-loss v1 spec.a"}},
		{"a constraint is ratcheted", v1(has(a)), v1(has("a: {type: string, maxLength: 1}")), "", []string{"update warning limit-changed v1 spec.a"}},
		{"a constraint at the root is not", v1(has(a)), versionsWith("v1", root(has(a))+", required: [spec]"), "", []string{"blocked blocking data-loss v1 spec"}},
		{"a rule is ratcheted", v1(has(a, b)), v1(has(a, b) + rule("has(self.a) != has(self.b)")), "", []string{"update warning rule-added v1 spec"}},
		{"a rule errs on a missing field", v1(has(a)), v1(has(a) + rule("self.a != 'x'")), "", []string{"blocked blocking data-loss v1 spec"}},
		{"a rule cannot err on a required field", v1(has(a) + ", required: [a]"), v1(has(a) + ", required: [a]" + rule("self.a != 'x'")), "", []string{"update warning rule-added v1 spec"}},
		{"a transition rule passes what is unchanged", v1(has(a)), v1(has(a) + rule("has(self.a) == has(oldSelf.a)")), "", []string{"update warning rule-added v1 spec"}},
		{"a transition rule does not", v1(has(a)), v1(has(a) + rule("has(oldSelf.a)")), "", []string{"blocked blocking data-loss v1 spec"}},
		{"a rule at the root", v1(has(a)), versionsWith("v1", root(has(a))+rule("has(self.spec)")), "", []string{"blocked blocking data-loss v1"}},
		{"the status subresource is added", v1(has(a)), strings.Replace(v1(has(a)), "served:", "subresources: {status: {}}, served:", 1), "",
			[]string{"update warning status-subresource-changed v1"}},
		{"an old version is dropped", both, versionsWith("v2", root(has(a))), "",
			[]string{"blocked blocking needs-migration v1 metadata.managedFields", "blocked warning version-withdrawn v1"}},
		{"the webhook is dropped", both + webhook, both, "", []string{"blocked blocking needs-migration v1 spec.conversion", "blocked warning conversion-changed"}},
		{"a flaw is in both", versionsWith("v1", root(has(a, b)), "v2", root(has(a))), versionsWith("v1", root(has(a, b)), "v2", root(has(a, "c: {type: string}"))), "",
			[]string{"update warning lossy-versions v2 spec.c", "update info field-added v2 spec.c"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, diffLines(t, releaseOf(t, "", "Widget", tc.from), releaseOf(t, tc.catalogFile, "Widget", tc.to))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestDiffReportsADroppedCRDAndClaimsOnItsNames(t *testing.T) {
	t.Parallel()
	spec := versionsWith("v1", "")
	got := diffLines(t, releaseOf(t, "", "Widget shortNames: [w]", spec), releaseOf(t, "", "Gadget shortNames: [w]", spec, "Gizmo", spec))
	if diff := cmp.Diff([]string{"blocked blocking name-collision spec.names", "orphaned blocking data-loss"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDiffReportsGroupsAndEdges(t *testing.T) {
	t.Parallel()
	spec := versionsWith("v1", "")
	from := releaseOf(t, "dependencies: [{from: Widget, recommends: [Gadget]}]\ngroups: [{name: old, crds: [Widget]}, {name: core, crds: [Widget]}]", "Widget", spec, "Gadget", spec)
	to := releaseOf(t, "dependencies: [{from: Widget, requires: [Gadget]}]\ngroups: [{name: new, crds: [Widget]}, {name: core, crds: [Gadget], default: true}]", "Widget", spec, "Gadget", spec)
	want := []string{
		"old: group removed", "new: group added",
		"core: group now has gadgets.example.com", "core: group no longer has widgets.example.com", "core: group is now selected by default",
		"widgets.example.com: now requires gadgets.example.com", "widgets.example.com: no longer recommends gadgets.example.com",
	}
	if diff := cmp.Diff(want, diffLines(t, from, to)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

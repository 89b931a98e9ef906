package crdset_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/corpus"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// offline is a fixture for a test that makes no request.
func offline(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return &fixture{T: t, group: "example.com"}
}

func groupLines(report *crdset.Report) (lines []string) {
	for _, g := range report.GroupFindings() {
		lines = append(lines, fmt.Sprintf("%s %dx %s", g.Severity, len(g.Places), g.Finding))
	}
	return lines
}

func TestDiffPassesAReleaseThatOnlyAdds(t *testing.T) {
	f := offline(t)
	flawed := f.crd("Gizmo", "v1", "v2")
	delete(testcrd.SpecFields(flawed, 1), "color")
	tls := props{Type: "object", Required: []string{"key"}, Properties: map[string]props{"key": {Type: "string", MinLength: ptr.To(int64(1))}}}
	from := f.catalog("1.0.0", []*crd{f.crd("Widget"), f.crd("Same"), f.crd("Gone"), flawed})
	to := f.catalog("1.1.0", []*crd{with(f.crd("Widget", "v1", "v2"), "tls", tls), f.crd("Same"), f.crd("Gadget"), with(flawed.DeepCopy(), "tls", tls)})
	report := must(crdset.Diff(from, to))(t)
	f.wantActions(report, actions{"widgets": crdset.Update, "gizmos": crdset.Update, "sames": crdset.Unchanged, "gadgets": crdset.Create, "gones": crdset.Orphaned})
	if diff := cmp.Diff([]string{"info 3x spec.tls: field added", "info 1x v2: version added"}, groupLines(report)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDiffSaysWhatCouldBlockAndWhatSettlesIt(t *testing.T) {
	for name, tc := range map[string]struct {
		from, to func(*fixture) *crd
		words    string
		code     crdset.Code
	}{
		"a removed field": {
			func(f *fixture) *crd { return f.crd("Widget") }, func(f *fixture) *crd { return without(f.crd("Widget"), "color") },
			"v1 spec.color: field removed; blocks wherever an object would lose data, unless catalog.yaml retires the field", crdset.CodeDataLoss,
		},
		"an old version": {
			func(f *fixture) *crd { return f.crd("Widget", "v2", "v1") }, func(f *fixture) *crd { return f.crd("Widget", "v2") },
			"then migrate with this catalog", crdset.CodeNeedsMigration,
		},
		"the storage version": {
			func(f *fixture) *crd { return f.crd("Widget") }, func(f *fixture) *crd { return f.crd("Widget", "v2") },
			"first install a release that still lists it but stores another version", "",
		},
		"the webhook": {
			func(f *fixture) *crd { return withWebhook(f.crd("Widget", "v2", "v1")) }, func(f *fixture) *crd { return f.crd("Widget", "v2", "v1") },
			"migrate the stored objects first, while the webhook runs", crdset.CodeNeedsMigration,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := offline(t)
			report := must(crdset.Diff(f.catalog("1.0.0", []*crd{tc.from(f)}), f.catalog("2.0.0", []*crd{tc.to(f)})))(t)
			f.wantActions(report, actions{"widgets": crdset.Blocked})
			if first := report.GroupFindings()[0]; first.Severity != crdset.Blocking || first.Code != tc.code || !strings.Contains(first.String(), tc.words) {
				t.Errorf("got %+v", first)
			}
		})
	}
}

func TestTheEntryThatDiffSuggestsSettlesTheBlock(t *testing.T) {
	f := offline(t)
	disks := func(fields map[string]props) *crd {
		item := props{Type: "object", Properties: fields}
		return with(f.crd("Widget"), "disks", props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}})
	}
	from, next := f.catalog("1.0.0", []*crd{disks(map[string]props{"a: #b": {Type: "string"}})}), without(disks(nil), "color")
	report := must(crdset.Diff(from, f.catalog("2.0.0", []*crd{next})))(t)
	_, entry, _ := strings.Cut(report.Findings[0].Message, "catalog.yaml: ")
	report = must(crdset.Diff(from, f.loaded("2.0.0", next, "retired:\n- "+entry)))(t)
	if diff := cmp.Diff([]string{"warning 2x v1: field removed; the catalog has retired the field"}, groupLines(report)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDiffReportsGroupsAndEdges(t *testing.T) {
	f := offline(t)
	crds := []*crd{f.crd("Widget"), f.crd("Gadget")}
	from := f.catalog("1.0.0", crds, recommends("Widget", "Gadget"),
		catalog.WithGroups(catalog.Group{Name: "old", CRDs: []string{"Widget"}}, catalog.Group{Name: "core", CRDs: []string{"Widget"}}))
	to := f.catalog("2.0.0", crds, requires("Widget", "Gadget"),
		catalog.WithGroups(catalog.Group{Name: "new", CRDs: []string{"Widget"}}, catalog.Group{Name: "core", CRDs: []string{"Gadget"}, Default: true}))
	var got []string
	for _, finding := range must(crdset.Diff(from, to))(t).Findings {
		got = append(got, finding.String())
	}
	want := []string{
		"old: group removed", "new: group added",
		"core: group now has gadgets.example.com", "core: group no longer has widgets.example.com", "core: group is now selected by default",
		"widgets.example.com: now requires gadgets.example.com", "widgets.example.com: no longer recommends gadgets.example.com",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestGroupFindings(t *testing.T) {
	warning := func(version, path, message string) crdset.Finding {
		return crdset.Finding{Severity: crdset.Warning, Version: version, Path: path, Message: message}
	}
	blocking := func(path string) crdset.Finding {
		return crdset.Finding{Severity: crdset.Blocking, Version: "v1", Path: path, Message: "field removed"}
	}
	report := &crdset.Report{CRDs: []crdset.Result{
		{Name: "a", Findings: []crdset.Finding{
			{Severity: crdset.Info, Message: "version added"}, warning("v1", "spec.a.tls.ca", "pattern added: x"), warning("v1", "spec.n", "minimum of 0 added"),
		}},
		{Name: "b", Findings: []crdset.Finding{
			warning("v2", "spec.b[].tls.ca", "pattern added: y"), warning("v2", "spec.url", "pattern added: z, and B b would no longer be valid"),
			blocking("spec.x"), blocking("spec.y"), blocking("spec.z.x"),
		}},
	}}
	want := []string{
		"blocking 2x v1 ...x: field removed",
		"blocking 1x v1 spec.y: field removed",
		"warning 1x v2 spec.url: pattern added: z, and B b would no longer be valid",
		"warning 2x ...tls.ca: pattern added",
		"warning 1x v1 spec.n: minimum of 0 added",
		"info 1x version added",
	}
	if diff := cmp.Diff(want, groupLines(report)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantAgreement checks that a plan on a cluster with no objects says what Diff says, finding for
// finding. What could block is only a warning there, and each adds its own verdict after a semicolon.
func (f *fixture) wantAgreement(diff, plan *crdset.Report) {
	f.Helper()
	lines := func(report *crdset.Report) (lines []string) {
		for _, result := range report.CRDs {
			for _, finding := range result.Findings {
				if finding.Path == "spec.names" {
					continue // a name that the cluster's other CRDs share
				}
				if strings.Contains(finding.Message, "would lose data") || finding.Path == "metadata.managedFields" {
					finding.Severity = "judged on objects"
				}
				finding.Message, _, _ = strings.Cut(finding.Message, "; ")
				lines = append(lines, fmt.Sprint(result.Name, " ", finding.Severity, " ", finding))
			}
		}
		slices.Sort(lines)
		return lines
	}
	want, got := lines(plan), lines(diff)
	if difference := cmp.Diff(want, got); difference != "" || len(got) == 0 {
		f.Errorf("findings (-plan +diff):\n%s", difference)
	}
	f.Logf("%d findings agree, in %d groups", len(got), len(diff.GroupFindings()))
}

func TestDiffAgreesWithPlan(t *testing.T) {
	f := newFixture(t)
	newGizmo := f.crd("Gizmo", "v2", "v1")
	delete(testcrd.SpecFields(newGizmo, 1), "size")
	from := f.catalog("1.0.0", []*crd{f.crd("Widget"), f.crd("Gadget", "v2", "v1")})
	to := f.catalog("2.0.0", []*crd{with(without(f.crd("Widget", "v2", "v1"), "color"), "size", props{Type: "string", Pattern: "^a"}), f.crd("Gadget", "v2"), newGizmo})
	f.install(f.resolve(from, "*"))
	f.wantAgreement(must(crdset.Diff(from, to))(t), must(f.try(crdset.Plan, f.resolve(to, "*")))(t))
}

func TestDiffAgreesWithPlanOnRealReleases(t *testing.T) {
	corpus.Path(t, "prometheus-operator.zip")
	t.Parallel()
	f := fixtureOn(t, testcluster.Fresh(t))
	from, to := f.published("prometheus-operator-v0.76.0", "1.0.0"), f.published("prometheus-operator", "2.0.0")
	f.install(f.resolve(from, "*"))
	diff := must(crdset.Diff(from, to))(t)
	f.wantAgreement(diff, must(f.try(crdset.Plan, f.resolve(to, "*")))(t))
	if groups := diff.GroupFindings(); len(groups) > 30 || diff.Count(crdset.Blocked) != 2 {
		t.Errorf("%d CRDs could block, and the groups are:\n%s", diff.Count(crdset.Blocked), strings.Join(groupLines(diff), "\n"))
	}
}

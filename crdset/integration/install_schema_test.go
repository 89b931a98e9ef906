package integration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestChangesThatTheServerWouldRefuseAreBlockedFirst(t *testing.T) {
	for words, change := range map[string]func(*crd){
		"so run `crdset remove":              func(c *crd) { c.Spec.Versions[0].Name = "v2" },
		"from Namespaced to Cluster":         func(c *crd) { c.Spec.Scope = apiextensionsv1.ClusterScoped },
		"cannot change from Widget to Gizmo": func(c *crd) { c.Spec.Names.Kind = "Gizmo" },
	} {
		t.Run(words, func(t *testing.T) {
			f := newFixture(t)
			f.install(f.all("1.0.0", f.crd("Widget")))
			next := f.crd("Widget")
			change(next)
			f.refused(crdset.Install, f.all("2.0.0", next, f.crd("Gadget")), words, crdset.WithAllowDataLoss())
		})
	}
}

func TestRemovingAnEmptyCRDLetsItsOnlyVersionBeReplaced(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	next := f.crd("Widget")
	next.Spec.Versions[0].Name = "v2"
	set := f.all("2.0.0", next)
	f.refused(crdset.Install, set, "run `crdset remove "+next.Name+"` and install again")
	f.wantActions(must(f.try(remove(next.Name), set))(t), actions{"widgets": crdset.Delete})
	f.wantActions(f.install(set), actions{"widgets": crdset.Create})
}

func TestAChangeThatHarmsNoObjectIsOnlyListed(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	next := with(with(f.crd("Widget"), "size", props{Type: "string", MaxLength: ptr.To(int64(3))}), "added", props{Type: "string"})
	findings := f.install(f.all("2.0.0", with(next, "color", props{Type: "string", Description: "new words"}))).CRDs[0].Findings
	wantFinding(t, findings, crdset.Info, "v1 spec.size: maxLength")
	wantFinding(t, findings, crdset.Info, "v1 spec.added: field added")
	if len(findings) != 2 {
		t.Errorf("findings = %+v, want two", findings)
	}
}

func TestDataLossIsJudgedOnTheLiveObjects(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", with(f.crd("Widget"), "unused", props{Type: "string"})))
	for i := range 30 {
		f.put("Widget", fmt.Sprint("a", i), fields{"size": "large"})
	}
	f.put("Widget", "z-on-page-two", fields{"size": "large", "color": "red"})

	report := f.install(f.all("2.0.0", f.crd("Widget")))
	wantFinding(t, report.CRDs[0].Findings, crdset.Info, "spec.unused: field removed")

	lossy := f.all("3.0.0", without(f.crd("Widget"), "color"))
	report = f.refused(crdset.Install, lossy, "spec.color: field removed, and Widget default/z-on-page-two would lose data")
	if finding := report.CRDs[0].Findings[0]; finding.Severity != crdset.Blocking || finding.Path != "spec.color" {
		t.Errorf("got %+v", finding)
	}
	f.refused(crdset.Plan, f.all("3.0.0", with(f.crd("Widget"), "size", props{Type: "integer"})), "spec.size: type changed")
	f.wantSpec("Widget", "v1", "z-on-page-two", fields{"size": "large", "color": "red"})

	report = f.install(lossy, crdset.WithAllowDataLoss())
	wantFinding(t, report.CRDs[0].Findings, crdset.Warning, "z-on-page-two would lose data")
	if _, kept := testcrd.SpecFields(f.live("Widget"), 0)["color"]; kept {
		t.Error("the override did not let the change through")
	}
}

func TestAFailedListIsNeverNoObjects(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"403":        func(w http.ResponseWriter) { testproxy.Fail(w, http.StatusForbidden, "no") },
		"404":        func(w http.ResponseWriter) { testproxy.Fail(w, http.StatusNotFound, "no") },
		"429":        func(w http.ResponseWriter) { testproxy.Fail(w, http.StatusTooManyRequests, "no") },
		"500":        func(w http.ResponseWriter) { testproxy.Fail(w, http.StatusInternalServerError, "no") },
		"not a list": func(w http.ResponseWriter) { _, _ = w.Write([]byte("{}")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			set := f.all("1.0.0", f.crd("Widget"))
			f.install(set)
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/v1/widgets") {
					answer(w)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			f.refused(crdset.Install, f.all("2.0.0", without(f.crd("Widget"), "color")), "the objects cannot be read")
			f.refused(remove("Widget"), set, "cannot be shown to have no objects")
		})
	}
}

func TestNeedsAreCheckedAndNeverInstalled(t *testing.T) {
	f := newFixture(t)
	need := f.group + "/v1/Certificate"
	set := f.resolve(f.catalog("1.0.0", []*crd{f.crd("Widget")}, catalog.WithDependencies(catalog.Dependency{From: []string{"Widget"}, Needs: []string{need}})), "*")
	f.refused(crdset.Install, set, "it needs "+need)
	f.foreign(f.crd("Certificate"))
	f.wantActions(f.install(set), actions{"widgets": crdset.Create})
}

func shortName(c *crd, name string) *crd {
	c.Spec.Names.ShortNames = []string{name}
	return c
}

func TestNames(t *testing.T) {
	t.Run("one that is taken in the group blocks", func(t *testing.T) {
		f := newFixture(t)
		f.foreign(shortName(f.crd("Gadget"), "w"))
		set := f.all("1.0.0", shortName(f.crd("Widget"), "w"))
		f.refused(crdset.Install, set, "claim the same name (w)")
		if findings := must(crdset.Lint(t.Context(), f.admin, set))(t); len(findings) == 0 || findings[0].Severity != catalog.Error {
			t.Errorf("Lint found %+v", findings)
		}
	})
	t.Run("one that is taken after the plan ends the wait, and an upgrade mends it", func(t *testing.T) {
		f := newFixture(t)
		f.beforeFirstWrite(func() { f.foreign(shortName(f.crd("Gadget"), "w")) })
		_, err := f.try(crdset.Install, f.all("1.0.0", shortName(f.crd("Widget"), "w")))
		wantError(t, err, crdset.ErrNotReady, `the server refuses its names (ShortNamesConflict): "w" is already in use`)
		_, err = f.try(crdset.Install, f.all("2.0.0", f.crd("Widget")))
		wantError(t, err, crdset.ErrNotReady, "remove it and install again")
		f.install(f.all("3.0.0", shortName(without(f.crd("Widget"), "color"), "wd")))
		f.put("Widget", "usable", fields{})
	})
	t.Run("one may move between our CRDs", func(t *testing.T) {
		f := newFixture(t)
		f.install(f.all("1.0.0", shortName(f.crd("Widget"), "w"), f.crd("Gadget")))
		f.install(f.all("2.0.0", f.crd("Widget"), shortName(f.crd("Gadget"), "w")))
		if got := f.live("Gadget").Status.AcceptedNames.ShortNames; len(got) != 1 {
			t.Errorf("accepted short names = %v", got)
		}
	})
	t.Run("one that a built-in resource has is a warning of the plan", func(t *testing.T) {
		f := newFixture(t)
		report := must(f.try(crdset.Plan, f.all("1.0.0", shortName(f.crd("Card"), "crd"))))(t)
		wantFinding(t, report.CRDs[0].Findings, crdset.Warning,
			"`kubectl get crd` is ambiguous; use "+f.name("Card")+" or customresourcedefinitions.apiextensions.k8s.io")
	})
}

func TestAServedVersionThatWouldPruneObjectsIsJudgedOnThem(t *testing.T) {
	narrowV2 := func(f *fixture) *crd {
		widget := f.crd("Widget", "v1", "v2")
		delete(testcrd.SpecFields(widget, 1), "size")
		return widget
	}
	for name, before := range map[string]func(*fixture) *crd{
		"it is new": func(f *fixture) *crd { return f.crd("Widget") },
		"it was not served": func(f *fixture) *crd {
			widget := narrowV2(f)
			widget.Spec.Versions[1].Served = false
			return widget
		},
		"its webhook goes": func(f *fixture) *crd { return withWebhook(narrowV2(f)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.install(f.all("1.0.0", before(f)))
			next := f.all("2.0.0", narrowV2(f))
			must(f.try(crdset.Plan, next))(t)
			must(f.objects("Widget", "v1").Create(t.Context(), &unstructured.Unstructured{Object: fields{
				"apiVersion": f.group + "/v1", "kind": "Widget", "metadata": fields{"name": "object"}, "spec": fields{"size": "large"},
			}}, metav1.CreateOptions{}))(t)
			findings := f.refused(crdset.Install, next, "Widget default/object").CRDs[0].Findings
			if want := "v1 spec.size: field removed in v2, and Widget default/object would lose data"; !strings.Contains(fmt.Sprint(findings), want) {
				t.Errorf("got %v, want %q", findings, want)
			}

			// The loss is real.
			f.install(next, crdset.WithAllowDataLoss())
			testcluster.Eventually(t, "a label to be written through v2", func() bool {
				_, err := f.objects("Widget", "v2").Patch(t.Context(), "object", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
				return err == nil
			})
			f.wantSpec("Widget", "v1", "object", fields{})
		})
	}
}

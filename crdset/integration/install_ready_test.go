package integration_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// complete returns a CRD with two versions, a nested field, a list and both subresources.
func (f *fixture) complete() *crd {
	item := props{Type: "object", Properties: map[string]props{"port": {Type: "integer"}}}
	c := with(with(f.crd("Widget", "v1", "v2"), "replicas", props{Type: "integer"}), "ports", props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}})
	for i := range c.Spec.Versions {
		v := &c.Spec.Versions[i]
		v.Schema.OpenAPIV3Schema.Properties["status"] = props{Type: "object", Properties: map[string]props{"replicas": {Type: "integer"}}}
		v.Subresources = &apiextensionsv1.CustomResourceSubresources{
			Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
			Scale:  &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"},
		}
	}
	return c.DeepCopy()
}

// storesWhole writes an object with every field of [fixture.complete], through each version, and reads it in both.
func (f *fixture) storesWhole() error {
	spec := fields{"size": "large", "color": "red", "replicas": int64(2), "ports": []any{fields{"port": int64(80)}}}
	for _, through := range []string{"v1", "v2"} {
		object, err := f.applyAs("user", "Widget", through, through, spec)
		if err != nil {
			return err
		}
		object.Object["status"] = fields{"replicas": int64(1)}
		if _, err := f.objects("Widget", through).UpdateStatus(f.Context(), object, metav1.UpdateOptions{}); err != nil {
			return err
		}
		for _, version := range []string{"v1", "v2"} {
			var got *unstructured.Unstructured
			if _, err = f.objects("Widget", version).Get(f.Context(), through, metav1.GetOptions{}, "scale"); err == nil {
				got, err = f.objects("Widget", version).Get(f.Context(), through, metav1.GetOptions{})
			}
			if err != nil {
				return err
			}
			if diff := cmp.Diff([]any{spec, object.Object["status"]}, []any{got.Object["spec"], got.Object["status"]}); diff != "" {
				return fmt.Errorf("written as %s and read as %s: %s", through, version, diff)
			}
		}
	}
	return nil
}

func TestWhateverPassesStoresTheCatalogsObjectsWhole(t *testing.T) {
	type deviation struct {
		name     string
		harmless bool
		apply    func(c *crd, version int)
	}
	deviations := []deviation{
		{"the same", true, func(*crd, int) {}},
		{"an added field", true, func(c *crd, _ int) { with(c, "added", props{Type: "string"}) }},
		{"an open spec", true, func(c *crd, v int) {
			c.Spec.Versions[v].Schema.OpenAPIV3Schema.Properties["spec"] = props{Type: "object", XPreserveUnknownFields: ptr.To(true)}
		}},
		{"no color", false, func(c *crd, v int) { delete(testcrd.SpecFields(c, v), "color") }},
		{"no field in a list", false, func(c *crd, v int) { testcrd.SpecFields(c, v)["ports"].Items.Schema.Properties = nil }},
		{"another type", false, func(c *crd, v int) { testcrd.SpecFields(c, v)["size"] = props{Type: "integer"} }},
		{"no status field", false, func(c *crd, v int) {
			c.Spec.Versions[v].Schema.OpenAPIV3Schema.Properties["status"] = props{Type: "object"}
		}},
		{"no /status", false, func(c *crd, v int) { c.Spec.Versions[v].Subresources.Status = nil }},
		{"no /scale", false, func(c *crd, v int) { c.Spec.Versions[v].Subresources.Scale = nil }},
		{"an unserved version", false, func(c *crd, _ int) { c.Spec.Versions[1].Served = false }},
		{"another scope", false, func(c *crd, _ int) { c.Spec.Scope = apiextensionsv1.ClusterScoped }},
	}
	for seed := range rounds(len(deviations)*2, 400) {
		random := rand.New(rand.NewPCG(uint64(seed), 22))
		d, version := deviations[seed%len(deviations)], random.IntN(2)
		owner := []string{"0.9.0", "1.0.0", "2.0.0", "v1.0.0-2-g1a2b3c4", "", "another catalog", "another tool"}[random.IntN(7)]
		verbs := []string{"get list create patch", "get create patch", "get list", ""}[random.IntN(4)]
		t.Run(fmt.Sprintf("%d %s in v%d, from %q, with %q", seed, d.name, version+1, owner, verbs), func(t *testing.T) {
			f := newKubeFixture(t)
			live := f.complete()
			d.apply(live, version)
			switch owner {
			case "another tool":
				f.foreign(live)
			case "another catalog":
				f.install(f.resolve(f.catalog("1.0.0", []*crd{live}, catalog.WithName("other")), "*"))
			default:
				f.install(f.all(owner, live))
			}
			rules := []rbacv1.PolicyRule{f.onObjects("get list watch")}
			if verbs != "" {
				rules = append(rules, f.onCRDs(verbs))
			}
			f.become(rules...)
			set := f.all("1.0.0", f.complete())
			for i, op := range []operation{crdset.Verify, crdset.Install, crdset.Verify} {
				report, err := op(t.Context(), f.proxy.Config, set)
				if err == nil || report.CRDs[0].Ready {
					if lost := f.storesWhole(); lost != nil {
						t.Fatalf("step %d gave %v and %+v, but: %v", i, err, report.CRDs[0], lost)
					}
				} else if d.harmless && (verbs == "" || strings.HasPrefix(owner, "another") || owner == "2.0.0") {
					t.Errorf("step %d refused a CRD that only adds: %v", i, err)
				}
			}
		})
	}
}

func TestABlockedCRDThatIsOnlyRecommendedFailsTheRunIfItLacksAField(t *testing.T) {
	f := newFixture(t)
	release := func(version string, widget *crd) *catalog.Set {
		return f.resolve(f.catalog(version, []*crd{f.crd("Gadget"), widget}, recommends("Gadget", "Widget")), "Gadget")
	}
	f.install(release("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"color": "red"})
	if result := f.result(f.install(release("2.0.0", without(f.crd("Widget"), "color"))), "Widget"); result.Action != crdset.Blocked || !result.Ready {
		t.Errorf("one that keeps all of the catalog's fields gave %+v", result)
	}
	renamed := release("3.0.0", with(without(f.crd("Widget"), "color"), "hue", props{Type: "string"}))
	for _, op := range []operation{crdset.Install, crdset.Verify} {
		report, err := f.try(op, renamed)
		wantError(t, err, crdset.CodeDataLoss, "spec.color")
		wantFinding(t, f.result(report, "Widget").Findings, crdset.Warning, "spec.hue")
	}
}

func TestVerifyFailsWhileObjectsDoNotConvert(t *testing.T) {
	for _, objects := range []bool{true, false} {
		t.Run(fmt.Sprint("with objects: ", objects), func(t *testing.T) {
			f := newFixture(t)
			webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
			defer webhook.Close()
			f.install(f.all("1.0.0", f.crd("Widget")))
			if objects {
				f.put("Widget", "object", fields{"color": "red"})
			}
			widget := f.crd("Widget", "v1", "v2")
			noCA := f.overridden("2.0.0", catalog.Overrides{WebhookURL: webhook.URL}, "*", withWebhook(widget.DeepCopy()))
			wantFinding(t, f.install(noCA).CRDs[0].Findings, crdset.Warning, "the conversion webhook has no CA")
			_, err := f.try(crdset.Verify, noCA)
			wantError(t, err, crdset.CodeNoConversion, "certificate")

			working := f.converted("2.0.0", widget, webhook)
			wantQuiet(t, f.install(working).CRDs[0].Findings)
			must(f.try(crdset.Verify, working))(t)

			webhook.Close()
			_, err = f.try(crdset.Verify, working)
			wantError(t, err, crdset.CodeNoConversion, "connection refused")
			later := f.converted("3.0.0", with(widget, "added", props{Type: "string"}), webhook)
			wantFinding(t, f.install(later).CRDs[0].Findings, crdset.Warning, "until its conversion webhook answers")
		})
	}
}

func TestVerifyFailsOnAStorageVersionThatThisReleaseDoesNotKnow(t *testing.T) {
	f := newFixture(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
	defer webhook.Close()
	f.install(f.converted("2.0.0", f.crd("Widget", "v3", "v1", "v2"), webhook))
	_, err := f.try(crdset.Verify, f.converted("1.0.0", f.crd("Widget", "v1", "v2"), webhook))
	wantError(t, err, crdset.CodeNoConversion, "stored as v3")
}

func TestVerifyAndExportSeeTheCRDsThatTheyMayNotRead(t *testing.T) {
	f := newKubeFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget"), f.crd("Kept")))
	f.become(f.onCRDs("get", "Widget"))
	cat := f.catalog("1.0.0", []*crd{f.crd("Widget"), with(f.crd("Kept"), "added", props{Type: "string"}), f.crd("Absent")})
	_, err := crdset.Verify(t.Context(), f.proxy.Config, f.resolve(cat, "Widget"))
	wantError(t, err, crdset.ErrDrift, "spec.added")
	selection, _, err := crdset.Export(t.Context(), f.proxy.Config, cat)
	if diff := cmp.Diff([]string{f.name("Kept"), f.name("Widget")}, must(cat.Resolve(selection))(t).Names()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

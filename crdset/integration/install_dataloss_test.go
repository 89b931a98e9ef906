package integration_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// retiring returns a catalog whose catalog.yaml retires these fields of the CRD.
func (f *fixture) retiring(version string, c *crd, paths ...string) *catalog.Catalog {
	f.Helper()
	return f.loaded(version, c, fmt.Sprintf("retired: [{crds: [%s], fields: %s}]", c.Name, must(json.Marshal(paths))(f)))
}

func (f *fixture) loaded(version string, c *crd, catalogFile string) *catalog.Catalog {
	f.Helper()
	files := fstest.MapFS{"catalog.yaml": {Data: []byte(catalogFile)}, "crd.json": {Data: must(json.Marshal(c))(f)}}
	return must(catalog.Load(files, catalog.WithName(f.group), catalog.WithVersion(version)))(f)
}

func (f *fixture) patchObject(kind, version, name, patch string, subresources ...string) {
	f.Helper()
	must(f.objects(kind, version).Patch(f.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "editor"}, subresources...))(f)
}

// converted returns the set of a CRD whose conversion webhook is that server.
func (f *fixture) converted(version string, c *crd, webhook *httptest.Server) *catalog.Set {
	f.Helper()
	c = withWebhook(c.DeepCopy())
	c.Spec.Conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: &webhook.URL}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	return must(f.catalog(version, []*crd{c}).Resolve(catalog.Selection{Include: []string{"*"}, Overrides: catalog.Overrides{CABundle: ca}}))(f)
}

// forbidLists answers every list of objects as RBAC does.
func (f *fixture) forbidLists(plural string) {
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/"+plural) {
			testproxy.Fail(w, http.StatusForbidden, "cannot list resource")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func literal(text string) *apiextensionsv1.JSON { return &apiextensionsv1.JSON{Raw: []byte(text)} }

func TestWithdrawingTheOnlyVersionThatKeepsAFieldIsJudgedOnTheObjects(t *testing.T) {
	f := newFixture(t)
	widget := f.crd("Widget", "v1", "v2")
	delete(testcrd.SpecFields(widget, 1), "color")
	f.install(f.all("1.0.0", widget))
	f.put("Widget", "object", fields{"size": "large", "color": "red"})

	widget.Spec.Versions[0].Served = false
	next := f.all("2.0.0", widget)
	f.refused(crdset.Install, next, "v1 spec.color: field removed in v2, and Widget default/object would lose data")

	f.forbidLists("widgets")
	f.refused(crdset.Plan, next, "not allowed to list")
	f.proxy.Intercept(nil)

	f.patchObject("Widget", "v1", "object", `{"spec":{"color":null}}`)
	f.install(next)
}

func TestDroppingTheWebhookIsBlockedUntilObjectsAreMigrated(t *testing.T) {
	f := newFixture(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
	defer webhook.Close()
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"size": "large"})

	// The schemas are equal but for an added field, so that no pruning gives the hazard away.
	storesV1, storesV2 := f.crd("Widget", "v1", "v2"), f.crd("Widget", "v2", "v1")
	testcrd.SpecFields(storesV1, 1)["capacity"] = props{Type: "string"}
	testcrd.SpecFields(storesV2, 0)["capacity"] = props{Type: "string"}
	plain := storesV2.DeepCopy()
	plain.Spec.Versions[1].Served = false
	last := f.all("4.0.0", plain)

	f.install(f.converted("2.0.0", storesV1, webhook))
	f.refused(crdset.Install, last, "first install a release that stores v2 and keeps the webhook")
	f.install(f.converted("3.0.0", storesV2, webhook))
	_, err := f.try(crdset.Install, last)
	wantError(t, err, crdset.CodeNeedsMigration, "objects still stored as v1 would be misread as v2, and Widget default/object would show other values")

	must(f.try(crdset.Migrate, last))(t)
	f.install(last)
	f.wantSpec("Widget", "v2", "object", fields{"capacity": "large"})
}

func TestServedVersionsThatDifferAreWarnedOf(t *testing.T) {
	f := newFixture(t)
	const warning = "v2 spec.color: v1 lacks it and there is no conversion webhook, so a write through v1 erases it"
	differing := func(kind string) *crd {
		c := f.crd(kind, "v2", "v1")
		delete(testcrd.SpecFields(c, 1), "color")
		return c
	}
	f.install(f.all("1.0.0", without(f.crd("Widget"), "color")))
	report := f.install(f.all("2.0.0", differing("Widget"), differing("Gadget"), withWebhook(differing("Gizmo"))))
	wantFinding(t, f.result(report, "Widget").Findings, crdset.Warning, warning)
	wantFinding(t, f.result(report, "Gadget").Findings, crdset.Warning, warning)
	if findings := f.result(report, "Gizmo").Findings; slices.ContainsFunc(findings, func(f crdset.Finding) bool { return f.Path == "spec.color" }) {
		t.Errorf("with a webhook: %+v", findings)
	}

	// The warning is true, and an object that holds the field blocks no later release.
	must(f.applyAs("user", "Gadget", "v2", "object", fields{"color": "red"}))(t)
	report = f.install(f.all("3.0.0", with(differing("Gadget"), "added", props{Type: "string"})))
	wantFinding(t, f.result(report, "Gadget").Findings, crdset.Warning, warning)
	f.patchObject("Gadget", "v1", "object", `{"metadata":{"labels":{"a":"b"}}}`)
	f.wantSpec("Gadget", "v2", "object", fields{})
}

func TestAnObjectThatGainsADoomedFieldWhileTheWriteIsQueuedBlocksIt(t *testing.T) {
	f := newFixture(t)
	release := func(version string, crds ...*crd) *catalog.Set {
		return f.resolve(f.catalog(version, crds, requires("Widget", "Gadget")), "*")
	}
	f.install(release("1.0.0", f.crd("Widget"), f.crd("Gadget")))
	f.beforeFirstWrite(func() { f.put("Widget", "late", fields{"color": "red"}) })
	_, err := f.try(crdset.Install, release("2.0.0", without(f.crd("Widget"), "color"), with(f.crd("Gadget"), "added", props{Type: "string"})))
	wantError(t, err, crdset.CodeDataLoss, "Widget default/late would lose data")
	f.wantSpec("Widget", "v1", "late", fields{"color": "red"})
}

func TestWhatNoUserSetDoesNotBlock(t *testing.T) {
	f := newFixture(t)
	retry := props{Type: "object", Default: literal(`{}`), Properties: map[string]props{"times": {Type: "integer", Default: literal(`3`)}}}
	first := with(with(with(f.crd("Widget"), "engine", props{Type: "string", Default: literal(`"builtin"`)}), "retry", retry), "selfSigned", props{Type: "object"})
	first.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	withStatus := func(c *crd, phase map[string]props) *crd {
		c = c.DeepCopy()
		c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"] = props{Type: "object", Properties: phase}
		return c
	}
	first = withStatus(first, map[string]props{"phase": {Type: "string"}})
	f.install(f.all("1.0.0", first))
	f.put("Widget", "plain", fields{"size": "large", "selfSigned": fields{}})
	f.put("Widget", "custom", fields{"engine": "other"})
	f.patchObject("Widget", "v1", "plain", `{"status":{"phase":"Ready"}}`, "status")

	f.refused(crdset.Install, f.all("2.0.0", without(first.DeepCopy(), "selfSigned")), "spec.selfSigned: field removed, and Widget default/plain would lose data")
	f.refused(crdset.Install, f.all("2.0.0", withStatus(first, map[string]props{"phase": {Type: "integer"}})), "status.phase: type changed")
	next := f.all("2.0.0", without(without(withStatus(first, nil), "engine"), "retry"))
	f.refused(crdset.Install, next, "spec.engine: field removed, and Widget default/custom would lose data; save the values and take them out")

	// The server fills the default in again, and that is no longer in the way.
	f.patchObject("Widget", "v1", "custom", `{"spec":{"engine":null}}`)
	findings := f.install(next).CRDs[0].Findings
	wantFinding(t, findings, crdset.Info, "spec.engine: field removed; objects hold only its default")
	wantFinding(t, findings, crdset.Info, "spec.retry: field removed; objects hold only its default")
	wantFinding(t, findings, crdset.Info, "status.phase: field removed, and Widget default/plain would lose data; it is status")
}

func TestConsentToALossCanBeNarrow(t *testing.T) {
	t.Run("a retired field", func(t *testing.T) {
		f := newFixture(t)
		tls := props{Type: "object", Properties: map[string]props{"key": {Type: "string"}}}
		f.install(f.all("1.0.0", with(with(f.crd("Widget"), "tls", tls), "tlsMode", props{Type: "string"})))
		f.put("Widget", "object", fields{"color": "red", "tls": fields{"key": "k"}, "tlsMode": "on"})
		next := with(without(f.crd("Widget"), "color"), "tls", props{Type: "object"})
		f.refused(crdset.Install, f.resolve(f.retiring("2.0.0", next, "spec.color", "spec.tls.key"), "*"), "spec.tlsMode: field removed, and Widget")

		report := f.install(f.resolve(f.retiring("2.0.0", next, "spec.color", "spec.tls.key", "spec.tlsMode"), "*"))
		wantQuiet(t, report.CRDs[0].Findings)
	})
	t.Run("one CRD", func(t *testing.T) {
		f := newFixture(t)
		f.install(f.all("1.0.0", f.crd("Widget"), f.crd("Gadget")))
		f.put("Widget", "object", fields{"color": "red"})
		f.put("Gadget", "object", fields{"color": "red"})
		next := f.all("2.0.0", without(f.crd("Widget"), "color"), without(f.crd("Gadget"), "color"))
		report := f.refused(crdset.Install, next, "Gadget default/object would lose data", crdset.WithAllowDataLossFor("Widget"))
		f.wantActions(report, actions{"widgets": crdset.Update, "gadgets": crdset.Blocked})
		f.install(next, crdset.WithAllowDataLossFor("Widget", "Gadget"))
	})
}

func TestAnObjectThatIsWrittenJustBeforeTheUpgradeIsRefusedOrHarmless(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "existing", fields{"size": "large"})
	sent := false
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("force") {
			sent = true
			if _, err := f.applyAs("user", "Widget", "v1", "late", fields{"color": "red"}); err == nil {
				t.Error("the server accepted a field that is about to go")
			}
			if _, err := f.applyAs("user", "Widget", "v1", "harmless", fields{"size": "small", "color": ""}); err != nil {
				t.Errorf("the fence is wider than the loss: %v", err)
			}
		}
		next.ServeHTTP(w, r)
	})
	next := without(f.crd("Widget"), "color")
	wantQuiet(t, f.install(f.all("2.0.0", next)).CRDs[0].Findings)
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(next)
	if f.wantUnfenced("Widget", next.Spec); !sent {
		t.Error("no apply was seen")
	}
}

func TestOnlyAHigherVersionErasesStatus(t *testing.T) {
	f := newFixture(t)
	withStatus := func(fields map[string]props) *crd {
		c := f.crd("Widget")
		c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"] = props{Type: "object", Properties: fields}
		return c
	}
	first := withStatus(map[string]props{"id": {Type: "string"}})
	f.install(f.all("1.0.0", first))
	f.put("Widget", "object", fields{})
	f.patchObject("Widget", "v1", "object", `{"status": {"id": "vol-1"}}`)
	f.refused(crdset.Install, f.all("1.0.0", withStatus(nil)), "status.id")
	wantQuiet(t, f.install(f.all("1.1.0", withStatus(nil))).CRDs[0].Findings)
	must(f.try(crdset.Verify, f.all("1.0.0", first)))(t) // the removal is on record, so a rollback is ready
}

func TestCheckJudgesAnyonesCRDsWithReadRightsAlone(t *testing.T) {
	f := newKubeFixture(t)
	released := func(c *crd, version string) *crd {
		c.Labels = map[string]string{"app.kubernetes.io/version": version}
		return c
	}
	f.foreign(released(f.crd("Widget"), "v2.0.0"))
	f.put("Widget", "object", fields{"color": "red"})
	f.become(f.onCRDs("get list"), f.onObjects("list"))
	check := func(crds ...*crd) (*crdset.Report, error) {
		return crdset.Check(t.Context(), f.proxy.Config, must(catalog.New(crds))(t))
	}

	f.wantActions(must(check(without(f.crd("Widget"), "size"), f.crd("Gadget")))(t), actions{"widgets": crdset.Update, "gadgets": crdset.Create})
	report, err := check(without(f.crd("Widget"), "color"))
	if wantError(t, err, crdset.CodeDataLoss, "spec.color"); report.CRDs[0].Findings[0].Object != "default/object" {
		t.Errorf("got %+v", report.CRDs[0].Findings)
	}
	_, err = check(released(f.crd("Widget"), "v1.9.0"))
	wantError(t, err, crdset.CodeNewer, "back from v2.0.0 to v1.9.0")
	f.wantNoWrites()
}

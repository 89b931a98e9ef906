package integration_test

import (
	"bytes"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

func (f *fixture) wantCA(want []byte) {
	f.Helper()
	if got := definition.CABundle(f.live("Widget")); !bytes.Equal(got, want) {
		f.Errorf("the CA is %q, want %q", got, want)
	}
}

func TestAnInjectedCASurvivesEveryRun(t *testing.T) {
	for name, inFile := range map[string][]byte{"none in the file": nil, "a placeholder in the file": []byte("\n")} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			widget := withWebhook(f.crd("Widget", "v1", "v2"))
			widget.Spec.Conversion.Webhook.ClientConfig.CABundle = inFile
			f.install(f.all("1.0.0", widget))
			f.wantCA(nil)
			ca := newCA(t)
			injectCA(t, f.crds, widget.Name, ca)

			f.proxy.Take()
			f.install(f.all("1.0.0", widget))
			f.wantNoWrites()
			f.install(f.all("1.1.0", widget))
			f.wantCA(ca)
			f.install(f.all("2.0.0", with(widget, "added", props{Type: "string"})))
			f.wantCA(ca)

			f.edit("Widget", `{"spec":{"names":{"categories":["all"]}}}`)
			f.wantActions(f.install(f.all("2.0.0", widget)), actions{"widgets": crdset.Update})
			f.wantCA(ca)

			dropped := f.all("3.0.0", with(f.crd("Widget", "v1", "v2"), "added", props{Type: "string"}))
			must(f.try(crdset.Plan, dropped, crdset.WithServerDryRun()))(t)
			f.install(dropped)
			if conversion := f.live("Widget").Spec.Conversion; conversion.Strategy != apiextensionsv1.NoneConverter || conversion.Webhook != nil {
				t.Errorf("after dropping the webhook: %+v", conversion)
			}
		})
	}
}

func TestACAFromGoIsRotatedAndNeverRemovedByARunWithout(t *testing.T) {
	f := newFixture(t)
	withCA := func(version string, ca []byte) *catalog.Set {
		cat := f.catalog(version, []*crd{withWebhook(f.crd("Widget")), f.crd("Gadget")})
		return must(cat.Resolve(catalog.Selection{Include: []string{"*"}, Overrides: catalog.Overrides{CABundle: ca}}))(t)
	}
	first, second := newCA(t), newCA(t)
	f.install(withCA("1.0.0", first))
	f.wantActions(f.install(withCA("1.0.0", first)), actions{"widgets": crdset.Unchanged, "gadgets": crdset.Unchanged})
	f.wantActions(f.install(withCA("1.0.0", second)), actions{"widgets": crdset.Update, "gadgets": crdset.Unchanged})
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.install(withCA(version, nil))
		f.wantCA(second)
	}
}

func TestAdoptionKeepsTheirCA(t *testing.T) {
	f := newFixture(t)
	theirs, ca := shortName(withWebhook(f.crd("Widget")), "w"), newCA(t)
	theirs.Spec.Conversion.Webhook.ClientConfig.CABundle = ca
	f.foreign(theirs)
	f.install(f.all("1.0.0", withWebhook(f.crd("Widget"))), crdset.WithAdopt())
	f.wantCA(ca)
	f.install(f.all("2.0.0", f.crd("Widget")))
	f.wantCA(nil)
}

func TestAWebhookThatIsDownDoesNotHoldAnInstallUp(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"size": "large"})

	// Reading the object as v2 now takes a webhook that nobody serves.
	set := f.all("2.0.0", withWebhook(f.crd("Widget", "v2", "v1")))
	f.install(set)
	f.install(f.all("2.1.0", with(withWebhook(f.crd("Widget", "v2", "v1")), "added", props{Type: "string"})))

	set = f.all("3.0.0", withWebhook(f.crd("Widget", "v2", "v1")))
	f.refused(crdset.Install, set, "the objects cannot be read")
	f.refused(remove("Widget"), set, "cannot be shown to have no objects")
	if _, err := f.try(crdset.Migrate, set); err == nil || len(f.live("Widget").Status.StoredVersions) != 2 {
		t.Errorf("Migrate gave %v, and left %v", err, f.live("Widget").Status.StoredVersions)
	}
}

func TestExportReproducesTheCluster(t *testing.T) {
	f := newFixture(t)
	server := withWebhook(f.crd("Server"))
	server.Annotations = map[string]string{definition.InjectCAAnnotation: "system/cert"}
	cat := f.catalog("1.0.0", []*crd{server, f.crd("Network"), f.crd("Key"), f.crd("Queue"), f.crd("Topic"), f.crd("Broker")},
		requires("Server", "Network"), recommends("Server", "Key"), requires("Topic", "Broker"))
	overrides := catalog.Overrides{WebhookService: catalog.Service{Namespace: "ops", Name: "webhook", Port: 443}, InjectCAFrom: "ops/cert"}
	f.install(must(cat.Resolve(catalog.Selection{Include: []string{"Server"}, NoRecommends: true, Overrides: overrides}))(t))
	f.foreign(f.crd("Queue"))

	selection, report, err := crdset.Export(t.Context(), f.admin, cat)
	if err != nil || len(report.Findings) > 0 || len(selection.Include) != 2 {
		t.Fatalf("got %+v, %v, %v", selection, report.Findings, err)
	}
	report = must(f.try(crdset.Verify, must(cat.Resolve(selection))(t)))(t)
	f.wantActions(report, actions{"servers": crdset.Unchanged, "networks": crdset.Unchanged, "queues": crdset.External})

	f.foreign(f.crd("Topic"))
	_, report, _ = crdset.Export(t.Context(), f.admin, cat)
	wantFinding(t, report.Findings, crdset.Warning, f.name("Broker")+" is not on the cluster")
}

package integration_test

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/testing/corpus"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func (f *fixture) published(name, version string) *catalog.Catalog {
	f.Helper()
	return must(catalog.LoadPath(corpus.Path(f, name+".zip"), catalog.WithName(f.group), catalog.WithVersion(version),
		catalog.WithCatalogFile(corpus.AcceptLossy(f))))(f)
}

func TestRealUpgradesKeepObjectsAndAreNotUndone(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		objects  []string
	}{
		{"prometheus-operator-v0.76.0", "prometheus-operator", []string{
			`{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, spec: {selector: {matchLabels: {app: a}}, endpoints: [{port: web, interval: 30s}]}}`,
			`{apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, spec: {groups: [{name: g, rules: [{alert: Down, expr: up == 0}]}]}}`,
			`{apiVersion: monitoring.coreos.com/v1alpha1, kind: ScrapeConfig, spec: {staticConfigs: [{targets: ["a:80"]}]}}`,
		}},
		{"gateway-api-standard-v1.0.0", "gateway-api-standard", []string{
			`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {parentRefs: [{name: g}], rules: [{backendRefs: [{name: s, port: 80}]}]}}`,
			`{apiVersion: gateway.networking.k8s.io/v1beta1, kind: ReferenceGrant, spec: {from: [{group: a.io, kind: A, namespace: a}], to: [{group: "", kind: Service}]}}`,
		}},
	} {
		t.Run(tc.to, func(t *testing.T) {
			f := newKubeFixture(t)
			old, next := f.resolve(f.published(tc.from, "1.0.0"), "*"), f.resolve(f.published(tc.to, "2.0.0"), "*")
			f.install(old)
			before := map[dynamic.ResourceInterface]*unstructured.Unstructured{}
			for _, text := range tc.objects {
				object := &unstructured.Unstructured{}
				if err := yaml.Unmarshal([]byte(text), object); err != nil {
					t.Fatal(err)
				}
				object.SetName("object")
				resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
				client := dynamic.NewForConfigOrDie(f.admin).Resource(resource).Namespace("default")
				before[client] = must(client.Apply(t.Context(), "object", object, metav1.ApplyOptions{FieldManager: "user"}))(t)
			}

			if report := f.install(next); report.Count(crdset.Update) != len(old.Names()) {
				t.Errorf("updated %d CRDs, want %d", report.Count(crdset.Update), len(old.Names()))
			}
			for client, want := range before {
				if diff := cmp.Diff(want, must(client.Get(t.Context(), "object", metav1.GetOptions{}))(t)); diff != "" {
					t.Errorf("%s: %s", want.GetKind(), diff)
				}
			}
			f.proxy.Take()
			if report, _ := f.try(crdset.Install, old); report.Count(crdset.Newer)+report.Count(crdset.Blocked) != len(old.Names()) {
				t.Errorf("the reverse gave %+v", report.CRDs)
			}
			f.wantNoWrites()
		})
	}
}

func TestAzureWebhookMovesAndKeepsItsCA(t *testing.T) {
	f := newKubeFixture(t)
	cat := f.published("aso", "1.0.0")
	selection := catalog.Selection{
		Include:   []string{"sql.azure.com/ServersDatabase"},
		Overrides: catalog.Overrides{WebhookService: catalog.Service{Namespace: "ops"}, InjectCAFrom: "ops/serving-cert"},
	}
	set := must(cat.Resolve(selection))(t)
	if report := f.install(set); report.Count(crdset.Create) != 5 {
		t.Fatalf("want the database, its server, pool, identity and resource group; got %+v", report.CRDs)
	}
	ca := newCA(t)
	for _, name := range set.Names() {
		injectCA(t, f.crds, name, ca)
	}
	f.proxy.Take()
	f.install(set)
	f.wantNoWrites()

	// A pack without descriptions stands in for the next release: every schema changes.
	next := must(catalog.Open(must(cat.Pack(catalog.WithoutDescriptions()))(t), catalog.WithVersion("2.0.0")))(t)
	f.install(must(next.Resolve(selection))(t))
	for _, name := range set.Names() {
		live := must(f.crds.Get(t.Context(), name, metav1.GetOptions{}))(t)
		if live.Generation != 3 || !bytes.Equal(definition.CABundle(live), ca) || live.Spec.Conversion.Webhook.ClientConfig.Service.Namespace != "ops" ||
			live.Annotations[definition.InjectCAAnnotation] != "ops/serving-cert" {
			t.Errorf("%s: generation %d, %v, %+v", name, live.Generation, live.Annotations, live.Spec.Conversion.Webhook.ClientConfig)
		}
	}
}

func TestAllOfConfigConnectorInstalls(t *testing.T) {
	corpus.Path(t, "kcc.zip")
	f := fixtureOn(t, testcluster.FreshKube(t))
	cat := f.published("kcc", "1.0.0")
	f.install(f.resolve(cat, "SQLInstance"))
	if live := must(f.crds.List(t.Context(), metav1.ListOptions{}))(t); len(live.Items) != 5 {
		t.Errorf("SQLInstance brought %d CRDs, want 5", len(live.Items))
	}
	all := f.resolve(cat, "*")
	if report := f.install(all); report.Count(crdset.Create) != 608 || report.Count(crdset.Unchanged) != 5 {
		t.Errorf("created %d and left %d", report.Count(crdset.Create), report.Count(crdset.Unchanged))
	}
	f.proxy.Take()
	f.install(all)
	if requests := f.proxy.Take(); len(requests) > 5 {
		t.Errorf("a second run made %d requests, want at most 5", len(requests))
	}
}

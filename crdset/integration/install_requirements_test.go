package integration_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestAnExcludedProviderConfigIsNotInstalledAndBlocksNothing(t *testing.T) {
	f := newFixture(t)
	reference := props{Type: "object", Properties: map[string]props{"name": {Type: "string"}}}
	bucket, queue := with(f.crd("Bucket"), "providerConfigRef", reference), with(f.crd("Queue"), "providerConfigRef", reference)
	cat := f.catalog("1.0.0", []*crd{bucket, queue, f.crd("ProviderConfig")})
	if !f.resolve(cat, "Bucket").Required(f.name("ProviderConfig")) {
		t.Fatal("no requirement was inferred")
	}
	only := func(kind string) *catalog.Set {
		return must(cat.Resolve(catalog.Selection{Include: []string{kind}, Exclude: []string{"ProviderConfig"}}))(t)
	}
	f.wantActions(f.install(only("Bucket")), actions{"buckets": crdset.Create})
	f.wantActions(f.install(only("Queue")), actions{"buckets": crdset.Unchanged, "queues": crdset.Create})
}

func TestAPartialInstallUpgradesWhatRequiresACRDThatIsBeingDeleted(t *testing.T) {
	f := newFixture(t)
	release := func(version string, app *crd) *catalog.Set {
		return f.resolve(f.catalog(version, []*crd{app, f.crd("Base")}, requires("App", "Base")), "App")
	}
	f.install(release("1.0.0", f.crd("App")))
	f.put("Base", "held", fields{}, "example.com/hold")
	must(0, f.crds.Delete(t.Context(), f.name("Base"), metav1.DeleteOptions{}))(t)
	f.awaitCache()

	report, err := f.try(crdset.Install, release("2.0.0", with(f.crd("App"), "added", props{Type: "string"})), crdset.WithPartialInstall())
	wantError(t, err, crdset.ErrNotReady, "being deleted")
	if app, base := f.result(report, "App"), f.result(report, "Base"); app.Status != crdset.Done || app.Action != crdset.Update || base.Status != crdset.Skipped {
		t.Errorf("got %+v", report.CRDs)
	}
}

func TestAnUpgradeThatMayNotBeFencedIsBlocked(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.proxy.Take()
	f.onWrites(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		testproxy.Fail(w, http.StatusUnprocessableEntity, "a policy refuses it")
	})
	_, err := f.try(crdset.Install, f.all("2.0.0", without(f.crd("Widget"), "color")))
	wantError(t, err, crdset.CodeDataLoss, "a policy refuses it")
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 1 {
		t.Errorf("got %d writes, want 1", len(writes))
	}
}

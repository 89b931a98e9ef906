package integration_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestTheNewestVersionsThroughInstallUpgradeMigrationAndBack(t *testing.T) {
	f := newFixture(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
	defer webhook.Close()
	// Each release stores its first version. All but v1 call the size "capacity".
	release := func(version, which string, versions ...string) *catalog.Set {
		widget := withWebhook(f.crd("Widget", versions...))
		for i, v := range versions {
			if v != "v1" {
				delete(testcrd.SpecFields(widget, i), "size")
				testcrd.SpecFields(widget, i)["capacity"] = props{Type: "string"}
			}
		}
		ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
		return f.overridden(version, catalog.Overrides{Versions: which, WebhookURL: webhook.URL, CABundle: ca}, "*", widget)
	}
	install := func(set *catalog.Set, want string) {
		t.Helper()
		f.install(set)
		live := f.live("Widget")
		var got []string
		for _, v := range live.Spec.Versions {
			got = append(got, v.Name)
		}
		if got := strings.Join(append(got, string(live.Spec.Conversion.Strategy)), " "); got != want {
			t.Fatalf("the CRD has %q, want %q", got, want)
		}
		must(f.try(crdset.Verify, set))(t)
	}
	const all, newest = catalog.AllVersions, catalog.NewestVersions
	install(release("1.0.0", newest, "v2", "v1"), "v2 None")
	install(release("1.0.0", all, "v2", "v1"), "v2 v1 Webhook")
	f.put("Widget", "object", fields{"size": "large"})

	narrow := release("1.0.0", newest, "v2", "v1")
	_, err := f.try(crdset.Install, narrow)
	wantError(t, err, crdset.CodeNeedsMigration, "default/object")
	must(f.try(crdset.Migrate, narrow))(t)
	f.put("Widget", "object", fields{"size": "huge"}) // a client still writes v1
	install(narrow, "v2 v1 Webhook")
	must(f.try(crdset.Migrate, narrow))(t)
	install(narrow, "v2 None")
	f.wantSpec("Widget", "v2", "object", fields{"capacity": "huge"})

	install(release("2.0.0", newest, "v3", "v2", "v1"), "v3 v2 Webhook")
	install(release("2.0.0", all, "v3", "v2", "v1"), "v3 v2 v1 Webhook")
	f.wantSpec("Widget", "v1", "object", fields{"size": "huge"})
}

package integration_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestFlagsBindToBothKindsOfFlagSet(t *testing.T) {
	type parser interface {
		ctrlinstall.FlagSet
		Parse([]string) error
	}
	for name, flags := range map[string]parser{"flag": flag.NewFlagSet("", flag.ContinueOnError), "pflag": pflag.NewFlagSet("", pflag.ContinueOnError)} {
		options := ctrlinstall.Options{Pattern: "the default", CAFile: "replaced"}
		options.BindFlags(flags)
		check(t, flags.Parse(strings.Fields("--crd-selection-file f --crd-management verify --crd-selections --crd-prune-after 1h --crd-ca-file ca "+
			"--crd-on-demand=false --crd-adopt-from helm --crd-versions newest")))
		same(t, name, ctrlinstall.Options{
			Pattern: "the default", SelectionFile: "f", Management: ctrlinstall.Verify, Selections: true, PruneAfter: time.Hour, CAFile: "ca",
			OnDemand: ptr.To(false), AdoptFrom: "helm", Overrides: catalog.Overrides{Versions: "newest"},
		}, options)
	}
}

func newManager(t *testing.T) (ctrl.Manager, *ctrlgate.Gate, *testproxy.Proxy) {
	proxy := testproxy.New(t, testcluster.Shared(t))
	mgr, err := ctrl.NewManager(proxy.Config, ctrlgate.Prepare(ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	check(t, err)
	gate, err := ctrlgate.New(mgr)
	check(t, err)
	return mgr, gate, proxy
}

func TestAddRefusesBadSettingsBeforeAnyRequest(t *testing.T) {
	mgr, gate, proxy := newManager(t)
	crds := []*crd{testcrd.New(testcluster.Group(), "Bucket")}
	named := loadCatalog(t, crds, catalog.WithName("mine"))
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "file")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	for _, c := range []struct {
		want    string
		catalog *catalog.Catalog
		options ctrlinstall.Options
	}{
		{"must not be nil", nil, ctrlinstall.Options{}},
		{"has no name", loadCatalog(t, crds), ctrlinstall.Options{}},
		{"belongs to", loadCatalog(t, crds, catalog.WithName("crdset")), followSelections},
		{"use install, verify or none", named, ctrlinstall.Options{Management: "auto"}},
		{"drop one of them", named, ctrlinstall.Options{Management: ctrlinstall.None, Pattern: "*"}},
		{"drop one of them", named, ctrlinstall.Options{Management: ctrlinstall.None, Selections: true}},
		{"drop one of them", named, ctrlinstall.Options{Management: ctrlinstall.Verify, PruneAfter: time.Hour}},
		{"above zero", named, ctrlinstall.Options{PruneAfter: -time.Hour}},
		{"bucket", named, ctrlinstall.Options{Pattern: "bukcet"}},
		{"no such file", named, ctrlinstall.Options{SelectionFile: filepath.Join(t.TempDir(), "missing")}},
		{"states no selection", named, ctrlinstall.Options{SelectionFile: file("")}},
		{"states no selection", named, ctrlinstall.Options{SelectionFile: file("# include: [Bucket]\n---\n"), DefaultPattern: "*"}},
		{"default crd pattern", named, ctrlinstall.Options{DefaultPattern: "bukcet"}},
		{"hlem", named, ctrlinstall.Options{AdoptFrom: "kubectl, hlem"}},
		{"drop one of them", named, ctrlinstall.Options{Management: ctrlinstall.Verify, AdoptFrom: "helm"}},
		{"all or newest", named, ctrlinstall.Options{Overrides: catalog.Overrides{Versions: "latest"}}},
		{"above zero", named, ctrlinstall.Options{InstallOptions: []crdset.Option{crdset.WithConcurrency(0)}}},
		{"dry run", named, ctrlinstall.Options{InstallOptions: []crdset.Option{crdset.WithDryRun()}}},
		{"file:2", named, ctrlinstall.Options{SelectionFile: file("include: []\nexclud: [a]\n")}},
		{"holds no certificate", named, ctrlinstall.Options{CAFile: file("Cg==")}},
		{"webhookservice.port", named, ctrlinstall.Options{Overrides: catalog.Overrides{WebhookService: catalog.Service{Port: -1}}}},
	} {
		err := ctrlinstall.Add(mgr, gate, c.catalog, c.options)
		if !errors.Is(err, crdset.ErrUsage) || !strings.Contains(strings.ToLower(err.Error()), c.want) {
			t.Errorf("got %v, want bad usage with %q", err, c.want)
		}
	}
	check(t, ctrlinstall.Add(mgr, gate, named, ctrlinstall.Options{Pattern: "*", Selections: true}))
	same(t, "requests", nil, proxy.Take())
}

func TestConsentForAnUnknownCRDStopsTheManager(t *testing.T) {
	mgr, gate, _ := newManager(t)
	cat := loadCatalog(t, []*crd{testcrd.New(testcluster.Group(), "Bucket")}, catalog.WithName("mine"))
	check(t, ctrlinstall.Add(mgr, gate, cat, ctrlinstall.Options{InstallOptions: []crdset.Option{crdset.WithAdoptFor("bukcet")}}))
	if err := mgr.Start(t.Context()); !errors.Is(err, crdset.ErrUsage) {
		t.Errorf("got %v, want bad usage", err)
	}
}

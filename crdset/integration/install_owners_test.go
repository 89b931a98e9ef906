package integration_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestVersions(t *testing.T) {
	for _, tc := range []struct {
		live, ours string
		want       crdset.Action
	}{
		{"1.10.0", "1.9.0", crdset.Newer},
		{"1.9.0", "1.10.0", crdset.Update},
		{"1.0.0", "1.0.0-rc.1", crdset.Newer},
		{"1.0.0", "", crdset.Newer},
		{"", "0.1.0", crdset.Update},
		{"v1.0.0+a", "1.0.0+b", crdset.Unchanged},
	} {
		t.Run(tc.live+" then "+tc.ours, func(t *testing.T) {
			f := newFixture(t)
			f.install(f.all(tc.live, f.crd("Widget")))
			f.proxy.Take()
			set := f.all(tc.ours, f.crd("Widget"))
			if f.wantActions(f.install(set), actions{"widgets": tc.want}); tc.want != crdset.Newer {
				return
			}
			f.wantNoWrites()
			f.wantActions(f.install(set, crdset.WithAllowDowngrade()), actions{"widgets": crdset.Update})
			if got := f.live("Widget").Annotations["crdset.io/version"]; got != tc.ours {
				t.Errorf("after a downgrade the version is %q", got)
			}
		})
	}
}

func TestANewerCRDThatLacksTheCatalogsVersionBlocks(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("2.0.0", f.crd("Widget", "v2")))
	f.refused(crdset.Install, f.all("1.0.0", f.crd("Widget"), f.crd("Gadget")), "installed by version 2.0.0, and this catalog is 1.0.0, and it does not keep all of this catalog's (v1: the live CRD does not serve this version); use that version")
}

func TestTheNewestOfEightRacingInstallersStands(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(8, 50))
	for round := range rounds(4, 50) {
		kind := fmt.Sprint("R", round)
		release := func(minor int) *catalog.Set {
			cat := f.catalog(fmt.Sprintf("1.%d.0", minor), []*crd{with(f.crd(kind), "size", props{Type: "string", Description: fmt.Sprint(minor)})})
			return f.resolve(cat, "*")
		}
		if round%2 == 1 {
			f.install(release(0))
		}
		var racers sync.WaitGroup
		for _, i := range random.Perm(8) {
			set := release(5 + i) // 1.5.0 to 1.12.0, which sort otherwise as text
			racers.Go(func() {
				if _, err := crdset.Install(t.Context(), f.admin, set); err != nil {
					t.Errorf("round %d, version %s: %v", round, set.Catalog().Version(), err)
				}
			})
		}
		racers.Wait()
		live := f.live(kind)
		if version, spec := live.Annotations["crdset.io/version"], testcrd.SpecFields(live, 0)["size"].Description; version != "1.12.0" || spec != "12" {
			t.Fatalf("round %d left version %s with the spec of %s", round, version, spec)
		}
		if err := f.crds.Delete(t.Context(), live.Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAChangeBetweenPlanAndWriteIsPlannedAgain(t *testing.T) {
	t.Run("someone else creates it", func(t *testing.T) {
		f := newFixture(t)
		f.beforeFirstWrite(func() { f.foreign(f.crd("Widget")) })
		f.wantActions(f.install(f.all("1.0.0", f.crd("Widget"))), actions{"widgets": crdset.External})
		if labels := f.live("Widget").Labels; len(labels) > 0 {
			t.Errorf("their CRD was overwritten: %v", labels)
		}
	})
	t.Run("it is deleted", func(t *testing.T) {
		f := newFixture(t)
		f.install(f.all("1.0.0", f.crd("Widget")))
		f.beforeFirstWrite(func() {
			if err := f.crds.Delete(t.Context(), f.name("Widget"), metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
			f.awaitWidgetUnserved()
		})
		f.wantActions(f.install(f.all("2.0.0", f.crd("Widget"))), actions{"widgets": crdset.Create})
	})
}

func TestOwnersAreNamedAndLeftAlone(t *testing.T) {
	type marks = map[string]string
	helm := marks{"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "ops"}
	for _, tc := range []struct {
		owner, hazard       string
		labels, annotations marks
	}{
		{"Helm release ops/db", "`helm uninstall` would delete it", marks{"app.kubernetes.io/managed-by": "Helm"}, helm},
		{"Helm release ops/by-hand", "helm uninstall", nil, marks{"meta.helm.sh/release-name": "by-hand", "meta.helm.sh/release-namespace": "ops", "helm.sh/resource-policy": "keep"}},
		{"Flux HelmRelease flux/db", "helm uninstall", marks{"helm.toolkit.fluxcd.io/name": "db", "helm.toolkit.fluxcd.io/namespace": "flux"}, helm},
		{"Flux Kustomization flux/crds", "", marks{"kustomize.toolkit.fluxcd.io/name": "crds", "kustomize.toolkit.fluxcd.io/namespace": "flux"}, nil},
		{"Argo CD application infra", "", nil, marks{"argocd.argoproj.io/tracking-id": "infra:apiextensions.k8s.io/CustomResourceDefinition:x/y"}},
		{"catalog rival", "", marks{"crdset.io/owner": "rival"}, marks{"crdset.io/version": "9.0.0"}},
		{"field manager other-tool", "", marks{"team": "a"}, marks{"kubectl.kubernetes.io/last-applied-configuration": "{}"}},
	} {
		t.Run(tc.owner, func(t *testing.T) {
			f := newFixture(t)
			theirs := f.crd("Widget")
			theirs.Labels, theirs.Annotations, theirs.Spec.Names.ShortNames = tc.labels, tc.annotations, []string{"w"}
			f.foreign(theirs)
			f.put("Widget", "object", fields{"size": "large"})

			result := f.install(f.all("1.0.0", f.crd("Widget"))).CRDs[0]
			if result.Action != crdset.External || result.Owner != tc.owner || result.Status != crdset.Done {
				t.Errorf("got %+v", result)
			}
			wantFinding(t, result.Findings, crdset.Info, "differs from this catalog's")
			f.wantNoWrites()

			same := f.crd("Widget")
			same.Spec.Names.ShortNames = []string{"w"}
			if tc.hazard != "" {
				_, err := f.try(crdset.Install, f.all("1.0.0", same), crdset.WithAdopt())
				wantError(t, err, crdset.ErrBlocked, tc.hazard)
				f.edit("Widget", `{"metadata": {"annotations": {"meta.helm.sh/release-name": null}}}`)
			}
			result = f.install(f.all("1.0.0", same), crdset.WithAdopt()).CRDs[0]
			if wantQuiet(t, result.Findings); result.Action != crdset.Update {
				t.Errorf("adopting gave %+v", result)
			}

			f.install(f.all("2.0.0", f.crd("Widget")))
			live := f.live("Widget")
			if len(live.Spec.Names.ShortNames) > 0 {
				t.Error("the short name outlived the upgrade that dropped it")
			}
			for key, value := range tc.labels {
				if live.Labels[key] != value && !strings.HasPrefix(key, "crdset.io/") {
					t.Errorf("the label %s was lost", key)
				}
			}
			f.wantSpec("Widget", "v1", "object", fields{"size": "large"})
			f.wantActions(f.install(f.all("2.0.0", f.crd("Widget"))), actions{"widgets": crdset.Unchanged})
		})
	}
}

func TestTwoOperatorsThatShipOneCRDDoNotFlap(t *testing.T) {
	f := newFixture(t)
	first := f.all("1.0.0", f.crd("Widget"))
	second := f.resolve(f.catalog("5.0.0", []*crd{f.crd("Widget")}, catalog.WithName("second-"+f.group)), "*")
	f.install(first)
	f.proxy.Take()
	report := f.install(second)
	f.wantActions(report, actions{"widgets": crdset.External})
	f.wantActions(f.install(first), actions{"widgets": crdset.Unchanged})
	f.wantNoWrites()
	if findings := report.CRDs[0].Findings; len(findings) > 0 {
		t.Errorf("an equal CRD drew %+v", findings)
	}
}

func TestABlockedCRDStopsOtherWritesOnlyIfItIsRequired(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.crd("Base", "v2"))
	crds := []*crd{f.crd("App"), f.crd("Extra"), f.crd("Base")}
	f.refused(crdset.Install, f.resolve(f.catalog("1.0.0", crds, requires("App", "Base")), "App"), "does not serve this version); change it there")

	set := f.resolve(f.catalog("1.0.0", crds, recommends("App", "Extra"), requires("Extra", "Base")), "App")
	report, err := f.try(crdset.Install, set)
	wantError(t, err, crdset.ErrBlocked, f.name("Base"))
	f.wantActions(report, actions{"apps": crdset.Create, "extras": crdset.Blocked, "bases": crdset.Blocked})
	if f.exists("Extra") {
		t.Error("a CRD was installed without the one that it requires")
	}
	_, err = f.try(crdset.Verify, set)
	wantError(t, err, crdset.ErrDrift, f.name("Extra"))
}

func TestWhatIsNoLongerSelectedIsKeptAndUpgraded(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("App"), f.crd("Kept"), f.crd("Dropped")))
	cat := f.catalog("2.0.0", []*crd{f.crd("App"), f.crd("Kept"), f.crd("Base"), f.crd("Hint")}, requires("Kept", "Base"), recommends("Kept", "Hint"))

	excluding := must(cat.Resolve(catalog.Selection{Include: []string{"App"}, Exclude: []string{"Base"}}))(t)
	report, err := f.try(crdset.Install, excluding)
	wantError(t, err, crdset.ErrBlocked, "it is excluded")
	f.wantActions(report, actions{"apps": crdset.Update, "kepts": crdset.Blocked, "bases": crdset.Blocked, "droppeds": crdset.Orphaned})

	report = f.install(f.resolve(cat, "App"))
	f.wantActions(report, actions{"apps": crdset.Unchanged, "kepts": crdset.Update, "bases": crdset.Create, "droppeds": crdset.Orphaned})
	if f.result(report, "Kept").Selected || f.live("Dropped").Annotations["crdset.io/version"] != "1.0.0" {
		t.Errorf("got %+v", report.CRDs)
	}
}

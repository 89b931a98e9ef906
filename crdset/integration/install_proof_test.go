package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// rounds returns how often a race is run.
func rounds(quick, soak int) int {
	if os.Getenv("CRDSET_TEST_SOAK") != "" {
		return soak
	}
	return quick
}

// padded returns the CRD with about 400 KB of fields, which takes a server a while to take up.
func padded(c *crd) *crd {
	for i := range 50 {
		pad := props{Type: "object", Properties: map[string]props{}}
		for j := range 42 {
			pad.Properties[fmt.Sprint("p", j)] = props{Type: "string", Description: strings.Repeat("x", 150)}
		}
		with(c, fmt.Sprint("pad", i), pad)
	}
	return c
}

// keeps writes a field of the Widget "object", and reports whether the server kept it.
func (f *fixture) keeps(field string) bool {
	f.Helper()
	patch := fmt.Appendf(nil, `{"spec": {%q: "kept"}}`, field)
	object := must(f.objects("Widget", "v1").Patch(f.Context(), "object", types.MergePatchType, patch, metav1.PatchOptions{}))(f)
	_, found, _ := unstructured.NestedString(object.Object, "spec", field)
	return found
}

func TestANewFieldThatIsWrittenAtOnceIsKept(t *testing.T) {
	f := newKubeFixture(t)
	widget := padded(f.crd("Widget"))
	f.install(f.all("1.0.0", widget))
	f.put("Widget", "object", fields{})
	for round := 1; round <= rounds(3, 200); round++ {
		field := fmt.Sprint("new", round)
		report := must(crdset.Install(t.Context(), f.admin, f.all(fmt.Sprintf("1.%d.0", round), with(widget, field, props{Type: "string"}))))(t)
		if !f.keeps(field) {
			t.Errorf("round %d: the new field was pruned", round)
		}
		if findings := report.CRDs[0].Findings; findings[0].Severity != crdset.Info {
			t.Fatalf("round %d: %+v", round, findings)
		}
	}
}

// installOnALaggingServer has crdset talk to the server that lags.
func installOnALaggingServer(t *testing.T, pair *testcluster.Pair) {
	a := fixtureOn(t, pair.A)
	b := a.through(pair.B)
	defer pair.SetLag(0)
	catchUp := crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventRetry {
			pair.SetLag(0)
		}
	})
	a.install(a.all("1.0.0", a.crd("Widget"), a.crd("Gadget")))
	a.put("Widget", "object", fields{})
	b.awaitObjects("Widget", "v1")
	b.install(a.all("1.0.0", a.crd("Widget"), a.crd("Gadget")))

	pair.SetLag(time.Hour)
	set := a.all("2.0.0", with(a.crd("Widget"), "added", props{Type: "string"}), a.crd("Gadget"))
	_, err := crdset.Install(t.Context(), b.proxy.Config, set, crdset.WithTimeout(5*time.Second))
	wantError(t, err, crdset.ErrNotReady, "try again once it has caught up")
	if b.keeps("added") {
		t.Fatal("the server does not lag")
	}
	must(crdset.Install(t.Context(), b.proxy.Config, set, catchUp))(t)
	if !b.keeps("added") {
		t.Error("the new field was pruned")
	}

	pair.SetLag(time.Hour)
	if err := a.crds.Delete(t.Context(), a.name("Gadget"), metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, "the CRD to go", func() bool { return !a.exists("Gadget") })
	report := must(crdset.Install(t.Context(), b.proxy.Config, set, catchUp))(t)
	a.wantActions(report, actions{"widgets": crdset.Unchanged, "gadgets": crdset.Create})
	b.put("Gadget", "usable-at-once", fields{})
}

// upgradesBehindABalancer writes each new field, at once, through the server that lagged.
func upgradesBehindABalancer(t *testing.T, pair *testcluster.Pair) {
	a := fixtureOn(t, pair.A)
	b := a.through(pair.B)
	widget := a.crd("Widget")
	a.install(a.all("1.0.0", widget))
	a.put("Widget", "object", fields{})
	b.awaitObjects("Widget", "v1")
	pair.SetLag(1500 * time.Millisecond) // longer than the other server takes to end its watches
	defer pair.SetLag(0)
	upgrades, pruned := rounds(2, 100), 0
	for round := 1; round <= upgrades; round++ {
		field := fmt.Sprint("new", round)
		must(crdset.Install(t.Context(), pair.Both, a.all(fmt.Sprintf("1.%d.0", round), with(widget, field, props{Type: "string"}))))(t)
		if !b.keeps(field) {
			pruned++
		}
	}
	if t.Logf("%d of %d fields were pruned", pruned, upgrades); pruned > 0 {
		t.Fail()
	}
}

func watches(requests []testproxy.Request) (n int) {
	for _, r := range requests {
		if r.Query.Has("watch") {
			n++
		}
	}
	return n
}

func TestTheProofOfTheLastWriteServesForAllAndIsTrustedByOthers(t *testing.T) {
	f := newFixture(t)
	crds := append(f.many(6), f.crd("Widget"), f.crd("Zed"))
	f.install(f.all("1.0.0", crds...))
	f.put("Widget", "object", fields{})
	for _, c := range crds {
		with(c, "added", props{Type: "string"})
	}
	set := f.all("2.0.0", crds...)
	f.proxy.Take()
	f.install(set)
	if !f.keeps("added") {
		t.Error("the new field was pruned")
	}
	if requests := f.proxy.Take(); watches(requests) < 16 || len(testproxy.Writes(requests)) != len(crds)+1 {
		t.Errorf("%d watches and the writes %+v; want one write for each CRD, and one for the record", watches(requests), testproxy.Writes(requests))
	}
	for _, op := range []operation{crdset.Install, crdset.Verify} {
		must(f.try(op, set))(t)
		if requests := f.proxy.Take(); len(requests) > 5 {
			t.Errorf("a run that has the record made the requests %+v", requests)
		}
	}
}

// The server builds a handler under the lock that it also needs to drop one.
func TestInstallAndMigrateOutwaitAStaleHandler(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testcluster.Fresh(t))
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{})
	large := f.crd("Large")
	for i := range 400 {
		with(large, fmt.Sprint("f", i), props{Type: "integer", XValidations: validations(fmt.Sprintf("self > %d || self < 0", i))})
	}
	f.foreign(large)
	var building sync.WaitGroup
	defer building.Wait()
	f.beforeFirstWrite(func() {
		building.Go(func() { _, _ = f.objects("Large", "v1").List(t.Context(), metav1.ListOptions{}) })
	})
	set := f.all("2.0.0", with(f.crd("Widget", "v2", "v1"), "added", props{Type: "string"}))
	f.install(set)
	if !f.keeps("added") {
		t.Error("the new field was pruned")
	}
	must(f.try(crdset.Migrate, set))(t)
	f.install(f.all("3.0.0", with(f.crd("Widget", "v2"), "added", props{Type: "string"})))
	f.wantSpec("Widget", "v2", "object", fields{"added": "kept"})
}

func TestAChangeWhoseWriterDiedIsProvenByTheNextRun(t *testing.T) {
	for name, next := range map[string]operation{"install": crdset.Install, "migrate": crdset.Migrate} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.install(f.all("1.0.0", f.crd("Widget")))
			set := f.all("2.0.0", f.crd("Widget", "v2", "v1"))
			f.install(set)
			spec := f.live("Widget").Spec
			// Erasing the record would not do, since a run of another test may have copied it to its own CRD.
			f.edit("Widget", `{"metadata": {"annotations": {"crdset.io/change": "`+f.group+`/2"}}}`)
			f.proxy.Take()
			must(f.try(next, set))(t)
			if watches(f.proxy.Take()) == 0 || f.live("Widget").Generation != 4 {
				t.Errorf("no swap was forced: the generation is %d", f.live("Widget").Generation)
			}
			f.wantUnfenced("Widget", spec)
			f.proxy.Take()
			f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})
			f.wantNoWrites()
		})
	}
}

func TestABrokenWatchProvesNothing(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	var opened atomic.Int32
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !r.URL.Query().Has("watch") || opened.Add(1) > 16 {
			next.ServeHTTP(w, r)
		} // else it ends at once, as a proxy may end it
	})
	f.install(f.all("2.0.0", with(f.crd("Widget"), "added", props{Type: "string"})))
	if generation := f.live("Widget").Generation; generation != 4 {
		t.Errorf("the generation is %d, so no swap was forced", generation)
	}
}

func TestWithoutTheRightToWatchOpenAPIStandsInAndMigrateIsRefused(t *testing.T) {
	f := newKubeFixture(t)
	f.become(f.onCRDs("get list create patch"), f.onObjects("list patch"))
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{})
	set := f.all("2.0.0", with(f.crd("Widget", "v2", "v1"), "added", props{Type: "string"}))
	f.install(set)
	if !f.keeps("added") {
		t.Error("the new field was pruned")
	}
	f.refused(crdset.Migrate, set, "not allowed to watch widgets")
}

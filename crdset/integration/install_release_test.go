package integration_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// releases packs 1.0.0, 1.1.0 and so on, each after the one before. A kind's history has a letter
// for each release, which stands for its definition there.
func (f *fixture) releases(histories map[string]string, n int) (withHistory, without []*catalog.Set) {
	f.Helper()
	var previous *catalog.Catalog
	for i := range n {
		var crds []*crd
		for kind, history := range histories {
			crds = append(crds, with(f.crd(kind), "size", props{Type: "string", Description: history[i : i+1]}))
		}
		plain := f.catalog(fmt.Sprintf("1.%d.0", i), crds)
		previous = must(catalog.Open(must(plain.Pack(catalog.WithPrevious(previous)))(f)))(f)
		withHistory, without = append(withHistory, f.resolve(previous, "*")), append(without, f.resolve(plain, "*"))
	}
	return withHistory, without
}

func TestAReleaseWritesOnlyWhatChanged(t *testing.T) {
	f := newFixture(t)
	sets, _ := f.releases(map[string]string{"Same": "aaa", "Early": "abb", "Back": "aba"}, 3)
	f.install(sets[0])
	f.proxy.Take()

	// 1.1.0 is skipped. Back has the right digest, and its stamp must still keep 1.1.0 out.
	f.wantActions(f.install(sets[2]), actions{"sames": crdset.Unchanged, "earlys": crdset.Update, "backs": crdset.Update})
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 3 { // one is the record of the proof
		t.Errorf("got the writes %+v", writes)
	}
	must(f.try(crdset.Verify, sets[2]))(t)
	f.wantActions(f.install(sets[1]), actions{"sames": crdset.Unchanged, "earlys": crdset.Newer, "backs": crdset.Newer})
	f.wantNoWrites()
}

// A catalog without history restamps every CRD, as an installer that knows no history does.
func TestTheNewestStandsAmongReplicasWithAndWithoutHistory(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t)
			histories := map[string]string{"Same": "aaaa", "Back": "abba", "Flip": "abab", "Early": "abbb", "Dip": "aaba"}
			withHistory, without := f.releases(histories, 4)
			random := rand.New(rand.NewPCG(seed, 17))
			f.install(withHistory[random.IntN(3)])
			replicas := []*catalog.Set{withHistory[3]}
			for i := range 3 {
				replicas = append(replicas, [][]*catalog.Set{withHistory, without}[random.IntN(2)][i])
			}
			var racers sync.WaitGroup
			for _, i := range random.Perm(len(replicas)) {
				racers.Go(func() {
					if _, err := crdset.Install(t.Context(), f.admin, replicas[i]); err != nil {
						t.Error(err)
					}
				})
			}
			racers.Wait()
			for _, older := range replicas[1:] {
				f.install(older)
			}
			for kind, history := range histories {
				if got := testcrd.SpecFields(f.live(kind), 0)["size"].Description; got != history[3:] {
					t.Errorf("%s (%s) was left as %s", kind, history, got)
				}
			}
		})
	}
}

// packedInTurn packs each CRD as a release that follows the one before, and selects it with the overrides.
func (f *fixture) packedInTurn(overrides catalog.Overrides, releases ...*crd) (sets []*catalog.Set) {
	f.Helper()
	var previous *catalog.Catalog
	for i, c := range releases {
		previous = must(catalog.Open(must(f.catalog(fmt.Sprintf("1.%d.0", i), []*crd{c}).Pack(catalog.WithPrevious(previous)))(f)))(f)
		sets = append(sets, must(previous.Resolve(catalog.Selection{Include: []string{"*"}, Overrides: overrides}))(f))
	}
	return sets
}

func TestAReleaseThatOnlyAddsIsProvenWithNoDownload(t *testing.T) {
	for name, overrides := range map[string]catalog.Overrides{
		"no overrides": {}, "a label": {Labels: map[string]string{"team": "a"}}, "the newest versions": {Versions: catalog.NewestVersions},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			marked, added := f.crd("Widget", "v1", "v1beta1"), with(f.crd("Widget", "v1", "v1beta1"), "shape", props{Type: "string"})
			marked.Annotations = map[string]string{"example.com/release": "<1.1>"}
			// The third release changes nothing, and the cluster skips the fourth.
			sets := f.packedInTurn(overrides, f.crd("Widget", "v1", "v1beta1"), marked, marked, added, added)
			f.install(sets[0])
			f.put("Widget", "old", fields{"size": "s"})
			for _, set := range []*catalog.Set{sets[1], sets[4]} {
				f.awaitCache()
				f.proxy.Take()
				f.wantActions(f.install(set), actions{"widgets": crdset.Update})
				for _, r := range f.proxy.Take() {
					if r.Method == http.MethodGet && strings.HasSuffix(r.Path, f.name("Widget")) && !strings.Contains(r.Accept, "PartialObjectMetadata") {
						t.Errorf("%s downloaded the CRD", set.Catalog().Version())
					}
				}
			}
			f.put("Widget", "new", fields{"shape": "round"})
			f.wantSpec("Widget", "v1", "new", fields{"shape": "round"})
			f.wantSpec("Widget", "v1", "old", fields{"size": "s"})
			if marks := f.live("Widget").Annotations; marks["crdset.io/proven"] == "" || strings.Contains(marks["crdset.io/proven"], "~") || marks["example.com/release"] != "" {
				t.Errorf("got the annotations %v", marks)
			}
			must(f.try(crdset.Verify, sets[4]))(t)
		})
	}
}

func TestAPacksWordHoldsOnlyForTheCRDThatItKnows(t *testing.T) {
	text := props{Type: "string"}
	t.Run("edited on the cluster", func(t *testing.T) {
		f := newFixture(t)
		sets := f.packedInTurn(catalog.Overrides{}, f.crd("Widget"), with(f.crd("Widget"), "shape", text))
		f.install(sets[0])
		f.edit("Widget", `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/own", "value": {"type": "string"}}]`)
		testcluster.Eventually(f, "the server to take the field", func() bool {
			_, err := f.applyAs("user", "Widget", "v1", "w", fields{"own": "mine"})
			return err == nil
		})
		f.refused(crdset.Install, sets[1], "spec.own")
	})
	t.Run("a skipped release removes a field", func(t *testing.T) {
		f := newFixture(t)
		sets := f.packedInTurn(catalog.Overrides{}, f.crd("Widget"), without(f.crd("Widget"), "size"), with(without(f.crd("Widget"), "size"), "shape", text))
		f.install(sets[0])
		f.put("Widget", "w", fields{"size": "s"})
		f.refused(crdset.Install, sets[1], "spec.size")
		f.refused(crdset.Install, sets[2], "spec.size")
	})
}

func TestAnAdditionThatIsNotWrittenSaysWhatTheCRDLacks(t *testing.T) {
	for field, ready := range map[string]bool{"shape": false, "size": true} {
		t.Run(field, func(t *testing.T) {
			f := newFixture(t)
			sets := f.packedInTurn(catalog.Overrides{}, f.crd("Widget"), with(f.crd("Widget"), field, props{Type: "string", Description: "new"}))
			f.install(sets[0])
			planned := f.result(must(f.try(crdset.Plan, sets[1]))(t), "Widget")
			f.onWrites(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				testproxy.Fail(w, http.StatusBadRequest, "refused")
			})
			report, err := f.try(crdset.Install, sets[1])
			wantError(t, err, nil, "refused")
			result := f.result(report, "Widget")
			namesField := func(finding crdset.Finding) bool { return finding.Path == "spec."+field }
			if result.Ready != ready || slices.ContainsFunc(result.Findings, namesField) == ready || slices.ContainsFunc(planned.Findings, namesField) == ready {
				t.Errorf("planned %+v, and got %+v", planned, result)
			}
		})
	}
}

func TestAnAdditionThatFailsIsNotReadyUnlessItsSpecIsKnown(t *testing.T) {
	for name, lands := range map[string]bool{"the write lands unproven": true, "the CRD cannot be read": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			sets := f.packedInTurn(catalog.Overrides{}, f.crd("Widget"), with(f.crd("Widget"), "shape", props{Type: "string"}))
			f.install(sets[0])
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				isWrite := r.Method != http.MethodGet
				if !strings.HasSuffix(r.URL.Path, f.name("Widget")) || lands && !isWrite {
					next.ServeHTTP(w, r)
					return
				}
				if lands {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				testproxy.Fail(w, http.StatusBadRequest, "refused")
			})
			report, err := f.try(crdset.Install, sets[1])
			wantError(t, err, nil, "refused")
			// An operator takes findings of what is lacking to be complete.
			if result := f.result(report, "Widget"); result.Ready || len(result.Findings) > 0 {
				t.Errorf("got %+v", result)
			}
		})
	}
}

package integration_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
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

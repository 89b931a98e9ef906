package integration_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

const pruneAfter = 300 * time.Millisecond

var pruning = ctrlinstall.Options{Selections: true, PruneAfter: pruneAfter}

func TestOnlyWhatIsUnclaimedAndEmptyGoes(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := pruning
	options.Pattern = "Topic"
	options.InstallOptions = []crdset.Option{crdset.WithTimeout(time.Minute)} // a deletion that outlasts it gets no Removed Event
	o.deploy(o.sample(1), options)
	o.selects("stays", "include: [Network]")
	o.selects("goes", "include: [Database, Bucket, Queue, Topic]")
	o.awaitStatus("goes", "Served")
	o.wantController(1, "Bucket")
	o.settle()

	check(t, o.admin.Delete(t.Context(), o.selection("goes")))
	o.awaitInstalled("Network", "Bucket", "Topic")
	o.awaitEvent(o.crdName("Queue"), "Removed")
	wantText(t, o.awaitEvent(o.crdName("Bucket"), "Kept")[0], "objects")
	o.awaitHeld("Queue", "is not selected")
	same(t, "writes at rest", nil, o.writesDuring(1500*time.Millisecond))
	same(t, "Events on the CRD that was kept", 1, len(o.awaitEvent(o.crdName("Bucket"), "Kept")))

	// Its controller still runs, and it goes once it is empty.
	o.put("v1", "Bucket", "late", nil)
	check(t, o.admin.Delete(t.Context(), o.awaitReconciled(1, "v1", "Bucket", "late")))
	check(t, o.admin.Delete(t.Context(), o.object("v1", "Bucket", "for-release-1")))
	o.awaitInstalled("Network", "Topic")
}

func TestNothingGoesUnlessAskedOrBeforeItsTime(t *testing.T) {
	t.Parallel()
	for _, after := range []time.Duration{0, time.Hour} {
		o := newOperator(t)
		options := ctrlinstall.Options{Pattern: "Topic", PruneAfter: after}
		o.install(o.sample(1), options, "Topic", "Queue")
		o.deploy(o.sample(1), options)
		o.wantController(1, "Topic")
		same(t, "writes", nil, o.writesDuring(0))
		same(t, "CRDs", o.crdNames("Topic", "Queue"), o.installed())
	}
}

func isSelectionRead(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/crdselections")
}

// In each case Queue is unclaimed and empty from the start. It must stay while the fault lasts, and then go.
func TestDoubtAboutASelectionRemovesNothing(t *testing.T) {
	t.Parallel()
	failing := func(answer func(http.ResponseWriter, *http.Request, http.Handler)) func(*operator, *testproxy.Proxy) func() {
		return func(_ *operator, proxy *testproxy.Proxy) func() {
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if isSelectionRead(r) {
					answer(w, r, next)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			return func() { proxy.Intercept(nil) }
		}
	}
	status := func(code int32) func(*operator, *testproxy.Proxy) func() {
		return failing(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { testproxy.Fail(w, code, "not now") })
	}
	for name, breakIt := range map[string]func(*operator, *testproxy.Proxy) (mend func()){
		"a typo": func(o *operator, _ *testproxy.Proxy) func() {
			o.selects("typo", "include: [Qeueu]")
			return func() { o.selects("typo", "include: [Bucket]") }
		},
		"an outage":              status(http.StatusServiceUnavailable),
		"a kind that is missing": status(http.StatusNotFound),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, proxies := beforeDoubt(t)
			mends := []func(){breakIt(o, proxies[0]), breakIt(o, proxies[1])}
			for _, proxy := range proxies {
				o.start(proxy, o.sample(1), pruning)
			}
			o.leader()
			o.writesDuring(5 * pruneAfter)
			same(t, "CRDs", o.crdNames("Bucket", "Queue"), o.installed())
			same(t, "the generation of Queue's CRD, which a fence would raise", 1, o.live("Queue").Generation)
			for _, mend := range mends {
				mend()
			}
			o.settle()
			o.awaitInstalled("Bucket")
		})
	}
}

// beforeDoubt leaves Bucket claimed and Queue unclaimed, both empty, and no replica running.
func beforeDoubt(t *testing.T) (*operator, []*testproxy.Proxy) {
	o := newOperator(t)
	o.install(release{catalog: selectionKind(t)}, ctrlinstall.Options{})
	o.install(o.sample(1), pruning, "Bucket", "Queue")
	o.selects("team", "include: [Bucket]")
	identity := o.identity(o.sample(1), pruning)
	return o, []*testproxy.Proxy{testproxy.New(t, identity), testproxy.New(t, identity)}
}

func TestACacheThatHasNotSyncedRemovesNothingThatIsClaimed(t *testing.T) {
	t.Parallel()
	o, proxies := beforeDoubt(t)
	var stalled atomic.Int64
	for _, proxy := range proxies {
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isSelectionRead(r) && (r.URL.Query().Has("watch") || r.URL.Query().Has("resourceVersion")) {
				stalled.Add(1)
				<-r.Context().Done()
				return
			}
			next.ServeHTTP(w, r)
		})
		o.start(proxy, o.sample(1), pruning)
	}
	testcluster.Eventually(t, "the informers to stall", func() bool { return stalled.Load() >= 2 })
	o.awaitInstalled("Bucket")
	o.writesDuring(5 * pruneAfter)
	same(t, "the generation of Bucket's CRD", 1, o.live("Bucket").Generation)
}

func TestAClaimMadeWhileARemovalIsPlannedKeepsTheCRD(t *testing.T) {
	t.Parallel()
	o, proxies := beforeDoubt(t)
	uid := o.live("Queue").UID
	var claimed atomic.Bool
	proxies[0].Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// With no controller, only a removal looks at the objects.
		if strings.HasSuffix(r.URL.Path, "/queues") && !claimed.Swap(true) {
			if err := o.trySelect("late", "include: [Queue]"); err != nil {
				t.Error(err)
			}
		}
		next.ServeHTTP(w, r)
	})
	noControllers := o.sample(1)
	noControllers.addControllers = addNoControllers
	o.start(proxies[0], noControllers, pruning)
	testcluster.Eventually(t, "the removal to be planned", claimed.Load)
	o.settle()
	o.awaitStatus("late", "Served")
	same(t, "the CRD's UID", uid, o.live("Queue").UID)
}

func TestATypoInTheSelectionFileRemovesNothing(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	file := filepath.Join(t.TempDir(), "selection.yaml")
	mount(t, file, "include: [Bucket, Queue]")
	o.deploy(o.sample(1), ctrlinstall.Options{SelectionFile: file, PruneAfter: pruneAfter})
	o.awaitInstalled("Bucket", "Queue")
	o.settle()
	for want, change := range map[string]func(){
		"Bukcet":       func() { mount(t, file, "include: [Bukcet]") },
		"is empty":     func() { mount(t, file, "\n") },
		"no such file": func() { check(t, os.Remove(file)) },
	} {
		change()
		testcluster.Eventually(t, "the fault to be logged", func() bool { return o.leader().logged(want) > 0 })
		same(t, "writes with "+want, nil, o.writesDuring(2*pruneAfter))
	}
	mount(t, file, "include: [Bucket]")
	o.awaitInstalled("Bucket")
}

func TestAnOrphanThatIsNamedLikeAnAPIGroupTakesNothingWithIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket", PruneAfter: pruneAfter}
	o.install(o.release(1, []*crd{o.crd("Thing", 1), o.crd("Queue", 1)}), options, "*")
	bucket := testcrd.New(o.crdName("Thing"), "Bucket")
	second := o.release(2, []*crd{bucket, o.crd("Queue", 1)})
	second.addControllers = addNoControllers
	o.deploy(second, options)
	kept := []string{bucket.Name, o.crdName("Thing")}
	testcluster.Eventually(t, "only Queue to go", func() bool { return slices.Equal(o.installed(), kept) })
	uid := o.liveByName(bucket.Name).UID
	o.settle()
	same(t, "writes", nil, o.writesDuring(2*pruneAfter))
	same(t, "CRDs", kept, o.installed())
	same(t, "the UID of Bucket's CRD", uid, o.liveByName(bucket.Name).UID)
}

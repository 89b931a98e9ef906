package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

const pruneAfter = 24 * time.Hour

var pruning = ctrlinstall.Options{Selections: true, PruneAfter: pruneAfter}

// overdue lets the time of every unclaimed CRD run out.
func (o *operator) overdue() {
	o.Helper()
	o.resync() // so that the leader has started each CRD's time
	o.pass(pruneAfter)
	o.resync()
}

// prunesTo lets days pass until exactly these kinds are left.
func (o *operator) prunesTo(kinds ...string) {
	o.Helper()
	testcluster.Eventually(o, fmt.Sprint("only ", kinds, " to be left"), func() bool {
		o.overdue()
		return slices.Equal(o.installed(), o.crdNames(kinds...))
	})
}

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
	o.resync()

	check(t, o.admin.Delete(t.Context(), o.selection("goes")))
	o.resync()
	same(t, "CRDs before their time", 6, len(o.installed()))
	o.overdue()
	o.awaitInstalled("Network", "Bucket", "Topic")
	o.awaitEvent(o.crdName("Queue"), "Removed")
	wantText(t, o.awaitEvent(o.crdName("Bucket"), "Kept")[0], "objects")
	same(t, "writes at rest", nil, o.writesAtRest())
	same(t, "Events on the CRD that was kept", 1, len(o.awaitEvent(o.crdName("Bucket"), "Kept")))

	// Its controller still runs, and it goes once it is empty.
	o.put("v1", "Bucket", "late", nil)
	check(t, o.admin.Delete(t.Context(), o.awaitReconciled(1, "v1", "Bucket", "late")))
	check(t, o.admin.Delete(t.Context(), o.object("v1", "Bucket", "for-release-1")))
	o.overdue()
	o.awaitInstalled("Network", "Topic")
}

func TestNothingGoesUnlessAsked(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Topic"}
	o.install(o.sample(1), options, "Topic", "Queue")
	o.startOne(o.sample(1), options)
	o.wantController(1, "Topic")
	o.overdue()
	same(t, "writes", nil, o.writesAtRest())
	same(t, "CRDs", o.crdNames("Topic", "Queue"), o.installed())
}

func TestAPruneKeepsAKindThatAnotherProgramWatches(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.install(o.sample(1), pruning, "Topic", "Queue")
	testcluster.Identity(t, o.config, rbacv1.PolicyRule{APIGroups: []string{o.group}, Resources: []string{"topics"}, Verbs: []string{"watch"}})
	o.startOne(o.sample(1), pruning).awaitHealthy(t)
	o.overdue()
	o.awaitInstalled("Topic") // the operator's own role names both, and nothing is selected
	o.awaitEvent(o.crdName("Topic"), "Kept")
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
			o.overdue()
			same(t, "CRDs", o.crdNames("Bucket", "Queue"), o.installed())
			same(t, "the generation of Queue's CRD, which a fence would raise", 1, o.live("Queue").Generation)
			for _, mend := range mends {
				mend()
			}
			o.awaitStatus("team", "Served")
			o.prunesTo("Bucket")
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

func TestAClaimThatTheWatchMissedKeepsTheCRD(t *testing.T) {
	t.Parallel()
	o, proxies := beforeDoubt(t)
	var deaf atomic.Bool
	proxies[0].Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isSelectionRead(r) && r.URL.Query().Has("watch") {
			w = mutedWriter{w, &deaf}
		}
		next.ServeHTTP(w, r)
	})
	pod := o.start(proxies[0], o.sample(1), pruning)
	o.awaitStatus("team", "Served")
	deaf.Store(true)
	o.selects("late", "include: [Queue]")
	o.overdue()
	tries := pod.finished("Prune")
	o.overdue()
	testcluster.Eventually(t, "a prune", func() bool { return pod.finished("Prune") > tries })
	same(t, "the generation of Queue's CRD, which a fence would raise", 1, o.live("Queue").Generation)
}

// mutedWriter drops a watch's events while it is muted.
type mutedWriter struct {
	http.ResponseWriter
	muted *atomic.Bool
}

func (w mutedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w mutedWriter) Write(data []byte) (int, error) {
	if w.muted.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func TestAPruneDelaysNoInstallAndGivesWayToAClaim(t *testing.T) {
	t.Parallel()
	o, proxies := beforeDoubt(t)
	uid, options := o.live("Queue").UID, pruning
	options.InstallOptions = patient
	held, _ := holdBack(proxies[0], func(r *http.Request) bool { return r.Method == http.MethodDelete })
	o.start(proxies[0], o.sample(1), options)
	o.awaitStatus("team", "Served")
	o.overdue()
	testcluster.Eventually(t, "the deletion", func() bool { return held.Load() > 0 })

	o.selects("other", "include: [Topic]")
	o.awaitStatus("other", "Served")
	o.selects("late", "include: [Queue]")
	o.awaitStatus("late", "Served")
	o.wantController(1, "Queue") // so its fence has been lifted
	same(t, "the CRD's UID", uid, o.live("Queue").UID)
}

func TestATypoInTheSelectionFileRemovesNothing(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	file := filepath.Join(t.TempDir(), "selection.yaml")
	mount(t, file, "include: [Bucket, Queue]")
	o.deploy(o.sample(1), ctrlinstall.Options{SelectionFile: file, PruneAfter: pruneAfter})
	o.awaitInstalled("Bucket", "Queue")
	o.resync()
	for want, change := range map[string]func(){
		"Bukcet":              func() { mount(t, file, "include: [Bukcet]") },
		"states no selection": func() { mount(t, file, "# nothing\n") },
		"no such file":        func() { check(t, os.Remove(file)) },
	} {
		change()
		testcluster.Eventually(t, "the fault to be logged", func() bool { return o.leader().logged(want) > 0 })
		o.overdue()
		same(t, "writes with "+want, nil, o.writesAtRest())
	}
	mount(t, file, "include: [Bucket]")
	o.prunesTo("Bucket")
}

func TestAnOrphanThatIsNamedLikeAnAPIGroupTakesNothingWithIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket", PruneAfter: pruneAfter}
	o.install(o.release(1, []*crd{o.crd("Thing", 1), o.crd("Queue", 1)}), options, "*")
	bucket := testcrd.New(o.crdName("Thing"), "Bucket")
	second := o.release(2, []*crd{bucket, o.crd("Queue", 1)})
	second.addControllers = addNoControllers
	o.identity(o.release(1, []*crd{o.crd("Thing", 1)}), options) // a role lets an operator remove only its own release's CRDs
	o.deploy(second, options)
	o.leader().awaitHealthy(t)
	uid := o.liveByName(bucket.Name).UID
	o.overdue()
	testcluster.Eventually(t, "only Bucket to stay", func() bool { return slices.Equal(o.installed(), []string{bucket.Name}) })
	same(t, "the UID of Bucket's CRD", uid, o.liveByName(bucket.Name).UID)
}

package ctrlgate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// withAndWithoutPrepare runs a test on both sorts of manager.
func withAndWithoutPrepare(t *testing.T, test func(t *testing.T, c *cluster, prepare func(manager.Options) manager.Options)) {
	for name, prepare := range map[string]func(manager.Options) manager.Options{
		"prepared": ctrlgate.Prepare,
		"plain":    func(options manager.Options) manager.Options { return options },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newCluster(t, testcluster.Shared(t)), prepare)
		})
	}
}

func (o *operator) awaitMissing(name string, want ...string) {
	o.t.Helper()
	testcluster.Eventually(o.t, fmt.Sprint(name, " to wait for ", want), func() bool {
		status := o.status(name)
		var got []string
		for _, result := range status.Missing {
			if result.State == discovery.Absent {
				got = append(got, result.Kind.Kind)
			}
		}
		slices.Sort(got)
		return status.Phase == discovery.Waiting && slices.Equal(got, want)
	})
}

type wrappedSource struct{ source.SyncingSource }

// This pins the fields of controller-runtime that inspect.go reads: without them the plain
// runnable would start at once.
func TestASetupWithNoObjectsIsGatedOnWhatItWatches(t *testing.T) {
	withAndWithoutPrepare(t, func(t *testing.T, c *cluster, prepare func(manager.Options) manager.Options) {
		metadata, wrapped, optional := testcrd.New(c.group, "Label"), testcrd.New(c.group, "Wrap"), testcrd.New(c.group, "Option")
		var errorsLogged, calls, plainStarts atomic.Int64
		logger := funcr.New(func(_, line string) {
			if strings.Contains(line, `"error"=`) {
				errorsLogged.Add(1)
			}
		}, funcr.Options{})
		o := c.operator(c.config, prepare(manager.Options{Logger: logger}), eager())
		var seen recorder
		must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
			calls.Add(1)
			return errors.Join(
				mgr.GetFieldIndexer().IndexField(context.Background(), &Widget{}, "color", byColor),
				mgr.Add(manager.RunnableFunc(func(context.Context) error { plainStarts.Add(1); return nil })),
				ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Owns(&Gadget{}).
					Watches(blank(c.gizmo), handler.Funcs{}).
					Watches(blank(metadata), handler.Funcs{}, builder.OnlyMetadata).
					WatchesRawSource(wrappedSource{source.Kind[client.Object](mgr.GetCache(), blank(wrapped), handler.Funcs{})}).
					WatchesRawSource(o.gate.Source(blank(optional), handler.Funcs{})).
					Complete(&seen))
		}))
		// Had its timeout begun, this one would have failed long before the test ends.
		must(t, o.gate.Add("impatient", func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(blank(optional)).
				WithOptions(controller.Options{CacheSyncTimeout: time.Nanosecond}).Complete(&seen)
		}))
		o.run()

		o.awaitMissing("widget", "Gadget", "Gizmo", "Label", "Widget", "Wrap")
		c.Install(c.widget, c.gadget, c.gizmo, metadata)
		o.awaitMissing("widget", "Wrap")
		if plainStarts.Load() != 0 || o.informers.Load() != 0 {
			t.Errorf("while waiting: %d starts of a runnable, %d informers", plainStarts.Load(), o.informers.Load())
		}
		for start := 1; start <= 2; start++ {
			name := fmt.Sprint("w", start)
			c.Install(wrapped)
			c.apply(c.widget, name)
			seen.await(t, name)
			o.awaitWidgets(strings.Join([]string{"w1", "w2"}[:start], " "), client.MatchingFields{"color": "red"})
			c.Delete(wrapped)
			o.awaitMissing("widget", "Wrap")
			if diff := cmp.Diff([]int64{int64(start), int64(start)}, []int64{calls.Load(), plainStarts.Load()}); diff != "" {
				t.Errorf("calls of the set-up, starts of its runnable (-want +got):\n%s", diff)
			}
		}
		o.awaitMissing("impatient", "Option")
		o.wantRuns("impatient", 1)
		if errorsLogged.Load() != 0 {
			t.Errorf("%d errors were logged", errorsLogged.Load())
		}
	})
}

func TestAWatchThatShowsOnlyOnceItStartsIsAwaitedToo(t *testing.T) {
	withAndWithoutPrepare(t, func(t *testing.T, c *cluster, prepare func(manager.Options) manager.Options) {
		o := c.operator(c.config, prepare(manager.Options{}), eager())
		var seen recorder
		var timedOut atomic.Bool
		must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
			return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
				first, timeout := !timedOut.Load(), time.Hour
				if first {
					timeout = time.Second
					defer timedOut.Store(true)
				}
				hidden, err := controller.NewUnmanaged("hidden", controller.Options{Reconciler: &seen, SkipNameValidation: ptr.To(true), CacheSyncTimeout: timeout})
				if err != nil {
					return err
				}
				err = errors.Join(hidden.Watch(source.Kind[client.Object](mgr.GetCache(), &Widget{}, &handler.EnqueueRequestForObject{})), hidden.Start(ctx))
				// On a busy machine, the timeout can come before the source has asked for its kind.
				for first && ctx.Err() == nil && len(o.status("widget").Missing) == 0 {
					time.Sleep(10 * time.Millisecond)
				}
				return err
			}))
		}))
		o.run()
		testcluster.Eventually(t, "the first start to time out", timedOut.Load)
		for _, name := range []string{"first", "second"} {
			o.awaitMissing("widget", "Widget")
			must(t, o.gate.Healthy(nil))
			c.Install(c.widget)
			c.apply(c.widget, name)
			seen.await(t, name)
			c.Delete(c.widget)
		}
	})
}

func TestAnotherClustersKindsAreNotAwaited(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{})
	other, err := cache.New(c.config, cache.Options{Scheme: o.GetScheme()})
	must(t, err)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).
			WatchesRawSource(source.Kind[client.Object](other, &Gadget{}, handler.Funcs{})).Complete(&recorder{})
	}))
	o.run()
	o.awaitMissing("widget", "Widget")
}

func TestTwoSetupsMayShareAnIndexOnlyWithOneFunction(t *testing.T) {
	constant := func(value string) client.IndexerFunc { return func(client.Object) []string { return []string{value} } }
	withAndWithoutPrepare(t, func(t *testing.T, c *cluster, prepare func(manager.Options) manager.Options) {
		c.Install(c.widget)
		c.apply(c.widget, "w")
		o := c.operator(c.config, prepare(manager.Options{}), eager())
		must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "main", byColor))
		o.run()
		var functions []client.IndexerFunc // closures that share their code
		for _, value := range []string{"one", "two"} {
			functions = append(functions, constant(value))
		}
		add := func(name, field string, extract client.IndexerFunc) *recorder {
			var seen recorder
			must(t, o.gate.Add(name, func(mgr ctrl.Manager) error {
				return errors.Join(mgr.GetFieldIndexer().IndexField(t.Context(), &Widget{}, field, extract), seen.setup(name, &Widget{})(mgr))
			}, &Widget{}))
			return &seen
		}
		add("first", "field", functions[0]).await(t, "w")
		add("same", "field", functions[0]).await(t, "w")
		add("different", "field", functions[1])
		add("like main", "main", byColor)
		wantError(t, o.await("different", discovery.Failing).Err, "indexer conflict", `by "first"`)
		wantError(t, o.await("like main", discovery.Failing).Err, "indexer conflict")
		o.awaitWidgets("w", client.MatchingFields{"field": "one"})
	})
}

func TestHealthyFailsUntilAFailingSetupHasRecovered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{})
	var mended atomic.Bool
	must(t, o.gate.Add("widget", func(ctrl.Manager) error {
		if mended.Load() {
			return nil
		}
		return errors.New("boom")
	}, &Widget{}))
	o.run()
	o.awaitMissing("widget", "Widget")
	must(t, o.gate.Healthy(nil))

	c.Install(c.widget)
	o.await("widget", discovery.Failing)
	var err error // a retry that stalls for a second counts as recovered, until it fails too
	testcluster.Eventually(t, "ill health", func() bool { err = o.gate.Healthy(nil); return err != nil })
	wantError(t, err, "widget is failing", "boom")
	response := httptest.NewRecorder()
	o.gate.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	if body := response.Body.String(); response.Code != http.StatusOK || !strings.HasPrefix(body, "ready\nwidget: ") {
		t.Errorf("got %d %q", response.Code, body)
	}
	mended.Store(true)
	testcluster.Eventually(t, "health", func() bool { return o.gate.Healthy(nil) == nil })
}

func TestAHeldKindStopsItsControllersAndNoRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	o := c.prepared(manager.Options{}, unaware())
	kind := crdadmin.Kind(c.widget).GroupKind()
	o.gate.Hold(kind, "it is being upgraded")
	c.Install(c.gadget)
	var listed, watched, unlisted recorder
	must(t, o.gate.Add("unlisted", unlisted.setup("unlisted", &Widget{}), &Gadget{}))
	must(t, o.gate.Add("listed", listed.setup("listed", &Widget{}), &Widget{}))
	must(t, o.gate.Add("watched", watched.setup("watched", &Widget{})))
	o.run()
	for round := range 2 {
		for name, seen := range map[string]*recorder{"listed": &listed, "watched": &watched, "unlisted": &unlisted} {
			testcluster.Eventually(t, name+" to be held", func() bool {
				status := o.status(name)
				return status.Phase == discovery.Waiting && strings.Contains(status.String(), "served, but held back: it is being upgraded")
			})
			if seen.count("w") != round {
				t.Errorf("%s: %d reconciles, want %d", name, seen.count("w"), round)
			}
		}
		o.awaitWidgets("w")
		o.gate.Release(kind)
		testcluster.Eventually(t, "reconciles", func() bool {
			return listed.count("w") > round && watched.count("w") > round && unlisted.count("w") > round
		})
		o.gate.Hold(kind, "it is being upgraded")
	}
}

func TestAControllerWaitsForAFieldWithNoRightsOnCRDs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	user := testcluster.Identity(t, c.config, c.rule("widgets", "list", "watch"))
	o := c.operator(user, ctrlgate.Prepare(manager.Options{}), eager(), ctrlgate.WithFields(&Widget{}, "spec.color", "spec.shape"))
	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{})))
	o.run()
	testcluster.Eventually(t, "the field to be named", func() bool {
		return strings.HasSuffix(o.status("widget").String(), "its schema lacks spec.shape: upgrade its CRD")
	})
	o.awaitWidgets("w")
	if seen.count("w") != 0 {
		t.Error("the controller ran against the old schema")
	}
	addShape := `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shape", "value": {"type": "string"}}]`
	_, err := c.CRDs.Patch(t.Context(), c.widget.Name, types.JSONPatchType, []byte(addShape), metav1.PatchOptions{})
	must(t, err)
	seen.await(t, "w")
}

func queueDepth(t *testing.T, name string) (depth float64) {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			if family.GetName() == "workqueue_depth" && sample.GetLabel()[0].GetValue() == name {
				depth += sample.GetGauge().GetValue()
			}
		}
	}
	return depth
}

// This pins the description of controller-runtime's metric, and its controller's Name and Queue.
func TestAFailedStartLeavesNoQueueDepth(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.prepared(manager.Options{})
	fail := make(chan struct{})
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		select {
		case <-fail:
			return nil
		default:
		}
		return ctrl.NewControllerManagedBy(mgr).Named(c.group).
			WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
				queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: "queued"}})
				<-fail
				return errors.New("boom")
			})).Complete(&recorder{})
	}, &Widget{}))
	o.run()
	testcluster.Eventually(t, "an item in the queue", func() bool { return queueDepth(t, c.group) == 1 })
	close(fail)
	testcluster.Eventually(t, "the failure", func() bool { return o.status("widget").Failures == 1 })
	if got := queueDepth(t, c.group); got != 0 {
		t.Errorf("the depth is %v", got)
	}
}

func TestContextEndsWithTheRunEvenBehindAWrappedManager(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.prepared(manager.Options{})
	contexts := make(chan context.Context, 1)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		contexts <- ctrlgate.Context(struct{ ctrl.Manager }{mgr})
		return nil
	}, &Widget{}))
	o.run()
	ctx := <-contexts
	must(t, ctx.Err())
	c.Delete(c.widget)
	testcluster.Eventually(t, "the context to end", func() bool { return ctx.Err() != nil })
	if ctrlgate.Context(o).Done() != nil {
		t.Error("the context outside the gate can end")
	}
}

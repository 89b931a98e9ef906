package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// widgetReconciler is written as kubebuilder would have it. It records a widget only once it
// can find it through a field index, with the real manager's client.
type widgetReconciler struct {
	client.Client
	gizmo   *unstructured.Unstructured
	options []builder.WatchesOption // for a second watch on widgets
	seen    recorder
}

func (r *widgetReconciler) SetupWithManager(mgr ctrl.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &Widget{}, "spec.color", func(object client.Object) []string {
		return []string{object.(*Widget).Spec.Color}
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&Widget{}).
		Owns(&Gadget{}).
		Watches(r.gizmo, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &Widget{})).
		Watches(&Widget{}, handler.Funcs{}, r.options...).
		Complete(r)
}

func (r *widgetReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var red WidgetList
	if err := r.List(ctx, &red, client.MatchingFields{"spec.color": "red"}); err != nil {
		return ctrl.Result{}, err
	}
	for _, widget := range red.Items {
		if widget.Name == request.Name {
			return r.seen.Reconcile(ctx, request)
		}
	}
	return ctrl.Result{}, nil
}

func TestAnUnchangedSetupStartsOnceItsLastKindArrives(t *testing.T) {
	caches := map[string]cache.Options{
		"whole cluster":  {},
		"two namespaces": {DefaultNamespaces: map[string]cache.Config{"default": {}, "other": {}}},
	}
	for name, options := range caches {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			o := c.operator(c.config, manager.Options{Cache: options}, eager())
			reconciler := &widgetReconciler{Client: o.GetClient(), gizmo: blank(c.gizmo), options: []builder.WatchesOption{builder.OnlyMetadata}}
			must(t, o.gate.Add("widget", reconciler.SetupWithManager, &Widget{}, &Gadget{}, blank(c.gizmo)))
			o.run()

			c.Install(c.widget, c.gadget)
			owner := c.apply(c.widget, "w")
			testcluster.Eventually(t, "one kind to be missing", func() bool { return len(o.status("widget").Missing) == 1 })
			o.wantRuns("widget", 0)

			for round := 1; round <= 2; round++ {
				reconciledAfter := func(change func()) {
					t.Helper()
					before := reconciler.seen.count("w")
					change()
					testcluster.Eventually(t, "another reconcile", func() bool { return reconciler.seen.count("w") > before })
				}
				reconciledAfter(func() { c.Install(c.gizmo); c.apply(c.gizmo, "watched", owner) })
				reconciledAfter(func() { c.apply(c.gadget, fmt.Sprint("owned", round), owner) })
				reconciledAfter(func() { c.Delete(c.gizmo) })
				o.await("widget", discovery.Running)
			}
			o.wantRuns("widget", 1)
		})
	}
}

func TestCyclesLeakNothingAndDisturbNoNeighbour(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.gadget, c.gizmo)
	o := c.operator(c.config, manager.Options{}, eager())
	// No metadata-only watch: stopping such an informer can strand a goroutine of apimachinery's
	// watch.Filter, which sends without looking at Stop.
	reconciler := &widgetReconciler{Client: o.GetClient(), gizmo: blank(c.gizmo)}
	var gated, ungated recorder
	must(t, o.gate.Add("widget", reconciler.SetupWithManager, &Widget{}, &Gadget{}))
	must(t, o.gate.Add("gadget", gated.setup("gadget", &Gadget{}), &Gadget{}))
	must(t, ungated.setup(c.group, blank(c.gizmo))(o))
	o.run()

	cycle := func(name string) {
		c.Install(c.widget)
		c.apply(c.widget, name)
		reconciler.seen.await(t, name)
		c.Delete(c.widget)
		c.apply(c.gadget, name)
		c.apply(c.gizmo, name)
		gated.await(t, name)
		ungated.await(t, name)
	}
	c.apply(c.gadget, "first")
	c.apply(c.gizmo, "first")
	gated.await(t, "first")
	ungated.await(t, "first")
	settled := func() bool { return o.informers.Load() == 3 && o.handlers.Load() == 6 }
	cycle("cycle0")
	testcluster.Eventually(t, "every handler", settled)
	before, _ := o.goroutines()
	if before == 0 {
		t.Fatal("no goroutine has the manager's label")
	}
	for i := 1; i < soak(4, 20); i++ {
		cycle(fmt.Sprint("cycle", i))
	}

	o.wantRuns("widget", 1)
	o.wantRuns("gadget", 1)
	const slack = 8 // requests that were between two others when they were first counted
	var after int
	var stacks string
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		after, stacks = o.goroutines()
		return after <= before+slack && settled(), nil
	})
	if err != nil {
		t.Errorf("%d goroutines became %d; %d informers, %d handlers\n%s", before, after, o.informers.Load(), o.handlers.Load(), stacks)
	}
}

func TestACRDReplacedBetweenTwoPollsIsReconciled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.operator(c.config, manager.Options{}, ctrlgate.WithGateOptions(discovery.WithPollInterval(time.Hour)))
	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}), &Widget{}))
	o.run()
	for i := range 3 {
		if i > 0 {
			c.Delete(c.widget)
			c.Install(c.widget)
		}
		c.apply(c.widget, fmt.Sprint("w", i))
		seen.await(t, fmt.Sprint("w", i))
	}
	o.wantRuns("widget", 1)
	if o.informers.Load() != 1 || o.handlers.Load() != 1 {
		t.Errorf("%d informers and %d handlers", o.informers.Load(), o.handlers.Load())
	}
}

func TestAControllerOutlivesAKindThatItDidNotName(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget, c.gadget)
	o := c.operator(c.config, manager.Options{}, eager())
	var careful, careless recorder
	must(t, o.gate.Add("careful", careful.setup("careful", &Gadget{}), &Gadget{}))
	must(t, o.gate.Add("careless", careless.setup("careless", &Gadget{}), &Widget{}))
	o.run()
	c.apply(c.gadget, "before")
	careful.await(t, "before")
	careless.await(t, "before")

	c.Delete(c.gadget)
	c.Install(c.gadget)
	c.apply(c.gadget, "after")
	careless.await(t, "after")
	o.wantRuns("careless", 1)
}

func TestAFailureIsRetriedAndNeverStopsTheManager(t *testing.T) {
	t.Parallel()
	boom := errors.New("boom")
	failures := map[string]func(ctrl.Manager) error{
		"set-up returns an error": func(ctrl.Manager) error { return boom },
		"set-up panics":           func(ctrl.Manager) error { panic(boom) },
		"a controller cannot start": func(mgr ctrl.Manager) error {
			broken := source.Func(func(context.Context, workqueue.TypedRateLimitingInterface[ctrl.Request]) error { return boom })
			return ctrl.NewControllerManagedBy(mgr).Named("broken").WatchesRawSource(broken).Complete(&recorder{})
		},
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, testcluster.Shared(t))
			c.Install(c.widget)
			o := c.operator(c.config, manager.Options{}, eager())
			var seen recorder
			var mended atomic.Bool
			must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
				if err := seen.setup("widget", &Widget{})(mgr); err != nil || mended.Load() {
					return err
				}
				return fail(mgr)
			}, &Widget{}))
			o.run()
			wantError(t, o.await("widget", discovery.Failing).Err, "boom")
			mended.Store(true)
			c.apply(c.widget, "w")
			seen.await(t, "w")
			testcluster.Eventually(t, "one handler", func() bool { return o.handlers.Load() == 1 && o.gate.Healthy(nil) == nil })
		})
	}
}

func TestARunnableThatFailsIsStartedAgainBesideItsController(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.operator(c.config, manager.Options{}, eager())
	var seen recorder
	var mended atomic.Bool
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return errors.Join(seen.setup("widget", &Widget{})(mgr), mgr.Add(manager.RunnableFunc(func(context.Context) error {
			if !mended.Load() {
				return errors.New("boom")
			}
			return nil
		})))
	}))
	o.run()
	wantError(t, o.await("widget", discovery.Failing).Err, "boom")
	c.apply(c.widget, "w")
	seen.await(t, "w")
	mended.Store(true)
	testcluster.Eventually(t, "health", func() bool { return o.gate.Healthy(nil) == nil })
	if got := o.await("widget", discovery.Running); got.Starts != 1 {
		t.Errorf("the set-up was called %d times", got.Starts)
	}
}

func TestAWatchedKindThatIsMissingAndNotNamedIsAwaited(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	o := c.operator(c.config, manager.Options{}, eager())
	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}, &Gadget{}), &Widget{}))
	o.run()
	o.awaitMissing("widget", "Gadget")
	c.Install(c.gadget)
	seen.await(t, "w")
}

func TestAnInformerThatNeverSyncsStallsNoGatedController(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.gadget)
	proxy := testproxy.New(t, c.config)
	var code atomic.Int64
	code.Store(http.StatusInternalServerError)
	refuse(proxy, "gadgets", &code)
	o := c.operator(proxy.Config, manager.Options{}, eager())
	o.run()
	<-o.Elected()
	_, err := o.GetCache().GetInformer(t.Context(), &Gadget{}, cache.BlockUntilSynced(false))
	must(t, err)

	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}), &Widget{}))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	seen.await(t, "w")
	o.wantRuns("widget", 1)
}

func TestTheManagerAwaitsAGatedRunnable(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.operator(c.config, manager.Options{}, eager())
	started, finish := make(chan struct{}), make(chan struct{})
	var finished atomic.Bool
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(context.Context) error {
			close(started)
			<-finish
			finished.Store(true)
			return nil
		}))
	}, &Widget{}))
	stop := o.run()
	<-started
	stopped := make(chan bool)
	go func() { stop(); stopped <- finished.Load() }()
	o.await("widget", discovery.Stopping)
	close(finish)
	if !<-stopped {
		t.Error("the manager returned before the runnable")
	}
}

func TestOnlyTheLeaderRunsControllers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	replica := func(seen *recorder) *operator {
		o := c.operator(c.config, manager.Options{
			LeaderElection: true, LeaderElectionID: c.group, LeaderElectionNamespace: "kube-system", LeaderElectionReleaseOnCancel: true,
			LeaseDuration: ptr.To(time.Minute), RenewDeadline: ptr.To(45 * time.Second), RetryPeriod: ptr.To(200 * time.Millisecond),
		}, eager())
		must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}), &Widget{}))
		return o
	}
	var first, second recorder
	stopLeader := replica(&first).run()
	first.await(t, "w")

	follower := replica(&second)
	wantError(t, follower.gate.Require(t.Context(), &Gadget{}), "Gadget is absent")
	follower.run()
	wantError(t, follower.gate.Ready(nil), "Gadget is absent")
	c.Install(c.gadget)
	testcluster.Eventually(t, "the follower to be ready", func() bool { return follower.gate.Ready(nil) == nil })
	if got := follower.await("widget", discovery.Standby); second.count("w") != 0 || follower.informers.Load() != 0 {
		t.Errorf("the follower: %v after %d starts", got, got.Starts)
	}

	stopLeader()
	second.await(t, "w")
}

func TestMetricsShowEachControllersState(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	scrape := func() map[string]float64 {
		families, err := metrics.Registry.Gather()
		must(t, err)
		got := map[string]float64{}
		for _, family := range families {
			for _, sample := range family.GetMetric() {
				labels := sample.GetLabel()
				if strings.HasPrefix(family.GetName(), "crdset_gate_") && labels[0].GetValue() == c.group {
					name := family.GetName()
					if len(labels) > 1 {
						name += " " + labels[1].GetValue()
					}
					got[name] = sample.GetGauge().GetValue() + sample.GetCounter().GetValue()
				}
			}
		}
		return got
	}
	o := c.operator(c.config, manager.Options{}, eager())
	var calls atomic.Int64
	must(t, o.gate.Add(c.group, func(ctrl.Manager) error {
		if calls.Add(1) == 1 {
			return errors.New("boom")
		}
		return nil
	}, &Widget{}))
	stop := o.run()
	testcluster.Eventually(t, "the waiting phase", func() bool {
		got := scrape()
		return got["crdset_gate_phase Waiting"] == 1 && got["crdset_gate_missing_kinds"] == 1
	})

	c.Install(c.widget)
	testcluster.Eventually(t, "the second start", func() bool { return calls.Load() == 2 && o.status(c.group).Phase == discovery.Running })
	want := map[string]float64{
		"crdset_gate_phase Waiting": 0, "crdset_gate_phase Standby": 0, "crdset_gate_phase Syncing": 0, "crdset_gate_phase Running": 1,
		"crdset_gate_phase Failing": 0, "crdset_gate_phase Stopping": 0,
		"crdset_gate_missing_kinds": 0, "crdset_gate_starts_total": 2, "crdset_gate_failures_total": 1,
	}
	if diff := cmp.Diff(want, scrape()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	stop()
	if got := scrape(); len(got) != 0 {
		t.Errorf("after the manager stopped: %v", got)
	}
}

func TestBadArgumentsAreRefusedWithARemedy(t *testing.T) {
	c := newCluster(t, testcluster.Shared(t))
	o := c.operator(c.config, manager.Options{})
	setup := func(ctrl.Manager) error { return nil }
	type unregistered struct{ Widget }

	_, err := ctrlgate.New(nil)
	wantError(t, err, "manager is nil")
	_, err = ctrlgate.New(c.plain(c.config, ctrlgate.Prepare(manager.Options{})), ctrlgate.WithGateOptions(discovery.WithPollInterval(-1)))
	wantError(t, err, "must be positive")
	_, err = ctrlgate.New(c.plain(c.config, manager.Options{}))
	wantError(t, err, "not prepared", "ctrlgate.Prepare(options)")
	_, err = ctrlgate.New(c.plain(c.config, ctrlgate.Prepare(manager.Options{})), ctrlgate.WithGateOptions(discovery.WithStartSignal(make(chan struct{}))))
	wantError(t, err, "WithStartSignal does not apply")
	_, err = ctrlgate.New(o)
	wantError(t, err, "has a gate already")
	_, err = manager.New(c.config, ctrlgate.Prepare(manager.Options{}, "example.com/v1"))
	wantError(t, err, "cannot be the API group", "spec.group")
	must(t, o.gate.Add("taken", setup))
	wantError(t, o.gate.Add("taken", setup), "name is taken")
	wantError(t, o.gate.Add("w", nil, &Widget{}), "set-up function is nil")
	wantError(t, o.gate.Add("w", setup, (*Widget)(nil)), "pass an empty one")
	wantError(t, o.gate.Add("w", setup, &unregistered{}), "add its type to the manager's scheme")
	wantError(t, o.gate.Add("w", setup, &unstructured.Unstructured{}), "set its apiVersion and kind")
	wantError(t, o.gate.Source(&Widget{}, nil).Start(t.Context(), nil), "handler")
	wantError(t, o.gate.OnChange(&Widget{}, nil).Start(t.Context(), nil), "is nil")
}

func TestFinalizersAreRemovedWhenAnOperatorsCRDsAreDeletedTogether(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget, c.gadget)
	o := c.operator(c.config, manager.Options{}, eager())
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Owns(&Gadget{}).Complete(reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			var widget Widget
			if err := errors.Join(mgr.GetClient().List(ctx, &GadgetList{}), client.IgnoreNotFound(mgr.GetClient().Get(ctx, request.NamespacedName, &widget))); err != nil || widget.Name == "" {
				return ctrl.Result{}, err
			}
			if widget.Finalizers = nil; widget.DeletionTimestamp == nil {
				widget.Finalizers = []string{"example.com/clean-up"}
			}
			return ctrl.Result{}, mgr.GetClient().Update(ctx, &widget)
		}))
	}))
	o.run()
	c.apply(c.widget, "w")
	testcluster.Eventually(t, "the finalizer", func() bool {
		var widget Widget
		return o.GetAPIReader().Get(t.Context(), inDefault("w"), &widget) == nil && len(widget.Finalizers) == 1
	})
	c.Delete(c.gadget)
	o.awaitServed(&Gadget{}, false)
	c.Delete(c.widget) // it returns only once the finalizer is gone
	o.wantRuns("widget", 1)
}

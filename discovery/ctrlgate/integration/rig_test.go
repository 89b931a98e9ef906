package integration_test

import (
	"context"
	"os"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/discovery/internal/toys"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

type (
	Widget     = toys.Widget
	WidgetList = toys.WidgetList
	Gadget     = toys.Gadget
	GadgetList = toys.GadgetList
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	testcluster.Main(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// cluster is an API group of a test's own on a server, as its administrator sees it.
type cluster struct {
	*crdadmin.Admin
	t                     testing.TB
	config                *rest.Config
	group                 string
	widget, gadget, gizmo *crdadmin.CRD // Gizmo has no Go type
}

func newCluster(t testing.TB, config *rest.Config) *cluster {
	group := testcluster.Group()
	return &cluster{
		Admin: crdadmin.New(t, config), t: t, config: testcluster.Unthrottled(config), group: group,
		widget: testcrd.New(group, "Widget"), gadget: testcrd.New(group, "Gadget"), gizmo: testcrd.New(group, "Gizmo"),
	}
}

func blank(crd *crdadmin.CRD) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(crdadmin.Kind(crd))
	return object
}

// apply writes a red object in the default namespace. A create would be held for two seconds
// under a new CRD.
func (c *cluster) apply(crd *crdadmin.CRD, name string, owners ...*unstructured.Unstructured) *unstructured.Unstructured {
	c.t.Helper()
	object := blank(crd)
	object.SetName(name)
	must(c.t, unstructured.SetNestedField(object.Object, "red", "spec", "color"))
	for _, owner := range owners {
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	}
	resource := crdadmin.Kind(crd).GroupVersion().WithResource(crd.Spec.Names.Plural)
	applied, err := dynamic.NewForConfigOrDie(c.config).Resource(resource).Namespace("default").
		Apply(c.t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test"})
	must(c.t, err)
	return applied
}

// operator is a manager with a gate, and counts of what its cache holds.
type operator struct {
	manager.Manager
	gate                *ctrlgate.Gate
	t                   testing.TB
	label               string
	informers, handlers atomic.Int64 // running, and added but not removed
}

// eager makes a gate follow a change at once.
func eager() ctrlgate.Option {
	return ctrlgate.WithGateOptions(discovery.WithPollInterval(50*time.Millisecond), discovery.WithGracePeriod(0))
}

// operator has a gate, and tolerates only what the options already do.
func (c *cluster) operator(config *rest.Config, options manager.Options, opts ...ctrlgate.Option) *operator {
	c.t.Helper()
	o := c.plain(config, ctrlgate.Prepare(options))
	var err error
	o.gate, err = ctrlgate.New(o.Manager, opts...)
	must(c.t, err)
	return o
}

// plain has no gate.
func (c *cluster) plain(config *rest.Config, options manager.Options) *operator {
	c.t.Helper()
	o := &operator{t: c.t, label: c.group}
	options.Scheme, options.Metrics = toys.NewScheme(c.group), metricsserver.Options{BindAddress: "0"}
	options.Cache.NewInformer = func(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return countedInformer{toolscache.NewSharedIndexInformer(source, object, resync, indexers), o}
	}
	var err error
	o.Manager, err = manager.New(testcluster.Unthrottled(config), options)
	must(c.t, err)
	return o
}

// tolerant returns options that tolerate the cluster's group.
func (c *cluster) tolerant(options manager.Options) manager.Options {
	return ctrlgate.Prepare(options, c.group)
}

// run starts the manager, with a label that all its goroutines inherit. It must not end by itself.
func (o *operator) run() (stop func()) {
	ctx, cancel := context.WithCancel(o.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		pprof.Do(ctx, pprof.Labels("operator", o.label), func(ctx context.Context) {
			if err := o.Start(ctx); err != nil || ctx.Err() == nil {
				o.t.Errorf("the manager stopped: %v", err)
			}
		})
	})
	stop = func() { cancel(); running.Wait() }
	o.t.Cleanup(stop)
	return stop
}

// goroutines counts the manager's own, which leaves out an API server in this process.
func (o *operator) goroutines() (count int, stacks string) {
	var profile strings.Builder
	must(o.t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	size := regexp.MustCompile(`(?m)^(\d+) @`)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, strconv.Quote(o.label)) {
			n, err := strconv.Atoi(size.FindStringSubmatch(stack)[1])
			must(o.t, err)
			count, stacks = count+n, stacks+stack+"\n\n"
		}
	}
	return count, stacks
}

func (o *operator) status(name string) discovery.Status {
	for _, status := range o.gate.Statuses() {
		if status.Name == name {
			return status
		}
	}
	return discovery.Status{Phase: -1}
}

func (o *operator) await(name string, phase discovery.Phase) (status discovery.Status) {
	o.t.Helper()
	testcluster.Eventually(o.t, name+" to be "+phase.String(), func() bool { status = o.status(name); return status.Phase == phase })
	return status
}

func (o *operator) wantRuns(name string, starts int) {
	o.t.Helper()
	if got := o.status(name); got.Starts != starts || got.Failures != 0 {
		o.t.Errorf("%s: %d starts and %d failures (%v), want %d and none", name, got.Starts, got.Failures, got.Err, starts)
	}
}

type countedInformer struct {
	toolscache.SharedIndexInformer
	operator *operator
}

func (i countedInformer) RunWithContext(ctx context.Context) {
	i.operator.informers.Add(1)
	defer i.operator.informers.Add(-1)
	i.SharedIndexInformer.RunWithContext(ctx)
}

func (i countedInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	i.operator.handlers.Add(1)
	return i.SharedIndexInformer.AddEventHandlerWithOptions(handler, options)
}

func (i countedInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	i.operator.handlers.Add(-1)
	return i.SharedIndexInformer.RemoveEventHandler(registration)
}

// recorder is a reconciler that counts its calls for each name.
type recorder struct {
	mu    sync.Mutex
	calls map[string]int
}

func (r *recorder) Reconcile(_ context.Context, request ctrl.Request) (ctrl.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls == nil {
		r.calls = map[string]int{}
	}
	r.calls[request.Name]++
	return ctrl.Result{}, nil
}

func (r *recorder) count(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[name]
}

func (r *recorder) await(t testing.TB, name string) {
	t.Helper()
	testcluster.Eventually(t, "a reconcile of "+name, func() bool { return r.count(name) > 0 })
}

// setup returns the set-up function of a controller for the first object that owns the rest.
func (r *recorder) setup(name string, object client.Object, owned ...client.Object) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error {
		builder := ctrl.NewControllerManagedBy(mgr).Named(name).For(object)
		for _, object := range owned {
			builder = builder.Owns(object)
		}
		return builder.Complete(r)
	}
}

func inDefault(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: "default", Name: name}
}

func soak(quick, long int) int {
	if os.Getenv("CRDSET_TEST_SOAK") == "1" {
		return long
	}
	return quick
}

func (o *operator) awaitServed(object client.Object, want bool) {
	o.t.Helper()
	testcluster.Eventually(o.t, "Served to be "+strconv.FormatBool(want), func() bool {
		served, err := o.gate.Served(o.t.Context(), object)
		return err == nil && served == want
	})
}

package ctrlinstall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdset/go-crdset/discovery/ctrlgate"
)

var errNoCluster = errors.New("a set-up cannot ask the cluster while dependencies are read; ask when reconciling, or in a runnable")

// inspectedController is a controller and the kinds without which it does not start.
type inspectedController struct {
	name string
	// primary is the kind that it is For, if there is one.
	primary schema.GroupKind
	kinds   []schema.GroupVersionKind
}

// inspect sets the controllers up on a manager that has no cluster, and starts only their sources.
func inspect(scheme *runtime.Scheme, addControllers func(manager.Manager, *ctrlgate.Gate) error) ([]inspectedController, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	mgr, err := newRecordingManager(ctx, scheme)
	if err != nil {
		return nil, err
	}
	// This gate never runs, so its sources never watch: an optional kind is not recorded.
	gate, err := ctrlgate.New(mgr)
	if err != nil {
		return nil, err
	}
	if err := addControllers(mgr, gate); err != nil {
		return nil, fmt.Errorf("adding the controllers with no cluster: %w", err)
	}
	if _, err := mgr.recorder.take(); err != nil { // what main indexes holds no controller back
		return nil, err
	}
	var all []inspectedController
	for _, ungated := range mgr.takeControllers() {
		found, err := mgr.inspectTogether([]*addedController{ungated}, nil)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	for _, setup := range mgr.setups {
		if err := setup.call(mgr); err != nil {
			return nil, fmt.Errorf("the set-up %q failed with no cluster: %w", setup.name, err)
		}
		found, err := mgr.inspectTogether(mgr.takeControllers(), setup.kinds)
		if err != nil {
			return nil, fmt.Errorf("the set-up %q: %w", setup.name, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

// inspectTogether gives each controller the kinds of all, since the gate starts a set-up as a whole.
func (m *recordingManager) inspectTogether(controllers []*addedController, listed []schema.GroupVersionKind) ([]inspectedController, error) {
	for _, c := range controllers {
		c.startSources(m.ctx)
	}
	kinds, err := m.recorder.take()
	var found []inspectedController
	for _, c := range controllers {
		found = append(found, inspectedController{name: c.name(), primary: c.primary(), kinds: slices.Concat(kinds, listed)})
	}
	return found, err
}

// warmable is what controller-runtime's controllers are, whatever their type of request.
type warmable interface {
	GetLogger() logr.Logger
	Warmup(context.Context) error
}

type addedController struct {
	warmable
	// firstWatch is the kind of its first source. The builder begins with the For kind.
	firstWatch *schema.GroupKind
}

// startSources returns once every source has asked the cache for its kind. Unlike Start, Warmup
// starts no workers, so nothing is reconciled even if a source queues a request.
func (c *addedController) startSources(ctx context.Context) {
	// The controller's own options may have turned warm-up off, and there is no method to turn it on.
	if enabled := c.field("EnableWarmup"); enabled.CanSet() {
		enabled.Set(reflect.ValueOf(ptr.To(true)))
	}
	_ = c.Warmup(ctx) // it fails, since the cache never syncs
}

func (c *addedController) field(name string) reflect.Value {
	if value := reflect.Indirect(reflect.ValueOf(c.warmable)); value.Kind() == reflect.Struct {
		return value.FieldByName(name)
	}
	return reflect.Value{}
}

func (c *addedController) name() string {
	if name := c.field("Name"); name.Kind() == reflect.String {
		return name.String()
	}
	return c.logValues()["controller"]
}

func (c *addedController) logValues() map[string]string {
	sink, _ := c.GetLogger().GetSink().(valuesSink)
	return sink.values
}

// primary reads the For kind from the logger that the builder made. With a logger of the
// author's own, it is the kind that is watched first.
func (c *addedController) primary() schema.GroupKind {
	values := c.logValues()
	switch {
	case values["controllerKind"] != "":
		return schema.GroupKind{Group: values["controllerGroup"], Kind: values["controllerKind"]}
	case len(values) == 1 && values["controller"] != "", c.firstWatch == nil:
		return schema.GroupKind{}
	}
	return *c.firstWatch
}

// recordingManager keeps the controllers that are added to it, and gives them a cache that records.
type recordingManager struct {
	manager.Manager
	ctx         context.Context
	recorder    *kindRecorder
	controllers []*addedController

	mu     sync.Mutex // a gate may be given set-ups from several goroutines
	setups []gatedSetup
}

// gatedSetup is what one call of ctrlgate.Gate.Add was given.
type gatedSetup struct {
	name  string
	call  func(manager.Manager) error
	kinds []schema.GroupVersionKind
}

func newRecordingManager(ctx context.Context, scheme *runtime.Scheme) (*recordingManager, error) {
	recorder := &kindRecorder{scheme: scheme}
	mgr, err := manager.New(&rest.Config{Host: "http://localhost", Transport: noCluster{}}, manager.Options{
		Scheme: scheme, Logger: logr.New(valuesSink{}), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: ptr.To(true), EnableWarmup: ptr.To(true)},
		NewCache:       func(*rest.Config, cache.Options) (cache.Cache, error) { return recordingCache{recorder: recorder}, nil },
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return meta.NewDefaultRESTMapper(nil), nil },
	})
	return &recordingManager{Manager: mgr, ctx: ctx, recorder: recorder}, err
}

// RunContext is what ctrlgate.Context returns, so that a goroutine which a set-up starts ends.
func (m *recordingManager) RunContext() context.Context { return m.ctx }

// RecordGatedSetup is called by ctrlgate.Gate.Add.
func (m *recordingManager) RecordGatedSetup(name string, setup func(manager.Manager) error, kinds []schema.GroupVersionKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setups = append(m.setups, gatedSetup{name: name, call: setup, kinds: kinds})
}

func (m *recordingManager) Add(runnable manager.Runnable) error {
	if c, ok := runnable.(warmable); ok {
		m.controllers = append(m.controllers, &addedController{warmable: c})
	}
	return nil
}

// GetCache marks the first cache that is asked for after a controller was added, which is its first source's.
func (m *recordingManager) GetCache() cache.Cache {
	c := recordingCache{recorder: m.recorder}
	if n := len(m.controllers); n > 0 && m.controllers[n-1].firstWatch == nil {
		c.first = &schema.GroupKind{}
		m.controllers[n-1].firstWatch = c.first
	}
	return c
}

func (m *recordingManager) takeControllers() []*addedController {
	controllers := m.controllers
	m.controllers = nil
	return controllers
}

type noCluster struct{}

func (noCluster) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNoCluster }

// kindRecorder is safe for concurrent use, since a controller starts its sources at once.
type kindRecorder struct {
	scheme *runtime.Scheme

	mu    sync.Mutex
	kinds []schema.GroupVersionKind
	errs  []error
}

func (r *kindRecorder) take() ([]schema.GroupVersionKind, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kinds, err := r.kinds, errors.Join(r.errs...)
	r.kinds, r.errs = nil, nil
	return kinds, err
}

// recordingCache hands out informers that never run. It returns no error for a kind, since a
// source would keep retrying.
type recordingCache struct {
	cache.Cache // nil: only a manager that runs calls the rest
	recorder    *kindRecorder
	first       *schema.GroupKind
}

func (c recordingCache) record(kind schema.GroupVersionKind, err error) (cache.Informer, error) {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	if err != nil {
		c.recorder.errs = append(c.recorder.errs, fmt.Errorf("add the type to the scheme: %w", err))
	} else {
		c.recorder.kinds = append(c.recorder.kinds, kind)
	}
	if c.first != nil {
		*c.first = kind.GroupKind()
	}
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{}, nil, 0, toolscache.Indexers{}), nil
}

func (c recordingCache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.record(apiutil.GVKForObject(object, c.recorder.scheme))
}

func (c recordingCache) GetInformerForKind(_ context.Context, kind schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.record(kind, nil)
}

func (c recordingCache) IndexField(ctx context.Context, object client.Object, _ string, _ client.IndexerFunc) error {
	_, err := c.GetInformer(ctx, object)
	return err
}

func (recordingCache) WaitForCacheSync(context.Context) bool { return false }

func (recordingCache) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errNoCluster
}

func (recordingCache) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return errNoCluster
}

// valuesSink logs nothing, and keeps the names and values that its logger was given.
type valuesSink struct{ values map[string]string }

func (valuesSink) Init(logr.RuntimeInfo)       {}
func (valuesSink) Enabled(int) bool            { return false }
func (valuesSink) Info(int, string, ...any)    {}
func (valuesSink) Error(error, string, ...any) {}

func (s valuesSink) WithName(name string) logr.LogSink { return s.WithValues("logger", name) }

func (s valuesSink) WithValues(keysAndValues ...any) logr.LogSink {
	values := map[string]string{}
	maps.Copy(values, s.values)
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		values[fmt.Sprint(keysAndValues[i])] = fmt.Sprint(keysAndValues[i+1])
	}
	return valuesSink{values}
}

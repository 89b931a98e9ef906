package ctrlinstall

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/watches"
)

var errNoCluster = errors.New("a set-up cannot ask the cluster while dependencies are read; ask when reconciling, or in a runnable")

// inspectedSetup is the controllers that start together.
type inspectedSetup struct {
	controllers []watches.Controller
	// listed are the kinds that were given to ctrlgate.Gate.Add.
	listed []schema.GroupVersionKind
}

// inspect sets the controllers up on a manager that has no cluster, and never starts.
func inspect(scheme *runtime.Scheme, addControllers func(manager.Manager, *ctrlgate.Gate) error) ([]inspectedSetup, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	inner, err := manager.New(&rest.Config{Host: "http://localhost", Transport: noCluster{}}, ctrlgate.Prepare(manager.Options{
		Scheme: scheme, Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}))
	if err != nil {
		return nil, err
	}
	mgr := &recordingManager{Manager: inner, ctx: ctx, cache: &idleCache{inner.GetCache()}}
	gate, err := ctrlgate.New(mgr)
	if err != nil {
		return nil, err
	}
	if err := addControllers(mgr, gate); err != nil {
		return nil, fmt.Errorf("adding the controllers with no cluster: %w", err)
	}
	var all []inspectedSetup
	for _, ungated := range mgr.takeControllers() {
		all = append(all, inspectedSetup{controllers: []watches.Controller{ungated}})
	}
	for _, setup := range mgr.setups {
		if err := setup.call(mgr); err != nil {
			return nil, fmt.Errorf("the set-up %q failed with no cluster: %w", setup.name, err)
		}
		all = append(all, inspectedSetup{mgr.takeControllers(), setup.kinds})
	}
	return all, nil
}

// recordingManager keeps what is added to it.
type recordingManager struct {
	manager.Manager
	ctx   context.Context
	cache *idleCache

	mu        sync.Mutex // a gate may be given set-ups from several goroutines
	runnables []manager.Runnable
	setups    []gatedSetup
}

// gatedSetup is what one call of ctrlgate.Gate.Add was given.
type gatedSetup struct {
	name  string
	call  func(manager.Manager) error
	kinds []schema.GroupVersionKind
}

// RunContext is what ctrlgate.Context returns, so that a goroutine which a set-up starts ends.
func (m *recordingManager) RunContext() context.Context { return m.ctx }

func (m *recordingManager) GetCache() cache.Cache { return m.cache }

func (m *recordingManager) GetFieldIndexer() client.FieldIndexer { return m.cache }

// RecordGatedSetup implements watches.SetupRecorder.
func (m *recordingManager) RecordGatedSetup(name string, setup func(manager.Manager) error, kinds []schema.GroupVersionKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setups = append(m.setups, gatedSetup{name: name, call: setup, kinds: kinds})
}

func (m *recordingManager) Add(runnable manager.Runnable) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runnables = append(m.runnables, runnable)
	return nil
}

// takeControllers returns those that were added since its last call. A controller gets its watches
// after it was added, so they cannot be read any sooner.
func (m *recordingManager) takeControllers() (controllers []watches.Controller) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, runnable := range m.runnables {
		if controller, ok := watches.Read(runnable, m.cache, m.GetScheme()); ok {
			controllers = append(controllers, controller)
		}
	}
	m.runnables = nil
	return controllers
}

type noCluster struct{}

func (noCluster) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNoCluster }

// idleCache accepts an index or a handler without the request that its informer would need.
type idleCache struct{ cache.Cache }

func (*idleCache) IndexField(context.Context, client.Object, string, client.IndexerFunc) error {
	return nil
}

func (*idleCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{}, nil, 0, toolscache.Indexers{}), nil
}

func (c *idleCache) GetInformerForKind(ctx context.Context, _ schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.GetInformer(ctx, nil)
}

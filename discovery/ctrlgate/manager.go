package ctrlgate

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Context returns the context of the run for which a gated set-up function was given mgr. It ends
// when the gate stops that run, so give it to any goroutine that the function starts.
//
// Any other manager gives [context.Background], unless it has a method RunContext() context.Context.
func Context(mgr manager.Manager) context.Context {
	if gated, ok := mgr.(interface{ RunContext() context.Context }); ok {
		return gated.RunContext()
	}
	if mgr != nil {
		// A set-up may have wrapped its manager, which hides the method but not the cache.
		if gated, ok := mgr.GetCache().(*setupCache); ok {
			return gated.ctx
		}
	}
	return context.Background()
}

// gatedManager is the manager that a set-up function sees.
type gatedManager struct {
	manager.Manager
	cache     *setupCache
	runnables *runnableGroup
}

func (m *gatedManager) Add(runnable manager.Runnable) error { return m.runnables.add(runnable) }

func (m *gatedManager) GetCache() cache.Cache { return m.cache }

func (m *gatedManager) GetFieldIndexer() client.FieldIndexer { return m.cache }

// GetAPIReader returns a reader that follows a kind's change of plural or scope, as the client does.
func (m *gatedManager) GetAPIReader() client.Reader {
	if !m.cache.gate.prepared {
		return m.Manager.GetAPIReader()
	}
	options := client.Options{HTTPClient: m.GetHTTPClient(), Scheme: m.GetScheme(), Mapper: m.GetRESTMapper()}
	reader, err := newRenewingClient(options.Mapper, func() (client.Client, error) { return client.New(m.GetConfig(), options) })
	if err != nil {
		return m.Manager.GetAPIReader()
	}
	return reader
}

// GetControllerOptions lets a name be used again: controller-runtime never releases one.
func (m *gatedManager) GetControllerOptions() config.Controller {
	options := m.Manager.GetControllerOptions()
	options.SkipNameValidation = ptr.To(true)
	return options
}

func (m *gatedManager) Start(context.Context) error {
	return errors.New("a gated set-up function must not start the manager: it is already running")
}

// setupCache is a lease that can put indexes off until the set-up function has returned. One that
// waited for an index's kind could not go on to show which others it needs.
type setupCache struct {
	*lease

	deferredMu sync.Mutex
	deferring  bool
	deferred   []deferredIndex
}

type deferredIndex struct {
	kind    schema.GroupVersionKind
	object  client.Object
	field   string
	extract client.IndexerFunc
}

func (c *setupCache) IndexField(ctx context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	kind, err := c.gate.kindOf(object)
	if err != nil {
		return err
	}
	c.deferredMu.Lock()
	deferring := c.deferring
	if deferring {
		c.deferred = append(c.deferred, deferredIndex{kind, copyOf(object), field, extract})
	}
	c.deferredMu.Unlock()
	if deferring {
		return nil
	}
	return c.lease.IndexField(ctx, object, field, extract)
}

func (c *setupCache) indexedKinds() (kinds []schema.GroupVersionKind) {
	c.deferredMu.Lock()
	defer c.deferredMu.Unlock()
	for _, index := range c.deferred {
		kinds = append(kinds, index.kind)
	}
	return kinds
}

func (c *setupCache) addDeferredIndexes(ctx context.Context) error {
	c.deferredMu.Lock()
	deferred := c.deferred
	c.deferring, c.deferred = false, nil
	c.deferredMu.Unlock()
	for _, index := range deferred {
		if err := c.lease.IndexField(ctx, index.object, index.field, index.extract); err != nil {
			return err
		}
	}
	return nil
}

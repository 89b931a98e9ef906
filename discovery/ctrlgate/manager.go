package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Context returns the context for a goroutine that a gated set-up function starts. It ends when the
// manager stops, or when that call of the function has failed.
//
// Any other manager gives [context.Background], unless it has a method RunContext() context.Context.
func Context(mgr manager.Manager) context.Context {
	if gated, ok := mgr.(interface{ RunContext() context.Context }); ok {
		return gated.RunContext()
	}
	if mgr != nil {
		// A set-up may have wrapped its manager, which hides the method but not the cache.
		if gated, ok := mgr.GetCache().(*gatedCache); ok {
			return gated.ctx
		}
	}
	return context.Background()
}

// gatedManager is the manager that a set-up function sees.
type gatedManager struct {
	manager.Manager
	attempt *attempt
}

func (m *gatedManager) Add(runnable manager.Runnable) error { return m.attempt.add(runnable) }

func (m *gatedManager) GetCache() cache.Cache { return m.attempt.cache }

func (m *gatedManager) GetFieldIndexer() client.FieldIndexer { return m.attempt.cache }

// GetAPIReader returns a reader that follows a kind's change of scope, as the client does.
func (m *gatedManager) GetAPIReader() client.Reader {
	options := client.Options{HTTPClient: m.GetHTTPClient(), Scheme: m.GetScheme(), Mapper: m.GetRESTMapper()}
	reader, err := m.attempt.gate.prepared.newClient(m.GetConfig(), options, client.New)
	if err != nil {
		return m.Manager.GetAPIReader()
	}
	return reader
}

// GetControllerOptions lets a set-up that failed use its names again: controller-runtime never releases one.
func (m *gatedManager) GetControllerOptions() config.Controller {
	options := m.Manager.GetControllerOptions()
	options.SkipNameValidation = ptr.To(true)
	return options
}

func (m *gatedManager) Start(context.Context) error {
	return errors.New("a gated set-up function must not start the manager: it is already running")
}

// gatedCache is the cache as a set-up or an optional source sees it. Its informers may be for missing
// kinds, and lose their handlers when its context ends.
type gatedCache struct {
	*preparedCache
	ctx     context.Context
	opts    []cache.InformerGetOption
	attempt *attempt // nil for a source

	mu       sync.Mutex
	unsynced []cache.Informer // when they were taken
}

func (c *gatedCache) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	k, key, err := c.kindOf(object)
	if err != nil {
		return nil, err
	}
	entryFrom(c.ctx).uses(key)
	informer, err := k.informer(ctx, c.ctx, key.form, object, append(opts, c.opts...)...)
	if err == nil && !informer.HasSynced() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unsynced = append(c.unsynced, informer)
	}
	return informer, err
}

func (c *gatedCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	object, err := c.typedObject(kind)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, object, opts...)
}

// WaitForCacheSync waits only for the informers that were taken from this cache, so that no other
// can hold a controller up.
func (c *gatedCache) WaitForCacheSync(ctx context.Context) bool {
	c.mu.Lock()
	unsynced := c.unsynced
	c.mu.Unlock()
	for _, informer := range unsynced {
		for !informer.HasSynced() {
			if !pause(ctx) {
				return false
			}
		}
	}
	return true
}

func (c *gatedCache) IndexField(ctx context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	key, err := keyOf(object, c.scheme)
	if err != nil {
		return err
	}
	added := &index{indexKey{key, field}, copyOf(object), extract, c.attempt}
	if c.attempt.putOff(added) {
		return nil
	}
	return c.attempt.gate.indexes.add(ctx, added)
}

type indexKey struct {
	informerKey
	field string
}

// index is a field index that a set-up adds.
type index struct {
	indexKey
	object  client.Object
	extract client.IndexerFunc
	by      *attempt
}

// indexes lets a set-up that is called again add its indexes again, and set-ups share one.
type indexes struct {
	byKey sync.Map // of *indexSlot
}

type indexSlot struct {
	sync.Mutex
	first *index
}

func (is *indexes) add(ctx context.Context, added *index) error {
	value, _ := is.byKey.LoadOrStore(added.indexKey, &indexSlot{})
	slot, _ := value.(*indexSlot)
	slot.Lock()
	defer slot.Unlock()
	if first := slot.first; first != nil {
		// Two values are equal only for one closure. Their Pointer is that of the code, which closures share.
		if first.by != added.by && first.by.entry == added.by.entry || reflect.ValueOf(first.extract) == reflect.ValueOf(added.extract) {
			return nil
		}
		return fmt.Errorf("indexer conflict: %s is already indexed by %s, by %q: add the index once, or give each its own name",
			apis.KindName(added.kind), added.field, first.by.name)
	}
	k, key, err := added.by.cache.kindOf(added.object)
	if err != nil {
		return err
	}
	added.by.uses(key)
	if err := k.index(ctx, key, added.object, added.field, added.extract); err != nil {
		return fmt.Errorf("indexing %s by %s: %w", apis.KindName(added.kind), added.field, err)
	}
	slot.first = added
	return nil
}

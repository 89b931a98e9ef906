package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/discovery/internal/absent"
)

// preparedCache is the cache of a manager from Prepare. It sends each call to the cache that has the
// kind in its present scope, and fails a call that would wait for an informer in vain.
type preparedCache struct {
	cache.Cache
	scheme  *runtime.Scheme
	clients *absent.Clients
	mapper  cacheMapper
	feeds   *feeds
	// build makes a cache with the same options, in which one kind has another mapping.
	build func(other *meta.RESTMapping) (cache.Cache, error)

	mu      sync.RWMutex
	kinds   map[schema.GroupVersionKind]*cachedKind
	seconds []cache.Cache
	running context.Context // nil until Start
	stopped sync.WaitGroup  // of the seconds
}

func newPreparedCache(config *rest.Config, options cache.Options, m *mapper, newCache cache.NewCacheFunc) (*preparedCache, error) {
	c := &preparedCache{
		scheme: options.Scheme, clients: m.clients, mapper: cacheMapper{mapper: m, answers: &sync.Map{}},
		feeds: newFeeds(), kinds: map[schema.GroupVersionKind]*cachedKind{},
	}
	newInformer := options.NewInformer
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	c.build = func(other *meta.RESTMapping) (cache.Cache, error) {
		options, m := options, cacheMapper{m, c.mapper.answers, other}
		options.Mapper = m
		options.NewInformer = func(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			// The cache has just done both of these.
			key, _ := keyOf(object, c.scheme)
			answer, err := m.answer(key.kind)
			if err != nil {
				return newInformer(source, object, resync, indexers)
			}
			f := &feed{feeds: c.feeds, clients: c.clients, key: key, source: toolscache.ToListerWatcherWithContext(source), lasting: answer.lasting}
			f.namespaced = isNamespaced(answer.mapping) != (other != nil)
			f.informer = newInformer(&toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}, object, resync, indexers)
			c.feeds.add(f)
			return f.informer
		}
		return newCache(config, options)
	}
	var err error
	if c.Cache, err = c.build(nil); err != nil {
		return nil, err
	}
	c.clients.OnChange(func(name schema.GroupKind) {
		c.mu.RLock()
		defer c.mu.RUnlock()
		for kind, k := range c.kinds {
			if kind.GroupKind() == name && k.hasMoved() {
				go func() { _, _, _ = k.home() }() // a failure is kept, and shows in statuses and reads
			}
		}
	})
	return c, nil
}

func (c *preparedCache) kindOf(object runtime.Object) (*cachedKind, informerKey, error) {
	key, err := keyOf(object, c.scheme)
	if err != nil {
		return nil, key, err
	}
	c.mu.RLock()
	k := c.kinds[key.kind]
	c.mu.RUnlock()
	if k != nil {
		return k, key, nil
	}
	answer, err := c.mapper.answer(key.kind)
	if err != nil {
		return nil, key, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds[key.kind] == nil {
		c.kinds[key.kind] = &cachedKind{shared: c, cacheAnswer: answer, uses: map[form]*informerUses{}}
	}
	return c.kinds[key.kind], key, nil
}

// runSecond runs a kind's second cache for as long as the first.
func (c *preparedCache) runSecond(second cache.Cache) {
	c.mu.Lock()
	c.seconds = append(c.seconds, second)
	ctx := c.running
	if ctx != nil {
		c.launch(second)
	}
	c.mu.Unlock()
	if ctx != nil {
		// A read fails until the cache has started, and only this wait tells of that.
		ctx, cancel := context.WithTimeout(ctx, syncTurn)
		defer cancel()
		second.WaitForCacheSync(ctx)
	}
}

// launch is for a caller that has the lock.
func (c *preparedCache) launch(second cache.Cache) {
	if ctx := c.running; ctx.Err() == nil {
		c.stopped.Go(func() { _ = second.Start(ctx) }) // only a second Start fails
	}
}

func (c *preparedCache) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	c.running = ctx
	for _, second := range c.seconds {
		c.launch(second)
	}
	c.mu.Unlock()

	err := c.Cache.Start(ctx)

	c.mu.Lock() // so that none is launched during the wait
	cancel()
	c.mu.Unlock()
	c.stopped.Wait()
	return err
}

// syncTurn is how long the wrapped cache is left to wait for all its informers.
const syncTurn = time.Second

// WaitForCacheSync passes over a failing informer that only a read or the gate has asked for, so
// that one forbidden kind does not hold up every controller.
func (c *preparedCache) WaitForCacheSync(ctx context.Context) bool {
	for ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, syncTurn)
		synced := c.Cache.WaitForCacheSync(turn)
		gaveUp := !synced && turn.Err() == nil
		cancel()
		c.mu.RLock()
		alone := len(c.seconds) == 0
		c.mu.RUnlock()
		if gaveUp || synced && alone {
			return synced
		}
		switch pending, excused := c.feeds.progress(); {
		case pending == 0 && (synced || excused > 0):
			return true
		case synced:
			pause(ctx) // for a second cache
		}
	}
	return false
}

func (c *preparedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	return c.read(ctx, object, func(ctx context.Context, k *cachedKind, from cache.Cache) error {
		err := from.Get(ctx, key, object, opts...)
		// A cache with namespaces refuses a key that has none, but a kind that was never seen may need none.
		if err != nil && key.Namespace == "" && !apierrors.IsNotFound(err) && k.isUnseenAndGone(ctx) {
			return apierrors.NewNotFound(schema.GroupResource{Group: k.kind().Group, Resource: k.kind().Kind}, key.Name)
		}
		return err
	})
}

func (c *preparedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.read(ctx, list, func(ctx context.Context, _ *cachedKind, from cache.Cache) error { return from.List(ctx, list, opts...) })
}

func (c *preparedCache) read(ctx context.Context, into runtime.Object, read func(context.Context, *cachedKind, cache.Cache) error) error {
	k, key, err := c.kindOf(into)
	if err != nil {
		return err
	}
	if err := k.refuseMissing(ctx); err != nil {
		return err
	}
	home, isSecond, err := k.home()
	if err != nil {
		return err
	}
	if c.feeds.areWell(key) {
		return read(ctx, k, home)
	}
	entryFrom(ctx).uses(key)
	err = c.feeds.unlessFailing(ctx, key, c.clients.Tolerates(key.kind.GroupKind()), func(ctx context.Context) error { return read(ctx, k, home) })
	// A new informer may have found the kind gone, or in the other scope.
	if missing := k.refuseMissing(ctx); missing != nil {
		return missing
	}
	if k.hasMoved() != isSecond {
		return c.read(ctx, into, read)
	}
	return err
}

func (c *preparedCache) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	k, key, err := c.kindOf(object)
	if err != nil {
		return nil, err
	}
	if err := k.refuseMissing(ctx); err != nil {
		return nil, err
	}
	c.feeds.pin(key)
	return k.informer(ctx, context.Background(), key.form, object, opts...)
}

func (c *preparedCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	object, err := c.typedObject(kind)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, object, opts...)
}

func (c *preparedCache) typedObject(kind schema.GroupVersionKind) (client.Object, error) {
	made, err := c.scheme.New(kind)
	if err != nil {
		return nil, err
	}
	object, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%T has no object metadata", made)
	}
	return object, nil
}

func (c *preparedCache) IndexField(ctx context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	k, key, err := c.kindOf(object)
	if err != nil {
		return err
	}
	c.feeds.pin(key)
	return k.index(ctx, key, object, field, extract)
}

func (c *preparedCache) RemoveInformer(ctx context.Context, object client.Object) error {
	k, key, err := c.kindOf(object)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.uses, key.form)
	c.feeds.remove(key)
	if k.second != nil {
		err = k.second.RemoveInformer(ctx, object)
	}
	return errors.Join(err, c.Cache.RemoveInformer(ctx, object))
}

package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// cachedKind is one kind in a preparedCache. It remembers the kind's indexes and handlers, to add
// them to a second cache if the kind turns out to have the other scope.
type cachedKind struct {
	shared *preparedCache
	cacheAnswer
	arrived atomic.Bool // since it was missing

	mu        sync.Mutex
	uses      map[form]*informerUses
	second    cache.Cache
	secondErr error
}

// informerUses is what has been added to one of a kind's informers.
type informerUses struct {
	object   client.Object
	fields   map[string]client.IndexerFunc
	indexers []toolscache.Indexers
	handlers map[*registration]bool
}

func (k *cachedKind) kind() schema.GroupVersionKind { return k.mapping.GroupVersionKind }

func (k *cachedKind) hasMoved() bool {
	names, known := k.shared.clients.Known(k.kind().GroupKind())
	return k.lasting && known && names.Namespaced != isNamespaced(k.mapping)
}

// missingError is the failure of a cached read of a missing kind that is not tolerated.
type missingError struct{ result discovery.Result }

func (e missingError) Error() string { return e.result.String() }

func (e missingError) Unwrap() []error {
	return []error{&discovery.NotServedError{Results: []discovery.Result{e.result}}, absent.NoMatch(e.result.Kind)}
}

func missingIn(reading *apis.Reading, kind schema.GroupVersionKind) error {
	if resource, err := reading.Resource(kind); resource != nil || err != nil {
		return err
	}
	return missingError{discovery.Result{Kind: kind, State: discovery.Absent, Reason: reading.WhyAbsent(kind)}}
}

// refuseMissing fails for a kind that is missing and not tolerated, as a mapper would.
func (k *cachedKind) refuseMissing(ctx context.Context) error {
	clients := k.shared.clients
	if !k.lasting || clients.Tolerates(k.kind().GroupKind()) {
		return nil
	}
	if names, _ := clients.Known(k.kind().GroupKind()); !names.Absent && (!k.missing || k.arrived.Load()) {
		return nil
	}
	reading, err := clients.Monitor.Refresh(ctx)
	if err != nil {
		return err
	}
	if err = missingIn(reading, k.kind()); err == nil {
		k.arrived.Store(true)
	}
	return err
}

func (k *cachedKind) isUnseenAndGone(ctx context.Context) bool {
	clients := k.shared.clients
	if !clients.Tolerates(k.kind().GroupKind()) {
		return false
	}
	names := clients.Names(k.kind().GroupKind())
	return names.Guessed && (names.Absent || clients.IsGone(ctx, k.shared.mapper.read(0, k.kind()), k.kind()))
}

// home returns the cache that has the kind in its present scope, and whether that is the second.
func (k *cachedKind) home() (_ cache.Cache, isSecond bool, _ error) {
	if !k.hasMoved() {
		return k.shared.Cache, false, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.second == nil && k.secondErr == nil {
		if err := k.addSecond(); err != nil {
			k.secondErr = fmt.Errorf("the cache options do not suit %s: %w", apis.KindName(k.kind()), err)
		}
	}
	return k.second, true, k.secondErr
}

// addSecond is for a caller that has the lock. Nothing blocks on a cache that has not started.
func (k *cachedKind) addSecond() error {
	other := *k.mapping
	other.Scope = scopeOf(!isNamespaced(k.mapping))
	second, err := k.shared.build(&other)
	if err != nil {
		return err
	}
	ctx := context.Background()
	for _, uses := range k.uses {
		twin, err := second.GetInformer(ctx, uses.object)
		if err != nil {
			return err
		}
		for field, extract := range uses.fields {
			err = errors.Join(err, second.IndexField(ctx, uses.object, field, extract))
		}
		for _, indexers := range uses.indexers {
			err = errors.Join(err, twin.AddIndexers(indexers))
		}
		for handler := range uses.handlers {
			err = errors.Join(err, handler.addTo(twin))
		}
		if err != nil {
			return err
		}
	}
	k.second = second
	k.shared.runSecond(second)
	return nil
}

// caches returns those that have the kind. The caller has the lock.
func (k *cachedKind) caches() []cache.Cache {
	if k.second == nil {
		return []cache.Cache{k.shared.Cache}
	}
	return []cache.Cache{k.shared.Cache, k.second}
}

// usesOf is for a caller that has the lock.
func (k *cachedKind) usesOf(form form, object client.Object) *informerUses {
	if k.uses[form] == nil {
		k.uses[form] = &informerUses{object: copyOf(object), fields: map[string]client.IndexerFunc{}, handlers: map[*registration]bool{}}
	}
	return k.uses[form]
}

// index waits, as the wrapped cache does, until a running informer has synced, but not if it is forbidden.
func (k *cachedKind) index(ctx context.Context, key informerKey, object client.Object, field string, extract client.IndexerFunc) error {
	for done := 0; ; done++ {
		k.mu.Lock()
		caches := k.caches()
		if done == len(caches) {
			k.usesOf(key.form, object).fields[field] = extract
			k.mu.Unlock()
			_, _, err := k.home()
			return err
		}
		k.mu.Unlock()
		err := k.shared.feeds.awaitUnlessForbidden(ctx, key, func(ctx context.Context) error { return caches[done].IndexField(ctx, object, field, extract) })
		if err != nil {
			return err
		}
	}
}

// informer returns one whose handlers are removed when lifetime ends.
func (k *cachedKind) informer(ctx, lifetime context.Context, form form, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	k.mu.Lock()
	uses := k.usesOf(form, object)
	k.mu.Unlock()
	home, isSecond, err := k.home()
	if err != nil {
		return nil, err
	}
	current, err := home.GetInformer(ctx, object, opts...)
	if err != nil || !k.lasting && lifetime.Done() == nil {
		return current, err
	}
	handle := &informer{Informer: current, kind: k, uses: uses, inSecond: isSecond, lifetime: lifetime}
	if shared, ok := current.(toolscache.SharedIndexInformer); ok {
		return sharedInformer{handle, beneath{below{shared}}}, nil
	}
	return handle, nil
}

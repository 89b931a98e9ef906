package ctrlgate

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/crdset/go-crdset/discovery"
)

// form tells apart the three informers that a cache can have for one kind.
type form int

const (
	typedForm form = iota
	unstructuredForm
	metadataForm
)

type informerKey struct {
	kind schema.GroupVersionKind
	form form
}

type indexKey struct {
	informerKey
	field string
}

func keyOf(object client.Object, scheme *runtime.Scheme) (informerKey, error) {
	kind, err := apiutil.GVKForObject(object, scheme)
	switch object.(type) {
	case runtime.Unstructured:
		return informerKey{kind, unstructuredForm}, err
	case *metav1.PartialObjectMetadata:
		return informerKey{kind, metadataForm}, err
	}
	return informerKey{kind, typedForm}, err
}

// pool decides when an informer leaves the shared cache, which counts no references. One that
// merely has no gated user stays, since a controller that is not gated may be using it.
type pool struct {
	cache  cache.Cache
	scheme *runtime.Scheme
	log    logr.Logger
	wake   chan struct{}

	mu       sync.Mutex
	kinds    map[schema.GroupVersionKind]*usage
	toFollow []schema.GroupVersionKind
	indexes  sets.Set[indexKey]
}

type usage struct {
	holders        int
	followed, gone bool
	abandoned      map[client.Object]cache.Informer
}

func newPool(shared cache.Cache, scheme *runtime.Scheme, log logr.Logger) *pool {
	return &pool{
		cache: shared, scheme: scheme, log: log, wake: make(chan struct{}, 1),
		kinds: map[schema.GroupVersionKind]*usage{}, indexes: sets.New[indexKey](),
	}
}

func (p *pool) hold(kind schema.GroupVersionKind)    { p.update(kind, func(u *usage) { u.holders++ }) }
func (p *pool) release(kind schema.GroupVersionKind) { p.update(kind, func(u *usage) { u.holders-- }) }

// follow has the kind's informers removed whenever it is gone and nothing holds it.
func (p *pool) follow(kind schema.GroupVersionKind) {
	p.update(kind, func(u *usage) {
		if !u.followed {
			u.followed = true
			p.toFollow = append(p.toFollow, kind)
			offer(p.wake, struct{}{})
		}
	})
}

// abandon has an informer removed if it has still not synced when nothing holds its kind.
func (p *pool) abandon(kind schema.GroupVersionKind, object client.Object, informer cache.Informer) {
	p.update(kind, func(u *usage) { u.abandoned[object] = informer })
}

// run tells the pool of each followed kind's coming and going.
func (p *pool) run(ctx context.Context, gate *discovery.Gate) {
	var watches sync.WaitGroup
	defer watches.Wait()
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		kinds := p.toFollow
		p.toFollow = nil
		p.mu.Unlock()
		if len(kinds) > 0 {
			// The gate has already accepted these kinds, and note never fails.
			watches.Go(func() { _ = gate.Watch(ctx, p.note, kinds...) })
		}
	}
}

func (p *pool) note(_ context.Context, result discovery.Result) error {
	p.update(result.Kind, func(u *usage) { u.gone = result.State == discovery.Absent })
	return nil
}

func (p *pool) update(kind schema.GroupVersionKind, change func(*usage)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.kinds[kind]
	if u == nil {
		u = &usage{abandoned: map[client.Object]cache.Informer{}}
		p.kinds[kind] = u
	}
	change(u)
	if u.holders > 0 {
		return
	}
	for object, informer := range u.abandoned {
		if !informer.HasSynced() {
			p.remove(kind, object)
		}
	}
	clear(u.abandoned)
	if u.gone {
		p.remove(kind, allForms(p.scheme, kind)...)
	}
}

func (p *pool) remove(kind schema.GroupVersionKind, objects ...client.Object) {
	for _, object := range objects {
		if err := p.cache.RemoveInformer(context.Background(), object); err != nil {
			p.log.Error(err, "Could not remove an informer", "kind", kind.String())
		}
	}
}

// index adds a field index, unless an earlier gated set-up left it on the same informer.
func (p *pool) index(ctx context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	informer, err := keyOf(object, p.scheme)
	if err != nil {
		return err
	}
	key := indexKey{informer, field}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Only the cache knows whether the informer is still the same one, and client-go has no
	// error value for a conflict.
	err = p.cache.IndexField(ctx, object, field, extract)
	if err == nil || (p.indexes.Has(key) && strings.Contains(err.Error(), "indexer conflict")) {
		p.indexes.Insert(key)
		return nil
	}
	return err
}

func allForms(scheme *runtime.Scheme, kind schema.GroupVersionKind) []client.Object {
	objects := []client.Object{&unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}}
	if typed, err := typedObject(scheme, kind); err == nil {
		objects = append(objects, typed)
	}
	for _, object := range objects {
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	return objects
}

func typedObject(scheme *runtime.Scheme, kind schema.GroupVersionKind) (client.Object, error) {
	made, err := scheme.New(kind)
	if err != nil {
		return nil, err
	}
	object, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%T has no object metadata", made)
	}
	return object, nil
}

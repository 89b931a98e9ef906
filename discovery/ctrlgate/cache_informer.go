package ctrlgate

import (
	"context"
	"errors"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// informer adds each handler and index to the kind's informer in both its caches.
type informer struct {
	cache.Informer
	kind     *cachedKind
	uses     *informerUses
	inSecond bool // whether the embedded one is
	lifetime context.Context
}

// sharedInformer keeps the methods that callers reach by a type assertion. The nesting makes them
// give way to those of informer.
type (
	sharedInformer struct {
		*informer
		beneath
	}
	beneath struct{ below }
	below   struct{ toolscache.SharedIndexInformer }
)

// registration is a handler's, in every informer that has it. The embedded one is the first.
type registration struct {
	toolscache.ResourceEventHandlerRegistration
	handler toolscache.ResourceEventHandler
	options toolscache.HandlerOptions
	removes []func() error
}

func (r *registration) addTo(informer cache.Informer) error {
	added, err := informer.AddEventHandlerWithOptions(r.handler, r.options)
	if err != nil {
		return err
	}
	if r.ResourceEventHandlerRegistration == nil {
		r.ResourceEventHandlerRegistration = added
	}
	r.removes = append(r.removes, func() error { return informer.RemoveEventHandler(added) })
	return nil
}

// each calls add for the informer in each cache. The caller has the kind's lock.
func (i *informer) each(add func(cache.Informer) error) error {
	err := add(i.Informer)
	for n, other := range i.kind.caches() {
		if (n == 1) != i.inSecond && err == nil {
			var twin cache.Informer
			if twin, err = other.GetInformer(context.Background(), i.uses.object, cache.BlockUntilSynced(false)); err == nil {
				err = add(twin)
			}
		}
	}
	return err
}

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{})
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	i.kind.mu.Lock()
	defer i.kind.mu.Unlock()
	r := &registration{handler: handler, options: options}
	if err := i.each(r.addTo); err != nil {
		return nil, err
	}
	i.uses.handlers[r] = true
	context.AfterFunc(i.lifetime, func() { _ = i.RemoveEventHandler(r) }) // only a foreign registration fails
	return r, nil
}

func (i *informer) RemoveEventHandler(added toolscache.ResourceEventHandlerRegistration) error {
	r, ok := added.(*registration)
	if !ok {
		return i.Informer.RemoveEventHandler(added)
	}
	i.kind.mu.Lock()
	removes := r.removes
	r.removes = nil
	delete(i.uses.handlers, r)
	i.kind.mu.Unlock()
	var err error
	for _, remove := range removes {
		err = errors.Join(err, remove())
	}
	return err
}

func (i *informer) AddIndexers(indexers toolscache.Indexers) error {
	i.kind.mu.Lock()
	defer i.kind.mu.Unlock()
	err := i.each(func(informer cache.Informer) error { return informer.AddIndexers(indexers) })
	if err == nil {
		i.uses.indexers = append(i.uses.indexers, indexers)
	}
	return err
}

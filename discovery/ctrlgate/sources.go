package ctrlgate

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Source is source.Kind for a kind that the controller can do without, tolerated or not. Give it to a
// builder's WatchesRawSource, in any controller. It delivers while the kind is served, and never holds
// up or fails the controller.
func (g *Gate) Source(object client.Object, eventHandler handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Func(func(ctx context.Context, requests queue) error {
		if eventHandler == nil {
			return errors.New("the event handler of a ctrlgate source is nil")
		}
		if g == nil || g.mgr == nil {
			return nil // a detached gate has no cache to watch
		}
		if _, err := g.kindOf(object); err != nil {
			return err
		}
		view := &gatedCache{preparedCache: g.prepared.cache, ctx: ctx, opts: []cache.InformerGetOption{cache.BlockUntilSynced(false)}}
		return source.Kind[client.Object](view, object, eventHandler, predicates...).Start(ctx, requests)
	})
}

// OnChange returns a source that queues the requests that requeue returns: when the controller
// starts, and whenever the answer of [Gate.Served] for the object's kind changes. Use it to
// revisit the objects that were reconciled under the old answer. An error is logged and retried.
//
// It also fires when the kind's watch has begun, since an object that was made and deleted before
// then gives no event.
func (g *Gate) OnChange(object client.Object, requeue func(context.Context, discovery.Result) ([]reconcile.Request, error)) source.Source {
	return source.Func(func(ctx context.Context, requests queue) error {
		if requeue == nil {
			return errors.New("the function given to ctrlgate's OnChange is nil")
		}
		if g == nil || g.mgr == nil {
			return nil
		}
		kind, err := g.kindOf(object)
		if err != nil {
			return err
		}
		ctx = logr.NewContext(ctx, g.log.WithValues("kind", kind.String()))
		answers := make(chan discovery.Result)
		tell := func(ctx context.Context, result discovery.Result) error { //nolint:unparam // Gate.Watch takes this signature
			select {
			case answers <- result:
			case <-ctx.Done():
			}
			return nil
		}
		// The kind is well-formed and the callback never fails, so Watch cannot.
		go func() { _ = g.gate.Watch(ctx, tell, kind) }()
		go g.onAnswersAndWatches(ctx, answers, func(result discovery.Result) {
			for retries := new(backoff.Retries); ; {
				retries.Begin()
				found, err := requeue(ctx, result)
				if err == nil || !retries.Wait(ctx, err) {
					for _, request := range found {
						requests.Add(request)
					}
					return
				}
			}
		})
		return nil
	})
}

// onAnswersAndWatches calls act for each answer, and again when a watch begins on a kind that is present.
func (g *Gate) onAnswersAndWatches(ctx context.Context, answers <-chan discovery.Result, act func(discovery.Result)) {
	var (
		result   discovery.Result
		watching <-chan struct{}
	)
	for {
		select {
		case result = <-answers:
		case <-watching:
		case <-ctx.Done():
			return
		}
		if watching = nil; result.State == discovery.Present {
			watching = g.prepared.cache.clients.NextWatch(result.Kind.GroupKind())
		}
		act(result)
	}
}

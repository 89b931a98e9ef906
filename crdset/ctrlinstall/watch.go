package ctrlinstall

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// newInformer returns an informer that is not in the manager's cache. That cache's selectors could
// hide an object, and an informer in it that is forbidden would hold up every controller.
func newInformer[List runtime.Object](
	example runtime.Object,
	list func(context.Context, metav1.ListOptions) (List, error),
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error),
) toolscache.SharedIndexInformer {
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return list(ctx, options)
		},
		WatchFuncWithContext: watch,
	}, example, 0, nil)
}

// watchHandler is what runInformer tells of an informer. Its functions may be called at the same time.
type watchHandler[Object any] struct {
	// changed gets an object's latest state. It is new if it came after the informer's first list.
	changed func(object Object, isNew bool)
	synced  func()
	// failed is called at each failure, and so follows the informer's back-off.
	failed func(error)
}

// runInformer returns when the context has ended.
func runInformer[Object any](ctx context.Context, informer toolscache.SharedIndexInformer, handler watchHandler[Object]) {
	// These two calls fail only on an informer that has started.
	_ = informer.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *toolscache.Reflector, err error) { handler.failed(err) })
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, inFirstList bool) { handler.changed(object.(Object), !inFirstList) },
		UpdateFunc: func(_, object any) { handler.changed(object.(Object), false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			if last, ok := object.(Object); ok {
				handler.changed(last, false)
			}
		},
	})
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		handler.synced()
	}
}

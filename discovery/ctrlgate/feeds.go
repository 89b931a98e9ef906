package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

// pause is for the waits on an informer, which can only be polled.
func pause(ctx context.Context) bool { return backoff.Sleep(ctx, 20*time.Millisecond) }

// feed is the list and watch of one informer. It records their failures, which an informer only logs.
type feed struct {
	feeds    *feeds
	clients  *absent.Clients
	key      informerKey
	source   toolscache.ListerWatcherWithContext
	informer toolscache.SharedIndexInformer
	// lasting and namespaced are for [absent.ForInformer].
	lasting, namespaced bool
	relisting           sync.Mutex
	firstWatch          sync.Once
	watchEnds           time.Time // when the last watch was to time out; only the informer's reflector uses it

	// The lock of feeds guards the rest.
	listErr, watchErr error
	freshAt           time.Time // each object that it has was read after this
	mustList          bool
	hangUp            context.CancelFunc // ends the last watch
}

func (f *feed) mark(ctx context.Context) context.Context {
	if !f.lasting {
		return ctx
	}
	return absent.ForInformer(ctx, f.key.kind.GroupKind(), f.namespaced)
}

func (f *feed) beginList(ctx context.Context) {
	if f.lasting && f.informer.HasSynced() {
		_, _ = f.clients.Monitor.Refresh(ctx) // the CRD may have been replaced by one with the other scope
	}
	f.feeds.update(func() {
		if f.mustList = false; f.freshAt.IsZero() {
			f.freshAt = time.Now()
		}
	})
}

func (f *feed) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		f.beginList(ctx)
	}
	list, err := f.source.ListWithContext(f.mark(ctx), options)
	if isNews(ctx, err) {
		f.feeds.update(func() { f.listErr = err })
	}
	return list, err
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	streams, mustList := ptr.Deref(options.SendInitialEvents, false), false
	if streams {
		f.beginList(ctx)
	} else if f.lasting && time.Now().Before(f.watchEnds) {
		// The server ends a watch early when the CRD is replaced, and the new one may have the other scope.
		_, _ = f.clients.Monitor.Refresh(ctx)
	}
	f.watchEnds = time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)-1) * time.Second)
	ctx, hangUp := context.WithCancel(ctx)
	f.feeds.update(func() {
		if f.hangUp != nil {
			f.hangUp()
		}
		mustList, f.hangUp = f.mustList, hangUp
	})
	if mustList {
		return nil, apierrors.NewResourceExpired("the kind's schema may have changed") // the informer lists, and logs nothing
	}
	events, err := f.source.WatchWithContext(f.mark(ctx), options)
	switch {
	case err == nil:
		f.feeds.update(func() { f.listErr, f.watchErr = nil, nil })
		f.firstWatch.Do(func() { f.clients.WatchBegan(f.key.kind.GroupKind()) })
	case isNews(ctx, err) && !streams: // a list follows a streaming one that fails
		f.feeds.update(func() { f.watchErr = err })
	}
	return events, err
}

// isNews is false for the errors that say nothing about the kind.
func isNews(ctx context.Context, err error) bool {
	return ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// feedState is a feed at one moment.
type feedState struct {
	*feed
	err error
}

func (s feedState) isUnwell() bool { return s.err != nil || !s.informer.HasSynced() }

// feeds has the feed of each of a cache's informers. A key has several if the cache has namespaces.
type feeds struct {
	mu     sync.RWMutex
	byKey  map[informerKey][]*feed
	pinned map[informerKey]bool // asked for outside the gate, by someone who may wait for the whole cache
}

func newFeeds() *feeds {
	return &feeds{byKey: map[informerKey][]*feed{}, pinned: map[informerKey]bool{}}
}

func (fs *feeds) update(change func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	change()
}

func (fs *feeds) add(f *feed) { fs.update(func() { fs.byKey[f.key] = append(fs.byKey[f.key], f) }) }

func (fs *feeds) pin(key informerKey) { fs.update(func() { fs.pinned[key] = true }) }

func (fs *feeds) remove(key informerKey) {
	fs.update(func() { delete(fs.byKey, key); delete(fs.pinned, key) })
}

func (fs *feeds) keys() []informerKey {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	return slices.Collect(maps.Keys(fs.byKey))
}

func (fs *feeds) states(keys ...informerKey) (states []feedState) {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	for _, key := range keys {
		for _, f := range fs.byKey[key] {
			state := feedState{f, f.listErr}
			if state.err == nil {
				state.err = f.watchErr
			}
			if apierrors.IsForbidden(state.err) {
				state.err = fmt.Errorf("the objects of %s are forbidden; grant list and watch on them: %w", apis.KindName(key.kind), state.err)
			}
			states = append(states, state)
		}
	}
	return states
}

// areWell is false if there is no such informer yet.
func (fs *feeds) areWell(key informerKey) bool {
	states := fs.states(key)
	return len(states) > 0 && !slices.ContainsFunc(states, feedState.isUnwell)
}

// progress counts the informers that have not synced.
func (fs *feeds) progress() (pending, excused int) {
	for _, s := range fs.states(fs.keys()...) {
		fs.mu.RLock()
		pinned := fs.pinned[s.key]
		fs.mu.RUnlock()
		switch {
		case s.informer.HasSynced():
		case s.err != nil && !pinned:
			excused++
		default:
			pending++
		}
	}
	return pending, excused
}

// isLasting is true of the failures that no retry is likely to end soon.
func isLasting(err error) bool {
	return apierrors.IsForbidden(err) || errors.As(err, new(*absent.UnavailableError))
}

// unlessFailing makes a read, but fails it if it would wait for a failing informer. For a tolerated
// kind it also fails if such an informer is empty, which it may be from when the kind was absent.
func (fs *feeds) unlessFailing(ctx context.Context, key informerKey, tolerated bool, read func(context.Context) error) error {
	err := fs.await(ctx, key, func(err error) bool { return tolerated || isLasting(err) }, read)
	if !tolerated || err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, s := range fs.states(key) {
		if isLasting(s.err) && s.informer.HasSynced() && len(s.informer.GetStore().ListKeys()) == 0 {
			return s.err
		}
	}
	return err
}

func (fs *feeds) awaitUnlessForbidden(ctx context.Context, key informerKey, call func(context.Context) error) error {
	return fs.await(ctx, key, apierrors.IsForbidden, call)
}

// await makes a call that waits for an informer to sync, and ends it if the informer has such a failure.
func (fs *feeds) await(ctx context.Context, key informerKey, isFatal func(error) bool, call func(context.Context) error) error {
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ok := true; ok; ok = pause(inner) {
			for _, s := range fs.states(key) {
				if s.err != nil && isFatal(s.err) && !s.informer.HasSynced() {
					cancel(s.err)
				}
			}
		}
	}()
	err := call(inner)
	if apierrors.IsTimeout(err) && ctx.Err() == nil && inner.Err() != nil {
		return context.Cause(inner)
	}
	return err
}

// relist returns once the synced informers hold no object that was read before that time. The
// server applies a schema's defaults when an object is read, and sends no event for that.
func (fs *feeds) relist(ctx context.Context, key informerKey, since time.Time) {
	for _, s := range fs.states(key) {
		if s.informer.HasSynced() {
			s.relist(ctx, since)
		}
	}
}

func (f *feed) relist(ctx context.Context, since time.Time) {
	f.relisting.Lock() // so that a second controller waits for the list that the first asked for
	defer f.relisting.Unlock()
	began, store := time.Now(), f.informer.GetStore()
	var stale []any
	f.feeds.update(func() {
		if f.freshAt.Before(since) {
			stale = store.List()
		}
		if f.mustList = len(stale) > 0; f.mustList && f.hangUp != nil {
			f.hangUp()
		}
	})
	for _, old := range stale {
		// A list replaces each object, even one with the same resourceVersion.
		for current, _, _ := store.Get(old); current == old; current, _, _ = store.Get(old) {
			if !pause(ctx) {
				return
			}
		}
	}
	f.feeds.update(func() {
		if f.freshAt.Before(since) {
			f.freshAt = began
		}
	})
}

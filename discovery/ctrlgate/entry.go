package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

// needs are the kinds of a set-up.
type needs struct {
	// required must be served. So must each of the others, unless it is tolerated.
	required, others []schema.GroupVersionKind
}

func (n needs) all() []schema.GroupVersionKind { return slices.Concat(n.required, n.others) }

// entry is one gated set-up.
type entry struct {
	gate  *Gate
	name  string
	setup func(manager.Manager) error
	named []schema.GroupVersionKind

	mu        sync.Mutex
	needs     needs
	informers []informerKey   // that it watches, indexes or had to wait for in a read
	ctx       context.Context // nil unless it runs
	// These count the goroutines that are in each state.
	waiting, syncing, failing int
	everywhere                bool // whether something that it added needs no leader
	err                       error
	recoveredAt               time.Time
	starts, failures          int
}

type entryKey struct{}

// entryFrom returns nil unless the context comes from a gated controller.
func entryFrom(ctx context.Context) *entry {
	e, _ := ctx.Value(entryKey{}).(*entry)
	return e
}

func (e *entry) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

// enter counts the caller in one of the entry's states.
func (e *entry) enter(state *int) (leave func()) {
	e.update(func() { *state++ })
	return sync.OnceFunc(func() { e.update(func() { *state-- }) })
}

// uses makes an informer show in the status. The entry may be nil.
func (e *entry) uses(key informerKey) {
	if e != nil {
		e.update(func() {
			if !slices.Contains(e.informers, key) {
				e.informers = append(e.informers, key)
			}
		})
	}
}

func (e *entry) need(n needs) {
	for _, kind := range n.all() {
		e.gate.prepared.clients.Use(kind)
	}
	e.gate.link.Latest(n.all()...)
	e.update(func() { e.needs = n })
}

// missing returns the kinds that are not served, and those of them that keep the set-up from starting.
func (e *entry) missing() (all, blocking []discovery.Result, changed <-chan struct{}) {
	e.mu.Lock()
	n := e.needs
	e.mu.Unlock()
	results, changed := e.gate.link.Latest(n.all()...)
	for i, result := range results {
		if result.State == discovery.Present || slices.ContainsFunc(all, func(r discovery.Result) bool { return r.Kind == result.Kind }) {
			continue
		}
		all = append(all, result)
		isEmpty := result.State == discovery.Absent && result.Resource.Name == "" // and not held, or short of a field
		if i < len(n.required) || !isEmpty || !e.gate.prepared.clients.Tolerates(result.Kind.GroupKind()) {
			blocking = append(blocking, result)
		}
	}
	return all, blocking, changed
}

// await reports whether the kinds came before the context ended. It returns when their schemas were
// last seen to lack a field, if they were.
func (e *entry) await(ctx context.Context) (lacked time.Time, ok bool) {
	defer e.enter(&e.waiting)()
	for logged, lacks := false, false; ; {
		if lacks {
			lacked = time.Now()
		}
		_, blocking, changed := e.missing()
		if len(blocking) == 0 {
			return lacked, ctx.Err() == nil
		}
		lacks = slices.ContainsFunc(blocking, func(r discovery.Result) bool { return len(e.gate.link.Lacking(r.Kind)) > 0 })
		if !logged && !errors.Is(blocking[0].Err, apis.ErrNotChecked) {
			logr.FromContextOrDiscard(ctx).Info("Waiting for kinds", "reason", (&discovery.NotServedError{Results: blocking}).Error())
			logged = true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return lacked, false
		}
	}
}

// run works until the context ends.
func (e *entry) run(ctx context.Context) {
	ctx = context.WithValue(ctx, entryKey{}, e)
	defer e.update(func() { e.ctx = nil })
	// The status is Waiting until the set-up's runnables have each found a state of their own.
	unstarted := e.enter(&e.waiting)
	e.update(func() { e.ctx = ctx })
	lacked, ok := e.await(ctx)
	if !ok {
		return
	}
	e.retry(ctx, func(ctx context.Context, mended func()) error {
		unstarted = e.handOver(unstarted)
		defer unstarted()
		e.update(func() { e.starts++ })
		a := newAttempt(ctx, e, lacked)
		defer a.stop()
		if err := e.setup(&gatedManager{e.gate.mgr, a}); err != nil {
			return fmt.Errorf("set-up: %w", err)
		}
		mended()
		return a.run(unstarted)
	})
}

// handOver goes on counting as waiting, in place of an earlier count that may have ended.
func (e *entry) handOver(earlier func()) (leave func()) {
	defer earlier()
	return e.enter(&e.waiting)
}

// retry calls work until it succeeds or the context ends. After a failure the entry is Failing until
// work says that it is mended, and unhealthy until the call has outlasted the one that failed.
func (e *entry) retry(ctx context.Context, work func(ctx context.Context, mended func()) error) {
	var retries backoff.Retries
	for mended := func() {}; ; {
		recoveredAt := retries.Begin()
		e.update(func() {
			if recoveredAt.After(e.recoveredAt) {
				e.recoveredAt = recoveredAt
			}
		})
		err := backoff.Call(ctx, func(ctx context.Context) error { return work(ctx, mended) })
		if err == nil || ctx.Err() != nil {
			mended()
			return
		}
		e.update(func() { e.err, e.failures = err, e.failures+1 })
		earlier := mended
		mended = e.enter(&e.failing)
		earlier()
		if !retries.Wait(ctx, err) {
			mended()
			return
		}
	}
}

package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
	"github.com/crdset/go-crdset/internal/watches"
)

// attempt is one call of a set-up function, and runs what that call added. The real manager would
// start those runnables at once, and any error of theirs would stop it.
type attempt struct {
	*entry
	ctx     context.Context
	fail    context.CancelCauseFunc
	cache   *gatedCache
	lacked  time.Time // see entry.await
	logOnce sync.Once
	running sync.WaitGroup

	addedMu   sync.Mutex
	runnables []manager.Runnable
	indexes   []*index
	returned  bool // whether the set-up function has
	launched  bool
}

func newAttempt(ctx context.Context, e *entry, lacked time.Time) *attempt {
	a := &attempt{entry: e, lacked: lacked}
	a.ctx, a.fail = context.WithCancelCause(ctx)
	a.cache = &gatedCache{preparedCache: e.gate.prepared.cache, ctx: a.ctx, attempt: a}
	return a
}

func (a *attempt) add(runnable manager.Runnable) error {
	a.addedMu.Lock()
	defer a.addedMu.Unlock()
	switch {
	case runnable == nil:
		return errors.New("the runnable is nil")
	case a.ctx.Err() != nil:
		return errors.New("the manager has stopped, or this call of the set-up has failed")
	case a.launched:
		a.launch(runnable)
	default:
		a.runnables = append(a.runnables, runnable)
	}
	return nil
}

// putOff keeps an index until the kinds are served, so that a waiting set-up has no informer. One
// whose kinds are named may be about to read by it.
func (a *attempt) putOff(added *index) bool {
	a.addedMu.Lock()
	defer a.addedMu.Unlock()
	if a.returned || len(a.named) > 0 {
		return false
	}
	a.indexes = append(a.indexes, added)
	return true
}

// stop returns once every runnable has.
func (a *attempt) stop() {
	a.addedMu.Lock()
	a.fail(nil)
	a.addedMu.Unlock()
	a.running.Wait()
}

// run is called when the set-up function has returned. It works until the manager stops, or a
// controller cannot start.
func (a *attempt) run(started func()) error {
	a.addedMu.Lock()
	a.returned = true
	runnables := a.runnables
	a.addedMu.Unlock()
	n, err := a.needsOf(runnables)
	if err != nil {
		return err
	}
	a.need(n)
	lacked, ok := a.await(a.ctx)
	if !ok {
		return nil
	}
	if lacked.After(a.lacked) {
		a.lacked = lacked
	}
	for _, kind := range n.all() {
		if answer, err := a.cache.mapper.answer(kind); err == nil && mayBeCustom(kind) {
			a.cache.clients.Tolerate(statedBy(answer.mapping))
		}
	}
	synced := a.enter(&a.syncing)
	defer synced()
	started()
	for _, added := range a.indexes {
		if err := a.sync(watches.Watch{Object: added.object}); err != nil {
			return err
		}
		if err := a.gate.indexes.add(a.ctx, added); err != nil {
			return fmt.Errorf("set-up: %w", err)
		}
	}

	a.addedMu.Lock()
	a.launched = true
	for _, runnable := range a.runnables {
		a.launch(runnable)
	}
	a.addedMu.Unlock()
	synced()
	<-a.ctx.Done()
	return context.Cause(a.ctx)
}

func (a *attempt) needsOf(runnables []manager.Runnable) (needs, error) {
	n := needs{required: slices.Clone(a.named)}
	for _, runnable := range runnables {
		controller, _ := watches.Read(runnable, a.cache, a.gate.scheme)
		for _, watch := range controller.Watches {
			switch {
			case watch.Err != nil:
				return n, fmt.Errorf("the kind of a watched %T is not known; add its type to the manager's scheme: %w", watch.Object, watch.Err)
			case watch.Role == watches.For:
				n.required = append(n.required, watch.Kind)
			default:
				n.others = append(n.others, watch.Kind)
			}
		}
	}
	for _, added := range a.indexes {
		n.others = append(n.others, added.kind)
	}
	return n, apis.Validate(n.all()...)
}

// launch follows the manager's rules for warm-up and for the leader election.
func (a *attempt) launch(runnable manager.Runnable) {
	needsLeader := needsLeader(runnable)
	a.update(func() { a.everywhere = a.everywhere || !needsLeader })
	controller, isController := watches.Read(runnable, a.cache, a.gate.scheme)
	warm, canWarmUp := runnable.(interface{ Warmup(context.Context) error })
	if !isController {
		if canWarmUp {
			a.running.Go(func() { a.keep(warm.Warmup) })
		}
		a.running.Go(func() {
			if !needsLeader || a.awaitElection() {
				a.logStart()
				a.keep(runnable.Start)
			}
		})
		return
	}
	synced := a.enter(&a.syncing)
	a.running.Go(func() {
		// A controller cannot be started twice, so its failure is the whole set-up's.
		err := backoff.Call(a.ctx, func(ctx context.Context) error {
			defer synced()
			if canWarmUp && controller.WarmsUp {
				if err := a.sync(controller.Watches...); err != nil {
					return err
				}
				if err := warm.Warmup(ctx); err != nil {
					return err
				}
			}
			if needsLeader && !a.gate.isLeader() {
				synced()
				if !a.awaitElection() {
					return nil
				}
				synced = a.enter(&a.syncing)
				defer synced()
			}
			for held := true; held; { // a hold may begin while this replica stands by, or while it syncs
				if _, ok := a.await(ctx); !ok {
					return nil
				}
				if err := a.sync(controller.Watches...); err != nil {
					return err
				}
				_, blocking, _ := a.missing()
				held = len(blocking) > 0
			}
			synced()
			a.logStart()
			return runnable.Start(ctx)
		})
		if err != nil {
			a.fail(err)
		}
	})
}

// keep starts a runnable again each time that it fails. What it leaves running when it returns nil
// goes on, as under the manager.
func (a *attempt) keep(start func(context.Context) error) {
	a.retry(a.ctx, func(_ context.Context, mended func()) error {
		mended()
		return start(a.ctx)
	})
}

func (a *attempt) logStart() {
	a.logOnce.Do(func() { logr.FromContextOrDiscard(a.ctx).Info("Starting") })
}

func (a *attempt) awaitElection() bool {
	select {
	case <-a.gate.mgr.Elected():
		return true
	case <-a.ctx.Done():
		return false
	}
}

// sync returns once the watches' informers are up to date, however long that takes. A controller
// that waited for them itself would time out, and could not be started again.
func (a *attempt) sync(wanted ...watches.Watch) error {
	var keys []informerKey
	for _, watch := range wanted {
		k, key, err := a.cache.kindOf(watch.Object)
		if err == nil {
			a.uses(key)
			_, err = k.informer(a.ctx, a.ctx, key.form, watch.Object, cache.BlockUntilSynced(false))
		}
		if err != nil {
			return err
		}
		keys = append(keys, key)
	}
	for _, key := range keys {
		for slices.ContainsFunc(a.cache.feeds.states(key), feedState.isUnwell) {
			if !pause(a.ctx) {
				return context.Cause(a.ctx)
			}
		}
		_, since := a.gate.holds.on(key.kind.GroupKind())
		if a.lacked.After(since) {
			since = a.lacked
		}
		if !since.IsZero() {
			a.cache.feeds.relist(a.ctx, key, since)
		}
	}
	return context.Cause(a.ctx)
}

func needsLeader(runnable manager.Runnable) bool {
	switch runnable := runnable.(type) {
	case interface{ GetCache() cache.Cache }:
		return false
	case manager.LeaderElectionRunnable:
		return runnable.NeedLeaderElection()
	}
	return true
}

func (g *Gate) isLeader() bool {
	select {
	case <-g.mgr.Elected():
		return true
	default:
		return false
	}
}

package ctrlgate

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery/internal/backoff"
	"github.com/crdset/go-crdset/internal/watches"
)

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
				a.refresh(controller.Watches) // now, and not when it takes over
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
	}
	a.refresh(wanted)
	return context.Cause(a.ctx)
}

// refresh has the informers that read their objects under an older schema read them again.
func (a *attempt) refresh(wanted []watches.Watch) {
	for _, watch := range wanted {
		key, _ := keyOf(watch.Object, a.gate.scheme) // one without a kind has no informer
		_, since := a.gate.holds.on(key.kind.GroupKind())
		if a.lacked.After(since) {
			since = a.lacked
		}
		a.cache.feeds.relist(a.ctx, key, since)
	}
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

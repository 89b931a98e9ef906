package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery/internal/apis"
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
		if a.cache.clients.Tolerates(kind.GroupKind()) || !mayBeCustom(kind) {
			continue
		}
		if answer, err := a.cache.mapper.answer(kind); err == nil {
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

package discovery

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

// entry is one gated function.
type entry struct {
	name  string
	run   func(context.Context) error
	kinds []schema.GroupVersionKind
	gate  *Gate

	mu               sync.Mutex
	served           context.Context // ends when a kind goes
	phase            Phase
	err              error
	recoveredAt      time.Time // when the current call will have outlasted the one that failed
	starts, failures int
}

// supervise runs the function for each stretch of time in which its kinds are served.
func (e *entry) supervise(ctx context.Context, start <-chan struct{}) {
	ctx = logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithValues("gate", e.name))
	select {
	case <-start:
	case <-ctx.Done():
		return
	}
	for ctx.Err() == nil {
		e.runWhileServed(ctx)
	}
}

func (e *entry) runWhileServed(ctx context.Context) {
	log, tracker := logr.FromContextOrDiscard(ctx), e.gate.tracker
	now, _ := tracker.view(e.kinds)
	if missing := missingNow(now); len(missing) > 0 && !errors.Is(missing[0].Err, apis.ErrNotChecked) {
		log.Info("Waiting for kinds", "reason", describe(missing))
	}
	before, ok := tracker.await(ctx, e.kinds, allPresent)
	if !ok {
		return
	}
	served, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tracker.afterChange(served, e.kinds, before, func(after []history) {
		cause := goneError(before, after)
		log.Info("Stopping", "reason", cause.Error())
		cancel(cause)
	})
	e.keepRunning(served)
	<-served.Done()
	e.update(func() { e.phase, e.err = Waiting, nil })
}

// keepRunning calls the function until it succeeds or the context ends.
func (e *entry) keepRunning(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	var retries backoff.Retries
	for {
		log.Info("Starting")
		e.update(func() { e.served, e.phase, e.recoveredAt, e.starts = ctx, Running, retries.Begin(), e.starts+1 })
		err := backoff.Call(ctx, e.run)
		switch {
		case ctx.Err() != nil:
			if err != nil && !errors.Is(err, ctx.Err()) && !errors.Is(err, context.Cause(ctx)) {
				log.Error(err, "Failed while stopping")
			}
			return
		case err == nil:
			e.update(func() { e.phase, e.err = Done, nil })
			return
		}
		e.update(func() { e.phase, e.err, e.failures = Failing, err, e.failures+1 })
		if !retries.Wait(ctx, err) {
			return
		}
		if _, ok := e.gate.tracker.await(ctx, e.kinds, allPresent); !ok {
			return
		}
	}
}

func (e *entry) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

// status also reports whether the function is healthy: see [Gate.Healthy].
func (e *entry) status() (status Status, healthy bool) {
	histories, _ := e.gate.tracker.view(e.kinds)
	e.mu.Lock()
	defer e.mu.Unlock()
	status = Status{Name: e.name, Phase: e.phase, Missing: missingNow(histories), Err: e.err, Starts: e.starts, Failures: e.failures}
	if e.phase != Running {
		return status, e.phase != Failing
	}
	if e.served.Err() != nil {
		status.Phase = Stopping
	}
	return status, !time.Now().Before(e.recoveredAt)
}

func goneError(before, after []history) error {
	gone := &NotServedError{}
	for i, h := range after {
		switch {
		case h.changes == before[i].changes:
		case h.settled.State == Absent:
			gone.Results = append(gone.Results, h.settled)
		default:
			gone.Results = append(gone.Results, Result{Kind: h.settled.Kind, State: Absent, Reason: "it went and came back"})
		}
	}
	return gone
}

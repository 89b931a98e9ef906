package discovery

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstRetryDelay = 100 * time.Millisecond
	lastRetryDelay  = 30 * time.Second
	retryJitter     = 0.2
	// A function that ran this long did not fail for the same reason as last time.
	healthyRun = 5 * time.Minute
)

// entry is one gated function.
type entry struct {
	name    string
	run     func(context.Context) error
	kinds   []schema.GroupVersionKind
	tracker *tracker

	mu               sync.Mutex
	phase            Phase
	err              error
	starts, failures int
}

// supervise runs the function for each stretch of time in which its kinds are served.
func (e *entry) supervise(ctx context.Context, start <-chan struct{}) {
	log := logr.FromContextOrDiscard(ctx).WithValues("gate", e.name)
	ctx = logr.NewContext(ctx, log)
	select {
	case <-start:
	case <-ctx.Done():
		return
	}
	for ctx.Err() == nil {
		if missing := e.status().Missing; len(missing) > 0 {
			log.Info("Waiting for kinds", "reason", describe(missing))
		}
		before, ok := e.tracker.await(ctx, e.kinds, allPresent)
		if !ok {
			return
		}
		served, stop := context.WithCancelCause(ctx)
		var running sync.WaitGroup
		running.Go(func() { e.keepRunning(served) })

		cause := context.Cause(ctx)
		if after, ok := e.tracker.await(ctx, e.kinds, settledSince(before)); ok {
			cause = goneError(before, after)
			log.Info("Stopping", "reason", cause.Error())
		}
		stop(cause)
		e.update(func() { e.phase = Stopping })
		running.Wait()
		e.update(func() { e.phase, e.err = Waiting, nil })
	}
}

// keepRunning calls the function until it succeeds or the context ends.
func (e *entry) keepRunning(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	// Once the context has ended the phase belongs to supervise.
	enter := func(phase Phase, also func()) {
		e.update(func() {
			if ctx.Err() == nil {
				e.phase = phase
			}
			also()
		})
	}
	for delay := firstRetryDelay; ; delay = min(2*delay, lastRetryDelay) {
		log.Info("Starting")
		enter(Running, func() { e.starts++ })
		began := time.Now()
		err := e.call(ctx)
		switch {
		case ctx.Err() != nil:
			if err != nil && !errors.Is(err, ctx.Err()) && !errors.Is(err, context.Cause(ctx)) {
				log.Error(err, "Failed while stopping")
			}
			return
		case err == nil:
			enter(Done, func() { e.err = nil })
			return
		case time.Since(began) >= healthyRun:
			delay = firstRetryDelay
		}
		enter(Failing, func() { e.err, e.failures = err, e.failures+1 })
		log.Error(err, "Failed", "retryIn", delay)
		if !sleep(ctx, min(wait.Jitter(delay, retryJitter), lastRetryDelay)) {
			return
		}
		if _, ok := e.tracker.await(ctx, e.kinds, allPresent); !ok {
			return
		}
	}
}

func (e *entry) call(ctx context.Context) (err error) {
	// What a failed attempt left running on this context must not overlap the next one.
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			logr.FromContextOrDiscard(ctx).Error(err, "Recovered", "stack", string(debug.Stack()))
		}
	}()
	return e.run(attempt)
}

func (e *entry) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *entry) status() Status {
	histories, _ := e.tracker.view(e.kinds)
	e.mu.Lock()
	defer e.mu.Unlock()
	return Status{Name: e.name, Phase: e.phase, Missing: missingNow(histories), Err: e.err, Starts: e.starts, Failures: e.failures}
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

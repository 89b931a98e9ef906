package run

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// Map works on items in parallel, and stops at the first error. The run's concurrency bounds how
// many schemas are in memory.
func Map[Item, Out any](ctx context.Context, r *Run, items []Item, work func(context.Context, Item) (Out, error)) ([]Out, error) {
	outs := make([]Out, len(items))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(r.Options.Limits.Concurrency)
	for i, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			outs[i], err = work(groupCtx, item)
			return err
		})
	}
	return outs, cmp.Or(group.Wait(), context.Cause(ctx))
}

// InStages calls work for each name once the stages before it are over, and otherwise in
// parallel. Work reports success, and is told of a name before it, directly or not, that failed.
func InStages(stages []graph.Stage, work func(name, failedBefore string) bool) {
	type outcome struct {
		over   chan struct{}
		failed string
	}
	outcomes := make([]outcome, len(stages))
	for i := range outcomes {
		outcomes[i].over = make(chan struct{})
	}
	var all sync.WaitGroup
	for i, stage := range stages {
		all.Go(func() {
			defer close(outcomes[i].over)
			before := ""
			for _, earlier := range stage.After {
				<-outcomes[earlier].over
				before = cmp.Or(before, outcomes[earlier].failed)
			}
			failed := make([]string, len(stage.Names))
			var members sync.WaitGroup
			for j, name := range stage.Names {
				members.Go(func() {
					if !work(name, before) {
						failed[j] = name
					}
				})
			}
			members.Wait()
			outcomes[i].failed = cmp.Or(before, cmp.Or(failed...))
		})
	}
	all.Wait()
}

// ErrTimeout ends a [Run.Poll] that has made no progress.
var ErrTimeout = errors.New("timed out")

// Poll calls check until none of the CRDs is left, or their number has not fallen for the run's
// timeout. It tells check how long that has been.
//
// Asking takes CPU from the work that is being waited for. So the pause grows with the wait, and
// with the CRDs that are left, each of which takes the server tens of milliseconds.
func (r *Run) Poll(ctx context.Context, crds int, check func(idle time.Duration) (left int, err error)) error {
	start := time.Now()
	for lastProgress := start; ; {
		left, err := check(time.Since(lastProgress))
		switch {
		case left == 0 || err != nil:
			return err
		case left < crds:
			crds, lastProgress = left, time.Now()
		case time.Since(lastProgress) >= r.Options.Limits.Timeout:
			return ErrTimeout
		}
		pause := min(time.Since(start)/32, 250*time.Millisecond) + min(time.Duration(left)*7*time.Millisecond, 750*time.Millisecond)
		if err := kubeapi.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

package crdset

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// inStages calls work for each name once the stages before it are over, and otherwise in
// parallel. Work reports success, and is told of a name before it, directly or not, that failed.
func inStages(stages []graph.Stage, work func(name, failedBefore string) bool) {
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

var errTimeout = errors.New("timed out")

// poll calls check until it is done, or has made no progress for the run's timeout. It tells
// check how long that has been. The pause grows with the wait: a short one is over soon, and a
// long one costs the server little.
func (r *run) poll(ctx context.Context, check func(idle time.Duration) (done, progressed bool, err error)) error {
	start := time.Now()
	for lastProgress := start; ; {
		done, progressed, err := check(time.Since(lastProgress))
		switch {
		case done || err != nil:
			return err
		case progressed:
			lastProgress = time.Now()
		case time.Since(lastProgress) >= r.options.limits.Timeout:
			return errTimeout
		}
		if err := kubeapi.Sleep(ctx, min(5*time.Millisecond+time.Since(start)/8, 250*time.Millisecond)); err != nil {
			return err
		}
	}
}

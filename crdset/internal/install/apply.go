package install

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// outcome is a step, and how far it has got.
type outcome struct {
	step
	// revision is the latest that the run has seen, or nil.
	revision *metav1.ObjectMeta
	// change is this run's change to a spec that was live, if it made one.
	change *change
	// recreated is true if a server may still have an earlier CRD of that name.
	recreated bool
	// converts is true if the run wrote a CRD whose versions a webhook converts.
	converts bool
	// again, if set, says why the CRD has to be planned again. HeldBy names a requirement that was not written.
	again  obstacle
	heldBy string
	drifts int
	// awaited is true once the CRD has been through await.
	awaited bool
}

// change is a write that replaces a handler.
type change struct {
	revision *metav1.ObjectMeta
	// watch was opened before it, if it is to prove the write.
	watch *await.Watch
	sent  time.Time
}

const (
	conflict obstacle = "conflict"
	drift    obstacle = "drift"
)

func untouched(s step) outcome { return outcome{step: s, revision: s.live} }

func (o outcome) conflicted() bool { return o.again == conflict }

// after returns an outcome with what still holds of the one from the round before.
func (o outcome) after(earlier outcome, unsure bool) outcome {
	o.drifts = earlier.drifts
	o.recreated = o.recreated || earlier.recreated || earlier.live != nil && (o.live == nil || o.live.UID != earlier.live.UID)
	if earlier.conflicted() && unsure && o.Action == report.Unchanged && o.Status == report.Pending {
		// The write whose reply was lost had landed.
		o.Result = earlier.Result
		o.Status = report.Written
	}
	return o
}

func resultsOf(outcomes []outcome) (results []report.Result) {
	for _, o := range outcomes {
		results = append(results, o.Result)
	}
	return results
}

// applier carries steps out.
type applier struct {
	run    *run.Run
	fencer fence.Fencer
	runID  string
	// turns bounds how many schemas are in memory.
	turns chan struct{}
}

func newApplier(fencer fence.Fencer) applier {
	return applier{fencer.Run, fencer, await.NewRunID(), make(chan struct{}, fencer.Run.Options.Limits.Concurrency)}
}

// apply returns an outcome for each step. Each CRD waits for those that it requires. The last change
// of a spec also waits for the others, so that its proof holds for them all.
func (a applier) apply(ctx context.Context, snap snapshot, steps []step, earlier map[string]outcome) []outcome {
	outcomes, index, writes := a.markOnly(ctx, steps), map[string]int{}, 0
	for i, s := range steps {
		if s.toWrite() || s.waitsFor == deletion {
			index[s.name] = i
			writes++
		}
	}
	if writes == 0 {
		return outcomes
	}
	stages := snap.scope.Stages()
	changesSpec := func(name string) bool {
		i, written := index[name]
		return written && steps[i].upgrade.changesSpec
	}
	var last string
	var others sync.WaitGroup
	for _, stage := range stages {
		for _, name := range stage.Names {
			if changesSpec(name) {
				others.Add(min(len(last), 1))
				last = name
			}
		}
	}
	a.run.Progress.Stage(report.StageWriting, writes)
	record, start := await.ReadRecord(snap.live.CRDs), time.Now()
	run.InStages(stages, func(name, failedBefore string) bool {
		i, written := index[name]
		if !written {
			return earlier[name].Status != report.Failed
		}
		if name == last {
			_ = a.fencer.Servers.Reach(ctx, steps[i].live) // it opens the proof's connections meanwhile, and the proof reports a failure
			others.Wait()
		} else if changesSpec(name) {
			defer others.Done()
		}
		o := &outcomes[i]
		switch {
		case o.waitsFor == deletion:
			return false
		case failedBefore != "" && o.decided.Write.CA == nil:
			o.heldBy = failedBefore
			return true
		case ctx.Err() != nil:
			return true
		}
		a.turns <- struct{}{}
		defer func() { <-a.turns }()
		o.Timings.Queued, o.recreated = time.Since(start), snap.live.Deleted[name]
		*o = a.carryOut(a.run.About(ctx, name), *o, record, name == last)
		return o.Status == report.Written
	})
	return outcomes
}

// markOnly takes the first step of each adoption that is refused, and leaves all other steps untouched.
func (a applier) markOnly(ctx context.Context, steps []step) []outcome {
	outcomes := make([]outcome, len(steps))
	for i, s := range steps {
		outcomes[i] = untouched(s)
		missing := map[string]*string{}
		for key, value := range s.decided.Write.KeepMarks {
			if s.live.Annotations[key] != value {
				missing[key] = &value
			}
		}
		if len(missing) == 0 {
			continue
		}
		if _, err := a.run.API.PatchCRDMetadata(a.run.About(ctx, s.name), s.name, kubeapi.MetadataPatch{Annotations: missing}); err != nil {
			outcomes[i].Result = report.Block(s.Result, err, "it could not be marked to be kept, so leave its earlier owner as it is: %v", err)
		}
	}
	return outcomes
}

func (a applier) carryOut(ctx context.Context, o outcome, record await.Record, proves bool) outcome {
	o, err := a.write(ctx, o, record, proves || o.upgrade.changesStorage)
	switch {
	case errors.Is(err, fence.ErrRefused):
		o.Result = report.Because(report.Block(o.Result, report.CodeDataLoss, "an object that is written during the upgrade could lose data, since %v", err), err)
		fallthrough
	case err == nil && o.Action == report.Blocked:
		a.run.Progress.Advance(report.EventSkipped, o.name, o.Reason)
	case kubeapi.IsStale(err):
		o.again = conflict
	case err != nil:
		o.Result = a.run.Fail(ctx, o.Result, err)
	case o.Status == report.Failed:
	case o.decided.Write.CA != nil:
		a.run.Progress.Advance(report.EventWritten, o.name, "CA written")
	default:
		a.run.Progress.Advance(report.EventWritten, o.name, string(o.Action)+"d")
	}
	return o
}

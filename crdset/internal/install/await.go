package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// waiter decides which CRDs are ready. Whoever wrote it, a CRD is ready once it keeps all of the
// catalog's, discovery lists it, and the servers' handlers have its spec. Verify also asks that its
// objects convert.
type waiter struct {
	run    *run.Run
	fencer fence.Fencer
	mode   mode
}

func newWaiter(fencer fence.Fencer, m mode) waiter { return waiter{fencer.Run, fencer, m} }

// keepsAll reports whether the CRD on the cluster would keep all of the catalog's, once it is in force.
func (o outcome) keepsAll() bool {
	present := o.unreadable || o.revision != nil && o.revision.DeletionTimestamp == nil
	return present && len(o.lacks) == 0 && !o.lacksUnknown && !hasCode(o.Findings, report.CodeLacks, report.CodeFenced) && o.waitsFor == ""
}

func hasCode(findings []catalog.Finding, codes ...catalog.Code) bool {
	return slices.ContainsFunc(findings, func(f catalog.Finding) bool { return slices.Contains(codes, f.Code) })
}

// onTrack reports whether all that is left of a CRD's action is to wait for it.
func (o outcome) onTrack() bool {
	return o.Status == report.Written || o.Status == report.Pending && !o.toWrite() && o.heldBy == ""
}

// await returns the outcomes once each is ready, has failed, or has to be planned again.
func (w waiter) await(ctx context.Context, snap snapshot, runID string, outcomes []outcome) []outcome {
	outcomes = slices.Clone(outcomes)
	w.outwaitObstacles(ctx, outcomes)
	if slices.ContainsFunc(outcomes, func(o outcome) bool { return o.again != "" }) || ctx.Err() != nil {
		return outcomes
	}
	var pending []*outcome
	for i := range outcomes {
		o := &outcomes[i]
		if o.awaited {
			continue
		}
		o.awaited = true
		if o.heldBy != "" {
			o.Result = w.run.Skip(o.Result, "it requires "+o.heldBy+", which was not written")
		}
		if o.keepsAll() {
			pending = append(pending, o)
		}
	}
	w.run.Progress.Stage(report.StageWaiting, len(pending))
	start, record := time.Now(), await.ReadRecord(snap.live.CRDs)
	settle := func(o *outcome, err error) { *o = w.settle(ctx, *o, err, time.Since(start)) }
	if err := w.catchUp(ctx, snap, pending); err != nil {
		for _, o := range pending {
			settle(o, err)
		}
		return outcomes
	}
	var doubted, converting []*outcome
	w.awaitListed(ctx, snap, pending, func(o *outcome, err error) {
		switch {
		case err == nil && o.inDoubt(record):
			doubted = append(doubted, o)
		case err == nil && w.mustConvert(*o):
			converting = append(converting, o)
		default:
			settle(o, err)
		}
	})
	err := w.prove(ctx, runID, record, outcomes, doubted)
	for _, o := range doubted {
		if err == nil && w.mustConvert(*o) {
			converting = append(converting, o)
		} else {
			settle(o, err)
		}
	}
	w.checkConversion(ctx, converting)
	for _, o := range converting {
		settle(o, nil)
	}
	return outcomes
}

// catchUp waits for the servers to receive the CRDs, if the run has had a sign that one may lag.
// Until then its discovery may speak of an earlier CRD of the same name.
func (w waiter) catchUp(ctx context.Context, snap snapshot, pending []*outcome) error {
	created := slices.ContainsFunc(pending, func(o *outcome) bool { return o.Action == report.Create })
	if last := latest(pending); last != nil && (snap.reread || created && !snap.live.CacheCurrent) {
		return w.fencer.Servers.Reach(ctx, last.changedAt())
	}
	return nil
}

// outwaitObstacles waits for the deletions and for other runs' fences that steps have met.
func (w waiter) outwaitObstacles(ctx context.Context, outcomes []outcome) {
	var all sync.WaitGroup
	for i := range outcomes {
		o := &outcomes[i]
		if o.waitsFor == "" || o.Status == report.Failed {
			continue
		}
		all.Go(func() {
			var err error
			if ctx := w.run.About(ctx, o.name); o.waitsFor == deletion {
				err = await.Deletion(ctx, w.run, o.name)
			} else {
				err = w.fencer.Await(ctx, o.name)
			}
			if err != nil {
				o.Result = w.run.Fail(ctx, o.Result, err)
			} else {
				o.again = o.waitsFor
			}
		})
	}
	all.Wait()
}

// errDrifted means that a CRD changed after the run had read or written it.
var errDrifted = fmt.Errorf("%w: it changed during the run", report.ErrNotReady)

// settle gives an outcome its verdict. One whose action was blocked or failed keeps its status.
func (w waiter) settle(ctx context.Context, o outcome, err error, waited time.Duration) outcome {
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errDrifted) && w.mode == installing && o.onTrack():
		o.again, o.drifts = drift, o.drifts+1
	case err != nil && o.onTrack():
		o.Result = w.run.Fail(ctx, o.Result, err)
	case err != nil:
		o.Result = report.With(o.Result, report.Warningf("%v", err))
	case o.onTrack():
		o.Status, o.Ready, o.Timings.Waited = report.Done, true, waited
		w.run.Progress.Advance(report.EventDone, o.name, "ready")
	default:
		o.Ready = true
	}
	return o
}

package ctrlinstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// firstWriteTime is how long a CRD that may have come for a write is safe from a prune. It covers
// the server's delays for a new kind, and the write's admission webhooks.
const firstWriteTime = 20 * time.Second

// pruning lets other tasks keep a CRD from being pruned, even once that has begun.
type pruning struct {
	mu sync.Mutex
	// wantedAt is when a write last asked for each CRD, or may have.
	wantedAt map[string]time.Time
	// doubtedAt is when the selections last could not be read.
	doubtedAt time.Time
	// doomed is what the prune that is under way deletes, and stop ends that prune.
	doomed []string
	stop   context.CancelFunc
}

func (p *pruning) spare(names []string, now time.Time) {
	p.mu.Lock()
	if p.wantedAt == nil {
		p.wantedAt = map[string]time.Time{}
	}
	for _, name := range names {
		p.wantedAt[name] = now
	}
	p.mu.Unlock()
	p.stopIf(func(doomed string) bool { return slices.Contains(names, doomed) })
}

func (p *pruning) stopIf(wanted func(doomed string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.doomed, wanted) {
		p.stop()
	}
}

func (p *pruning) setUnderWay(doomed []string, stop context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doomed, p.stop = doomed, stop
}

func (p *pruning) doubt(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubtedAt = now
}

// untilDue returns how long an unclaimed CRD has left. Its time starts again with each leader, and
// after any doubt about the selections.
func (r *reconciler) untilDue(current *claims, name string) time.Duration {
	r.pruning.mu.Lock()
	defer r.pruning.mu.Unlock()
	wantedAt := r.pruning.wantedAt[name]
	since := slices.MaxFunc([]time.Time{*r.electedAt.Load(), current.validSince, current.releasedAt[name], r.pruning.doubtedAt, wantedAt}, time.Time.Compare)
	now := r.clock.Now()
	return max(0, since.Add(r.options.PruneAfter).Sub(now), wantedAt.Add(firstWriteTime).Sub(now))
}

// prune is the task that removes the catalog's CRDs that have been unclaimed for long enough.
func (r *reconciler) prune(ctx context.Context) (requeueAfter time.Duration, err error) {
	current := r.claims.Load()
	if r.options.PruneAfter == 0 || !r.isLeader() || current.validSince.IsZero() {
		return 0, nil
	}
	if !r.crds.informer.HasSynced() && r.crds.unwatched.Load() {
		return 0, errors.New("removing unclaimed CRDs takes the right to list and watch CRDs; grant the role of `crdset render rbac --operator --prune`")
	}
	var due []string
	for name, crd := range r.crds.listed() {
		if current.has(name) || !r.owns(crd) || crd.DeletionTimestamp != nil {
			continue
		}
		left := r.untilDue(current, name)
		if left == 0 {
			// If it has objects, it stays, and is looked at again.
			due, left = append(due, name), min(max(r.options.PruneAfter, time.Second), resyncInterval)
		}
		requeueAfter = sooner(requeueAfter, left)
	}
	if len(due) == 0 {
		return requeueAfter, nil
	}
	if err := r.remove(ctx, current, due); err != nil {
		return requeueAfter, fmt.Errorf("removing unclaimed CRDs: %w", err)
	}
	return requeueAfter, nil
}

func (r *reconciler) remove(ctx context.Context, current *claims, due []string) error {
	listed := r.crds.listed()
	kept, err := r.setOf(ctx, slices.DeleteFunc(r.catalog.Names(), func(name string) bool {
		return slices.Contains(due, name) || listed[name] == nil && !current.has(name)
	}))
	if err != nil {
		return err
	}
	stoppable, stop := context.WithCancel(ctx)
	defer stop()
	defer r.pruning.setUnderWay(nil, nil)
	var readErr error
	report, err := r.call(stoppable, run.Prune, kept, crdset.WithConfirm(func(plan *crdset.Report) bool {
		var doomed []string
		for _, result := range plan.CRDs {
			if result.Action == crdset.Delete {
				doomed = append(doomed, result.Name)
			}
		}
		r.pruning.setUnderWay(doomed, stop) // first, so that no claim falls between the next look and the watch
		var stillDue bool
		stillDue, readErr = r.stillDue(ctx, doomed)
		// The plan may have an orphan that is not due, or a CRD that the informer has yet to see.
		return stillDue && !slices.ContainsFunc(doomed, func(name string) bool { return !slices.Contains(due, name) && !isGoing(listed[name]) })
	}))
	if errors.Is(err, crdset.ErrDeclined) {
		return readErr
	}
	r.reportRemoval(ctx, report, stoppable.Err() != nil)
	if stoppable.Err() != nil {
		return nil
	}
	return runError(report, err)
}

func isGoing(crd *crdMetadata) bool { return crd != nil && crd.DeletionTimestamp != nil }

// stillDue reads the selections once more, from the server.
func (r *reconciler) stillDue(ctx context.Context, doomed []string) (bool, error) {
	current := r.claims.Load()
	latest := current
	if r.objects != nil {
		objects, err := r.objects.live(ctx)
		if err != nil {
			r.pruning.doubt(r.clock.Now())
			return false, err
		}
		latest = newClaims(r.own.Load(), objects, nil)
	}
	return latest.valid() && !slices.ContainsFunc(doomed, func(name string) bool {
		return latest.has(name) || current.has(name) || r.untilDue(current, name) > 0
	}), nil
}

package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

const (
	// recordGrace is how long after another run's change it is left to prove that itself.
	recordGrace = 5 * time.Second
	// unwatchedPause is for a handler to follow OpenAPI, where its kind cannot be watched.
	unwatchedPause = 500 * time.Millisecond
)

// inDoubt reports whether a server may still handle the CRD's objects by an earlier spec.
func (o outcome) inDoubt(record await.Record) bool {
	return o.change != nil || o.recreated || o.revision != nil && record.Of(o.revision, time.Now()) <= await.Recent
}

// changedAt is the revision that a proof has to reach.
func (o outcome) changedAt() *metav1.ObjectMeta {
	if o.change != nil {
		return o.change.revision
	}
	return o.revision
}

func latest(outcomes []*outcome) (last *outcome) {
	for _, o := range outcomes {
		if last == nil || await.Before(last.changedAt(), o.changedAt()) {
			last = o
		}
	}
	return last
}

// prove returns nil once the servers' handlers have the specs of the doubted CRDs. It takes the best
// proof that can be had: this run's watches, another run's record, a forced swap, and last OpenAPI.
func (w waiter) prove(ctx context.Context, runID string, record await.Record, all []outcome, doubted []*outcome) error {
	var proven *metav1.ObjectMeta
	for _, o := range doubted {
		if o.change == nil || o.change.watch == nil {
			continue
		}
		if err := o.change.watch.Swapped(ctx, o.change.sent); err != nil && !errors.Is(err, await.ErrBroken) {
			return err
		} else if err == nil && await.Before(proven, o.change.revision) {
			proven = o.change.revision
		}
	}
	open := slices.DeleteFunc(slices.Clone(doubted), func(o *outcome) bool { return !await.Before(proven, o.changedAt()) })
	own := func(o *outcome) bool {
		return o.change != nil || o.recreated || await.RunOf(o.revision) == runID && runID != ""
	}
	if proven != nil && !slices.ContainsFunc(all, func(o outcome) bool { return o.change != nil && await.Before(proven, o.change.revision) }) {
		_, _ = record.Save(ctx, w.run.API, proven.Name, "", await.Proven, runID) // without it, the next run proves them again
	}
	// A change that crdset did not make has no record to wait for, and may not be crdset's to fence.
	foreign := slices.DeleteFunc(slices.Clone(open), func(o *outcome) bool { return own(o) || await.RunOf(o.revision) != "" })
	open = slices.DeleteFunc(open, func(o *outcome) bool { return slices.Contains(foreign, o) })
	var err error
	if !slices.ContainsFunc(open, own) {
		open, err = w.awaitRecord(ctx, open)
	}
	if len(open) > 0 && err == nil {
		err = w.proveAnew(ctx, runID, record, open)
	}
	return cmp.Or(err, w.awaitPublished(ctx, latest(foreign)))
}

// awaitRecord gives other runs a moment to prove their own changes, and returns the CRDs that are left.
func (w waiter) awaitRecord(ctx context.Context, open []*outcome) ([]*outcome, error) {
	if len(open) == 0 {
		return nil, nil
	}
	last := latest(open).revision
	err := w.run.Poll(ctx, 1, func(idle time.Duration) (left int, err error) {
		live, err := w.run.QuickInventory(ctx, nil)
		record := await.ReadRecord(live.CRDs)
		open = slices.DeleteFunc(open, func(o *outcome) bool {
			now := live.CRDs[o.name]
			return now != nil && !await.Before(now, o.revision) && record.Of(now, time.Now()) > await.Recent
		})
		if len(open) == 0 || idle > recordGrace || time.Since(await.LastChange(last)) > recordGrace {
			return 0, err
		}
		return 1, cmp.Or(err, kubeapi.Sleep(ctx, recordGrace/20))
	})
	if errors.Is(err, run.ErrTimeout) {
		err = nil
	}
	// The other run may have reached other servers than this one does.
	return open, cmp.Or(err, w.fencer.Servers.Reach(ctx, last))
}

// proveAnew forces a swap of one handler or, if it may not, falls back on OpenAPI and a pause.
func (w waiter) proveAnew(ctx context.Context, runID string, record await.Record, open []*outcome) error {
	runIDs := []string{runID}
	for _, o := range open {
		runIDs = append(runIDs, await.RunOf(o.revision))
	}
	candidates := slices.DeleteFunc(slices.Clone(open), func(o *outcome) bool { return w.mode != installing || !w.run.Owns(o.revision) })
	if len(candidates) > 0 {
		// A kind with a webhook cannot be watched while that is down.
		cost := func(o *outcome) int {
			if o.want.Manifest.HasWebhook() {
				return o.want.Definition().Size << 8
			}
			return o.want.Definition().Size
		}
		name := slices.MinFunc(candidates, func(a, b *outcome) int { return cmp.Compare(cost(a), cost(b)) }).name
		if err := w.swap(w.run.About(ctx, name), name, record, runIDs); !errors.Is(err, fence.ErrRefused) {
			return err
		}
	}
	if err := cmp.Or(w.awaitPublished(ctx, latest(open)), kubeapi.Sleep(ctx, unwatchedPause)); err != nil {
		return err
	}
	if len(candidates) > 0 {
		_, _ = record.Save(ctx, w.run.API, candidates[0].name, "", await.Likely, runIDs...) // without it, the next run looks again
	}
	return nil
}

func (w waiter) swap(ctx context.Context, name string, record await.Record, runIDs []string) error {
	return kubeapi.RetryStale(func() error {
		crd, err := w.run.API.CRD(ctx, name)
		switch {
		case crd == nil || crd.DeletionTimestamp != nil:
			return cmp.Or(err, errDrifted)
		case fence.Has(&crd.ObjectMeta):
			return cmp.Or(w.fencer.Await(ctx, name), kubeapi.Stale(name, "another run had fenced it"))
		}
		_, err = w.fencer.Swap(ctx, crd, record, runIDs...)
		return err
	})
}

// awaitPublished returns once every server has received a CRD, which may be nil, and OpenAPI shows its fields.
func (w waiter) awaitPublished(ctx context.Context, o *outcome) error {
	if o == nil {
		return nil
	}
	ctx = w.run.About(ctx, o.name)
	if err := w.fencer.Servers.Reach(ctx, o.changedAt()); err != nil && !kubeapi.IsDeniedByRBAC(err) {
		return err
	}
	wanted, err := o.want.Manifest.Typed()
	if err != nil {
		return err
	}
	err = w.run.Poll(ctx, 1, func(time.Duration) (left int, err error) {
		// Only what the stored CRD has is waited for: a newer release may have removed the rest.
		stored, _ := w.run.API.CRD(ctx, o.name)
		published, err := await.Published(ctx, w.run.API, wanted)
		if stored == nil || stored.Spec.PreserveUnknownFields || err != nil || len(decision.Lacks(published, wanted)) <= len(judge.Lacks(stored, wanted, nil)) {
			return 0, nil //nolint:nilerr // not every server publishes OpenAPI
		}
		return 1, kubeapi.Sleep(ctx, 100*time.Millisecond)
	})
	if errors.Is(err, run.ErrTimeout) {
		return fmt.Errorf("%w after %s: the server has stored it, and its OpenAPI document does not show that yet", report.ErrNotReady, w.run.Options.Limits.Timeout)
	}
	return err
}

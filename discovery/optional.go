package discovery

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Served reports whether a kind is served, cheaply enough to ask on every reconcile.
//
// While the gate runs, only the first question about a kind makes a request. After that the
// answer is the one that functions start and stop by: it outlasts failed checks, and turns
// false only after the grace period. While the gate does not run, each question is a request.
//
// The error is a [*NotServedError] if there has been no usable answer. It is never cached.
func (g *Gate) Served(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	if g.polling.Load() {
		if state := g.tracker.settledState(kind); state != Unknown {
			return state == Present, nil
		}
	}
	if err := apis.Validate(kind); err != nil {
		return false, err
	}
	g.tracker.track(kind)
	result := g.tracker.check(ctx, kind)[0]
	if result.State == Unknown {
		return false, &NotServedError{Results: []Result{result}}
	}
	return result.State == Present && !g.tracker.isHeld(kind.GroupKind()), nil
}

// Watch calls changed with each kind's first usable answer, and again whenever the answer of
// [Gate.Served] or the resource behind the kind changes. The result is never Unknown. Changes
// come only while the gate runs.
//
// Watch blocks, and makes the calls itself, one at a time: a slow callback holds up nothing
// else, and gets only the newest state of a kind that changed several times meanwhile. It
// returns the callback's first error, or nil when the context ends.
func (g *Gate) Watch(ctx context.Context, changed func(context.Context, Result) error, kinds ...schema.GroupVersionKind) error {
	if changed == nil || len(kinds) == 0 {
		return errors.New("a watch needs a callback and at least one kind")
	}
	if err := apis.Validate(kinds...); err != nil {
		return err
	}
	kinds = distinct(kinds)
	g.track(kinds)
	told := make([]history, len(kinds))
	for {
		now, ok := g.tracker.await(ctx, kinds, settledSince(told))
		if !ok {
			return nil
		}
		for i, h := range now {
			if h.changes == told[i].changes {
				continue
			}
			h.settled.Resource = *h.settled.Resource.DeepCopy()
			if err := changed(ctx, h.settled); err != nil {
				return err
			}
		}
		told = now
	}
}

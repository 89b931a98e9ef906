package ctrlinstall

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// healthy keeps a new pod from replacing a working one before it has looked at its CRDs, while it
// lacks a right that its own selection needs, and while no selected CRD can become ready.
//
// A look ends even if it needs this pod's webhooks, so this never waits for the pod's readiness.
// Once it has passed it always passes, since a pod that turned unready would take its webhooks away.
func (r *reconciler) healthy() error {
	if r.wasHealthy.Load() {
		return nil
	}
	current := r.claims.Load()
	if errors.Is(current.readErr, errNotReadYet) || apierrors.IsForbidden(current.readErr) {
		return current.readErr
	}
	for _, name := range current.names {
		if v := r.verdicts.ofClaimed(name); v.isUnchecked() || v.denied && !v.ready && current.ownSet.Has(name) {
			return fmt.Errorf("the CRD %s %s", name, v.reason)
		}
	}
	if len(current.names) > 0 && !slices.ContainsFunc(current.names, func(name string) bool { return !r.verdicts.of(name).stuck }) {
		return fmt.Errorf("no selected controller can run: the CRD %s %s", current.names[0], r.verdicts.of(current.names[0]).reason)
	}
	r.wasHealthy.Store(true)
	return nil
}

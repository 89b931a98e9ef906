package discovery

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Hold makes the gate treat every version of a kind as Absent until [Gate.Release], for example
// while its CRD is being upgraded. Functions that need the kind are stopped at once, with no
// grace period, and their statuses give the reason. A second call only changes the reason.
//
// [Gate.Require] and [Gate.Ready] ignore holds. It makes no request.
func (g *Gate) Hold(kind schema.GroupKind, reason string) {
	g.tracker.setHold(kind, cmp.Or(reason, "no reason was given"))
}

// Release undoes [Gate.Hold]. It does nothing for a kind that is not held.
func (g *Gate) Release(kind schema.GroupKind) {
	if g.tracker.setHold(kind, "") {
		g.tracker.monitor.Hint() // the kind has probably just been installed
	}
}

// setHold takes "" for no hold. It reports whether that began or ended a hold.
func (t *tracker) setHold(kind schema.GroupKind, reason string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, wasHeld := t.holds[kind]
	if reason == "" {
		delete(t.holds, kind)
	} else {
		t.holds[kind] = reason
	}
	if wasHeld == (reason != "") {
		return false
	}
	for tracked, h := range t.kinds {
		if tracked.GroupKind() == kind && h.settled.State == Present {
			h.changes++
			t.announce()
		}
	}
	return true
}

// withHold returns the result as the gate's functions see it. The caller has the lock.
func (t *tracker) withHold(result Result) Result {
	reason, held := t.holds[result.Kind.GroupKind()]
	switch {
	case held && result.State == Present:
		result.State, result.Reason = Absent, "it is served, but held back: "+reason
	case held:
		result.Reason += " (held back: " + reason + ")"
	}
	return result
}

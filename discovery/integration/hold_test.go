package integration_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

func TestAHoldActsAtOnceAndLeavesReadinessAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New()
		gate := newGate(t, fake)
		gate.Hold(widget.GroupKind(), "installing")
		must(t, gate.Add("f", block, widget))
		run(t, gate)
		pass(time.Hour)
		fake.Add(widget)
		gate.Release(widget.GroupKind())
		pass(0)
		wantStatus(t, gate, "f", discovery.Running, 1)

		gate.Hold(widget.GroupKind(), "first")
		gate.Hold(widget.GroupKind(), "blocked")
		pass(0)
		if got, want := statusOf(gate, "f").String(), "f: Waiting: toys.example.com/v1/Widget is absent: it is served, but held back: blocked"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if served, err := gate.Served(t.Context(), widget); served || err != nil {
			t.Errorf("Served gives %t, %v", served, err)
		}
		must(t, gate.Require(t.Context(), widget))
		must(t, gate.Ready(nil))
		must(t, gate.Healthy(nil))

		for range 2 {
			gate.Release(widget.GroupKind())
			pass(0)
			wantStatus(t, gate, "f", discovery.Running, 2)
		}
	})
}

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestAnOptionalKindDeliversWhileItIsServed(t *testing.T) {
	for _, gated := range []bool{true, false} {
		t.Run(fmt.Sprint("gated=", gated), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			c.Install(c.widget)
			o := c.operator(c.config, manager.Options{}, eager())
			var seen recorder
			var calls atomic.Int64
			requeue := func(_ context.Context, result discovery.Result) ([]reconcile.Request, error) {
				if calls.Add(1) == 1 {
					return nil, errors.New("the first call fails")
				}
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: result.State.String()}}}, nil
			}
			setup := func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).Named(c.group).For(&Widget{}).
					WatchesRawSource(o.gate.Source(blank(c.gizmo), &handler.EnqueueRequestForObject{})).
					WatchesRawSource(o.gate.OnChange(blank(c.gizmo), requeue)).
					Complete(&seen)
			}
			if gated {
				must(t, o.gate.Add("widget", setup, &Widget{}))
			} else {
				must(t, setup(o))
			}

			await := func(state discovery.State, change func()) {
				t.Helper()
				before := seen.count(state.String())
				change()
				testcluster.Eventually(t, "a requeue for "+state.String(), func() bool {
					return seen.count(state.String()) > before
				})
				if served, err := o.gate.Served(t.Context(), blank(c.gizmo)); err != nil || served != (state == discovery.Present) {
					t.Fatalf("%v, but Served gives %t, %v", state, served, err)
				}
			}
			var stop func()
			await(discovery.Absent, func() { stop = o.run() })
			for round := 1; round <= 2; round++ {
				await(discovery.Present, func() { c.Install(c.gizmo) })
				c.apply(c.gizmo, fmt.Sprint("gizmo", round))
				seen.await(t, fmt.Sprint("gizmo", round))
				await(discovery.Absent, func() { c.Delete(c.gizmo) })
			}
			if gated {
				o.wantRuns("widget", 1)
			}
			stop()
			testcluster.Eventually(t, "the sources' goroutines to end", func() bool {
				_, stacks := o.goroutines()
				return !strings.Contains(stacks, "go-crdset/discovery")
			})
		})
	}
}

func TestAForbiddenOptionalKindHoldsNothingUpAndIsCaughtUpLater(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget, c.gizmo)
	c.apply(c.widget, "widget")
	c.apply(c.gizmo, "gizmo")
	user := testcluster.Identity(t, c.config, c.rule("widgets", "list", "watch"))
	o := c.operator(user, manager.Options{}, eager())
	var seen recorder
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).
			WatchesRawSource(o.gate.Source(blank(c.gizmo), &handler.EnqueueRequestForObject{})).
			WatchesRawSource(o.gate.OnChange(blank(c.gizmo), func(context.Context, discovery.Result) ([]reconcile.Request, error) {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "requeued"}}}, nil
			})).
			Complete(&seen)
	}, &Widget{}))
	o.run()
	seen.await(t, "widget")
	seen.await(t, "requeued")
	testcluster.Eventually(t, "the status to tell", func() bool { return strings.Contains(o.status("widget").String(), "Gizmo are forbidden") })
	before := seen.count("requeued")
	testcluster.Grant(t, c.config, user, c.rule("gizmos", "list", "watch"))
	seen.await(t, "gizmo")
	testcluster.Eventually(t, "a requeue for what the watch has missed", func() bool { return seen.count("requeued") > before })
	o.wantRuns("widget", 1)
}

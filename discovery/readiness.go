package discovery

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Require marks kinds as mandatory and checks them now. If any is not Present, it returns a
// [*NotServedError] that names them all: exit on it at start-up, or carry on and be unready.
// To give an installer time first, call [Checker.Wait].
func (g *Gate) Require(ctx context.Context, kinds ...schema.GroupVersionKind) error {
	if err := apis.Validate(kinds...); err != nil {
		return err
	}
	g.track(kinds)
	g.mu.Lock()
	g.mandatory = distinct(append(g.mandatory, kinds...))
	g.mu.Unlock()
	if missing := notPresent(g.tracker.check(ctx, kinds...)); len(missing) > 0 {
		return fmt.Errorf("mandatory kinds are not served (install their CRDs first): %w", &NotServedError{Results: missing})
	}
	return nil
}

// Ready returns a [*NotServedError] while a kind given to [Gate.Require] is gone or has never
// been seen. Nothing else makes it fail: not an outage of the API server, and not a function
// that waits or fails. It makes no request, and ignores its argument, which gives it the shape
// of a controller-runtime health check.
func (g *Gate) Ready(*http.Request) error {
	g.mu.Lock()
	mandatory := g.mandatory
	g.mu.Unlock()
	if missing := g.tracker.neverSeenOrGone(mandatory); len(missing) > 0 {
		return &NotServedError{Results: missing}
	}
	return nil
}

// Healthy returns an error while a function is [Failing], and until its retry has lasted longer
// than the call that failed, so that a function that always fails never passes. A function that
// waits for its kinds is healthy. Like [Gate.Ready], it makes no request and ignores its argument.
func (g *Gate) Healthy(*http.Request) error {
	var failures []error
	for _, e := range g.sortedEntries() {
		if status, healthy := e.status(); !healthy {
			failures = append(failures, fmt.Errorf("%s is failing: %w", status.Name, status.Err))
		}
	}
	return errors.Join(failures...)
}

// ServeHTTP is a readiness endpoint: 200 or 503 as [Gate.Ready] says, with a line of text for
// each function's status.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := g.Ready(r); err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintln(w, "not ready:", err)
	} else {
		fmt.Fprintln(w, "ready")
	}
	for _, status := range g.Statuses() {
		fmt.Fprintln(w, status)
	}
}

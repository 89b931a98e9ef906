package ctrlgate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// health is what [Gate.Healthy] needs of an entry, beside its status.
type health struct {
	recovering bool
	stuck      *discovery.Result // a kind whose hold will not end by itself
}

func (e *entry) status() (discovery.Status, health) {
	all, blocking, _ := e.missing()
	e.mu.Lock()
	defer e.mu.Unlock()
	status := discovery.Status{Name: e.name, Missing: all, Err: e.err, Starts: e.starts, Failures: e.failures}
	h := health{recovering: e.failing > 0 || e.err != nil && time.Now().Before(e.recoveredAt)}
	var forbidden error
	for _, s := range e.gate.prepared.cache.feeds.states(e.informers...) {
		text := apis.KindName(s.key.kind) + " has not synced"
		if s.err != nil {
			text += ": " + s.err.Error()
		}
		if s.isUnwell() && !slices.Contains(status.Unsynced, text) {
			status.Unsynced = append(status.Unsynced, text)
		}
		if apierrors.IsForbidden(s.err) {
			forbidden = s.err
		}
	}
	switch {
	case e.ctx != nil && e.ctx.Err() != nil:
		status.Phase = discovery.Stopping
	case e.failing > 0:
		status.Phase = discovery.Failing
	case e.ctx == nil || e.waiting > 0:
		status.Phase, status.Missing = discovery.Waiting, blocking
		for _, result := range blocking {
			if hold, _ := e.gate.holds.on(result.Kind.GroupKind()); hold.Stuck {
				h.stuck = &result
			}
		}
	case e.syncing > 0 && forbidden != nil:
		status.Phase, status.Err, status.Unsynced = discovery.Failing, forbidden, nil
	case e.syncing > 0 || len(status.Unsynced) > 0:
		status.Phase = discovery.Syncing
	case !e.everywhere && !e.gate.isLeader():
		status.Phase = discovery.Standby
	default:
		status.Phase = discovery.Running
	}
	return status, h
}

func (g *Gate) sortedEntries() []*entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.entries), func(a, b *entry) int { return cmp.Compare(a.name, b.name) })
}

// Statuses returns the status of each gated set-up, sorted by name. It makes no request.
func (g *Gate) Statuses() []discovery.Status {
	entries := g.sortedEntries()
	statuses := make([]discovery.Status, len(entries))
	for i, e := range entries {
		statuses[i], _ = e.status()
	}
	return statuses
}

// Healthy is a check for the manager's AddReadyzCheck. It fails for what a rollout should stop on: a
// set-up that is failing, an informer whose objects are forbidden, or, with package ctrlinstall, no
// selected controller being able to run. A controller that waits for its kinds is healthy, and so is
// one that waits for what the pod's readiness may cure, such as its own conversion webhook.
func (g *Gate) Healthy(*http.Request) error {
	if g.mgr == nil {
		return nil
	}
	var failures, stuck []error
	someRun := false
	for _, e := range g.sortedEntries() {
		status, health := e.status()
		someRun = someRun || status.Phase != discovery.Waiting
		if health.recovering {
			failures = append(failures, fmt.Errorf("%s is failing: %w", e.name, status.Err))
		}
		if health.stuck != nil {
			stuck = append(stuck, fmt.Errorf("no controller can run, and %s waits: %s", e.name, health.stuck))
		}
	}
	if !someRun {
		failures = append(failures, stuck...)
	}
	failures = append(failures, g.forbidden()...)
	g.mu.Lock()
	checks := g.checks
	g.mu.Unlock()
	for _, check := range checks {
		failures = append(failures, check())
	}
	return errors.Join(failures...)
}

// forbidden has an error for each informer that lacks its rights, gated or not.
func (g *Gate) forbidden() (errs []error) {
	if g.mgr == nil {
		return nil
	}
	feeds := g.prepared.cache.feeds
	for _, s := range feeds.states(feeds.keys()...) {
		if apierrors.IsForbidden(s.err) {
			errs = append(errs, s.err)
		}
	}
	slices.SortFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return errs
}

// ServeHTTP is a readiness endpoint: 200 or 503 as [Gate.Ready] says, with a line of text for each
// set-up's status and for each forbidden informer.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.gate.ServeHTTP(w, r)
	for _, status := range g.Statuses() {
		fmt.Fprintln(w, status)
	}
	for _, err := range g.forbidden() {
		fmt.Fprintln(w, err)
	}
}

package discovery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/gatelink"
)

// history is what the checks so far have shown of one kind.
type history struct {
	latest Result
	// settled ignores Unknown, and Absent within the grace period.
	settled     Result
	changes     int // of settled's state or resource, holds included
	absentSince time.Time
}

// observe reports whether anything that a waiter looks at has changed.
func (h *history) observe(result Result, now time.Time, grace time.Duration) bool {
	changed := result.State != h.latest.State
	if changed && result.State == Absent {
		h.absentSince = now
	}
	h.latest = result
	if result.State == Unknown || (h.inGrace() && now.Sub(h.absentSince) < grace) {
		return changed
	}
	if result.State != h.settled.State || !sameResource(result, h.settled) {
		h.changes++
		changed = true
	}
	h.settled = result
	return changed
}

// sameResource is false if the kind's CRD was replaced by one with another plural or scope.
func sameResource(a, b Result) bool {
	return a.Resource.Name == b.Resource.Name && a.Resource.Namespaced == b.Resource.Namespaced
}

func (h *history) inGrace() bool { return h.settled.State == Present && h.latest.State == Absent }

// tracker keeps the history of every kind that a gate was asked about.
type tracker struct {
	monitor *apis.Monitor
	isGone  func(context.Context, *apis.Reading, schema.GroupVersionKind) bool // may be nil
	fields  *fieldChecker
	grace   time.Duration

	mu      sync.RWMutex
	kinds   map[schema.GroupVersionKind]*history
	holds   map[schema.GroupKind]string // the reason for each
	changed chan struct{}               // closed and replaced on each change

	subscriptions map[*subscription]bool
}

func newTracker(link *gatelink.Link[Result], fields *fieldChecker, grace time.Duration) *tracker {
	t := &tracker{
		monitor: link.Monitor, isGone: link.IsGone, fields: fields, grace: grace, holds: map[schema.GroupKind]string{},
		kinds: map[schema.GroupVersionKind]*history{}, changed: make(chan struct{}), subscriptions: map[*subscription]bool{},
	}
	t.monitor.Listen(t.record)
	return t
}

// track reports whether any of the kinds is new.
func (t *tracker) track(kinds ...schema.GroupVersionKind) (added bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range kinds {
		if t.kinds[kind] == nil {
			t.kinds[kind] = &history{latest: unknown(kind, apis.ErrNotChecked)}
			t.monitor.Track(kind)
			added = true
		}
	}
	return added
}

// check asks the server now, and returns the results for some tracked kinds, whatever the holds.
func (t *tracker) check(ctx context.Context, kinds ...schema.GroupVersionKind) []Result {
	_, err := t.monitor.Refresh(ctx)
	t.mu.RLock()
	defer t.mu.RUnlock()
	results := make([]Result, len(kinds))
	for i, kind := range kinds {
		if results[i] = t.kinds[kind].latest; err != nil {
			results[i] = unknown(kind, err)
		}
	}
	return results
}

// record adds a reading to the history of every kind.
func (t *tracker) record(ctx context.Context, reading *apis.Reading) {
	t.mu.RLock()
	kinds := slices.Collect(maps.Keys(t.kinds))
	t.mu.RUnlock()
	results, graces := make([]Result, len(kinds)), make([]time.Duration, len(kinds))
	for i, kind := range kinds {
		results[i], graces[i] = resultOf(reading, kind), t.grace
		if results[i].State == Absent && t.isGone != nil && t.settledState(kind) == Present && t.isGone(ctx, reading, kind) {
			graces[i] = 0
		}
	}
	t.fields.apply(ctx, results)
	if ctx.Err() != nil {
		return // one caller's impatience says nothing about the server
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	now, changed, graceBegan := time.Now(), false, false
	for i, result := range results {
		if h := t.kinds[result.Kind]; h.observe(result, now, graces[i]) {
			changed, graceBegan = true, graceBegan || h.inGrace()
		}
	}
	if graceBegan {
		time.AfterFunc(t.grace, t.monitor.Poke)
	}
	if changed {
		t.announce()
	}
}

// announce wakes everyone who waits for a change. The caller has the lock.
func (t *tracker) announce() {
	close(t.changed)
	t.changed = make(chan struct{})
	for s := range t.subscriptions {
		t.notify(s)
	}
}

// subscription waits for one change, without a goroutine: there is one for each running function.
type subscription struct {
	kinds   []schema.GroupVersionKind
	before  []history
	changed func([]history)
}

// afterChange calls changed once, in a new goroutine, when a settled state has changed after
// before, unless the context ends first.
func (t *tracker) afterChange(ctx context.Context, kinds []schema.GroupVersionKind, before []history, changed func([]history)) {
	s := &subscription{kinds, before, changed}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscriptions[s] = true
	t.notify(s)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.subscriptions, s)
	})
}

// notify is for a caller that has the lock.
func (t *tracker) notify(s *subscription) {
	if now := t.histories(s.kinds); settledSince(s.before)(now) {
		delete(t.subscriptions, s)
		go s.changed(now)
	}
}

// neverSeenOrGone returns the last answer for each kind that has not settled as Present, whatever the holds.
func (t *tracker) neverSeenOrGone(kinds []schema.GroupVersionKind) []Result {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var missing []Result
	for _, kind := range kinds {
		if h := t.kinds[kind]; h.settled.State != Present {
			missing = append(missing, h.latest)
		}
	}
	return missing
}

func (t *tracker) isHeld(kind schema.GroupKind) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.holds[kind] != ""
}

// settledState is Unknown for a kind with no usable answer so far.
func (t *tracker) settledState(kind schema.GroupVersionKind) State {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if h := t.kinds[kind]; h != nil {
		return t.withHold(h.settled).State
	}
	return Unknown
}

// view copies the histories of tracked kinds, with holds applied. The channel is closed once they may be out of date.
func (t *tracker) view(kinds []schema.GroupVersionKind) ([]history, <-chan struct{}) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.histories(kinds), t.changed
}

// histories is for a caller that has the lock.
func (t *tracker) histories(kinds []schema.GroupVersionKind) []history {
	histories := make([]history, len(kinds))
	for i, kind := range kinds {
		h := *t.kinds[kind]
		h.latest, h.settled = t.withHold(h.latest), t.withHold(h.settled)
		histories[i] = h
	}
	return histories
}

// await returns the first view of the kinds that satisfies done, or false if the context ends.
func (t *tracker) await(ctx context.Context, kinds []schema.GroupVersionKind, done func([]history) bool) ([]history, bool) {
	for ctx.Err() == nil {
		histories, changed := t.view(kinds)
		if done(histories) {
			return histories, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, false
}

func latestOf(histories []history) []Result {
	results := make([]Result, len(histories))
	for i, h := range histories {
		results[i] = h.latest
	}
	return results
}

func missingNow(histories []history) []Result { return notPresent(latestOf(histories)) }

func allPresent(histories []history) bool { return len(missingNow(histories)) == 0 }

// settledSince returns a condition that holds once a settled state has changed after before,
// even if it has since changed back.
func settledSince(before []history) func([]history) bool {
	return func(now []history) bool {
		return !slices.EqualFunc(before, now, func(a, b history) bool { return a.changes == b.changes })
	}
}

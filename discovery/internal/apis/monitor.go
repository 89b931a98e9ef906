package apis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"

	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

const (
	// DefaultInterval is the longest time between two polls, unless a gate sets another.
	DefaultInterval = 4 * time.Second

	// Discovery follows a CRD's own events by a moment, so a hint starts a run of checks that
	// begin this far apart and slow down to the poll interval.
	firstHintDelay = 10 * time.Millisecond

	// Installing hundreds of CRDs gives thousands of hints, and a changed document is large.
	hintsPerSecond, hintBurst = 5, 30

	longestRetryAfter = time.Minute
)

// Monitor keeps a reading of a growing set of kinds. It polls only while someone follows it.
type Monitor struct {
	*Reader
	// CRDs is nil if the client has no REST client.
	CRDs metadata.ResourceInterface

	hints, pokes chan struct{}
	latest       atomic.Pointer[Reading]
	begun        atomic.Int64 // the number of readings

	turn     chan struct{} // held for a reading and its listeners
	finished int64         // the number of the last whole reading; the turn guards it

	mu        sync.RWMutex
	kinds     sets.Set[schema.GroupVersionKind]
	groups    sets.Set[string]
	listeners []func(context.Context, *Reading)
	readAt    time.Time
	interval  time.Duration
	watchCRDs bool
	followers int
	stop      func()
}

// NewMonitor makes no request.
func NewMonitor(client Client) (*Monitor, error) {
	m := &Monitor{
		Reader: NewReader(client), hints: make(chan struct{}, 1), pokes: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		kinds: sets.New[schema.GroupVersionKind](), groups: sets.New[string](), interval: DefaultInterval, watchCRDs: true,
	}
	if m.direct != nil {
		var err error
		if m.CRDs, err = crdMetadata(m.direct); err != nil {
			return nil, fmt.Errorf("making a client for CRD metadata: %w", err)
		}
	}
	return m, nil
}

// Configure takes effect when the monitor next begins to poll.
func (m *Monitor) Configure(interval time.Duration, watchCRDs bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interval, m.watchCRDs = interval, watchCRDs
}

// Listen adds a function to call with each reading, in order. It must not call [Monitor.Refresh].
func (m *Monitor) Listen(listener func(context.Context, *Reading)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners = append(m.listeners, listener)
}

// Track adds well-formed kinds to those that are read.
func (m *Monitor) Track(kinds ...schema.GroupVersionKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, kind := range kinds {
		m.kinds.Insert(kind)
		m.groups.Insert(kind.Group)
	}
}

func (m *Monitor) tracksGroup(group string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.groups.Has(group)
}

// Latest makes no request.
func (m *Monitor) Latest() *Reading { return m.latest.Load() }

// Age returns the time since the latest reading.
func (m *Monitor) Age() time.Duration {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return time.Since(m.readAt)
}

// Refresh returns a reading that began after the call, once the listeners have had it. Callers that
// come together share one. It fails only if the context ends, which says nothing about the server.
func (m *Monitor) Refresh(ctx context.Context) (*Reading, error) {
	earlier := m.begun.Load()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if m.finished > earlier {
		return m.Latest(), nil
	}
	number := m.begun.Add(1)
	m.mu.RLock()
	kinds, listeners := m.kinds.UnsortedList(), m.listeners
	m.mu.RUnlock()
	reading := m.Read(ctx, kinds)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	m.latest.Store(reading)
	for _, listener := range listeners {
		listener(ctx, reading)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished, m.readAt = number, time.Now()
	return reading, nil
}

// Hint asks for a run of checks, because something is about to change. It never blocks.
func (m *Monitor) Hint() { offer(m.hints) }

// Poke asks for one check. It never blocks.
func (m *Monitor) Poke() { offer(m.pokes) }

func offer(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Follow keeps the monitor polling, and watching CRDs, until stop is called. The caller should have
// just had a reading. The context gives only its logger.
func (m *Monitor) Follow(ctx context.Context) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.followers++; m.followers == 1 {
		ctx, cancel := context.WithCancel(logr.NewContext(context.Background(), logr.FromContextOrDiscard(ctx)))
		var work sync.WaitGroup
		if m.watchCRDs && m.CRDs != nil {
			work.Go(func() { crdWatch{crds: m.CRDs, relevant: m.tracksGroup, hint: m.Hint}.run(ctx) })
		}
		interval := m.interval
		work.Go(func() { m.poll(ctx, interval) })
		m.stop = func() { cancel(); work.Wait() }
	}
	return func() {
		m.mu.Lock()
		m.followers--
		last, stop := m.followers == 0, m.stop
		m.mu.Unlock()
		if last {
			stop()
		}
	}
}

func (m *Monitor) poll(ctx context.Context, interval time.Duration) {
	hinted := rate.NewLimiter(hintsPerSecond, hintBurst)
	for delays := backoff.Between(interval, interval, 1); ; {
		next := time.NewTimer(delays.Step())
		if !backoff.Sleep(ctx, m.Latest().retryAfter()) {
			return
		}
		select {
		case <-next.C:
		case <-m.pokes:
		case <-m.hints:
			delays = backoff.Between(firstHintDelay, interval, 1.5)
			backoff.Sleep(ctx, hinted.Reserve().Delay())
		case <-ctx.Done():
			return
		}
		_, _ = m.Refresh(ctx) // it fails only when the loop ends
	}
}

// retryAfter returns the pause that an overloaded server asked for, if any.
func (r *Reading) retryAfter() (longest time.Duration) {
	for _, s := range []*snapshot{r.of(""), r.of("any other")} {
		for _, err := range append(slices.Collect(maps.Values(s.failed)), s.err) {
			if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
				longest = max(longest, time.Duration(seconds)*time.Second)
			}
		}
	}
	return min(longest, longestRetryAfter)
}

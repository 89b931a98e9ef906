package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/gatelink"
)

// Gate runs functions while their kinds are served. It is safe for concurrent use.
//
// A function starts as soon as one check finds all its kinds Present, and is stopped once one
// of them has been Absent for the grace period. Unknown starts nothing and stops nothing.
//
// The gate polls discovery, for all its kinds at once. If the client may list and watch CRDs,
// it also watches their metadata, and then notices a change without waiting for the next poll.
type Gate struct {
	config  gateConfig
	tracker *tracker
	// following is set when Run begins, and polling while it keeps the tracker up to date.
	following, polling atomic.Bool

	mu        sync.Mutex
	entries   map[string]*entry
	mandatory []schema.GroupVersionKind
	begun     bool
	ended     bool
	launch    func(*entry) // set while Run takes entries
}

// NewGate returns a Gate. It makes no request before [Gate.Run].
func NewGate(client Client, opts ...GateOption) (*Gate, error) {
	if client == nil {
		return nil, errors.New("the discovery client is nil: pass one, such as a clientset's Discovery()")
	}
	config, err := newGateConfig(opts)
	if err != nil {
		return nil, err
	}
	link, linked := client.(*gatelink.Link[Result])
	if linked && config.start != nil {
		return nil, errors.New("WithStartSignal does not apply to a manager, whose leader election decides: leave it out")
	}
	if config.start == nil {
		now := make(chan struct{})
		close(now)
		config.start = now
	}
	if !linked {
		link = &gatelink.Link[Result]{}
		if link.Monitor, err = apis.NewMonitor(client); err != nil {
			return nil, err
		}
	}
	fields, err := newFieldChecker(link.Monitor.Reader, config.fields)
	if err != nil {
		return nil, err
	}
	link.Monitor.Configure(config.poll, !config.noCRDWatch)
	g := &Gate{config: config, tracker: newTracker(link, fields, config.grace), entries: map[string]*entry{}}
	link.Lacking = fields.lacking
	link.Latest = func(kinds ...schema.GroupVersionKind) ([]Result, <-chan struct{}) {
		g.track(kinds)
		histories, changed := g.tracker.view(kinds)
		return latestOf(histories), changed
	}
	return g, nil
}

// Add makes the gate call run whenever all the kinds are served. It may be called before or
// during [Gate.Run]. The name stands for the function in statuses and logs, and must be unique.
//
// The function's context ends when a kind is gone, with a [*NotServedError] as its cause, or
// when the gate stops. The function must then clean up and return: it is not called again
// before it has. Make informers inside it, since a stopped informer cannot be restarted.
//
// The context also ends when the function returns, so a function that starts something must
// block. After an error or a panic, it is called again with a back-off of up to 30 seconds.
// After nil, it is called again only once a kind has gone and come back.
func (g *Gate) Add(name string, run func(context.Context) error, kinds ...schema.GroupVersionKind) error {
	switch {
	case name == "":
		return errors.New("a gated function needs a name")
	case run == nil:
		return fmt.Errorf("gating %q: the function is nil", name)
	case len(kinds) == 0:
		return fmt.Errorf("gating %q: name at least one kind, or run the function without the gate", name)
	}
	if err := apis.Validate(kinds...); err != nil {
		return fmt.Errorf("gating %q: %w", name, err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.ended:
		return fmt.Errorf("gating %q: the gate has stopped; make a new one", name)
	case g.entries[name] != nil:
		return fmt.Errorf("gating %q: the name is taken; choose another", name)
	}
	e := &entry{name: name, run: run, kinds: distinct(kinds), gate: g}
	g.entries[name] = e
	g.track(kinds)
	if g.launch != nil {
		g.launch(e)
	}
	return nil
}

// Run works until the context ends, waits for every function to return, and returns nil.
// Neither a failing function nor an unreachable server ends it. It can be called only once.
func (g *Gate) Run(ctx context.Context) error {
	g.mu.Lock()
	begun := g.begun
	g.begun = true
	g.mu.Unlock()
	if begun {
		return errors.New("the gate has already been run; make a new one")
	}

	// What Require or Served saw earlier may be old, so nothing starts before this check.
	g.following.Store(true)
	g.tracker.check(ctx)
	g.polling.Store(true)
	defer g.tracker.monitor.Follow(ctx)()

	var work sync.WaitGroup
	g.mu.Lock()
	g.launch = func(e *entry) { work.Go(func() { e.supervise(ctx, g.config.start) }) }
	for _, e := range g.entries {
		g.launch(e)
	}
	g.mu.Unlock()

	<-ctx.Done()

	g.polling.Store(false)
	g.mu.Lock()
	g.launch, g.ended = nil, true
	g.mu.Unlock()
	work.Wait()
	return nil
}

func (g *Gate) track(kinds []schema.GroupVersionKind) {
	if g.tracker.track(kinds...) && g.following.Load() {
		g.tracker.monitor.Hint()
	}
}

func distinct(kinds []schema.GroupVersionKind) []schema.GroupVersionKind {
	seen := map[schema.GroupVersionKind]bool{}
	return slices.DeleteFunc(slices.Clone(kinds), func(kind schema.GroupVersionKind) bool {
		repeated := seen[kind]
		seen[kind] = true
		return repeated
	})
}

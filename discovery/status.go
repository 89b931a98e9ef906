package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Phase is what a gated function is doing. Later versions may add phases.
type Phase int

const (
	// Waiting means that a kind is not Present, or that the gate is not running.
	Waiting Phase = iota
	// Standby means that the start signal has not come: see [WithStartSignal].
	Standby
	// Syncing means that a cache of a controller of package ctrlgate is not up to date.
	Syncing
	// Running means that the function has been called and has not returned.
	Running
	// Failing means that the function failed and will be called again.
	Failing
	// Stopping means that the function's context has ended and it has not yet returned.
	Stopping
	// Done means that the function returned nil while its kinds were served.
	Done
)

// String returns the constant's name.
func (p Phase) String() string {
	if p < Waiting || p > Done {
		return fmt.Sprintf("Phase(%d)", int(p))
	}
	return [...]string{"Waiting", "Standby", "Syncing", "Running", "Failing", "Stopping", "Done"}[p]
}

// Status describes one gated function at one moment.
type Status struct {
	Name  string
	Phase Phase
	// Missing holds the function's kinds that the last check did not find Present, and why.
	// A running function can have some: an Unknown kind, or one within its grace period.
	Missing []Result
	// Err is the last failure. It stays during a retry, until the function is stopped or done.
	Err error
	// Starts and Failures count calls of the function, and those that failed.
	Starts, Failures int
	// Unsynced names the caches that a Syncing controller waits for, each with its last error.
	Unsynced []string
}

// String returns the name, the phase and what is wrong.
func (s Status) String() string {
	text := s.Name + ": " + s.Phase.String()
	if len(s.Missing) > 0 {
		text += ": " + describe(s.Missing)
	}
	if len(s.Unsynced) > 0 {
		text += ": " + strings.Join(s.Unsynced, "; ")
	}
	if s.Phase == Failing && s.Err != nil {
		text += ": " + s.Err.Error()
	}
	return text
}

// Statuses returns the status of each function, sorted by name. It makes no request.
func (g *Gate) Statuses() []Status {
	standby := true
	select {
	case <-g.config.start:
		standby = false
	default:
	}
	entries := g.sortedEntries()
	statuses := make([]Status, len(entries))
	for i, e := range entries {
		statuses[i], _ = e.status()
		if standby && statuses[i].Phase == Waiting {
			statuses[i].Phase = Standby
		}
	}
	return statuses
}

func (g *Gate) sortedEntries() []*entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.entries), func(a, b *entry) int { return cmp.Compare(a.name, b.name) })
}

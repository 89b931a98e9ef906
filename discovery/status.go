package discovery

import (
	"cmp"
	"fmt"
	"slices"
)

// Phase is what a gated function is doing. Later versions may add phases.
type Phase int

const (
	// Waiting means that a kind is not Present, or that the gate is not running.
	Waiting Phase = iota
	// Standby means that the start signal has not come: see [WithStartSignal].
	Standby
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
	return [...]string{"Waiting", "Standby", "Running", "Failing", "Stopping", "Done"}[p]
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
}

// String returns the name, the phase and what is wrong.
func (s Status) String() string {
	text := s.Name + ": " + s.Phase.String()
	if len(s.Missing) > 0 {
		text += ": " + describe(s.Missing)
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
	g.mu.Lock()
	defer g.mu.Unlock()
	statuses := make([]Status, 0, len(g.entries))
	for _, e := range g.entries {
		status := e.status()
		if standby && status.Phase == Waiting {
			status.Phase = Standby
		}
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

package absent

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// kind is what is known of one kind, in all its versions.
type kind struct {
	schema.GroupKind
	ledger                ledger
	wasServed, wasRefused atomic.Bool

	// The lock of Clients guards the rest.
	plural     string // empty if the clients know it, and discovery has not shown it
	namespaced bool
	guessed    bool
	tolerated  bool
	listed     bool          // by the last reading that could tell
	absent     bool          // proven, and not seen since
	changed    chan struct{} // closed and replaced when absent or the names change
	watched    chan struct{} // closed when a watch on the server begins; nil if nobody waits
}

// Names is what a mapper needs of a kind.
type Names struct {
	Plural     string
	Namespaced bool
	// Guessed says that the kind has never been seen or stated. It then counts as namespaced.
	Guessed bool
	// Absent says that the kind was proven absent, and has not been seen since.
	Absent bool
}

// Names makes no request.
func (c *Clients) Names(name schema.GroupKind) Names {
	names, _ := c.namesOf(c.kind(name))
	return names
}

// Known returns false for a kind that has never been seen or stated. Unlike Names, it makes no guess.
func (c *Clients) Known(name schema.GroupKind) (Names, bool) {
	c.mu.RLock()
	k := c.kinds[name]
	c.mu.RUnlock()
	if k == nil {
		return Names{}, false
	}
	names, _ := c.namesOf(k)
	return names, !names.Guessed
}

func (c *Clients) namesOf(k *kind) (Names, <-chan struct{}) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return Names{Plural: k.plural, Namespaced: k.namespaced, Guessed: k.guessed, Absent: k.absent}, k.changed
}

// NextWatch returns a channel that the kind's next [Clients.WatchBegan] closes.
func (c *Clients) NextWatch(name schema.GroupKind) <-chan struct{} {
	k := c.kind(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.watched == nil {
		k.watched = make(chan struct{})
	}
	return k.watched
}

// WatchBegan says that a client gets the kind's events from now on, and may have missed earlier ones.
func (c *Clients) WatchBegan(name schema.GroupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k := c.kinds[name]; k != nil && k.watched != nil {
		close(k.watched)
		k.watched = nil
	}
}

// kind gives a new kind the names of the latest reading, or a guess.
func (c *Clients) kind(name schema.GroupKind) *kind {
	c.mu.RLock()
	k := c.kinds[name]
	c.mu.RUnlock()
	if k != nil {
		return k
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if k = c.kinds[name]; k != nil {
		return k
	}
	k = c.kindLocked(name)
	if c.learnKind(k, c.Monitor.Latest()); k.guessed {
		guess := schema.GroupResource{Group: name.Group, Resource: regularPlurals(name.Kind)[0]}
		for c.plurals[guess] != nil || c.Monitor.Latest().KindOf(guess) != "" {
			guess.Resource += "s" // that of another kind would lead to its objects
		}
		k.plural, c.plurals[guess] = guess.Resource, k
	}
	return k
}

func (c *Clients) kindLocked(name schema.GroupKind) *kind {
	if c.kinds[name] == nil {
		c.kinds[name] = &kind{GroupKind: name, guessed: true, namespaced: true, changed: make(chan struct{})}
	}
	return c.kinds[name]
}

// regularPlurals returns the plurals that generators make of a kind, the likeliest first.
func regularPlurals(kind string) []string {
	word := strings.ToLower(kind)
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(word, suffix) })
	}
	switch {
	case endsIn("ss", "us", "x", "z", "ch", "sh"):
		return []string{word + "es", word + "s"}
	case endsIn("s"):
		return []string{word, word + "es"}
	case endsIn("y") && !endsIn("ay", "ey", "oy", "uy"):
		return []string{strings.TrimSuffix(word, "y") + "ies", word + "s"}
	}
	return []string{word + "s"}
}

// learn takes the names of the served kinds from a reading, and wakes their idle watches.
func (c *Clients) learn(_ context.Context, reading *apis.Reading) {
	var changed []schema.GroupKind
	c.mu.Lock()
	for name, k := range c.kinds {
		if c.learnKind(k, reading) {
			changed = append(changed, name)
		}
	}
	c.mu.Unlock()
	c.announce(changed)
}

// learnKind reports whether the kind came, went or got other names. The caller has the lock.
func (c *Clients) learnKind(k *kind, reading *apis.Reading) (changed bool) {
	resources, err := reading.Resources(k.GroupKind)
	if len(resources) == 0 {
		changed = k.listed && err == nil
		k.listed = k.listed && !changed
		return changed
	}
	changed, k.listed = !k.listed, true
	k.wasServed.Store(true)
	isCurrent := func(r metav1.APIResource) bool { return r.Name == k.plural && r.Namespaced == k.namespaced }
	if k.guessed || !slices.ContainsFunc(resources, isCurrent) {
		c.setNames(k, resources[0].Name, resources[0].Namespaced)
		changed = true
	}
	k.setAbsent(false)
	return changed
}

func (c *Clients) setNames(k *kind, plural string, namespaced bool) {
	if !k.guessed && k.plural != "" {
		k.ledger.clear() // the objects went with the CRD that had the old names
	}
	k.plural, k.namespaced, k.guessed = plural, namespaced, false
	c.plurals[schema.GroupResource{Group: k.Group, Resource: plural}] = k
	k.wake()
}

func (k *kind) setAbsent(absent bool) {
	if k.absent != absent {
		k.absent = absent
		k.wake()
	}
}

func (k *kind) wake() {
	close(k.changed)
	k.changed = make(chan struct{})
}

// markAbsent records a proof, unless a later reading has the kind.
func (c *Clients) markAbsent(k *kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k.setAbsent(!k.listed)
}

// markServed is for an answer from the kind's own handler, which can be ahead of the next poll.
// Idle watches still wait for a reading, since only that has the kind's scope.
func (c *Clients) markServed(k *kind) {
	k.wasServed.Store(true)
	if names, _ := c.namesOf(k); names.Absent {
		c.Monitor.Hint()
	}
}

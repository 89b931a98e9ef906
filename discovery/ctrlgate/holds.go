package ctrlgate

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// holds has what the discovery gate does not know of each hold. Its zero value is ready.
type holds struct {
	mu       sync.RWMutex
	current  map[schema.GroupKind]gateseam.Hold
	released map[schema.GroupKind]time.Time
}

func (g *Gate) hold(kind schema.GroupKind, hold gateseam.Hold) {
	h := &g.holds
	h.mu.Lock()
	if h.current == nil {
		h.current, h.released = map[schema.GroupKind]gateseam.Hold{}, map[schema.GroupKind]time.Time{}
	}
	h.current[kind] = hold
	h.mu.Unlock()
	g.gate.Hold(kind, hold.Reason)
}

func (h *holds) release(kind schema.GroupKind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, held := h.current[kind]; held {
		delete(h.current, kind)
		h.released[kind] = time.Now()
	}
}

// on returns the kind's hold, and when it last had one.
func (h *holds) on(kind schema.GroupKind) (_ gateseam.Hold, released time.Time) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.current[kind], h.released[kind]
}

// writeCheck returns nil if the kind is not held and has the fields of WithFields.
func (g *Gate) writeCheck(kind schema.GroupVersionKind) gateseam.WriteCheck {
	hold, _ := g.holds.on(kind.GroupKind())
	lacking := g.link.Lacking(kind)
	if len(lacking) == 0 {
		return hold.Check
	}
	return func(ctx context.Context, version, subresource string, object map[string]any) error {
		if i := slices.IndexFunc(lacking, func(field string) bool { return sets(object, strings.Split(field, ".")) }); i >= 0 {
			return fmt.Errorf("its schema lacks %s", lacking[i])
		}
		if hold.Check == nil {
			return nil
		}
		return hold.Check(ctx, version, subresource, object)
	}
}

// sets reports whether a JSON value has anything but a zero at that path, which passes through lists.
func sets(value any, path []string) bool {
	if len(path) == 0 {
		return value != nil && !reflect.ValueOf(value).IsZero()
	}
	switch value := value.(type) {
	case map[string]any:
		return sets(value[path[0]], path[1:])
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return sets(item, path) })
	}
	return false
}

// seam is the gate as an installer sees it.
type seam struct {
	*absent.Clients
	gate *Gate
}

func (s seam) Hold(kind schema.GroupKind, hold gateseam.Hold) { s.gate.hold(kind, hold) }

func (s seam) Release(kind schema.GroupKind) { s.gate.Release(kind) }

func (s seam) AddHealthCheck(check func() error) {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	s.gate.checks = append(s.gate.checks, check)
}

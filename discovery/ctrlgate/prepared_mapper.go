package ctrlgate

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// correctingMapper corrects a REST mapper's answers by what the gate has seen since.
// controller-runtime's mapper reloads only on a miss, so it would keep an old plural or scope.
type correctingMapper struct {
	meta.RESTMapper
	follower *follower
	// generation grows when a mapping that may have been handed out is replaced.
	generation atomic.Int64

	mu    sync.RWMutex
	known map[schema.GroupVersionKind]meta.RESTMapping
}

func correcting(inner meta.RESTMapper) *correctingMapper {
	if mapper, ok := inner.(*correctingMapper); ok {
		return mapper
	}
	return &correctingMapper{RESTMapper: inner, follower: newFollower(), known: map[schema.GroupVersionKind]meta.RESTMapping{}}
}

func (m *correctingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err != nil {
		return nil, err
	}
	return m.correct(mapping), nil
}

func (m *correctingMapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	mappings, err := m.RESTMapper.RESTMappings(kind, versions...)
	if err != nil {
		return nil, err
	}
	corrected := make([]*meta.RESTMapping, len(mappings))
	for i, mapping := range mappings {
		corrected[i] = m.correct(mapping)
	}
	return corrected, nil
}

// correct keeps a kind's first mapping, so that from then on only set can change it.
func (m *correctingMapper) correct(mapping *meta.RESTMapping) *meta.RESTMapping {
	kind := mapping.GroupVersionKind
	if !mayBeCustom(kind) {
		return mapping
	}
	if known, ok := m.lookup(kind); ok {
		return &known
	}
	m.follower.follow(kind)
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.known[kind]; !ok {
		m.known[kind] = *mapping
	}
	return ptr.To(m.known[kind])
}

func (m *correctingMapper) lookup(kind schema.GroupVersionKind) (meta.RESTMapping, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	mapping, ok := m.known[kind]
	return mapping, ok
}

// isOutdatedBy reports whether the mapping's kind is known with another plural or scope.
func (m *correctingMapper) isOutdatedBy(mapping meta.RESTMapping) bool {
	known, ok := m.lookup(mapping.GroupVersionKind)
	return ok && (known.Resource != mapping.Resource || known.Scope.Name() != mapping.Scope.Name())
}

func (m *correctingMapper) set(mapping meta.RESTMapping) {
	outdated := m.isOutdatedBy(mapping)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[mapping.GroupVersionKind] = mapping
	if outdated {
		m.generation.Add(1)
	}
}

func mappingOf(kind schema.GroupVersionKind, resource metav1.APIResource) meta.RESTMapping {
	mapping := meta.RESTMapping{GroupVersionKind: kind, Resource: kind.GroupVersion().WithResource(resource.Name), Scope: meta.RESTScopeRoot}
	if resource.Namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping
}

// cacheMapper is the mapper of the cache that Prepare wraps. It never forgets a kind, because a
// cache with namespaces asks for a kind's scope even to remove its informer.
type cacheMapper struct {
	*correctingMapper
	scopes *builtScopes
}

// builtScopes is the scope of each kind that a cache asked about while it was being made. Those
// are the kinds of ByObject, and the cache can serve them in that scope only.
type builtScopes struct {
	built  atomic.Bool
	mu     sync.Mutex
	byKind map[schema.GroupVersionKind]meta.RESTScope
}

func (m cacheMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if len(versions) != 1 {
		return m.correctingMapper.RESTMapping(kind, versions...)
	}
	if m.scopes.built.Load() {
		return m.remembered(kind.WithVersion(versions[0]))
	}
	return m.whileBuilding(kind.WithVersion(versions[0]))
}

func (m *correctingMapper) remembered(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if known, ok := m.lookup(kind); ok {
		return &known, nil
	}
	return m.RESTMapping(kind.GroupKind(), kind.Version)
}

// whileBuilding takes a missing kind to be namespaced, since that scope allows every option.
func (m cacheMapper) whileBuilding(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	m.scopes.mu.Lock()
	defer m.scopes.mu.Unlock()
	if scope, ok := m.scopes.byKind[kind]; ok {
		return &meta.RESTMapping{GroupVersionKind: kind, Scope: scope}, nil
	}
	mapping, err := m.remembered(kind)
	if meta.IsNoMatchError(err) {
		mapping, err = &meta.RESTMapping{GroupVersionKind: kind, Scope: meta.RESTScopeNamespace}, nil
	}
	if err == nil {
		m.scopes.byKind[kind] = mapping.Scope
	}
	return mapping, err
}

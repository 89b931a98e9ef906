package ctrlgate

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// mapperTimeout bounds a request for a mapper, whose methods take no context.
const mapperTimeout = 10 * time.Second

// mapper maps the tolerated kinds, served or not, and leaves the rest to the mapper that it wraps.
type mapper struct {
	meta.RESTMapper
	clients *absent.Clients
}

func (m *mapper) RESTMapping(name schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	kinds := kindsIn(name, versions)
	if len(kinds) == 0 || !m.clients.Tolerates(name) {
		return m.RESTMapper.RESTMapping(name, versions...)
	}
	reading := m.read(0, kinds...)
	if i := slices.IndexFunc(kinds, servedIn(reading)); i >= 0 {
		return mappingOf(kinds[i], m.clients.Names(name)), nil
	}
	names := m.clients.Names(name)
	if elsewhere, _ := reading.Resources(name); len(elsewhere) > 0 {
		return nil, &meta.NoKindMatchError{GroupKind: name, SearchedVersions: versions}
	}
	mapping := mappingOf(kinds[0], names)
	if names.Guessed {
		mapping.Scope = laterScope{m, kinds[0], meta.RESTScopeRoot}
	}
	return mapping, nil
}

// read asks the server unless the latest reading has one of the kinds, or is younger than maxAge.
func (m *mapper) read(maxAge time.Duration, kinds ...schema.GroupVersionKind) *apis.Reading {
	for _, kind := range kinds {
		m.clients.Use(kind)
	}
	monitor := m.clients.Monitor
	if _, err := monitor.Latest().Resource(kinds[0]); slices.ContainsFunc(kinds, servedIn(monitor.Latest())) || err == nil && monitor.Age() < maxAge {
		return monitor.Latest()
	}
	ctx, cancel := context.WithTimeout(context.Background(), mapperTimeout)
	defer cancel()
	reading, _ := monitor.Refresh(ctx) // with no answer the names are a guess, and each request finds out
	return reading
}

func servedIn(reading *apis.Reading) func(schema.GroupVersionKind) bool {
	return func(kind schema.GroupVersionKind) bool {
		resource, _ := reading.Resource(kind)
		return resource != nil
	}
}

func kindsIn(name schema.GroupKind, versions []string) (kinds []schema.GroupVersionKind) {
	for _, version := range versions {
		if kind := name.WithVersion(version); apis.Validate(kind) == nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func mappingOf(kind schema.GroupVersionKind, names absent.Names) *meta.RESTMapping {
	return &meta.RESTMapping{GroupVersionKind: kind, Resource: kind.GroupVersion().WithResource(names.Plural), Scope: scopeOf(names.Namespaced)}
}

func scopeOf(namespaced bool) meta.RESTScope {
	if namespaced {
		return meta.RESTScopeNamespace
	}
	return meta.RESTScopeRoot
}

func isNamespaced(mapping *meta.RESTMapping) bool {
	return mapping.Scope.Name() != meta.RESTScopeNameRoot
}

func statedBy(mapping *meta.RESTMapping) gateseam.Kind {
	return gateseam.Kind{GroupKind: mapping.GroupVersionKind.GroupKind(), Plural: mapping.Resource.Resource, Namespaced: isNamespaced(mapping)}
}

// mayBeCustom is false for the kinds that no CRD defines.
func mayBeCustom(kind schema.GroupVersionKind) bool {
	return strings.Contains(kind.Group, ".") && !scheme.Scheme.IsGroupRegistered(kind.Group) &&
		kind.Group != "apiextensions.k8s.io" && kind.Group != "apiregistration.k8s.io"
}

// laterScope is a tolerated kind's scope at the moment that it is asked for. A client keeps a
// mapping for good, but asks for this at each request.
//
// A kind that has never been seen counts as cluster-scoped, because a client refuses a name
// without a namespace for any other, where the answer should be NotFound.
type laterScope struct {
	mapper    *mapper
	kind      schema.GroupVersionKind
	otherwise meta.RESTScope
}

func (s laterScope) Name() meta.RESTScopeName {
	clients := s.mapper.clients
	if !clients.Tolerates(s.kind.GroupKind()) {
		return s.otherwise.Name()
	}
	names := clients.Names(s.kind.GroupKind())
	if names.Guessed || names.Absent {
		s.mapper.read(0, s.kind)
		names = clients.Names(s.kind.GroupKind())
	}
	return scopeOf(names.Namespaced && !names.Guessed).Name()
}

// clientMapper lets a client follow a CRD that returns with another scope.
type clientMapper struct{ *mapper }

func (m clientMapper) RESTMapping(name schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.mapper.RESTMapping(name, versions...)
	if err != nil || !mayBeCustom(mapping.GroupVersionKind) {
		return mapping, err
	}
	if !m.clients.Tolerates(name) {
		m.clients.State(statedBy(mapping)) // a gate may come to tolerate it
	}
	later := *mapping
	later.Scope = laterScope{m.mapper, mapping.GroupVersionKind, mapping.Scope}
	return &later, nil
}

// cacheMapper gives one answer for each kind, for good, because a cache finds its informers by it.
// It also answers for a missing kind that is not tolerated, which ByObject or an index may name.
type cacheMapper struct {
	*mapper
	answers *sync.Map
	// other replaces the answer for one kind, in the second cache of that kind.
	other *meta.RESTMapping
}

func (m cacheMapper) RESTMapping(name schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	kinds := kindsIn(name, versions)
	if len(kinds) != 1 {
		return m.mapper.RESTMapping(name, versions...)
	}
	if m.other != nil && m.other.GroupVersionKind == kinds[0] {
		return m.other, nil
	}
	answer, err := m.answer(kinds[0])
	return answer.mapping, err
}

type cacheAnswer struct {
	mapping *meta.RESTMapping
	// lasting says that the kind's informers are empty while it is absent. That is so for all but built-in kinds.
	lasting bool
	// missing says that the kind is not tolerated, and had no mapping.
	missing bool
}

func (m cacheMapper) answer(kind schema.GroupVersionKind) (cacheAnswer, error) {
	stored, ok := m.answers.Load(kind)
	if !ok {
		answer, err := m.firstAnswer(kind)
		if err != nil {
			return cacheAnswer{}, err
		}
		stored, _ = m.answers.LoadOrStore(kind, answer)
	}
	answer, _ := stored.(cacheAnswer)
	return answer, nil
}

func (m cacheMapper) firstAnswer(kind schema.GroupVersionKind) (cacheAnswer, error) {
	if err := apis.Validate(kind); err != nil {
		return cacheAnswer{}, err
	}
	name := kind.GroupKind()
	if m.clients.Tolerates(name) {
		m.read(apis.DefaultInterval, kind) // the informer corrects a guess, so hundreds can share one reading
		return cacheAnswer{mapping: mappingOf(kind, m.clients.Names(name)), lasting: true}, nil
	}
	mapping, err := m.RESTMapper.RESTMapping(name, kind.Version)
	switch {
	case meta.IsNoMatchError(err) && kind.Group != "":
		m.clients.Use(kind)
		return cacheAnswer{mapping: mappingOf(kind, m.clients.Names(name)), lasting: true, missing: true}, nil
	case err == nil && mayBeCustom(kind):
		m.clients.Use(kind)
		m.clients.State(statedBy(mapping))
	}
	return cacheAnswer{mapping: mapping, lasting: mayBeCustom(kind)}, err
}

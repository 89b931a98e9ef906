package catalog

import (
	"slices"

	"github.com/crdset/go-crdset/graph"
)

// Exact returns the set of the CRDs with these names, for a caller that has resolved its selections
// already. It adds only what they are declared to require. An inferred requirement that is not
// among the names counts as excluded, and so does each name in excluded that the set does not
// have. The set has no notes.
func (c *Catalog) Exact(names []string, overrides Overrides, excluded ...string) (*Set, error) {
	declared, whole, err := c.declaredRequirements(names)
	if err != nil {
		return nil, err
	}
	set, err := c.Resolve(Selection{
		CRDs: names, NoDefaults: true, NoRecommends: true, Overrides: overrides,
		excludedCRDs: slices.DeleteFunc(append(whole, excluded...), declared.Has),
	})
	if err != nil {
		return nil, err
	}
	set.notes, set.exact = nil, true
	return set, nil
}

// Excludes reports whether the selection keeps the CRD of that name out.
func (s *Set) Excludes(name string) bool { return hasSorted(s.excluded, name) }

// GraphWith returns the edges among the set's CRDs, the CRDs with these names, and all that those
// require. An inferred requirement gives way to the selection's exclusions, and a set from
// [Catalog.Exact] follows none. A declared one is in the graph even if [Set.Excludes] it, so the
// caller can tell what cannot be installed.
func (s *Set) GraphWith(names ...string) (*graph.Graph, error) {
	names = append(s.Names(), names...)
	var closure *graph.Closure
	var err error
	if s.exact {
		closure, _, err = s.catalog.declaredRequirements(names)
	} else {
		closure, err = s.catalog.requirements(names, s.excluded)
	}
	if err != nil {
		return nil, err
	}
	return closure.Graph(), nil
}

// declaredRequirements returns the named CRDs with what they are declared to require, and the names
// that inferred requirements would make of that.
func (c *Catalog) declaredRequirements(names []string) (declared *graph.Closure, withInferred []string, err error) {
	whole, err := c.requirements(names, nil)
	if err != nil {
		return nil, nil, err
	}
	declared, err = c.requirements(names, whole.Names())
	return declared, whole.Names(), err
}

// requirements returns the named CRDs and what they require. It follows no inferred requirement
// to a CRD in the sorted list unwanted.
func (c *Catalog) requirements(names, unwanted []string) (*graph.Closure, error) {
	names = sortedSet(slices.Clone(names))
	for _, name := range names {
		if c.terms.Find(name) == nil {
			return nil, unknownCRD(name)
		}
	}
	edges, _, err := c.graphFor(slices.DeleteFunc(slices.Clone(unwanted), func(name string) bool { return hasSorted(names, name) }))
	if err != nil {
		return nil, err
	}
	return edges.Closure(graph.Query{Include: names, NoRecommends: true})
}

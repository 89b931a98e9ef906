package catalog

import (
	"slices"

	"github.com/crdset/go-crdset/graph"
)

// SelectionFor returns a short selection whose closure is exactly these CRDs, plus any that
// they require. Unknown names are an error.
func (c *Catalog) SelectionFor(names []string) (Selection, error) {
	for _, name := range names {
		if c.terms.Find(name) == nil {
			return Selection{}, unknownCRD(name)
		}
	}
	wanted, err := c.graph.Closure(graph.Query{Include: names, NoRecommends: true})
	if err != nil {
		return Selection{}, err
	}
	names = wanted.Names()
	if len(names) == len(c.index.CRDs) {
		return Selection{Include: []string{"*"}}, nil
	}
	// Defaults are off, so that a later catalog's new default group adds nothing.
	s := Selection{NoDefaults: true, NoRecommends: len(c.reach(names, false)) > len(names)}

	covered := map[string]bool{}
	include := func(term string, members []string) {
		s.Include = append(s.Include, term)
		for _, name := range c.reach(members, s.NoRecommends) {
			covered[name] = true
		}
	}
	groups := c.Groups()
	slices.SortStableFunc(groups, func(a, b Group) int { return len(b.CRDs) - len(a.CRDs) })
	for _, g := range groups {
		missing := slices.DeleteFunc(slices.Clone(g.CRDs), func(name string) bool { return covered[name] })
		if len(missing) < 2 || g.Deprecated != nil || slices.ContainsFunc(missing, func(name string) bool { return !wanted.Has(name) }) {
			continue
		}
		if g.Implicit {
			g.Name = c.terms.APIGroupTerm(g.Name)
		}
		include(g.Name, g.CRDs)
	}
	// Dependents go first, since each may cover those after it.
	for _, name := range slices.Backward(wanted.Graph().Order()) {
		if !covered[name] {
			include(c.terms.CRDTerm(c.terms.Find(name)), []string{name})
		}
	}
	slices.Sort(s.Include)
	return s, nil
}

// reach returns the closure of CRDs that are known to be in the catalog.
func (c *Catalog) reach(names []string, noRecommends bool) []string {
	closure, _ := c.graph.Closure(graph.Query{Include: names, NoRecommends: noRecommends}) // only exclusions and unknown names fail
	return closure.Names()
}

package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog/internal/inferedges"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/input/pack"
)

func (b *builder) infer(crds []parsedCRD) {
	scanned := make([]inferedges.Scanned, len(crds))
	for i, crd := range crds {
		scanned[i] = crd.references
	}
	edges, ambiguous := inferedges.Link(scanned)
	b.inferred = edges
	for _, a := range ambiguous {
		b.remember(newFinding(Info, RuleAmbiguousReference, a.From, fmt.Sprintf(
			"%s could refer to %s, so it gives no edge; declare the right one under dependencies", a.Path, some(a.Candidates))))
	}
}

// ignore marks the inferred edges between two sorted lists, and reports whether there were any.
func (b *builder) ignore(from, to []string) (found bool) {
	for _, name := range from {
		first, _ := slices.BinarySearchFunc(b.inferred, name, func(e inferedges.Edge, name string) int { return strings.Compare(e.From, name) })
		for i := first; i < len(b.inferred) && b.inferred[i].From == name; i++ {
			if target := b.inferred[i].To; hasSorted(to, target) {
				b.ignored[[2]string{name, target}], found = true, true
			}
		}
	}
	return found
}

// addInferred puts the inferred edges that are not ignored into the index.
func (b *builder) addInferred() {
	requirements := map[string]pack.Dependency{} // by target and field, since a thousand CRDs may share one
	for _, e := range b.inferred {
		switch {
		case b.ignored[[2]string{e.From, e.To}]:
		case e.Required:
			key := e.To + " " + e.Path
			requirements[key] = pack.Dependency{From: append(requirements[key].From, e.From), Requires: []string{e.To}, Field: e.Path}
		default:
			if n := len(b.out.References); n == 0 || b.out.References[n-1].From != e.From || b.out.References[n-1].To != e.To {
				b.out.References = append(b.out.References, pack.Reference{From: e.From, To: e.To})
			}
			last := &b.out.References[len(b.out.References)-1]
			last.Fields = append(last.Fields, pack.Field{Path: e.Path, Name: strings.TrimPrefix(e.NamePath, e.Path+".")})
		}
	}
	// Requirements with the same CRDs on the left become one, which keeps a pack quick to open.
	first := len(b.out.Dependencies)
	for _, key := range slices.Sorted(maps.Keys(requirements)) {
		d := requirements[key]
		if n := len(b.out.Dependencies); n > first && b.out.Dependencies[n-1].Field == d.Field && slices.Equal(b.out.Dependencies[n-1].From, d.From) {
			b.out.Dependencies[n-1].Requires = append(b.out.Dependencies[n-1].Requires, d.Requires...)
		} else {
			b.out.Dependencies = append(b.out.Dependencies, d)
		}
	}
}

// graphFor returns the graph in which to resolve a selection with these sorted exclusions.
// Unlike a declared requirement, an inferred one gives way to an exclusion, since another
// package may ship that CRD. Waived holds those that did.
func (c *Catalog) graphFor(excluded []string) (g *graph.Graph, waived []pack.Dependency, err error) {
	isExcluded := func(name string) bool { return hasSorted(excluded, name) }
	index := c.index
	for i, d := range c.index.Dependencies {
		if d.Field == "" || !slices.ContainsFunc(d.Requires, isExcluded) {
			continue
		}
		if waived == nil {
			index.Dependencies = slices.Clone(index.Dependencies)
		}
		index.Dependencies[i].Requires = slices.DeleteFunc(slices.Clone(d.Requires), isExcluded)
		d.Requires = slices.DeleteFunc(slices.Clone(d.Requires), func(name string) bool { return !isExcluded(name) })
		waived = append(waived, d)
	}
	if waived == nil {
		return c.graph, nil, nil
	}
	g, err = newGraph(index)
	return g, waived, err
}

func (r *resolver) warnOfWaived(waived []pack.Dependency, closure *graph.Closure) {
	for _, d := range waived {
		if i := slices.IndexFunc(d.From, closure.Has); i >= 0 {
			for _, name := range d.Requires {
				r.warnf(RuleDropped, name, "excluded, though %s cannot work without it; drop that exclusion, unless something else installs it", d.From[i])
			}
		}
	}
}

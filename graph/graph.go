// Package graph finds what a choice of names depends on, says why, orders it and draws it.
// It knows nothing of Kubernetes.
//
// It does not promise a graph without cycles: a cycle's members come and go together.
// Every result is the same whatever the order of the input. Apart from sorting that input,
// cost is linear in the names and in the lengths of the dependencies' lists.
package graph

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// Strength says when a dependency is followed.
type Strength int

const (
	// Requires is always followed, and its target cannot be excluded.
	Requires Strength = iota
	// Recommends is followed unless recommendations are off or its target is excluded.
	Recommends
)

// String returns "requires" or "recommends".
func (s Strength) String() string {
	if s == Requires {
		return "requires"
	}
	return "recommends"
}

// Dependency makes each name in From depend on each name in To. It costs the sum of the two
// lengths, not their product.
type Dependency struct {
	From, To []string
	Strength Strength
	// Note says where the dependency comes from. It is carried into each Edge.
	Note string
}

// Edge is one name's dependency on another.
type Edge struct {
	From, To string
	Strength Strength
	Note     string
}

// Graph is a set of names and their dependencies. It is immutable and safe to share.
type Graph struct {
	names   []string // sorted; a vertex is an index into it
	links   []link   // sorted, so that ties break the same way on every run
	out, in [][]int  // for each vertex, the links that leave it and that reach it
}

type link struct {
	from, to []int
	strength Strength
	note     string
}

// New returns the graph of names. Repeats are ignored. A dependency on an unlisted name is an error.
func New(names []string, dependencies []Dependency) (*Graph, error) {
	g := &Graph{names: slices.Compact(slices.Sorted(slices.Values(names)))}
	links := make([]link, 0, len(dependencies))
	for _, d := range dependencies {
		from, err := g.vertices(d.From)
		if err != nil {
			return nil, err
		}
		to, err := g.vertices(d.To)
		if err != nil {
			return nil, err
		}
		links = append(links, link{from, to, d.Strength, d.Note})
	}
	g.connect(links)
	return g, nil
}

func (g *Graph) connect(links []link) {
	g.links = slices.DeleteFunc(links, func(l link) bool { return len(l.from) == 0 || len(l.to) == 0 })
	slices.SortFunc(g.links, func(a, b link) int {
		// The first targets settle nearly every comparison, and cmp.Or evaluates all its arguments.
		if order := cmp.Or(cmp.Compare(a.strength, b.strength), cmp.Compare(a.to[0], b.to[0])); order != 0 {
			return order
		}
		return cmp.Or(slices.Compare(a.to, b.to), slices.Compare(a.from, b.from), cmp.Compare(len(a.note), len(b.note)), cmp.Compare(a.note, b.note))
	})
	g.out, g.in = make([][]int, len(g.names)), make([][]int, len(g.names))
	for i, l := range g.links {
		for _, v := range l.from {
			g.out[v] = append(g.out[v], i)
		}
		for _, v := range l.to {
			g.in[v] = append(g.in[v], i)
		}
	}
}

// vertices returns the names' vertices, sorted and without repeats.
func (g *Graph) vertices(names []string) ([]int, error) {
	vertices := make([]int, len(names))
	for i, name := range names {
		v, ok := slices.BinarySearch(g.names, name)
		if !ok {
			return nil, fmt.Errorf("%q is not in the graph; list it among the names", name)
		}
		vertices[i] = v
	}
	slices.Sort(vertices)
	return slices.Compact(vertices), nil
}

// Names returns every name, sorted.
func (g *Graph) Names() []string { return slices.Clone(g.names) }

// AllEdges yields one edge for each pair of different names with a dependency, the stronger if
// there are two, sorted by From and To. A dependency between two lists gives their product. Its
// memory is linear in the names, however many edges there are.
func (g *Graph) AllEdges() iter.Seq[Edge] {
	return func(yield func(Edge) bool) {
		via := filled(len(g.names), none) // by target: the first link to it from the current vertex
		var targets []int
		for v := range g.names {
			targets = targets[:0]
			for _, l := range g.out[v] {
				for _, w := range g.links[l].to {
					if w != v && via[w] == none {
						via[w] = l
						targets = append(targets, w)
					}
				}
			}
			slices.Sort(targets)
			for _, w := range targets {
				if !yield(g.edge(v, w, via[w])) {
					return
				}
				via[w] = none
			}
		}
	}
}

// Dependents returns, sorted, the other names that require any of these, directly or not.
// Names that are not in the graph have none.
func (g *Graph) Dependents(names ...string) []string {
	var start []int
	for _, name := range names {
		if v, ok := slices.BinarySearch(g.names, name); ok {
			start = append(start, v)
		}
	}
	w := g.requirers(start)
	return g.namesWhere(func(v int) bool { return w.via[v] != none })
}

func (g *Graph) edge(from, to, l int) Edge {
	return Edge{g.names[from], g.names[to], g.links[l].strength, g.links[l].note}
}

func (g *Graph) namesWhere(keep func(v int) bool) []string {
	var names []string
	for v, name := range g.names {
		if keep(v) {
			names = append(names, name)
		}
	}
	return names
}

// subgraph returns the graph of the kept vertices and the dependencies among them.
func (g *Graph) subgraph(keep []bool) *Graph {
	sub := &Graph{}
	renumbered := make([]int, len(g.names))
	for v, name := range g.names {
		if keep[v] {
			renumbered[v] = len(sub.names)
			sub.names = append(sub.names, name)
		}
	}
	kept := func(vertices []int) (out []int) {
		for _, v := range vertices {
			if keep[v] {
				out = append(out, renumbered[v])
			}
		}
		return out
	}
	var links []link
	for _, l := range g.links {
		if from := kept(l.from); from != nil {
			links = append(links, link{from, kept(l.to), l.strength, l.note})
		}
	}
	sub.connect(links)
	return sub
}

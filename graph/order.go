package graph

import (
	"slices"

	dgraph "github.com/dominikbraun/graph"
)

// Stage is one step of a schedule that honours Requires.
type Stage struct {
	// Names holds one name, or the sorted members of a cycle. It is empty for a stage that
	// only joins others, which keeps a dependency between two lists from costing their product.
	Names []string
	// After holds the indexes of the earlier stages that this one waits for.
	After []int
}

// Stages returns a schedule in which each name waits for those that it requires, and for no other.
func (g *Graph) Stages() []Stage { return g.stages(Requires) }

// Order returns every name after its dependencies. Within a cycle that a recommendation
// closes, a name still follows those that it requires.
func (g *Graph) Order() []string {
	rank := make(map[string]int, len(g.names))
	for _, stage := range g.stages(Requires) {
		for _, name := range stage.Names {
			rank[name] = len(rank)
		}
	}
	order := make([]string, 0, len(g.names))
	for _, stage := range g.stages(Recommends) {
		slices.SortFunc(stage.Names, func(a, b string) int { return rank[a] - rank[b] })
		order = append(order, stage.Names...)
	}
	return order
}

// stages condenses the cycles and lists what is left depth-first. The library's own
// topological sorts are quadratic.
func (g *Graph) stages(weakest Strength) []Stage {
	next := g.successors(weakest)
	component, members := components(next)

	var stages []Stage
	stageOf := filled(len(members), none)
	var place func(c int)
	place = func(c int) {
		if stageOf[c] != none {
			return
		}
		var stage Stage
		for _, node := range members[c] {
			if node < len(g.names) {
				stage.Names = append(stage.Names, g.names[node])
			}
			for _, successor := range next[node] {
				if other := component[successor]; other != c {
					place(other)
					stage.After = append(stage.After, stageOf[other])
				}
			}
		}
		slices.Sort(stage.After)
		stage.After = slices.Compact(stage.After)
		stageOf[c] = len(stages)
		stages = append(stages, stage)
	}
	for v := range g.names {
		place(component[v])
	}
	return stages
}

// successors lists where each node leads. The first nodes are the vertices; each link between
// two lists adds one as a junction.
func (g *Graph) successors(weakest Strength) [][]int {
	next := make([][]int, len(g.names))
	for _, l := range g.links {
		if l.strength > weakest {
			continue
		}
		to := l.to
		if len(l.from) > 1 && len(l.to) > 1 {
			to = []int{len(next)}
			next = append(next, l.to)
		}
		for _, v := range l.from {
			next[v] = append(next[v], to...)
		}
	}
	return next
}

// components returns each node's strongly connected component, and each component's sorted nodes.
func components(next [][]int) (component []int, members [][]int) {
	// Nodes are shifted by one, since the library mistakes the zero value for "no vertex".
	// Its calls fail only on a repeated edge, which changes nothing, or on an unknown vertex.
	directed := dgraph.New(dgraph.IntHash, dgraph.Directed())
	for node := range next {
		_ = directed.AddVertex(node + 1)
	}
	for node, successors := range next {
		for _, successor := range successors {
			_ = directed.AddEdge(node+1, successor+1)
		}
	}
	members, _ = dgraph.StronglyConnectedComponents(directed)
	component = make([]int, len(next))
	for c, nodes := range members {
		for i := range nodes {
			nodes[i]--
			component[nodes[i]] = c
		}
		slices.Sort(nodes)
	}
	return component, members
}

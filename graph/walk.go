package graph

import "slices"

const none = -1

func filled(n, value int) []int { return slices.Repeat([]int{value}, n) }

// walk is a breadth-first search that crosses each link once.
type walk struct {
	g       *Graph
	queue   []int  // the vertices reached, in order
	reached []bool // by vertex
	parent  []int  // by vertex: the vertex that it was reached from
	via     []int  // by vertex: the link that it was reached by, or none for a start
	crossed []bool // by link
}

func (g *Graph) walkFrom(start []int) *walk {
	n := len(g.names)
	w := &walk{g: g, reached: make([]bool, n), parent: make([]int, n), via: filled(n, none), crossed: make([]bool, len(g.links))}
	for _, v := range start {
		w.reach(v, none, none)
	}
	return w
}

func (w *walk) reach(v, parent, via int) {
	if !w.reached[v] {
		w.reached[v], w.parent[v], w.via[v] = true, parent, via
		w.queue = append(w.queue, v)
	}
}

// spread goes on from every vertex reached so far, over links no weaker than weakest.
func (w *walk) spread(adjacent [][]int, ends func(link) []int, weakest Strength, allowed func(v int) bool) {
	for i := 0; i < len(w.queue); i++ { //nolint:intrange // the queue grows as it is read
		v := w.queue[i]
		for _, l := range adjacent[v] {
			if w.crossed[l] || w.g.links[l].strength > weakest {
				continue
			}
			w.crossed[l] = true
			for _, next := range ends(w.g.links[l]) {
				if allowed(next) {
					w.reach(next, v, l)
				}
			}
		}
	}
}

// requirers walks backwards to all that requires a start vertex.
func (g *Graph) requirers(start []int) *walk {
	w := g.walkFrom(start)
	w.spread(g.in, func(l link) []int { return l.from }, Requires, func(int) bool { return true })
	return w
}

package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxFanOut is the most arrows that are drawn for one dependency between two lists.
const maxFanOut = 100

// Node says how a name is drawn. The zero value is a plain box that holds the name.
type Node struct {
	// Label is shown in place of the name.
	Label string
	// Cluster is the title of a frame around all nodes that have it.
	Cluster string
	// Marked makes the node stand out.
	Marked bool
}

// Drawing is a graph that is ready to be written as DOT or Mermaid. Get one from [Graph.Draw].
type Drawing struct {
	names     []string
	nodes     []Node // one for each name
	edges     []Edge
	junctions []link
}

// Draw returns a drawing in which each name looks as describe says.
//
// A dependency between two long lists is drawn through one point, so that the drawing's size is
// the sum of the lists and not their product.
func (g *Graph) Draw(describe func(name string) Node) *Drawing {
	d := &Drawing{names: g.names}
	for _, name := range g.names {
		d.nodes = append(d.nodes, describe(name))
	}
	var direct []link
	for _, l := range g.links {
		if len(l.from) > 1 && len(l.to) > 1 && len(l.from) > maxFanOut/len(l.to) {
			d.junctions = append(d.junctions, l)
		} else {
			direct = append(direct, l)
		}
	}
	sparse := &Graph{names: g.names}
	sparse.connect(direct)
	d.edges = slices.Collect(sparse.AllEdges())
	return d
}

// cluster is a frame and the vertices in it. The one without a title holds those that have no frame.
type cluster struct {
	title    string
	vertices []int
}

func (d *Drawing) clusters() (clusters []cluster) {
	members := map[string][]int{}
	for v, node := range d.nodes {
		members[node.Cluster] = append(members[node.Cluster], v)
	}
	for _, title := range slices.Sorted(maps.Keys(members)) {
		clusters = append(clusters, cluster{title, members[title]})
	}
	return clusters
}

// arrows calls draw for each arrow. A vertex past the last name is a junction.
func (d *Drawing) arrows(draw func(from, to int, strength Strength)) {
	for _, e := range d.edges {
		from, _ := slices.BinarySearch(d.names, e.From)
		to, _ := slices.BinarySearch(d.names, e.To)
		draw(from, to, e.Strength)
	}
	for i, l := range d.junctions {
		for _, v := range l.from {
			draw(v, len(d.names)+i, l.strength)
		}
		for _, v := range l.to {
			draw(len(d.names)+i, v, l.strength)
		}
	}
}

// stepsFromMarked returns how many arrows lead to each vertex from the nearest marked one, or -1.
func (d *Drawing) stepsFromMarked() []int {
	steps := slices.Repeat([]int{-1}, len(d.names)+len(d.junctions))
	targets := make([][]int, len(steps))
	d.arrows(func(from, to int, _ Strength) { targets[from] = append(targets[from], to) })
	var queue []int
	for v, node := range d.nodes {
		if node.Marked {
			steps[v], queue = 0, append(queue, v)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, w := range targets[queue[0]] {
			if steps[w] < 0 {
				steps[w], queue = steps[queue[0]]+1, append(queue, w)
			}
		}
	}
	return steps
}

// DOT returns the drawing in Graphviz's language. Marked nodes are filled, and the others stand
// in columns by their distance from those. Recommendations are dashed, and pale if they lead
// no further out.
func (d *Drawing) DOT() string {
	var b strings.Builder
	b.WriteString("digraph {\n  rankdir=LR;\n  node [shape=box];\n")
	if slices.ContainsFunc(d.nodes, func(n Node) bool { return n != Node{} }) {
		b.WriteString(dotStyle)
	}
	ids := make([]string, len(d.names))
	for v, name := range d.names {
		ids[v] = quoteDOT(name)
	}
	for i, c := range d.clusters() {
		indent := "  "
		if c.title != "" {
			fmt.Fprintf(&b, "  subgraph cluster_%d {\n    label=%s;\n", i, quoteDOT(c.title))
			indent = "    "
		}
		for _, v := range c.vertices {
			fmt.Fprintf(&b, "%s%s%s;\n", indent, ids[v], dotAttributes(d.names[v], d.nodes[v]))
		}
		if c.title != "" {
			b.WriteString("  }\n")
		}
	}
	for i := range d.junctions {
		// No name has this ID, since quoteDOT never leaves an ampersand bare.
		ids = append(ids, fmt.Sprintf(`"&%d"`, i))
		fmt.Fprintf(&b, "  %s [shape=point, fillcolor=black];\n", ids[len(ids)-1])
	}
	steps := d.stepsFromMarked()
	d.arrows(func(from, to int, strength Strength) {
		style := ""
		if strength == Recommends {
			style = " [style=dashed]"
			// Left to place its ends, such an arrow would stretch the drawing to the longest path.
			if steps[from] > 0 && steps[to] <= steps[from] {
				style = " [style=dashed, color=gray80, constraint=false]"
			}
		}
		fmt.Fprintf(&b, "  %s -> %s%s;\n", ids[from], ids[to], style)
	})
	b.WriteString("}\n")
	return b.String()
}

const dotStyle = `  graph [fontname=Helvetica, fontsize=11, style="filled,rounded", color=gray75, fillcolor=gray96, labeljust=l];
  graph [nodesep=0.12, ranksep=0.35, newrank=true];
  node [fontname=Helvetica, fontsize=12, height=0.3, style=filled, fillcolor=white];
  edge [color=gray45, arrowsize=0.7];
`

func dotAttributes(name string, node Node) string {
	var attributes []string
	if node.Label != "" {
		attributes = append(attributes, "label="+quoteDOT(node.Label), "tooltip="+quoteDOT(name))
	}
	if node.Marked {
		attributes = append(attributes, "fillcolor=gold", "penwidth=2")
	}
	if len(attributes) == 0 {
		return ""
	}
	return " [" + strings.Join(attributes, ", ") + "]"
}

// quoteDOT also escapes "&", since Graphviz reads HTML entities in plain labels.
func quoteDOT(name string) string {
	return strings.ReplaceAll(strconv.Quote(name), "&", "&amp;")
}

// Mermaid returns the drawing as a Mermaid flowchart. Recommendations are dotted, and marked nodes filled.
func (d *Drawing) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	var marked []string
	for i, c := range d.clusters() {
		indent := "  "
		if c.title != "" {
			fmt.Fprintf(&b, "  subgraph c%d[\"%s\"]\n", i, escapeMermaid(c.title))
			indent = "    "
		}
		for _, v := range c.vertices {
			fmt.Fprintf(&b, "%sn%d[\"%s\"]\n", indent, v, escapeMermaid(cmp.Or(d.nodes[v].Label, d.names[v])))
			if d.nodes[v].Marked {
				marked = append(marked, fmt.Sprintf("n%d", v))
			}
		}
		if c.title != "" {
			b.WriteString("  end\n")
		}
	}
	for i := range d.junctions {
		fmt.Fprintf(&b, "  n%d((\" \"))\n", len(d.names)+i)
	}
	d.arrows(func(from, to int, strength Strength) {
		arrow := "-->"
		if strength == Recommends {
			arrow = "-.->"
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", from, arrow, to)
	})
	if len(marked) > 0 {
		fmt.Fprintf(&b, "  classDef marked fill:gold,color:black,stroke-width:2px\n  class %s marked\n", strings.Join(marked, ","))
	}
	return b.String()
}

// escapeMermaid writes as an entity all that could be Mermaid, Markdown or HTML.
func escapeMermaid(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(".-/ ", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}

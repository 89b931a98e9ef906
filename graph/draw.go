package graph

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// DOT returns the graph in Graphviz's language. Recommendations are dashed.
func (g *Graph) DOT() string {
	var b strings.Builder
	b.WriteString("digraph {\n  rankdir=LR;\n  node [shape=box];\n")
	for _, name := range g.names {
		fmt.Fprintf(&b, "  %s;\n", quoteDOT(name))
	}
	for _, e := range g.Edges() {
		style := ""
		if e.Strength == Recommends {
			style = " [style=dashed]"
		}
		fmt.Fprintf(&b, "  %s -> %s%s;\n", quoteDOT(e.From), quoteDOT(e.To), style)
	}
	b.WriteString("}\n")
	return b.String()
}

// quoteDOT also escapes "&", since Graphviz reads HTML entities in plain labels.
func quoteDOT(name string) string {
	return strings.ReplaceAll(strconv.Quote(name), "&", "&amp;")
}

// Mermaid returns the graph as a Mermaid flowchart. Recommendations are dotted.
func (g *Graph) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	id := make(map[string]int, len(g.names))
	for v, name := range g.names {
		id[name] = v
		fmt.Fprintf(&b, "  n%d[\"%s\"]\n", v, escapeMermaid(name))
	}
	for _, e := range g.Edges() {
		arrow := "-->"
		if e.Strength == Recommends {
			arrow = "-.->"
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", id[e.From], arrow, id[e.To])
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

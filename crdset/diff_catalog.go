package crdset

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/kindref"
)

func info(where, format string, args ...any) Finding {
	return Finding{Severity: Info, Where: where, Message: fmt.Sprintf(format, args...)}
}

// diffGroups compares what users can select by name. A finding's Where is the group.
func diffGroups(from, to *catalog.Catalog) (findings []Finding) {
	before, after := from.Groups(), to.Groups()
	for _, was := range before {
		if !slices.ContainsFunc(after, func(g catalog.Group) bool { return g.Name == was.Name }) {
			findings = append(findings, info(was.Name, "group removed"))
		}
	}
	for _, is := range after {
		i := slices.IndexFunc(before, func(g catalog.Group) bool { return g.Name == is.Name })
		if i < 0 {
			findings = append(findings, info(is.Name, "group added"))
		} else if !is.Implicit {
			findings = append(findings, diffGroup(before[i], is)...)
		}
	}
	return findings
}

func diffGroup(was, is catalog.Group) (findings []Finding) {
	onlyIn := func(what string, these, others []string) {
		if names := sets.List(sets.New(these...).Delete(others...)); len(names) > 0 {
			findings = append(findings, info(is.Name, "group %s %s", what, strings.Join(names, ", ")))
		}
	}
	onlyIn("now has", is.CRDs, was.CRDs)
	onlyIn("no longer has", was.CRDs, is.CRDs)
	onlyIn("is now also called", is.Aliases, was.Aliases)
	onlyIn("is no longer called", was.Aliases, is.Aliases)
	switch {
	case is.Default && !was.Default:
		findings = append(findings, info(is.Name, "group is now selected by default"))
	case was.Default && !is.Default:
		findings = append(findings, info(is.Name, "group is no longer selected by default"))
	}
	if is.Condition != was.Condition {
		findings = append(findings, info(is.Name, "group's condition changed from %q to %q", was.Condition, is.Condition))
	}
	if is.Deprecated != nil && was.Deprecated == nil {
		findings = append(findings, info(is.Name, "group deprecated"))
	}
	return findings
}

// diffEdges compares what each CRD brings along or needs. A finding's Where is that CRD. The edges
// of a CRD that went are not listed.
func diffEdges(from, to *catalog.Catalog) (findings []Finding) {
	before, after := edgesOf(from), edgesOf(to)
	for _, name := range to.Names() {
		for _, edge := range sets.List(after[name].Difference(before[name])) {
			findings = append(findings, info(name, "now %s", edge))
		}
		for _, edge := range sets.List(before[name].Difference(after[name])) {
			findings = append(findings, info(name, "no longer %s", edge))
		}
	}
	return findings
}

// edgesOf words each CRD's edges: "requires networks.example.com".
func edgesOf(cat *catalog.Catalog) map[string]sets.Set[string] {
	edges := map[string]sets.Set[string]{}
	for _, name := range cat.Names() {
		edges[name] = sets.New[string]()
		described, _ := cat.CRD(name)
		for _, kind := range described.Needs {
			edges[name].Insert("needs " + kindref.Format(kind))
		}
	}
	for edge := range cat.Graph().AllEdges() {
		if edge.Strength == graph.Requires {
			edges[edge.From].Insert("requires " + edge.To)
		} else {
			edges[edge.From].Insert("recommends " + edge.To)
		}
	}
	return edges
}

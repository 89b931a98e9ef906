package graph_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/graph"
)

// parse reads dependencies such as "a>b" (requires) and "a,b~c" (recommends).
func parse(t *testing.T, text string) *graph.Graph {
	t.Helper()
	var names []string
	var dependencies []graph.Dependency
	for field := range strings.FieldsSeq(text) {
		from, to, _ := strings.Cut(strings.Replace(field, "~", ">", 1), ">")
		d := graph.Dependency{From: strings.Split(from, ","), To: strings.Split(to, ",")}
		if strings.Contains(field, "~") {
			d.Strength = graph.Recommends
		}
		names = append(append(names, d.From...), d.To...)
		dependencies = append(dependencies, d)
	}
	g, err := graph.New(names, dependencies)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestClosure(t *testing.T) {
	for _, tc := range []struct {
		name, graph, include, exclude string
		noRecommends                  bool
		want, dropped                 string
	}{
		{name: "both strengths are followed", graph: "a>b b~c d>a", include: "a", want: "a b c"},
		{name: "recommendations can be off", graph: "a>b b~c", include: "a", noRecommends: true, want: "a b"},
		{name: "a cycle comes together", graph: "a>b b>c c>a", include: "b", want: "a b c"},
		{name: "what only an excluded name brought goes with it", graph: "a~b b>c a~d", include: "a", exclude: "b", want: "a d"},
		{name: "a recommendation that requires an excluded name is dropped", graph: "a~b b>c b>d", include: "a", exclude: "c", want: "a", dropped: "b"},
		{name: "exclusion beats inclusion", graph: "a>c b>d", include: "a b", exclude: "b", want: "a c"},
		{name: "one member of a list does not bring the others", graph: "a,b>c,d", include: "a", want: "a c d"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, err := parse(t, tc.graph).Closure(graph.Query{
				Include: strings.Fields(tc.include), Exclude: strings.Fields(tc.exclude), NoRecommends: tc.noRecommends,
			})
			if err != nil {
				t.Fatal(err)
			}
			got := []string{strings.Join(c.Names(), " "), strings.Join(c.Dropped(), " ")}
			if diff := cmp.Diff([]string{tc.want, tc.dropped}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestExcludingARequirementShowsTheChain(t *testing.T) {
	_, err := parse(t, "a>b b>c").Closure(graph.Query{Include: []string{"a"}, Exclude: []string{"c"}})
	var excluded *graph.ExcludedError
	if !errors.As(err, &excluded) || !strings.HasPrefix(err.Error(), "a requires b, which requires c, which is excluded") {
		t.Fatalf("got %v", err)
	}
}

func TestUnknownNamesAreErrors(t *testing.T) {
	if _, err := graph.New([]string{"a"}, []graph.Dependency{{From: []string{"a"}, To: []string{"b"}}}); err == nil {
		t.Error("New accepted a dependency on an unlisted name")
	}
	if _, err := parse(t, "a>b").Closure(graph.Query{Include: []string{"c"}}); err == nil {
		t.Error("Closure accepted an unlisted name")
	}
}

func TestOrderKeepsRequirementsInsideACycleOfRecommendations(t *testing.T) {
	if diff := cmp.Diff([]string{"d", "c", "b", "a"}, parse(t, "a>b b>c c~a c~d").Order()); diff != "" {
		t.Error(diff)
	}
}

func TestDrawingsKeepNamesAsText(t *testing.T) {
	odd := "x\"]; <b>&lt;\\\n`"
	g, err := graph.New([]string{"end", odd}, []graph.Dependency{{From: []string{"end"}, To: []string{odd}, Strength: graph.Recommends}})
	if err != nil {
		t.Fatal(err)
	}
	quoted := `"x\"]; <b>&amp;lt;\\\n` + "`\""
	wantDOT := "digraph {\n  rankdir=LR;\n  node [shape=box];\n  \"end\";\n  " + quoted + ";\n  \"end\" -> " + quoted + " [style=dashed];\n}\n"
	if diff := cmp.Diff(wantDOT, plain(g).DOT()); diff != "" {
		t.Error(diff)
	}
	wantMermaid := "flowchart LR\n  n0[\"end\"]\n  n1[\"x#34;#93;#59; #60;b#62;#38;lt#59;#92;#10;#96;\"]\n  n0 -.-> n1\n"
	if diff := cmp.Diff(wantMermaid, plain(g).Mermaid()); diff != "" {
		t.Error(diff)
	}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func TestADependencyBetweenListsCostsTheirSum(t *testing.T) {
	from, to := numbered("a", 2000), numbered("b", 2000)
	g, err := graph.New(append(from, to...), []graph.Dependency{{From: from, To: to}})
	if err != nil {
		t.Fatal(err)
	}
	waits := 0
	for _, stage := range g.Stages() {
		waits += len(stage.After)
	}
	if waits != 4000 {
		t.Errorf("the schedule has %d waits, want 4000", waits)
	}
}

func BenchmarkChain(b *testing.B) {
	for _, n := range []int{2000, 20000} {
		names := numbered("n", n)
		var dependencies []graph.Dependency
		for i := range n - 1 {
			dependencies = append(dependencies, graph.Dependency{From: names[i : i+1], To: names[i+1 : i+2]})
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				g, _ := graph.New(names, dependencies)
				c, err := g.Closure(graph.Query{Include: names[:1]})
				if err != nil || len(c.Graph().Order()) != n {
					b.Fatal("wrong closure", err)
				}
			}
		})
	}
}

func plain(g *graph.Graph) *graph.Drawing {
	return g.Draw(func(string) graph.Node { return graph.Node{} })
}

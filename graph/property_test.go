package graph_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/crdset/go-crdset/graph"
)

type problem struct {
	names        []string
	dependencies []graph.Dependency
	query        graph.Query
}

func forEachProblem(t *testing.T, check func(r *rand.Rand, p problem, g *graph.Graph)) {
	t.Helper()
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := problem{names: numbered("n", 1+r.IntN(14))}
		some := func(least, most int) (names []string) {
			for range least + r.IntN(most-least+1) {
				names = append(names, p.names[r.IntN(len(p.names))])
			}
			return names
		}
		for range r.IntN(14) {
			most := 1 + r.IntN(3)
			p.dependencies = append(p.dependencies, graph.Dependency{
				From: some(1, most), To: some(1, most), Strength: graph.Strength(r.IntN(2)), Note: some(1, 1)[0],
			})
		}
		p.query = graph.Query{Include: some(0, 3), Exclude: some(0, 2), NoRecommends: r.IntN(4) == 0}
		check(r, p, p.graph(t))
		if t.Failed() {
			t.Fatalf("seed %d: %+v", seed, p)
		}
	}
}

func (p problem) graph(t *testing.T) *graph.Graph {
	t.Helper()
	g, err := graph.New(p.names, p.dependencies)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (p problem) pairs() (edges []graph.Edge) {
	for _, d := range p.dependencies {
		for _, from := range d.From {
			for _, to := range d.To {
				edges = append(edges, graph.Edge{From: from, To: to, Strength: d.Strength, Note: d.Note})
			}
		}
	}
	return edges
}

// grow is the naive reference: it adds targets until nothing changes, so its result is the least closed set.
func (p problem) grow(start []string, follow func(graph.Edge) bool) map[string]bool {
	set := map[string]bool{}
	for _, name := range start {
		set[name] = true
	}
	pairs := p.pairs()
	for size := -1; size != len(set); {
		size = len(set)
		for _, e := range pairs {
			if set[e.From] && follow(e) {
				set[e.To] = true
			}
		}
	}
	return set
}

func (p problem) requirements(names ...string) map[string]bool {
	return p.grow(names, func(e graph.Edge) bool { return e.Strength == graph.Requires })
}

func (p problem) isBlocked(name string) bool {
	required := p.requirements(name)
	return slices.ContainsFunc(p.query.Exclude, func(excluded string) bool { return required[excluded] })
}

func TestClosureIsClosedAndMinimal(t *testing.T) {
	forEachProblem(t, func(_ *rand.Rand, p problem, g *graph.Graph) {
		roots := slices.DeleteFunc(slices.Clone(p.query.Include), func(name string) bool { return slices.Contains(p.query.Exclude, name) })
		c, err := g.Closure(p.query)
		var excluded *graph.ExcludedError
		if refuse := slices.ContainsFunc(roots, p.isBlocked); refuse != errors.As(err, &excluded) {
			t.Errorf("error = %v, want one: %v", err, refuse)
		}
		if err != nil {
			return
		}
		want := p.grow(roots, func(e graph.Edge) bool {
			return e.Strength == graph.Requires || !p.query.NoRecommends && !p.isBlocked(e.To)
		})
		if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), c.Names()); diff != "" {
			t.Error(diff)
		}
		required := p.requirements(roots...)
		for _, name := range p.names {
			if c.Has(name) != want[name] || c.Required(name) != required[name] {
				t.Errorf("%s: Has = %v, Required = %v", name, c.Has(name), c.Required(name))
			}
		}
		for _, name := range c.Names() {
			at := name
			for _, e := range slices.Backward(c.Why(name)) {
				if e.To != at || !want[e.From] || !slices.Contains(p.pairs(), e) || required[name] && e.Strength != graph.Requires {
					t.Errorf("the chain of %s has the bad step %v", name, e)
				}
				at = e.From
			}
			if !slices.Contains(roots, at) {
				t.Errorf("the chain of %s starts at %s, which was not included", name, at)
			}
		}
	})
}

func TestResultsAreIndependentOfInputOrder(t *testing.T) {
	type results struct {
		Order        []string
		Stages       []graph.Stage
		Edges        []graph.Edge
		Chains       [][]graph.Edge
		Drawing, Err string
	}
	collect := func(p problem) results {
		g := p.graph(t)
		out := results{Order: g.Order(), Stages: g.Stages(), Edges: slices.Collect(g.AllEdges())}
		c, err := g.Closure(p.query)
		if err != nil {
			out.Err = err.Error()
			return out
		}
		out.Drawing = plain(c.Graph()).DOT()
		for _, name := range c.Names() {
			out.Chains = append(out.Chains, c.Why(name))
		}
		return out
	}
	forEachProblem(t, func(r *rand.Rand, p problem, _ *graph.Graph) {
		before := collect(p)
		shuffle(r, p.names, p.query.Include, p.query.Exclude)
		shuffle(r, p.dependencies)
		for _, d := range p.dependencies {
			shuffle(r, d.From, d.To)
		}
		if diff := cmp.Diff(before, collect(p)); diff != "" {
			t.Error(diff)
		}
	})
}

func shuffle[T any](r *rand.Rand, lists ...[]T) {
	for _, list := range lists {
		r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
}

func TestEachNameWaitsForExactlyWhatItRequires(t *testing.T) {
	forEachProblem(t, func(_ *rand.Rand, p problem, g *graph.Graph) {
		var awaited []map[string]bool
		order := g.Order()
		for _, stage := range g.Stages() {
			names := map[string]bool{}
			for _, earlier := range stage.After {
				maps.Copy(names, awaited[earlier])
			}
			for _, name := range stage.Names {
				names[name] = true
			}
			awaited = append(awaited, names)
			for _, name := range stage.Names {
				if diff := cmp.Diff(p.requirements(name), names); diff != "" {
					t.Errorf("%s: %s", name, diff)
				}
				for other := range names {
					if !slices.Contains(stage.Names, other) && slices.Index(order, other) > slices.Index(order, name) {
						t.Errorf("%s is ordered before %s, which it requires", name, other)
					}
				}
			}
		}
		if diff := cmp.Diff(g.Names(), slices.Sorted(slices.Values(order))); diff != "" {
			t.Error(diff)
		}
		target := p.names[0]
		want := slices.DeleteFunc(g.Names(), func(name string) bool { return name == target || !p.requirements(name)[target] })
		if diff := cmp.Diff(want, g.Dependents(target), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("dependents of %s: %s", target, diff)
		}
	})
}

func TestADepthLimitsRecommendationsAndNeverRequirements(t *testing.T) {
	forEachProblem(t, func(r *rand.Rand, p problem, g *graph.Graph) {
		p.query.RecommendsDepth, p.query.NoRecommends = 1+r.IntN(3), false
		c, err := g.Closure(p.query)
		if err != nil {
			return
		}
		want := p.requirements(slices.DeleteFunc(slices.Clone(p.query.Include), p.isBlocked)...)
		for range p.query.RecommendsDepth {
			next := slices.Collect(maps.Keys(want))
			for _, e := range p.pairs() {
				if want[e.From] && !p.isBlocked(e.To) {
					next = append(next, e.To)
				}
			}
			want = p.requirements(next...)
		}
		if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), c.Names()); diff != "" {
			t.Error(diff)
		}
		for _, name := range p.names {
			chain := c.Why(name)
			if last, ok := c.Via(name); ok != (len(chain) > 0) || ok && last != chain[len(chain)-1] {
				t.Errorf("%s: Via = %v, and Why = %v", name, last, chain)
			}
			if len(slices.DeleteFunc(chain, func(e graph.Edge) bool { return e.Strength == graph.Requires })) > p.query.RecommendsDepth {
				t.Errorf("%s: too many recommendations in %v", name, c.Why(name))
			}
		}
	})
}

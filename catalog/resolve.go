package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// Resolve returns the selected CRDs and all that they depend on.
//
// A bad term gives a [*TermError], and the exclusion of what a selected CRD requires a
// [*graph.ExcludedError].
func (c *Catalog) Resolve(s Selection) (*Set, error) {
	if err := s.Overrides.validate(func(...string) string { return "" }); err != nil {
		return nil, err
	}
	if s.RecommendsDepth < 0 {
		return nil, fmt.Errorf("the depth of recommendations is %d; give 1 or more, or 0 for no limit", s.RecommendsDepth)
	}
	if want := s.catalog.text; want != "" && c.Name() != "" && want != c.Name() {
		return nil, errors.New(at(s.catalog.where, fmt.Sprintf(
			"the selection is for the catalog %q, and this is %q; correct spec.catalog, or give that catalog", want, c.Name())))
	}
	r := resolver{matcher: c.matcherFor(s), catalog: c, reasons: map[string]string{}, chosenGroups: map[string]bool{}, pinned: map[string][]string{}}
	for _, t := range s.includedAt.terms(s.Include) {
		match := r.one(t)
		r.choose(match.CRDs, match.Group, "selected by "+t.text)
	}
	for _, name := range s.CRDs {
		if c.terms.Find(name) == nil {
			return nil, unknownCRD(name)
		}
		r.choose([]string{name}, "", "selected by "+name)
	}
	for _, entry := range s.Overrides.KeepVersions {
		r.pin(entry)
	}
	r.chooseKinds(s.Kinds)
	r.chooseReferenced(s.references)
	r.chooseDefaults(s)
	exclusions := s.excludedAt.terms(s.Exclude)
	excluded := sortedSet(append(r.all(exclusions), s.excludedCRDs...))
	if err := r.err(); err != nil {
		return nil, err
	}
	query := graph.Query{Exclude: excluded, NoRecommends: s.NoRecommends, RecommendsDepth: s.RecommendsDepth}
	for name := range r.reasons {
		query.Include = append(query.Include, name)
	}
	edges, waived, err := c.graphFor(excluded)
	if err != nil {
		return nil, err
	}
	closure, err := edges.Closure(query)
	if err != nil {
		return nil, r.placeExclusion(err, exclusions)
	}
	set := &Set{catalog: c, selection: s.clone(), closure: closure, reasons: r.reasons, excluded: excluded, pinned: r.pinned}
	r.warnOfDeprecation(closure)
	r.warnOfWaived(waived, closure)
	for _, name := range closure.Dropped() {
		r.warnf(RuleDropped, name, "recommended, and left out because it requires an excluded CRD")
	}
	switch size := len(closure.Names()); {
	case size == 0:
		r.warnf(RuleEmptySelection, "", "the selection is empty; name a group or a CRD, or '*' for all")
	case size < len(c.index.CRDs) && !c.EdgesKnown():
		r.warnf(RuleNoEdges, "", "the catalog has no edges for most of its kinds, so this selection may lack CRDs that its controllers need; "+
			"in catalog.yaml, declare them under `dependencies`, or set `tolerant: true` if the operator runs on any subset")
	}
	set.notes = r.warnings
	return set, nil
}

// resolver finds where a closure starts.
type resolver struct {
	matcher
	catalog      *Catalog
	reasons      map[string]string // by CRD name
	chosenGroups map[string]bool
	pinned       map[string][]string // versions, by CRD name
}

func (r *resolver) warnf(rule Code, where, format string, args ...any) {
	r.warnings = append(r.warnings, newFinding(Warning, rule, where, fmt.Sprintf(format, args...)))
}

// placeExclusion adds the file and line of the term that excluded a requirement.
func (r *resolver) placeExclusion(err error, exclusions []term) error {
	var excluded *graph.ExcludedError
	if errors.As(err, &excluded) {
		for _, t := range exclusions {
			if t.where != "" && hasSorted(r.one(t).CRDs, excluded.Chain[len(excluded.Chain)-1].To) {
				return fmt.Errorf("%s: %w", t.where, err)
			}
		}
	}
	return err
}

func (r *resolver) choose(names []string, group, reason string) {
	r.chosenGroups[group] = true
	for _, name := range names {
		// Of two reasons the greater is kept, so that the order of terms changes nothing.
		r.reasons[name] = max(r.reasons[name], reason)
	}
}

func findKind(index *terms.Index, kind schema.GroupKind) *definition.Definition {
	for _, crd := range index.Kind(kind.Kind) {
		if crd.Group == kind.Group && crd.Names.Kind == kind.Kind {
			return crd
		}
	}
	return nil
}

func (r *resolver) chooseKinds(kinds []schema.GroupVersionKind) {
	seen := map[schema.GroupVersionKind]bool{}
	for _, kind := range kinds {
		if seen[kind] {
			continue
		}
		seen[kind] = true
		switch crd := findKind(r.index, kind.GroupKind()); {
		case crd == nil && r.index.APIGroup(kind.Group) != nil:
			r.warnf(RuleSkipped, kindref.Format(kind), "passed over: the catalog has this API group, but not this kind")
		case crd == nil:
		case slices.Contains(servedVersions(crd), kind.Version):
			r.choose([]string{crd.Name}, "", "a manifest uses it")
			r.pinned[crd.Name] = append(r.pinned[crd.Name], kind.Version)
		default:
			r.errs = append(r.errs, fmt.Errorf("a manifest uses %s, and the catalog serves that kind as %s; change its apiVersion",
				kindref.Format(kind), cmp.Or(strings.Join(servedVersions(crd), ", "), "no version")))
		}
	}
}

func (r *resolver) chooseDefaults(s Selection) {
	for _, g := range r.catalog.index.Groups {
		enabled, passed := helmvalues.Evaluate(g.Condition, s.Values)
		for _, path := range passed {
			r.warnf(RuleCondition, "group "+g.Name, "the value %s is ignored, since it is not a boolean; write true or false, without quotes", path)
		}
		if path := helmvalues.Misplaced(g.Condition, s.Values); enabled == nil && path != nil {
			r.warnf(RuleCondition, "group "+g.Name, "a value that looks like %s is ignored; nest it, as in %s: true%s",
				strings.Join(path, "."), strings.Join(path, ": {"), strings.Repeat("}", len(path)-1))
		}
		switch {
		case enabled != nil && *enabled:
			r.choose(g.CRDs, g.Name, "enabled by the condition of group "+g.Name)
		case enabled == nil && g.Default && !s.NoDefaults:
			r.choose(g.CRDs, g.Name, "default group "+g.Name)
		}
	}
}

func (r *resolver) warnOfDeprecation(closure *graph.Closure) {
	// A deprecated group may be only an old name for CRDs that live on in another group.
	livesOn := map[string]bool{}
	for _, g := range r.catalog.index.Groups {
		for _, name := range g.CRDs {
			livesOn[name] = livesOn[name] || g.Deprecated == nil
		}
	}
	for _, g := range r.catalog.index.Groups {
		inUse := func(name string) bool { return closure.Has(name) && (r.chosenGroups[g.Name] || !livesOn[name]) }
		if g.Deprecated != nil && slices.ContainsFunc(g.CRDs, inUse) {
			r.warnf(RuleDeprecated, "group "+g.Name, "%s", Deprecation(*g.Deprecated))
		}
	}
	for _, name := range closure.Names() {
		current, warning := false, ""
		crd := r.index.Find(name)
		for _, v := range crd.Versions {
			if v.Served {
				current, warning = current || !v.Deprecated, cmp.Or(warning, v.DeprecationWarning)
			}
		}
		if !current && len(servedVersions(crd)) > 0 {
			r.warnf(RuleDeprecated, name, "%s", strings.TrimSuffix("every served version is deprecated: "+warning, ": "))
		}
	}
}

// String returns the deprecation as a sentence for users.
func (d Deprecation) String() string {
	text := "deprecated"
	if d.RemovedIn != "" {
		text += ", to be removed in " + d.RemovedIn
	}
	if d.ReplacedBy != "" {
		text += "; use " + d.ReplacedBy
	}
	if message := strings.TrimSpace(d.Message); message != "" {
		text += ". " + message
	}
	return text
}

// Package terms is the one grammar by which CRDs are named.
package terms

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/nearest"
)

// Split returns the terms of a string: separated by ";", "," or a line end, and trimmed.
func Split(text string) []string {
	var terms []string
	for term := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == ',' || r == '\n' }) {
		term = strings.TrimSpace(term)
		if term != "" {
			terms = append(terms, term)
		}
	}
	return terms
}

// OfKind returns the term that means one CRD in any catalog. The CRD's name would not do, since
// it can also be an API group's.
func OfKind(group, kind string) string { return group + "/" + kind }

// Match is the meaning of a term.
type Match struct {
	// CRDs are sorted names, which the caller must not change.
	CRDs []string
	// Group is the declared group that the term named, if it did.
	Group string
	// FullName is set for a bare word: the spelling that no later catalog can make ambiguous.
	FullName string

	apiGroup string // of a bare word's CRDs
}

// Error is a term with no meaning, or with several.
type Error struct {
	Term      string
	Ambiguous bool
	// Candidates are the meanings of an ambiguous term, or else what Suggest found.
	Candidates []string

	spellings func() map[string][]string
}

// Suggest gives an unknown term the nearest names as its candidates. It compares the term with
// every name of the catalog, so call it only for a few errors.
func (e *Error) Suggest() {
	if e.spellings != nil {
		e.Candidates = nearest.Names(e.Term, e.spellings())
	}
}

func (e *Error) Error() string {
	switch {
	case e.Ambiguous:
		return fmt.Sprintf("%q has %d meanings; write one of %s", e.Term, len(e.Candidates), strings.Join(e.Candidates, ", "))
	case len(e.Candidates) > 0:
		return fmt.Sprintf("%q matches nothing in the catalog; did you mean %s?", e.Term, strings.Join(e.Candidates, " or "))
	}
	return fmt.Sprintf("%q matches nothing in the catalog; name a group, an API group, group/Kind or a CRD (`crdset list` shows the groups)", e.Term)
}

// Index finds what terms mean in one catalog. After the last Declare it is safe to share.
type Index struct {
	crds      []*definition.Definition
	declared  map[string]Match
	apiGroups map[string][]*definition.Definition
	words     func() map[string][]Match                  // built on first use, since most programs write full names
	kinds     func() map[string][]*definition.Definition // by lower-case kind; also built on first use
}

// NewIndex indexes CRDs, which are sorted by name.
func NewIndex(crds []*definition.Definition) *Index {
	x := &Index{crds: crds, declared: map[string]Match{}, apiGroups: map[string][]*definition.Definition{}}
	for _, crd := range crds {
		x.apiGroups[crd.Group] = append(x.apiGroups[crd.Group], crd)
	}
	x.words = sync.OnceValue(x.indexWords)
	x.kinds = sync.OnceValue(func() map[string][]*definition.Definition {
		kinds := make(map[string][]*definition.Definition, len(crds))
		for _, crd := range crds {
			kind := strings.ToLower(crd.Names.Kind)
			kinds[kind] = append(kinds[kind], crd)
		}
		return kinds
	})
	return x
}

// Declare makes a group's name and aliases mean these CRDs.
func (x *Index) Declare(group string, aliases, crds []string) {
	for _, name := range append([]string{group}, aliases...) {
		x.declared[strings.ToLower(name)] = Match{CRDs: crds, Group: group}
	}
}

// Find returns the CRD of that exact name, or nil.
func (x *Index) Find(name string) *definition.Definition {
	i, ok := slices.BinarySearchFunc(x.crds, name, func(d *definition.Definition, name string) int { return strings.Compare(d.Name, name) })
	if !ok {
		return nil
	}
	return x.crds[i]
}

// APIGroup returns the CRDs of an API group.
func (x *Index) APIGroup(group string) []*definition.Definition { return x.apiGroups[group] }

// Kind returns the CRDs of a kind, in any API group and whatever its case.
func (x *Index) Kind(kind string) []*definition.Definition { return x.kinds()[strings.ToLower(kind)] }

// Match returns the meaning of one term. Prefer lists the API groups, best first, that settle a
// bare word with several meanings. The error is an *Error.
func (x *Index) Match(term string, prefer []string) (Match, error) {
	if m, ok := x.declared[strings.ToLower(term)]; ok {
		return m, nil
	}
	return x.match(term, prefer)
}

// MatchUndeclared is Match as if no group were declared.
func (x *Index) MatchUndeclared(term string) (Match, error) { return x.match(term, nil) }

func (x *Index) match(term string, prefer []string) (Match, error) {
	lower := strings.ToLower(term)
	var meanings []Match
	switch {
	case strings.ContainsAny(lower, "/*?"):
		if names := x.matchPattern(lower); len(names) > 0 {
			return Match{CRDs: names}, nil
		}
	case strings.Contains(lower, "."):
		if crd := x.Find(lower); crd != nil {
			meanings = append(meanings, Match{CRDs: []string{crd.Name}, FullName: OfKind(crd.Group, crd.Names.Kind)})
		}
		if crds := x.apiGroups[lower]; crds != nil {
			meanings = append(meanings, Match{CRDs: names(crds), FullName: lower + "/*"})
		}
		if len(meanings) == 1 {
			return Match{CRDs: meanings[0].CRDs}, nil
		}
	default:
		meanings = x.words()[lower]
		if len(meanings) == 1 {
			return meanings[0], nil
		}
		meanings = preferred(meanings, prefer)
		if len(meanings) == 1 {
			return Match{CRDs: meanings[0].CRDs}, nil
		}
	}
	if len(meanings) == 0 {
		return Match{}, &Error{Term: term, spellings: x.spellings}
	}
	err := &Error{Term: term, Ambiguous: true}
	for _, m := range meanings {
		err.Candidates = append(err.Candidates, m.FullName)
	}
	slices.Sort(err.Candidates)
	return Match{}, err
}

// smallGroup is the size up to which searching an API group is cheaper than indexing all kinds.
const smallGroup = 256

func (x *Index) matchPattern(pattern string) []string {
	candidates := x.crds
	matches := func(crd *definition.Definition) bool {
		kind := strings.ToLower(crd.Names.Kind)
		// The last is Azure Service Operator's reading, in which "*" runs on from the API group
		// into the kind. A space stands for the slash, which path.Match's "*" would not cross.
		return glob(pattern, crd.Name) || glob(pattern, crd.Group) || glob(pattern, kind) ||
			!strings.Contains(pattern, " ") && glob(pattern, crd.Group+" "+kind)
	}
	if group, kind, ok := strings.Cut(pattern, "/"); ok {
		group, kind = strings.TrimSpace(group), strings.TrimSpace(kind)
		switch {
		case !strings.ContainsAny(group, "*?") && len(x.apiGroups[group]) <= smallGroup:
			candidates = x.apiGroups[group]
		case !strings.ContainsAny(kind, "*?"):
			candidates = x.Kind(kind)
		}
		matches = func(crd *definition.Definition) bool {
			return glob(group, crd.Group) && glob(kind, strings.ToLower(crd.Names.Kind))
		}
	}
	var names []string
	for _, crd := range candidates {
		if matches(crd) {
			names = append(names, crd.Name)
		}
	}
	return names
}

// glob is path.Match without character classes and escapes, which a term does not have.
func glob(pattern, name string) bool {
	if strings.ContainsAny(pattern, `[\`) {
		return false // no name holds these
	}
	matched, _ := path.Match(pattern, name)
	return matched
}

// CRDTerm returns a term that means this CRD alone.
func (x *Index) CRDTerm(crd *definition.Definition) string {
	if _, declared := x.declared[crd.Name]; declared || x.apiGroups[crd.Name] != nil {
		return OfKind(crd.Group, crd.Names.Kind)
	}
	return crd.Name
}

// APIGroupTerm returns a term that means this API group.
func (x *Index) APIGroupTerm(group string) string {
	if _, declared := x.declared[group]; declared || x.Find(group) != nil {
		return group + "/*"
	}
	return group
}

func (x *Index) indexWords() map[string][]Match {
	words := map[string][]Match{}
	add := func(word string, m Match) {
		word = strings.ToLower(word)
		// Meanings arrive in order, so only an API group of one CRD has to be compared with more than the last.
		known := words[word]
		if m.FullName == m.CRDs[0] {
			known = known[max(0, len(known)-1):]
		}
		if !slices.ContainsFunc(known, func(other Match) bool { return slices.Equal(other.CRDs, m.CRDs) }) {
			words[word] = append(words[word], m)
		}
	}
	for _, crd := range x.crds {
		m := Match{CRDs: []string{crd.Name}, FullName: x.CRDTerm(crd), apiGroup: crd.Group}
		for _, word := range crdWords(crd) {
			add(word, m)
		}
	}
	for group, crds := range x.apiGroups {
		label, _, _ := strings.Cut(group, ".")
		add(label, Match{CRDs: names(crds), FullName: x.APIGroupTerm(group), apiGroup: group})
	}
	return words
}

func crdWords(crd *definition.Definition) []string {
	return append([]string{crd.Names.Kind, crd.Names.Plural, crd.Names.Singular}, crd.Names.ShortNames...)
}

// spellings maps all that a user may have meant to type to its full name.
func (x *Index) spellings() map[string][]string {
	spellings := map[string][]string{}
	add := func(spelling, name string) {
		spelling = strings.ToLower(spelling)
		spellings[spelling] = append(spellings[spelling], name)
	}
	for name, m := range x.declared {
		add(name, m.Group)
	}
	for word, meanings := range x.words() {
		for _, m := range meanings {
			add(word, m.FullName)
		}
	}
	for group := range x.apiGroups {
		add(group, x.APIGroupTerm(group))
		add(group+"/*", group+"/*")
	}
	for _, crd := range x.crds {
		byKind := OfKind(crd.Group, crd.Names.Kind)
		add(crd.Name, x.CRDTerm(crd))
		add(crd.Names.Kind+"."+crd.Group, x.CRDTerm(crd))
		add(byKind, byKind)
	}
	return spellings
}

func names(crds []*definition.Definition) []string {
	out := make([]string, len(crds))
	for i, crd := range crds {
		out[i] = crd.Name
	}
	return out
}

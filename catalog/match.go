package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/internal/input/terms"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// TermError reports a term that matches nothing, or a word with several meanings.
type TermError struct {
	Term string
	// Where is the file and line of the term, if it came from a file.
	Where     string
	Ambiguous bool
	// Candidates are the meanings of an ambiguous term in full, or else the nearest names. Only
	// the first few bad terms of a selection get those.
	Candidates []string
}

func (e *TermError) Error() string {
	return at(e.Where, (&terms.Error{Term: e.Term, Ambiguous: e.Ambiguous, Candidates: e.Candidates}).Error())
}

func at(where, message string) string {
	if where == "" {
		return message
	}
	return where + ": " + message
}

// term is one term, and its place if it came from a file.
type term struct{ text, where string }

func unplaced(texts []string) (out []term) {
	for _, text := range texts {
		for _, t := range terms.Split(text) {
			out = append(out, term{text: t})
		}
	}
	return out
}

func placed(file string, texts []yamlread.Located) (out []term) {
	for _, text := range texts {
		for _, t := range terms.Split(text.Text) {
			out = append(out, term{t, place(file, text)})
		}
	}
	return out
}

// place is empty for a string that was given in Go.
func place(file string, text yamlread.Located) string {
	if text.Line == 0 {
		return ""
	}
	return yamlread.Place(file, text.Line)
}

// maxSuggested is how many bad terms get the nearest names.
const maxSuggested = 3

// matcher resolves terms and collects every fault, so that one run reports them all.
type matcher struct {
	index    *terms.Index
	prefer   []string // API groups for bare words, best first
	errs     []error
	warnings []Finding
}

// matcherFor returns a matcher with a selection's preferred API groups.
func (c *Catalog) matcherFor(s Selection) matcher {
	m := matcher{index: c.terms}
	for _, t := range s.preferredAt.terms(s.Prefer) {
		m.with(m.index.CheckPreference, t)
		m.prefer = append(m.prefer, t.text)
	}
	return m
}

func (m *matcher) err() error { return errors.Join(m.errs...) }

func (m *matcher) one(t term) terms.Match {
	return m.with(func(text string) (terms.Match, error) { return m.index.Match(text, m.prefer) }, t)
}

func (m *matcher) with(match func(string) (terms.Match, error), t term) terms.Match {
	found, err := match(t.text)
	var bad *terms.Error
	if errors.As(err, &bad) {
		if len(m.errs) < maxSuggested {
			bad.Suggest()
		}
		m.errs = append(m.errs, &TermError{Term: t.text, Where: t.where, Ambiguous: bad.Ambiguous, Candidates: bad.Candidates})
	}
	if found.FullName != "" && t.where != "" {
		m.warnings = append(m.warnings, newFinding(Warning, RuleBareWord, t.where,
			fmt.Sprintf("%q may get a second meaning in a later catalog; write %s", t.text, found.FullName)))
	}
	return found
}

func (m *matcher) all(list []term) (names []string) {
	for _, t := range list {
		names = append(names, m.one(t).CRDs...)
	}
	return sortedSet(names)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

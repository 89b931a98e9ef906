package terms

import (
	"slices"
	"strings"
)

// preferred narrows a word's meanings by each preference in turn. One that would leave none is passed over.
func preferred(meanings []Match, prefer []string) []Match {
	for _, pattern := range prefer {
		for _, pattern := range preferenceGlobs(pattern) {
			kept := slices.DeleteFunc(slices.Clone(meanings), func(m Match) bool { return !glob(pattern, m.apiGroup) })
			if len(kept) > 0 {
				meanings = kept
				break
			}
		}
	}
	return meanings
}

// preferenceGlobs returns what a preference stands for, best first: the API group itself, and then those under it.
func preferenceGlobs(pattern string) []string {
	pattern = strings.TrimSuffix(strings.ToLower(pattern), "/*")
	return []string{pattern, "*." + pattern}
}

// CheckPreference returns an *Error if a preference names no API group. The Match is empty.
func (x *Index) CheckPreference(pattern string) (Match, error) {
	globs := preferenceGlobs(pattern)
	spellings := map[string][]string{}
	for group := range x.apiGroups {
		if slices.ContainsFunc(globs, func(pattern string) bool { return glob(pattern, group) }) {
			return Match{}, nil
		}
		spellings[group] = []string{group}
	}
	return Match{}, &Error{Term: pattern, spellings: func() map[string][]string { return spellings }}
}

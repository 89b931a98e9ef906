// Package nearest suggests what a mistyped name may have meant.
package nearest

import (
	"cmp"
	"slices"
	"strings"
)

const (
	most    = 3
	longest = 320 // longer than any CRD's name, and a bound on the work
)

// Names returns up to three suggestions, best first. Spellings maps each accepted spelling,
// in lower case, to the names to suggest for it.
func Names(word string, spellings map[string][]string) []string {
	if len(word) > longest {
		return nil
	}
	word = strings.ToLower(word)
	limit := 1 + min(len(word)/4, 4)
	best := map[string]int{}
	for spelling, names := range spellings {
		d := distance(word, spelling)
		if d > limit && len(word) >= 3 && strings.Contains(spelling, word) {
			d = limit
		}
		for _, name := range names {
			if known, ok := best[name]; d <= limit && (!ok || d < known) {
				best[name] = d
			}
		}
	}
	names := make([]string, 0, len(best))
	for name := range best {
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(best[a]-best[b], len(a)-len(b), cmp.Compare(a, b)) })
	return names[:min(len(names), most)]
}

// distance counts the insertions, deletions and replacements between two strings.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

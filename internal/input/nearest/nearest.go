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
		d := distance(word, spelling, limit)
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

// distance counts the insertions, deletions, replacements and swaps of neighbours between two strings.
// It gives up, with some greater count, once that must be above limit.
func distance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return limit + 1
	}
	rows := make([]int, 3*(len(b)+1))
	older, last, row := rows[:len(b)+1], rows[len(b)+1:2*len(b)+2], rows[2*len(b)+2:]
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			diagonal := last[j]
			if a[i] != b[j] {
				diagonal++
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				diagonal = min(diagonal, older[j-1]+1)
			}
			row[j+1] = min(diagonal, row[j]+1, last[j+1]+1)
		}
		if slices.Min(row) > limit {
			return limit + 1
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

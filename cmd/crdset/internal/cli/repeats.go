package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/crdset"
)

// A findingGroup is one change, and every place where it repeats.
type findingGroup struct {
	// Finding is what the places have in common. If their paths differ, Path is "..." and the end
	// that they share, or empty. If their messages differ, Message is their code in words.
	crdset.Finding
	Places []place
}

// A place is one finding of one CRD.
type place struct {
	CRD string
	crdset.Finding
}

// groupFindings returns the findings of the CRDs, with one group for a change that repeats. The
// gravest come first. Among those that are as grave, the ones that name objects come first, and then
// the most widespread.
func groupFindings(results []crdset.Result) []findingGroup {
	var groups []findingGroup
	index := map[crdset.Finding]int{}
	for _, result := range results {
		for _, f := range result.Findings {
			i, seen := index[groupKey(f)]
			if !seen {
				i = len(groups)
				index[groupKey(f)] = i
				groups = append(groups, findingGroup{Finding: f})
			}
			groups[i].Places = append(groups[i].Places, place{CRD: result.Name, Finding: f})
		}
	}
	for i := range groups {
		groups[i].generalize()
	}
	rank := func(g findingGroup) int {
		n := 2 * slices.Index([]crdset.Severity{crdset.Blocking, crdset.Warning, crdset.Info}, g.Severity)
		if g.Object == "" {
			n++
		}
		return n
	}
	slices.SortStableFunc(groups, func(a, b findingGroup) int { return cmp.Or(rank(a)-rank(b), len(b.Places)-len(a.Places)) })
	return groups
}

// groupKey puts together the changes of one kind to any field, unless they block or name an object.
func groupKey(f crdset.Finding) crdset.Finding {
	key := crdset.Finding{Severity: f.Severity, Code: f.Code, Object: f.Object}
	if f.Severity == crdset.Blocking || f.Object != "" || f.Code == "" || f.Version == "" || f.Path == "" {
		key.Message = f.Message
	}
	return key
}

func (g *findingGroup) generalize() {
	shared, samePath, message := strings.Split(g.Path, "."), true, g.Message
	for _, p := range g.Places {
		if p.Version != g.Version {
			g.Version = ""
		}
		if p.Message != message {
			g.Message = strings.ReplaceAll(string(g.Code), "-", " ")
		}
		samePath = samePath && p.Path == g.Path
		for len(shared) > 0 && !strings.HasSuffix("."+p.Path, "."+strings.Join(shared, ".")) {
			shared = shared[1:]
		}
	}
	switch {
	case samePath:
	case len(shared) == 0:
		g.Path = ""
	default:
		g.Path = "..." + strings.Join(shared, ".")
	}
}

// acrossVersions makes one place of those that differ only in the version.
func acrossVersions(places []place) (merged []place) {
	index := map[place]int{}
	for _, p := range places {
		key := p
		key.Version = ""
		if i, seen := index[key]; seen {
			merged[i].Version += "," + p.Version
		} else {
			index[key] = len(merged)
			merged = append(merged, p)
		}
	}
	return merged
}

package render

import (
	"slices"

	"github.com/crdset/go-crdset/catalog"
)

// An optionalGroup is a group with a condition, which users can turn on after rendering.
type optionalGroup struct {
	catalog.Group
	// closure is all that the group brings, under the selection's exclusions.
	closure []string
	// conflict is why the group cannot be turned on: it requires an excluded CRD.
	conflict error
}

// optionalGroups resolves each group alone. The closure of several is the union of theirs, so
// these few answers serve every combination.
func optionalGroups(set *catalog.Set) []optionalGroup {
	selection := set.Selection()
	var groups []optionalGroup
	for _, group := range set.Catalog().Groups() {
		if group.Condition == "" {
			continue
		}
		optional := optionalGroup{Group: group}
		alone, err := set.Catalog().Resolve(catalog.Selection{
			Include: termsFor(group), Exclude: selection.Exclude, Prefer: selection.Prefer,
			NoDefaults: true, NoRecommends: selection.NoRecommends, RecommendsDepth: selection.RecommendsDepth,
		})
		optional.conflict = err
		if err == nil {
			optional.closure = alone.Names()
		}
		groups = append(groups, optional)
	}
	return groups
}

// unconditional returns what stays of the set when every optional group is off.
func unconditional(set *catalog.Set) ([]string, error) {
	selection := set.Selection()
	for _, group := range set.Catalog().Groups() {
		if group.Default && group.Condition == "" && !selection.NoDefaults {
			selection.Include = append(selection.Include, termsFor(group)...)
		}
	}
	selection.NoDefaults, selection.Values = true, nil
	rest, err := set.Catalog().Resolve(selection)
	if err != nil {
		return nil, err
	}
	return rest.Names(), nil
}

func termsFor(group catalog.Group) []string {
	if len(group.CRDs) == 0 {
		return nil
	}
	return []string{group.Name}
}

// withGroups returns, sorted, these CRDs and those of every optional group.
func withGroups(names []string, groups []optionalGroup) []string {
	all := slices.Clone(names)
	for _, group := range groups {
		all = append(all, group.closure...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

package render

import (
	"fmt"

	"github.com/crdset/go-crdset/internal/outdir"
	"github.com/crdset/go-crdset/internal/values"
	"github.com/crdset/go-crdset/internal/yamlout"
)

// chartValues returns values.yaml: a guide to the groups, and the switches that the selection sets.
//
// The selection's other values stay out, since they may be an operator's whole configuration,
// secrets included. So do the groups' defaults: one written at a condition's first path would
// hide whatever a user sets at its second.
func chartValues(groups []optionalGroup, index chartIndex, given values.Values) ([]byte, error) {
	guide := []byte(outdir.Header)
	switches := values.Values{}
	for i, group := range groups {
		entry := index.Groups[i]
		on := entry.Default
		if decided, _ := values.Evaluate(group.Condition, given); decided != nil {
			on = *decided
		}
		guide = fmt.Appendf(guide, "#\n# group: %s\n", yamlout.Text(group.Name))
		if group.Description != "" {
			guide = fmt.Appendf(guide, "#   description: %s\n", yamlout.Text(group.Description))
		}
		guide = fmt.Appendf(guide, "#   switch: %s\n#   unless set: %t\n", yamlout.Text(group.Condition), on)
		if entry.Conflict != "" {
			guide = fmt.Appendf(guide, "#   conflict: %s\n", yamlout.Text(entry.Conflict))
		}
		for _, path := range entry.Condition {
			if value, ok := booleanAt(given, path); ok {
				switches = values.Merge(switches, values.Setting{Path: path, Value: fmt.Sprint(value)}.Values())
			}
		}
	}
	data, err := yamlout.Marshal(switches)
	return append(guide, data...), err
}

func booleanAt(tree values.Values, path []string) (value, ok bool) {
	for _, key := range path[:len(path)-1] {
		tree, _ = tree[key].(values.Values)
	}
	value, ok = tree[path[len(path)-1]].(bool)
	return value, ok
}

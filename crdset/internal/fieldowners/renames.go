package fieldowners

import (
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Converted is one object as a conversion webhook shows it in several versions.
type Converted struct {
	// Object is in the version that entries move to, whose schema is Schema.
	Object map[string]any
	Schema *apiextensionsv1.JSONSchemaProps
	// Earlier has it in the versions that entries move from, by apiVersion, as far as they are served.
	Earlier map[string]map[string]any
}

// A claim is a path that a moving entry owns, and that the object lacks in the new version.
type claim struct {
	entry int
	path  fieldpath.Path
	value any // nil if unknown
}

// A field is a value that server-side apply tracks as one.
type field struct {
	path  fieldpath.Path
	value any
}

// FollowRenames returns the entries with the paths that moving ones have in the new version.
//
// Nothing tells which field a webhook made from which. So a field that is new and has no owner goes
// to those who owned a vanished field of the same value or, failing that, the nearest vanished field.
func (m Move) FollowRenames(entries []metav1.ManagedFieldsEntry, c Converted) ([]metav1.ManagedFieldsEntry, error) {
	sets := make([]*fieldpath.Set, len(entries))
	owned := fieldpath.NewSet()
	var claims []claim
	// An entry that stays in a third version may own a new field under a name of its own.
	othersMayOwn := false
	for i, e := range entries {
		set, err := pathsOf(e)
		if err != nil {
			return nil, err
		}
		vanished := absentFrom(c.Object, set)
		sets[i] = set.Difference(vanished)
		owned = owned.Union(sets[i])
		othersMayOwn = othersMayOwn || !m.moves(e) && e.APIVersion != m.To && !vanished.Empty()
		if m.moves(e) {
			vanished.Leaves().Iterate(func(path fieldpath.Path) {
				earlier, _ := lookUp(c.Earlier[e.APIVersion], path)
				claims = append(claims, claim{i, path.Copy(), earlier})
			})
		}
	}
	appeared := slices.DeleteFunc(fieldsOf(nil, c.Object, c.Schema), func(f field) bool { return owned.Has(f.path) || c.hadEarlier(f.path) })
	unmatched := slices.DeleteFunc(slices.Clone(claims), func(cl claim) bool { return slices.ContainsFunc(appeared, cl.matches) })
	for _, f := range appeared {
		candidates := slices.DeleteFunc(slices.Clone(claims), func(cl claim) bool { return !cl.matches(f) })
		if len(candidates) == 0 && !othersMayOwn {
			candidates = unmatched
		}
		for _, cl := range nearest(candidates, f.path) {
			insert(sets[cl.entry], f.path)
		}
	}
	entries = slices.Clone(entries)
	for i := range entries {
		if m.moves(entries[i]) && !sets[i].Empty() {
			if err := setPaths(&entries[i], sets[i]); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

func (cl claim) matches(f field) bool {
	return cl.value != nil && sharedSteps(cl.path, f.path) > 0 && reflect.DeepEqual(cl.value, f.value)
}

func (c Converted) hadEarlier(path fieldpath.Path) bool {
	for _, object := range c.Earlier {
		if _, found := lookUp(object, path); found {
			return true
		}
	}
	return false
}

func absentFrom(object map[string]any, set *fieldpath.Set) *fieldpath.Set {
	absent := fieldpath.NewSet()
	set.Iterate(func(path fieldpath.Path) {
		if _, found := lookUp(object, path); !found {
			absent.Insert(path.Copy())
		}
	})
	return absent
}

// nearest returns the claims that share the longest start with a path. Spec and status share none.
func nearest(claims []claim, path fieldpath.Path) (found []claim) {
	longest := 1
	for _, cl := range claims {
		switch shared := sharedSteps(cl.path, path); {
		case shared > longest:
			found, longest = []claim{cl}, shared
		case shared == longest:
			found = append(found, cl)
		}
	}
	return found
}

func sharedSteps(a, b fieldpath.Path) (n int) {
	for n < min(len(a), len(b)) && a[n].Equals(b[n]) {
		n++
	}
	return n
}

// insert adds a path, and the list items on the way to it, as an apply would own them.
func insert(set *fieldpath.Set, path fieldpath.Path) {
	for i, step := range path {
		if step.Key != nil || i == len(path)-1 {
			set.Insert(path[:i+1].Copy())
		}
	}
}

func lookUp(v any, path fieldpath.Path) (any, bool) {
	for _, step := range path {
		found := false
		switch parent := v.(type) {
		case map[string]any:
			if step.FieldName != nil {
				v, found = parent[*step.FieldName]
			}
		case []any:
			if i := slices.IndexFunc(parent, func(item any) bool { return isItem(step, item) }); i >= 0 {
				v, found = parent[i], true
			}
		}
		if !found {
			return nil, false
		}
	}
	return v, true
}

func isItem(step fieldpath.PathElement, item any) bool {
	if step.Key == nil {
		return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) })
}

// fieldsOf splits a value as server-side apply does, by the list and map types of its schema.
func fieldsOf(at fieldpath.Path, v any, s *apiextensionsv1.JSONSchemaProps) (fields []field) {
	if s == nil {
		s = &apiextensionsv1.JSONSchemaProps{}
	}
	below := func(step fieldpath.PathElement) fieldpath.Path { return append(slices.Clip(at), step) }
	object, _ := v.(map[string]any)
	list, _ := v.([]any)
	switch {
	case len(object) > 0 && (s.XMapType == nil || *s.XMapType != "atomic"):
		for name, child := range object {
			if len(at) > 0 || name != "apiVersion" && name != "kind" && name != "metadata" {
				fields = append(fields, fieldsOf(below(fieldpath.PathElement{FieldName: &name}), child, schemaOfField(s, name))...)
			}
		}
	case len(list) > 0 && len(s.XListMapKeys) > 0 && s.Items != nil:
		for _, item := range list {
			itemFields, _ := item.(map[string]any)
			var key value.FieldList
			for _, name := range s.XListMapKeys {
				key = append(key, value.Field{Name: name, Value: value.NewValueInterface(itemFields[name])})
			}
			key.Sort()
			fields = append(fields, fieldsOf(below(fieldpath.PathElement{Key: &key}), item, s.Items.Schema)...)
		}
	case len(list) > 0 && s.XListType != nil && *s.XListType == "set":
		for _, item := range list {
			fields = append(fields, field{below(fieldpath.PathElement{Value: ptr.To(value.NewValueInterface(item))}), item})
		}
	default:
		fields = []field{{at, v}}
	}
	return fields
}

func schemaOfField(s *apiextensionsv1.JSONSchemaProps, name string) *apiextensionsv1.JSONSchemaProps {
	if property, ok := s.Properties[name]; ok {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	return nil
}

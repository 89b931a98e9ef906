package integration_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// An edit is a change to one node of a schema.
type edit struct {
	// to is the kind of node that it suits, as kindOf names it, or "any" for all but the root.
	to string
	// set holds keywords to set. With no such text, do makes the change.
	set  string
	name string
	do   func(*generator, *props)
}

func (e edit) String() string { return e.to + " " + e.set + e.name }

func rule(text string) string { return `x-kubernetes-validations: [{rule: "` + text + `"}]` }

// edits covers every validation keyword that a CRD may use, and every x-kubernetes- extension. The
// server accepts uniqueItems only as false.
func edits() (all []edit) {
	for _, group := range [][]string{
		{"string", "maxLength: 1", "minLength: 2", "pattern: '^a'", "enum: [a, '']", "format: ipv4", "format: date-time", "format: byte",
			"default: a", "default: bb", "not: {enum: [a]}", "allOf: [{maxLength: 1}]", "anyOf: [{pattern: b}, {maxLength: 0}]",
			rule("self != 'a'"), rule("int(self) > 0"), rule("self != oldSelf"), rule("self == oldSelf"), "type: integer", "type: '', x-kubernetes-int-or-string: true"},
		{"integer", "minimum: 2", "maximum: 1", "minimum: 0, exclusiveMinimum: true", "maximum: 7, exclusiveMaximum: true", "multipleOf: 2",
			"format: int32", "default: 1", "default: 7", "oneOf: [{minimum: 1}, {maximum: 1}]", rule("7 / self > 0"), rule("self >= oldSelf"), "type: number", "type: string"},
		{"number", "type: integer", "multipleOf: 1", "format: float"},
		{"boolean", "default: true", "enum: [true]", "type: string"},
		{"int-or-string", "type: string, x-kubernetes-int-or-string: false", "type: integer, x-kubernetes-int-or-string: false"},
		{"array", "maxItems: 1", "minItems: 2", "uniqueItems: false", "default: []", "x-kubernetes-list-type: atomic", rule("size(self) < 2"), rule("self[0] == self[0]")},
		{"scalars", "x-kubernetes-list-type: set"},
		{"map", "maxProperties: 1", "minProperties: 1", "x-kubernetes-map-type: atomic", rule("'k' in self"), rule("self.k == self.k")},
		{"object", "required: [a]", "maxProperties: 1", "minProperties: 3", "default: {}", "x-kubernetes-map-type: atomic",
			"x-kubernetes-preserve-unknown-fields: true", "x-kubernetes-embedded-resource: true",
			"oneOf: [{required: [a]}, {required: [b]}]", "anyOf: [{required: [a]}, {required: [b]}]", "allOf: [{required: [b]}]", "not: {required: [a]}",
			rule("has(self.a)"), rule("self.a == self.a"), rule("has(oldSelf.b)"), rule("self == oldSelf")},
		{"free", "x-kubernetes-preserve-unknown-fields: null", "required: [a]", "x-kubernetes-embedded-resource: true", rule("has(self.a)")},
		{"root", "required: [status]", "maxProperties: 4", "not: {required: [status]}", rule("has(self.spec.a)"), rule("self.spec.b == oldSelf.spec.b"), rule("self.metadata.name == 'o0'")},
		{"any", "nullable: true", "nullable: false"},
	} {
		for _, text := range group[1:] {
			all = append(all, edit{to: group[0], set: text})
		}
	}
	remove := func(g *generator, s *props) { delete(s.Properties, pick(g, slices.Sorted(maps.Keys(s.Properties)))) }
	add := func(g *generator, s *props) { s.Properties["unknown"] = g.schema(1) }
	return append(all,
		edit{to: "object", name: "field removed", do: remove},
		edit{to: "object", name: "field removed again", do: remove},
		edit{to: "free", name: "field removed", do: remove},
		edit{to: "object", name: "field added", do: add},
		edit{to: "free", name: "field added", do: add},
		edit{to: "any", name: "replaced", do: func(g *generator, s *props) { *s = g.schema(1) }},
		edit{to: "any", name: "made free-form", do: func(_ *generator, s *props) { *s = props{XPreserveUnknownFields: ptr.To(true)} }},
		edit{to: "defaulted", name: "default removed", do: func(_ *generator, s *props) { s.Default = nil }},
		edit{to: "defaulted", name: "default changed", do: func(_ *generator, s *props) { s.Default = &apiextensionsv1.JSON{Raw: []byte(`"other"`)} }},
		edit{to: "map", name: "made a struct", do: func(_ *generator, s *props) {
			s.Properties, s.AdditionalProperties = map[string]props{"k": *s.AdditionalProperties.Schema}, nil
		}},
		edit{to: "map", name: "additionalProperties: true", do: func(_ *generator, s *props) { s.AdditionalProperties.Schema = nil }},
		edit{to: "objects", name: "x-kubernetes-list-type: map", do: func(g *generator, s *props) {
			s.XListType, s.XListMapKeys = ptr.To("map"), pick(g, [][]string{{"a"}, {"a", "b"}})
			s.Items.Schema.Required = s.XListMapKeys
		}},
	)
}

// kindsOf names the kinds of node that a node is.
func kindsOf(s *props) []string {
	kinds := []string{"any", s.Type}
	switch {
	case s.XIntOrString:
		kinds[1] = "int-or-string"
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		kinds[1] = "map"
	case s.Type == "object" && len(s.Properties) == 0:
		kinds[1] = "empty"
	case s.Type == "object" && s.XPreserveUnknownFields != nil:
		kinds[1] = "free"
	case s.Items != nil && s.Items.Schema.Type == "object":
		kinds = append(kinds, "objects")
	case s.Items != nil:
		kinds = append(kinds, "scalars")
	case s.Default != nil:
		kinds = append(kinds, "defaulted")
	}
	return kinds
}

type generator struct{ *rand.Rand }

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) root() props {
	return props{Type: "object", Properties: map[string]props{"spec": g.object(g.IntN(4)), "status": g.object(0)}}
}

func (g *generator) object(depth int) props {
	s := props{Type: "object", Properties: map[string]props{"a": g.schema(0), "b": g.schema(depth)}}
	if g.oneIn(2) {
		s.Properties["c"] = g.schema(depth)
	}
	if g.oneIn(6) {
		s.XPreserveUnknownFields = ptr.To(true)
	}
	return s
}

func (g *generator) schema(depth int) props {
	if depth == 0 || g.oneIn(5) {
		return parse[props](pick(g, []string{
			"type: string", "type: string", "type: integer", "type: integer", "type: number", "type: boolean",
			"type: string, default: fallback", "type: string, nullable: true", "x-kubernetes-int-or-string: true",
		}))
	}
	inner := g.object(depth - 1)
	if g.oneIn(3) {
		inner = g.schema(0)
	}
	switch g.IntN(3) {
	case 0:
		return props{Type: "array", MaxItems: ptr.To(int64(8)), Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &inner}}
	case 1:
		return props{Type: "object", MaxProperties: ptr.To(int64(8)), AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &inner}}
	default:
		return g.object(depth - 1)
	}
}

// walk visits each node below s, in a fixed order, and keeps what the visit changes.
func walk(s *props, visit func(*props)) {
	var below []*props
	if s.Items != nil {
		below = append(below, s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		below = append(below, s.AdditionalProperties.Schema)
	}
	for _, inner := range below {
		walk(inner, visit)
		visit(inner)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		walk(&property, visit)
		visit(&property)
		s.Properties[name] = property
	}
}

// edited returns a copy of a schema with the edit made at a node of any depth, or false if none suits.
func (g *generator) edited(root props, e edit) (props, bool) {
	root = *root.DeepCopy()
	change := func(s *props) {
		if e.do != nil {
			e.do(g, s)
		} else if err := json.Unmarshal(toJSON(parse[fields](e.set)), s); err != nil {
			panic(err)
		}
	}
	if e.to == "root" {
		change(&root)
		return root, true
	}
	suitable := 0
	walk(&root, func(s *props) {
		if slices.Contains(kindsOf(s), e.to) {
			suitable++
		}
	})
	if suitable == 0 {
		return root, false
	}
	chosen := g.IntN(suitable)
	walk(&root, func(s *props) {
		if slices.Contains(kindsOf(s), e.to) {
			if chosen--; chosen == -1 {
				change(s)
			}
		}
	})
	return root, true
}

func (g *generator) value(s props) any {
	switch {
	case s.Nullable && g.oneIn(3):
		return nil
	case s.Type == "string":
		return pick(g, []string{"", "a", "bb", "1", "YQ==", "192.0.2.1", "2001-02-03T04:05:06Z"})
	case s.Type == "integer":
		return pick(g, []int64{0, 1, 2, 7, 1 << 40})
	case s.Type == "number":
		return pick(g, []any{int64(0), int64(2), 0.5})
	case s.Type == "boolean":
		return g.oneIn(2)
	case s.Type == "":
		return pick(g, []any{"", "a", int64(0), int64(7)})
	case s.Items != nil:
		list := []any{}
		for range pick(g, []int{0, 1, 2, 2}) {
			list = append(list, g.value(*s.Items.Schema))
		}
		if len(list) == 2 && g.oneIn(3) {
			list[1] = list[0]
		}
		return list
	}
	object := fields{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !g.oneIn(4) {
			object[name] = g.value(s.Properties[name])
		}
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		for _, name := range strings.Fields(pick(g, []string{"", "k", "l", "k l"})) {
			object[name] = g.value(*s.AdditionalProperties.Schema)
		}
	}
	if s.XPreserveUnknownFields != nil && g.oneIn(2) {
		object["unknown"] = pick(g, []any{"", "a", int64(1), fields{"a": "a", "z": true}})
	}
	if s.XEmbeddedResource || s.XPreserveUnknownFields != nil && g.oneIn(3) {
		object["apiVersion"], object["kind"] = "v1", "Thing"
		object["metadata"] = pick(g, []fields{{"name": "n"}, {"name": "n", "stray": "x"}})
	}
	return object
}

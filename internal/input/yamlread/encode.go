package yamlread

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdset/go-crdset/internal/input/nearest"
)

// encoder writes a resolved tree as canonical JSON.
type encoder struct {
	file string
	// settings is for crdset's own formats: unknown keys are errors, and one item may replace a list.
	settings       bool
	noDescriptions bool

	out     []byte
	path    []string
	unknown []string // paths of the keys that the type lacks
}

// value writes node. If s is an instance, schema is the JSON schema that describes it. If s is a
// schema, it is the one that states its type: under allOf, anyOf, oneOf and not, that lies outside.
func (e *encoder) value(node *yaml.Node, s *shape, schema *yaml.Node) error {
	if isNull(node) && (s.form != text || node.Value == "" || node.Value == "~" || !e.inList()) {
		e.out = append(e.out, "null"...)
		return nil
	}
	switch s.form {
	case untyped, helmValue, instance:
		return e.free(node, s, schema)
	case schemaUnion:
		return e.union(node, s, schema)
	case list:
		if node.Kind == yaml.SequenceNode {
			return e.list(node.Content, s.elem, schema)
		}
		if e.settings && node.Kind == yaml.ScalarNode {
			return e.list([]*yaml.Node{node}, s.elem, schema)
		}
		return e.mismatch(node, "a list")
	case dictionary, record, schemaRecord:
		if node.Kind != yaml.MappingNode {
			return e.mismatch(node, "a mapping of keys to values")
		}
		return e.mapping(node, s, schema)
	default:
		if s.bits > 0 && !isWhole(node.Value, s.bits) {
			return e.mismatch(node, fmt.Sprintf("a whole number of at most %d bits", s.bits))
		}
		return e.scalar(node, s.form)
	}
}

// inList tells `required: [null]`, which names a property, from `description: null`.
func (e *encoder) inList() bool {
	return len(e.path) > 0 && strings.HasPrefix(e.path[len(e.path)-1], "[")
}

func (e *encoder) scalar(node *yaml.Node, f form) error {
	switch f {
	case boolean:
		value, ok := parseBool(node.Value)
		if !ok {
			return e.mismatch(node, "true or false")
		}
		e.out = strconv.AppendBool(e.out, value)
	case number:
		value, ok := canonicalNumber(node.Value)
		if !ok {
			return e.mismatch(node, "a finite number")
		}
		e.out = append(e.out, value...)
	default:
		if node.Kind != yaml.ScalarNode {
			return e.mismatch(node, "text")
		}
		if f == locatedText {
			e.out = fmt.Appendf(e.out, `{"line":%d,"text":%s}`, node.Line, appendString(nil, node.Value))
		} else {
			e.out = appendString(e.out, node.Value)
		}
	}
	return nil
}

// free writes a value that no Go type describes. An unquoted word takes its schema's type.
func (e *encoder) free(node *yaml.Node, s *shape, schema *yaml.Node) error {
	switch node.Kind {
	case yaml.MappingNode:
		return e.mapping(node, s, schema)
	case yaml.SequenceNode:
		return e.list(node.Content, s, field(schema, "items"))
	}
	declared := ""
	if t := field(schema, "type"); t != nil && s.form == instance {
		declared = t.Value
	}
	plain := node.Style == 0
	_, isBool := parseBool(node.Value)
	_, isNumber := canonicalNumber(node.Value)
	switch {
	case plain && declared == "string":
		return e.scalar(node, text)
	case node.Tag == "!!bool", plain && isBool && (declared == "boolean" || s.form == helmValue):
		return e.scalar(node, boolean)
	case (node.Tag == "!!int" || node.Tag == "!!float") && (isNumber || s.form != helmValue):
		return e.scalar(node, number)
	}
	return e.scalar(node, text)
}

func (e *encoder) union(node *yaml.Node, s *shape, schema *yaml.Node) error {
	switch node.Kind {
	case yaml.MappingNode:
		return e.mapping(node, s.elem, schema)
	case yaml.SequenceNode:
		return e.list(node.Content, untypedShape, nil)
	}
	return e.scalar(node, boolean)
}

func (e *encoder) list(items []*yaml.Node, elem *shape, schema *yaml.Node) error {
	e.out = append(e.out, '[')
	for i, item := range items {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		if err := e.at("["+strconv.Itoa(i)+"]", item, elem, schema); err != nil {
			return err
		}
	}
	e.out = append(e.out, ']')
	return nil
}

func (e *encoder) mapping(node *yaml.Node, s *shape, schema *yaml.Node) error {
	if s.form == schemaRecord && (schema == nil || field(node, "type") != nil) {
		schema = node
	}
	e.out = append(e.out, '{')
	empty := len(e.out)
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		child, childSchema, err := e.member(key, s, schema)
		if err != nil {
			return err
		}
		// In a typed field, null means absent.
		if s.fields[key.Value] != nil && isNull(value) && child.form != instance ||
			e.noDescriptions && s.form == schemaRecord && key.Value == "description" {
			continue
		}
		if len(e.out) > empty {
			e.out = append(e.out, ',')
		}
		e.out = append(appendString(e.out, key.Value), ':')
		if err := e.at(key.Value, value, child, childSchema); err != nil {
			return err
		}
	}
	e.out = append(e.out, '}')
	return nil
}

// member returns the shape of a key's value, and the schema that goes with it.
func (e *encoder) member(key *yaml.Node, s *shape, schema *yaml.Node) (*shape, *yaml.Node, error) {
	switch s.form {
	case dictionary:
		return s.elem, field(schema, key.Value), nil
	case record, schemaRecord:
		if child := s.fields[key.Value]; child != nil {
			if key.Value == "properties" || key.Value == "items" || key.Value == "additionalProperties" {
				schema = field(schema, key.Value)
			}
			return child, schema, nil
		}
		if e.settings {
			return nil, nil, e.unknownKey(key, s)
		}
		e.unknown = append(e.unknown, joinPath(append(slices.Clip(e.path), key.Value)))
		return untypedShape, nil, nil
	}
	if property := field(field(schema, "properties"), key.Value); property != nil {
		return s, property, nil
	}
	return s, field(schema, "additionalProperties"), nil
}

func (e *encoder) at(step string, node *yaml.Node, s *shape, schema *yaml.Node) error {
	e.path = append(e.path, step)
	err := e.value(node, s, schema)
	e.path = e.path[:len(e.path)-1]
	return err
}

func joinPath(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }

func (e *encoder) mismatch(node *yaml.Node, want string) error {
	where, got := joinPath(e.path), "a mapping"
	if where == "" {
		where = "the document"
	}
	switch node.Kind {
	case yaml.SequenceNode:
		got = "a list"
	case yaml.ScalarNode:
		if strings.Contains(node.Value, "{{") {
			return errorf(e.file, node.Line, TemplateRemedy)
		}
		got = fmt.Sprintf("%.60q", node.Value)
	}
	return errorf(e.file, node.Line, "%s is %s; make it %s", where, got, want)
}

func (e *encoder) unknownKey(key *yaml.Node, s *shape) error {
	spellings := map[string][]string{}
	for name := range s.fields {
		spellings[strings.ToLower(name)] = []string{name}
	}
	if near := nearest.Names(key.Value, spellings); len(near) > 0 {
		return errorf(e.file, key.Line, "unknown key %q; did you mean %q?", key.Value, near[0])
	}
	return errorf(e.file, key.Line, "unknown key %q; use one of %s", key.Value, strings.Join(slices.Sorted(maps.Keys(s.fields)), ", "))
}

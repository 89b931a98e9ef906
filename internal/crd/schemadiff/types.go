package schemadiff

// types is a set of JSON types. Null is not one: the server treats it apart.
type types uint8

const (
	objects types = 1 << iota
	arrays
	texts
	booleans
	integers
	fractions

	numbers  = integers | fractions
	allTypes = objects | arrays | texts | booleans | numbers
)

func (t types) overlaps(other types) bool { return t&other != 0 }

// accepted returns the types that s allows, and a name for them.
func accepted(s *schema) (types, string) {
	if s.XIntOrString {
		return integers | texts, "int-or-string"
	}
	switch s.Type {
	case "object":
		return objects, s.Type
	case "array":
		return arrays, s.Type
	case "string":
		return texts, s.Type
	case "boolean":
		return booleans, s.Type
	case "integer":
		return integers, s.Type
	case "number":
		return numbers, s.Type
	default:
		return allTypes, "any"
	}
}

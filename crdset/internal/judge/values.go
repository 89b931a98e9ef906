package judge

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// item extends the path of one value in an object, which has the index as the name of each step into a list.
func item(at schemadiff.Path, index int) schemadiff.Path {
	return append(at, schemadiff.Step{Items: true, Name: strconv.Itoa(index)})
}

func key(at schemadiff.Path, name string) schemadiff.Path {
	return append(at, schemadiff.Step{Name: name})
}

// exactly gives such a path with its indexes.
func exactly(at schemadiff.Path) string {
	var b strings.Builder
	for _, s := range at {
		if s.Items {
			b.WriteString("[" + s.Name + "]")
		} else {
			b.WriteString("." + s.Name)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// compare visits each outermost value that is gone or different, and each that was gained.
func compare(before, after any, at schemadiff.Path, visit func(at schemadiff.Path, was any, gained bool)) {
	wasObject, _ := before.(fields)
	isObject, _ := after.(fields)
	wasList, _ := before.([]any)
	isList, _ := after.([]any)
	switch {
	case wasObject != nil && isObject != nil:
		for name, was := range wasObject {
			if is, kept := isObject[name]; kept {
				compare(was, is, key(at, name), visit)
			} else {
				visit(slices.Clone(key(at, name)), was, false)
			}
		}
		for name := range isObject {
			if _, had := wasObject[name]; !had {
				visit(slices.Clone(key(at, name)), nil, true)
			}
		}
	case len(wasList) > 0 && len(wasList) == len(isList):
		for i := range wasList {
			compare(wasList[i], isList[i], item(at, i), visit)
		}
	case !reflect.DeepEqual(before, after):
		visit(slices.Clone(at), before, false)
	}
}

// A place is where a path leads in a schema.
type place struct {
	// path has * for the keys of maps.
	path schemadiff.Path
	// schema is nil if the path leaves the schema, which it does after known steps.
	schema *structural
	known  int
	// defaults are the values that the server itself puts here: the field's own default, and what the
	// defaults of the fields around it hold. Each is there as written, and with its own fields filled in.
	defaults []any
}

func locate(root *structural, at schemadiff.Path) place {
	p := place{schema: root}
	for _, step := range at {
		next, isProperty := child(p.schema, step)
		if next != nil {
			p.known++
		}
		var inner []any
		for _, value := range p.defaults {
			object, _ := value.(fields)
			switch list, _ := value.([]any); {
			case step.Items:
				inner = append(inner, list...)
			case !isProperty:
				inner = slices.AppendSeq(inner, maps.Values(object))
			case object[step.Name] != nil:
				inner = append(inner, object[step.Name])
			}
		}
		if next != nil && next.Default.Object != nil {
			inner = append(inner, next.Default.Object, filledDefault(next))
		}
		if !step.Items && !isProperty && next != nil {
			step = schemadiff.Step{Others: true}
		}
		p.path, p.schema, p.defaults = append(p.path, step), next, inner
	}
	return p
}

// child returns the schema below s, which may be nil, and whether it is that of a property.
func child(s *structural, step schemadiff.Step) (*structural, bool) {
	if s == nil {
		return nil, false
	}
	if step.Items {
		return s.Items, false
	}
	if property, declared := s.Properties[step.Name]; declared && !step.Others {
		return &property, true
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural, false
	}
	return nil, false
}

func filledDefault(s *structural) any {
	value := runtime.DeepCopyJSONValue(s.Default.Object)
	defaulting.Default(value, s)
	return value
}

// harmless returns the values whose removal takes nothing from a user: a field's default or, if it has
// none, its zero value, which Go types without omitempty write. An empty object is none, since it
// can choose among alternatives. A key that the schema does not name is data whatever it holds.
func (p place) harmless() []any {
	switch {
	case p.schema == nil || p.path[len(p.path)-1].Others:
		return nil
	case p.schema.Default.Object != nil:
		return p.defaults
	default:
		zeros := slices.DeleteFunc([]any{"", int64(0), false, []any{}}, func(zero any) bool { return typeDiffers(zero, p.schema) })
		return slices.Concat(p.defaults, zeros, []any{nil})
	}
}

func (p place) isHarmless(value any) bool {
	return slices.ContainsFunc(p.harmless(), func(v any) bool { return reflect.DeepEqual(v, value) })
}

// isNamed reports whether a path's text means the place. A * also stands for a key that the schema does not name.
func (p place) isNamed(path string) bool {
	return p.path.String() == path || p.schema == nil && append(slices.Clone(p.path[:p.known]), schemadiff.Step{Others: true}).String() == path
}

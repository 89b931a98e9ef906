package judge

import (
	"encoding/base64"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// The path of one value in an object has the index as the name of each step into a list.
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
		return append(p.defaults, nil, "", int64(0), false, []any{})
	}
}

func (p place) isHarmless(value any) bool {
	return slices.ContainsFunc(p.harmless(), func(v any) bool { return reflect.DeepEqual(v, value) })
}

// isNamed reports whether a path's text means the place. A * also stands for a key that the schema does not name.
func (p place) isNamed(path string) bool {
	return p.path.String() == path || p.schema == nil && append(slices.Clone(p.path[:p.known]), schemadiff.Step{Others: true}).String() == path
}

// misfits finds what validation may excuse, but others do not: a value that a typed client cannot
// decode, and an item of a list that server-side apply cannot identify.
func misfits(value any, s *structural, at schemadiff.Path, server *utilversion.Version) (harms []harm) {
	if s == nil || value == nil {
		return nil
	}
	if want := undecodable(value, s); want != "" {
		return []harm{{severity: catalog.Blocking, code: report.CodeDataLoss, at: slices.Clone(at),
			cause: "type changed to " + want, would: "break every client that decodes it", remedy: takeOut}}
	}
	switch value := value.(type) {
	case fields:
		for name, inner := range value {
			schema, _ := child(s, schemadiff.Step{Name: name})
			harms = append(harms, misfits(inner, schema, key(at, name), server)...)
		}
	case []any:
		for i, inner := range value {
			if !identifiable(inner, s, server) {
				harms = append(harms, harm{severity: catalog.Blocking, code: report.CodeDataLoss, at: slices.Clone(item(at, i)),
					cause: "list type " + *s.XListType + " cannot identify an item", would: "refuse every server-side apply", remedy: correct})
			}
			harms = append(harms, misfits(inner, s.Items, item(at, i), server)...)
		}
	}
	return harms
}

// undecodable names the type that a value should have, or returns "" if it has it.
func undecodable(value any, s *structural) string {
	want, format, fits := s.Type, "", false
	if s.XIntOrString {
		want = "int-or-string"
	}
	if s.ValueValidation != nil {
		format = s.ValueValidation.Format
	}
	var err error
	switch value := value.(type) {
	case fields:
		fits = want == "object"
	case []any:
		fits = want == "array"
	case bool:
		fits = want == "boolean"
	case float64:
		fits = want == "number"
	case int64:
		if want == "integer" && format == "int32" && (value < math.MinInt32 || value > math.MaxInt32) {
			return format
		}
		fits = want == "integer" || want == "number" || s.XIntOrString
	case string:
		switch format {
		case "date-time":
			_, err = time.Parse(time.RFC3339, value)
		case "byte":
			_, err = base64.StdEncoding.DecodeString(value)
		}
		fits = want == "string" || s.XIntOrString
	}
	switch {
	case !fits:
		return want
	case err != nil:
		return format
	default:
		return ""
	}
}

func identifiable(value any, list *structural, server *utilversion.Version) bool {
	object, isObject := value.(fields)
	_, isList := value.([]any)
	switch ptr.Deref(list.XListType, "") {
	case "set":
		return value != nil && !isObject && !isList
	case "map":
		present := 0
		for _, name := range list.XListMapKeys {
			schema, _ := child(list.Items, schemadiff.Step{Name: name})
			if _, has := object[name]; has || isObject && schema != nil && schema.Default.Object != nil {
				present++
			}
		}
		// From 1.34 on, one key of several is enough.
		return present == len(list.XListMapKeys) || present > 0 && server != nil && server.AtLeast(utilversion.MajorMinor(1, 34))
	default:
		return true
	}
}

package yamlread

import (
	"maps"
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Located is a string of a settings file, with its line for messages.
type Located struct {
	Text string `json:"text"`
	Line int    `json:"line"`
}

// Values are Helm values. Their booleans are YAML 1.1's, as Helm reads them.
type Values map[string]any

// shape is what a Go type expects of a value.
type shape struct {
	form   form
	fields map[string]*shape // of a record or a schema
	elem   *shape            // of a list or a dictionary
	bits   int               // of a number that must be whole
}

type form int

const (
	untyped form = iota
	helmValue
	text
	locatedText
	boolean
	number
	list
	dictionary
	record
	schemaRecord // a JSON schema
	schemaUnion  // a JSON schema, a list of them or of names, or a boolean
	instance     // a value that the enclosing schema describes: a default, an example, an enum's member
)

var (
	untypedShape = &shape{}
	crdShape     = sync.OnceValue(func() *shape {
		return shapeOf(reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), map[reflect.Type]*shape{})
	})
)

func shapeOf(t reflect.Type, known map[reflect.Type]*shape) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s, ok := known[t]; ok {
		return s
	}
	s := &shape{}
	known[t] = s
	schemaType := reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()
	switch t {
	case reflect.TypeFor[Located]():
		s.form = locatedText
	case reflect.TypeFor[Values]():
		s.form, s.elem = dictionary, &shape{form: helmValue}
	case reflect.TypeFor[[]byte](), reflect.TypeFor[metav1.Time]():
		s.form = text
	case reflect.TypeFor[metav1.FieldsV1]():
		s.form = untyped
	case reflect.TypeFor[apiextensionsv1.JSON]():
		s.form = instance
	case reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray](), reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool](),
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrStringArray]():
		s.form, s.elem = schemaUnion, shapeOf(schemaType, known)
	case schemaType:
		s.form, s.fields = schemaRecord, fieldsOf(t, known)
	default:
		s.describe(t, known)
	}
	return s
}

func (s *shape) describe(t reflect.Type, known map[reflect.Type]*shape) {
	switch t.Kind() {
	case reflect.String:
		s.form = text
	case reflect.Bool:
		s.form = boolean
	case reflect.Int, reflect.Int32, reflect.Int64:
		s.form, s.bits = number, t.Bits()
	case reflect.Float64:
		s.form = number
	case reflect.Slice:
		s.form, s.elem = list, shapeOf(t.Elem(), known)
	case reflect.Map:
		s.form, s.elem = dictionary, shapeOf(t.Elem(), known)
	case reflect.Struct:
		s.form, s.fields = record, fieldsOf(t, known)
	}
}

func fieldsOf(t reflect.Type, known map[reflect.Type]*shape) map[string]*shape {
	fields := map[string]*shape{}
	for i := range t.NumField() {
		f := t.Field(i)
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous:
			maps.Copy(fields, fieldsOf(f.Type, known))
		case name != "" && name != "-":
			fields[name] = shapeOf(f.Type, known)
		}
	}
	return fields
}

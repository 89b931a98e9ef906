package judge

import (
	"encoding/base64"
	"math"
	"slices"
	"time"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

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

func typeOf(s *structural) string {
	if s.XIntOrString {
		return "int-or-string"
	}
	return s.Type
}

func typeDiffers(value any, s *structural) bool {
	var suits []string
	switch value.(type) {
	case fields:
		suits = []string{"object"}
	case []any:
		suits = []string{"array"}
	case bool:
		suits = []string{"boolean"}
	case float64:
		suits = []string{"number"}
	case int64:
		suits = []string{"integer", "number", "int-or-string"}
	case string:
		suits = []string{"string", "int-or-string"}
	}
	return typeOf(s) != "" && !slices.Contains(suits, typeOf(s))
}

// undecodable names the type that a value should have, or returns "" if it has it. Three formats
// have Go types of their own.
func undecodable(value any, s *structural) string {
	if typeDiffers(value, s) {
		return typeOf(s)
	}
	format, fits := ptr.Deref(s.ValueValidation, structuralschema.ValueValidation{}).Format, true
	text, _ := value.(string)
	number, _ := value.(int64)
	switch s.Type + " " + format {
	case "integer int32":
		fits = number >= math.MinInt32 && number <= math.MaxInt32
	case "string date-time":
		_, err := time.Parse(time.RFC3339, text)
		fits = err == nil
	case "string byte":
		_, err := base64.StdEncoding.DecodeString(text)
		fits = err == nil
	}
	if fits {
		return ""
	}
	return format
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

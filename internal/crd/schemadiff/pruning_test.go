package schemadiff_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// TestAgreesWithServerPruning checks, on random schemas and objects, that an object is affected
// exactly when the server's own code would drop part of it or a value has the wrong type.
func TestAgreesWithServerPruning(t *testing.T) {
	var pruned, mistyped, whole int
	for seed := range uint64(6000) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		liveSpec := g.schema(3)
		live, next := crdOf(liveSpec), crdOf(g.mutate(*liveSpec.DeepCopy(), 3))
		switch g.IntN(10) {
		case 0:
			live.Spec.PreserveUnknownFields = true
		case 1:
			// The new schema arrives as a new storage version, and the old version stays as it is.
			next.Spec.Versions[0].Name = "v2"
			next.Spec.Versions = append(next.Spec.Versions, live.Spec.Versions[0])
			next.Spec.Versions[1].Storage = false
		}
		before, after := structuralOf(t, live), structuralOf(t, next)
		changes := schemadiff.Compare(live, next)

		for range 8 {
			stored := map[string]any{"spec": g.value(&liveSpec, 4)}
			if !live.Spec.PreserveUnknownFields {
				prune(stored, before)
			}
			finish(t, stored, before)
			if !wellTyped(stored, before) {
				continue
			}
			read := runtime.DeepCopyJSON(stored)
			prune(read, after)
			finish(t, read, after)

			dropped, typed := !holdsAll(read, stored), wellTyped(stored, after)
			switch {
			case dropped:
				pruned++
			case !typed:
				mistyped++
			default:
				whole++
			}
			got := slices.ContainsFunc(changes, func(c schemadiff.Change) bool { return c.Affects(stored) })
			if want := dropped || !typed; got != want {
				t.Fatalf("seed %d: affected = %v, want %v\nlive: %s\nnext: %s\nstored: %s\nread:   %s\nchanges: %q",
					seed, got, want, text(t, live.Spec), text(t, next.Spec), text(t, stored), text(t, read), lines(changes))
			}
		}
	}
	t.Logf("objects: %d pruned, %d of a wrong type, %d whole", pruned, mistyped, whole)
	if min(pruned, mistyped, whole) < 1000 {
		t.Error("the generator gives too few of one outcome to test it")
	}
}

func structuralOf(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) *structural.Structural {
	t.Helper()
	var internal apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &internal, nil)
	if err != nil {
		t.Fatal(err)
	}
	s, err := structural.NewStructural(&internal)
	if err != nil {
		t.Fatal(err)
	}
	if errs := structural.ValidateStructural(nil, s); len(errs) > 0 {
		t.Fatalf("the generator made a schema that the server refuses: %v", errs)
	}
	return s
}

// prune and finish are the server's steps in decoding a stored object. With
// spec.preserveUnknownFields it skips the first.
func prune(object map[string]any, s *structural.Structural) {
	pruning.Prune(object, s, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s)
}

func finish(t *testing.T, object map[string]any, s *structural.Structural) {
	t.Helper()
	if err := objectmeta.Coerce(nil, object, s, false, true); err != nil {
		t.Fatal(err)
	}
	defaulting.Default(object, s)
}

// holdsAll reports whether everything in part is still in whole, which may have gained defaults.
func holdsAll(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		object, ok := whole.(map[string]any)
		for key, value := range part {
			if kept, found := object[key]; !found || !holdsAll(kept, value) {
				return false
			}
		}
		return ok
	case []any:
		list, ok := whole.([]any)
		return ok && slices.EqualFunc(list, part, holdsAll)
	default:
		return reflect.DeepEqual(whole, part)
	}
}

// wellTyped checks types alone. A null that is left in a list is not lost, so it passes.
func wellTyped(value any, s *structural.Structural) bool {
	if s == nil || value == nil {
		return true
	}
	is := func(names ...string) bool {
		if s.XIntOrString {
			return slices.Contains(names, "integer") || slices.Contains(names, "string")
		}
		return s.Type == "" || slices.Contains(names, s.Type)
	}
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			if _, isObject := child.(map[string]any); s.XEmbeddedResource && key == "metadata" && !isObject {
				return false
			}
			if property, ok := s.Properties[key]; ok && !wellTyped(child, &property) {
				return false
			} else if !ok && s.AdditionalProperties != nil && !wellTyped(child, s.AdditionalProperties.Structural) {
				return false
			}
		}
		return is("object")
	case []any:
		return is("array") && !slices.ContainsFunc(v, func(item any) bool { return !wellTyped(item, s.Items) })
	case string:
		return is("string")
	case int64:
		return is("integer", "number")
	case float64:
		return is("number")
	default:
		return is("boolean")
	}
}

func text[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A generator draws from few names, so that schemas and objects often meet.
type generator struct{ *rand.Rand }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) name() string { return []string{"a", "b", "c.d", "*"}[g.IntN(4)] }

func (g generator) schema(depth int) schema {
	var s schema
	choice := g.IntN(13)
	if depth <= 0 {
		choice = g.IntN(5)
	}
	switch choice {
	case 0:
		s.Type = "string"
		if g.oneIn(3) {
			s.Default = &apiextensionsv1.JSON{Raw: []byte(`"default"`)}
		}
	case 1:
		s.Type = []string{"integer", "boolean"}[g.IntN(2)]
	case 2:
		s.Type = "number"
	case 3:
		s.XIntOrString = true
	case 4:
		s.XPreserveUnknownFields = ptr.To(true)
	case 5, 6:
		s.Type, s.Items = "array", &apiextensionsv1.JSONSchemaPropsOrArray{Schema: ptr.To(g.schema(depth - 1))}
	default:
		s.Type = "object"
		g.fill(&s, depth)
	}
	if (s.Type == "object" || s.Type == "array") && g.oneIn(4) {
		s.XPreserveUnknownFields = ptr.To(true)
	}
	s.Nullable = g.oneIn(3)
	return s
}

// fill makes an object a map, a struct, or a struct that allows more.
func (g generator) fill(s *schema, depth int) {
	s.Properties, s.AdditionalProperties, s.XEmbeddedResource = nil, nil, false
	if g.oneIn(4) {
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: ptr.To(g.schema(depth - 1))}
		return
	}
	s.Properties = map[string]schema{}
	for range 1 + g.IntN(3) {
		s.Properties[g.name()] = g.schema(depth - 1)
	}
	if g.oneIn(6) {
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true}
	} else {
		s.XEmbeddedResource = g.oneIn(5)
	}
}

// mutate makes few changes, so that one loss seldom hides a missed one.
func (g generator) mutate(s schema, depth int) schema {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		s.Properties[name] = g.mutate(s.Properties[name], depth-1)
	}
	if s.Items != nil {
		s.Items.Schema = ptr.To(g.mutate(*s.Items.Schema, depth-1))
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		s.AdditionalProperties.Schema = ptr.To(g.mutate(*s.AdditionalProperties.Schema, depth-1))
	}
	switch choice := g.IntN(14); {
	case choice == 0:
		return g.schema(depth)
	case choice == 1:
		s.Nullable = !s.Nullable
	case choice == 2 && (s.Type == "object" || s.Type == "array"):
		if s.XPreserveUnknownFields == nil {
			s.XPreserveUnknownFields = ptr.To(true)
		} else {
			s.XPreserveUnknownFields = nil
		}
	case choice == 3 && s.Type == "object":
		g.fill(&s, depth)
	case choice == 4 && len(s.Properties) > 1:
		delete(s.Properties, g.name())
	case choice == 5 && len(s.Properties) > 0:
		s.Properties[g.name()] = g.schema(depth - 1)
	case choice == 6 && len(s.Properties) > 0 && s.AdditionalProperties == nil:
		s.XEmbeddedResource = !s.XEmbeddedResource
	}
	return s
}

// value returns something of the type that s asks for, with unknown fields and nulls thrown in.
func (g generator) value(s *schema, depth int) any {
	if g.oneIn(10) {
		return nil
	}
	if s == nil {
		s = &schema{}
	}
	kind := s.Type
	switch {
	case s.XIntOrString:
		kind = []string{"integer", "string"}[g.IntN(2)]
	case kind == "" && depth > 0:
		kind = []string{"object", "object", "array", "string", "number", "boolean"}[g.IntN(6)]
	}
	switch kind {
	case "object":
		return g.object(s, depth)
	case "array":
		var items *schema
		if s.Items != nil {
			items = s.Items.Schema
		}
		list := []any{}
		for range g.IntN(3) {
			list = append(list, g.value(items, depth-1))
		}
		return list
	case "integer":
		return int64(1)
	case "number":
		return []any{int64(1), 1.5}[g.IntN(2)]
	case "boolean":
		return true
	default:
		return "text"
	}
}

func (g generator) object(s *schema, depth int) map[string]any {
	object := map[string]any{}
	for range g.IntN(5) {
		name := g.name()
		if property, ok := s.Properties[name]; ok {
			object[name] = g.value(&property, depth-1)
		} else if s.AdditionalProperties != nil {
			object[name] = g.value(s.AdditionalProperties.Schema, depth-1)
		} else {
			object[name] = g.value(nil, depth-1)
		}
	}
	if g.oneIn(4) {
		object["kind"] = []any{"Thing", "Thing", int64(1)}[g.IntN(3)]
	}
	if g.oneIn(4) {
		object["metadata"] = map[string]any{[]string{"name", "name", "unknown"}[g.IntN(3)]: "text"}
	}
	return object
}

package ctrlgate

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// This file reads, and never writes, fields of controller-runtime's controller, which has no
// method that names its watches. Starting it would show them, but would also start its timeout.
//
// Tests pin those fields. Should a release rename them, nothing is found here, and the lease
// still waits for each kind when the controller asks for its informer.

// maxWrappers is how deep a controller or a source may be wrapped in others.
const maxWrappers = 5

// findWrapped returns the structs that have the named field, among a value and what it wraps:
// those of its fields that have a Start method, as sources do. It follows only embedded fields
// unless named is set.
func findWrapped(value reflect.Value, field string, named bool, depth int) (found []reflect.Value) {
	for value.Kind() == reflect.Interface || value.Kind() == reflect.Pointer {
		value = value.Elem()
	}
	if value.Kind() != reflect.Struct || depth > maxWrappers {
		return nil
	}
	if own, ok := value.Type().FieldByName(field); ok && len(own.Index) == 1 {
		return []reflect.Value{value}
	}
	for i := range value.NumField() {
		each, inner := value.Type().Field(i), value.Field(i)
		if _, starts := each.Type.MethodByName("Start"); starts && (each.Anonymous || named) {
			found = append(found, findWrapped(inner, field, named, depth+1)...)
		}
	}
	return found
}

// asController returns the struct of the controller that the runnable is or embeds.
func asController(runnable manager.Runnable) (reflect.Value, bool) {
	found := findWrapped(reflect.ValueOf(runnable), "startWatches", false, 0)
	if len(found) != 1 {
		return reflect.Value{}, false
	}
	return found[0], true
}

// watchedKinds returns the kinds that a controller, not yet started, will watch in that cache.
func watchedKinds(runnable manager.Runnable, in *setupCache, scheme *runtime.Scheme) (kinds []schema.GroupVersionKind) {
	controller, ok := asController(runnable)
	if !ok || controller.FieldByName("startWatches").Kind() != reflect.Slice {
		return nil
	}
	for _, watch := range controller.FieldByName("startWatches").Seq2() {
		for _, source := range findWrapped(watch, "Cache", true, 0) {
			if !source.FieldByName("Cache").Equal(reflect.ValueOf(in)) {
				continue // another cluster's
			}
			if kind := kindOfValue(source.FieldByName("Type"), scheme); isWellFormed(kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// kindOfValue is for an object that reflect allows to be read but not taken out. It returns no
// kind for one that has none, which the controller reports when it starts.
func kindOfValue(object reflect.Value, scheme *runtime.Scheme) schema.GroupVersionKind {
	for object.Kind() == reflect.Interface || object.Kind() == reflect.Pointer {
		object = object.Elem()
	}
	if object.Kind() != reflect.Struct {
		return schema.GroupVersionKind{}
	}
	switch object.Type() {
	case reflect.TypeFor[metav1.PartialObjectMetadata]():
		return schema.FromAPIVersionAndKind(object.FieldByName("APIVersion").String(), object.FieldByName("Kind").String())
	case reflect.TypeFor[unstructured.Unstructured]():
		text := func(key string) string {
			if value := object.FieldByName("Object").MapIndex(reflect.ValueOf(key)); value.IsValid() && value.Elem().Kind() == reflect.String {
				return value.Elem().String()
			}
			return ""
		}
		return schema.FromAPIVersionAndKind(text("apiVersion"), text("kind"))
	}
	empty, ok := reflect.TypeAssert[runtime.Object](reflect.New(object.Type()))
	if !ok {
		return schema.GroupVersionKind{}
	}
	kind, _ := apiutil.GVKForObject(empty, scheme)
	return kind
}

// stoppedQueue returns the name and the work queue of a controller that has run and returned.
func stoppedQueue(runnable manager.Runnable) (name string, queue interface{ ShuttingDown() bool }, ok bool) {
	controller, ok := asController(runnable)
	if !ok {
		return "", nil, false
	}
	field := controller.FieldByName("Queue")
	if !field.IsValid() || !field.CanInterface() {
		return "", nil, false
	}
	queue, ok = field.Interface().(interface{ ShuttingDown() bool })
	return controller.FieldByName("Name").String(), queue, ok
}

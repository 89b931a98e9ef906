// Package watches reads which kinds a controller-runtime controller will watch, before it starts.
//
// A controller has no method that names its watches, and starting it would also start its timeout.
// So this package reads, and never writes, its fields. Tests pin them. Should a release rename them,
// nothing is found, and a gated controller then starts without waiting for its kinds.
package watches

import (
	"reflect"
	goruntime "runtime"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// maxWrappers is how deep a controller or a source may be wrapped in others.
const maxWrappers = 5

// Role is what a watch is to its controller.
type Role int

const (
	// Other is any watch that is neither of the two below.
	Other Role = iota
	// For is the first watch that queues its objects themselves, as the builder's For does.
	For
	// Owns is a watch that queues the owners of its objects, as the builder's Owns does.
	Owns
)

// Watch is one of a controller's watches.
type Watch struct {
	Role Role
	// Object is an empty object of the watch's form: typed, unstructured or metadata-only.
	Object client.Object
	Kind   schema.GroupVersionKind
	// Err is set, in place of Kind, if the scheme lacks the object's type.
	Err error
}

// Controller is a controller that has not started.
type Controller struct {
	Name string
	// WarmsUp says that it starts its watches before the leader election.
	WarmsUp bool
	Watches []Watch
}

// SetupRecorder is a manager that is told of each call of ctrlgate.Gate.Add, with the kinds that it lists.
type SetupRecorder interface {
	RecordGatedSetup(name string, setup func(manager.Manager) error, kinds []schema.GroupVersionKind)
}

// Read returns the controller that the runnable is or embeds, with its watches in that cache, which
// must be comparable. Any other is another cluster's. It returns false if there is no controller.
func Read(runnable manager.Runnable, in cache.Cache, scheme *runtime.Scheme) (Controller, bool) {
	found := findWrapped(reflect.ValueOf(runnable), "startWatches", false, 0)
	if len(found) != 1 || found[0].FieldByName("startWatches").Kind() != reflect.Slice {
		return Controller{}, false
	}
	controller := Controller{Name: found[0].FieldByName("Name").String()}
	if warmup := found[0].FieldByName("EnableWarmup"); warmup.Kind() == reflect.Pointer && !warmup.IsNil() {
		controller.WarmsUp = warmup.Elem().Bool()
	}
	hasFor := false
	for _, added := range found[0].FieldByName("startWatches").Seq2() {
		for _, source := range findWrapped(added, "Cache", true, 0) {
			watch := Watch{Role: roleOf(source.FieldByName("Handler")), Object: emptyLike(source.FieldByName("Type"))}
			if watch.Object == nil || !source.FieldByName("Cache").Equal(reflect.ValueOf(in)) {
				continue
			}
			if watch.Role == For && hasFor {
				watch.Role = Other
			}
			hasFor = hasFor || watch.Role == For
			watch.Kind, watch.Err = apiutil.GVKForObject(watch.Object, scheme)
			controller.Watches = append(controller.Watches, watch)
		}
	}
	return controller, true
}

func structOf(value reflect.Value) (reflect.Value, bool) {
	for value.Kind() == reflect.Interface || value.Kind() == reflect.Pointer {
		value = value.Elem()
	}
	return value, value.Kind() == reflect.Struct
}

// findWrapped returns the structs that have the named field, among a value and what it wraps:
// those of its fields that have a Start method, as sources do. It follows only embedded fields
// unless named is set.
func findWrapped(value reflect.Value, field string, named bool, depth int) (found []reflect.Value) {
	value, ok := structOf(value)
	if !ok || depth > maxWrappers {
		return nil
	}
	if own, ok := value.Type().FieldByName(field); ok && len(own.Index) == 1 {
		return []reflect.Value{value}
	}
	for i := range value.NumField() {
		each := value.Type().Field(i)
		if _, starts := each.Type.MethodByName("Start"); starts && (each.Anonymous || named) {
			found = append(found, findWrapped(value.Field(i), field, named, depth+1)...)
		}
	}
	return found
}

func roleOf(handler reflect.Value) Role {
	handler, ok := structOf(handler)
	if !ok {
		return Other
	}
	if strings.HasPrefix(handler.Type().Name(), "TypedEnqueueRequestForObject[") {
		return For
	}
	// The handler for owners is the only one that controller-runtime wraps in functions of its own.
	if create := handler.FieldByName("CreateFunc"); create.Kind() == reflect.Func &&
		strings.HasPrefix(goruntime.FuncForPC(create.Pointer()).Name(), handler.Type().PkgPath()+".") {
		return Owns
	}
	return Other
}

// emptyLike is for an object that reflect allows to be read but not taken out.
func emptyLike(object reflect.Value) client.Object {
	object, ok := structOf(object)
	if !ok {
		return nil
	}
	empty, _ := reflect.TypeAssert[client.Object](reflect.New(object.Type()))
	switch empty := empty.(type) {
	case *metav1.PartialObjectMetadata:
		empty.APIVersion, empty.Kind = object.FieldByName("APIVersion").String(), object.FieldByName("Kind").String()
	case *unstructured.Unstructured:
		empty.Object = map[string]any{}
		for _, key := range []string{"apiVersion", "kind"} {
			if value := object.FieldByName("Object").MapIndex(reflect.ValueOf(key)); value.IsValid() && value.Elem().Kind() == reflect.String {
				empty.Object[key] = value.Elem().String()
			}
		}
	}
	return empty
}

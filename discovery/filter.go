package discovery

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Skipped is an object that [Filter] left out, and why.
type Skipped[T runtime.Object] struct {
	Object T
	Result Result
}

// Filter splits objects, in order, into those whose kind the cluster serves and the rest.
// Use it for optional resources, such as a VirtualService where Istio may not be installed.
//
// An object's kind is its own apiVersion and kind or, if it has none, the one that scheme
// gives; scheme may be nil. If any kind is Unknown, Filter returns only a [*NotServedError]
// that names those kinds.
func Filter[T runtime.Object](ctx context.Context, checker *Checker, scheme *runtime.Scheme, objects []T) (served []T, skipped []Skipped[T], err error) {
	kinds := make([]schema.GroupVersionKind, len(objects))
	for i, object := range objects {
		if kinds[i], err = kindOf(object, scheme); err != nil {
			return nil, nil, fmt.Errorf("object %d: %w", i, err)
		}
	}
	results := checker.Check(ctx, kinds...)
	if unknowns := slices.DeleteFunc(notPresent(results), func(r Result) bool { return r.State == Absent }); len(unknowns) > 0 {
		return nil, nil, &NotServedError{Results: unknowns}
	}
	for i, result := range results {
		if result.State == Present {
			served = append(served, objects[i])
		} else {
			skipped = append(skipped, Skipped[T]{objects[i], result})
		}
	}
	return served, skipped, nil
}

func kindOf(object runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if value := reflect.ValueOf(object); !value.IsValid() || (value.Kind() == reflect.Pointer && value.IsNil()) {
		return schema.GroupVersionKind{}, errors.New("it is nil")
	}
	if kind := object.GetObjectKind().GroupVersionKind(); !kind.Empty() {
		return kind, apis.Validate(kind)
	}
	if scheme != nil {
		if kinds, _, err := scheme.ObjectKinds(object); err == nil && len(kinds) == 1 {
			return kinds[0], nil
		}
	}
	return schema.GroupVersionKind{}, fmt.Errorf("the kind of this %T is not known: set its apiVersion and kind, or pass a scheme that has it once", object)
}

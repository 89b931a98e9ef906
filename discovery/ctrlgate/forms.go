package ctrlgate

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// form tells apart the three informers that a cache can have for one kind.
type form int

const (
	typedForm form = iota
	unstructuredForm
	metadataForm
)

type informerKey struct {
	kind schema.GroupVersionKind
	form form
}

// keyOf takes an object or a list.
func keyOf(object runtime.Object, scheme *runtime.Scheme) (informerKey, error) {
	kind, err := apiutil.GVKForObject(object, scheme)
	if _, isList := object.(client.ObjectList); isList && meta.IsListType(object) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	switch object.(type) {
	case runtime.Unstructured:
		return informerKey{kind, unstructuredForm}, err
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return informerKey{kind, metadataForm}, err
	}
	return informerKey{kind, typedForm}, err
}

// copyOf is for an object that is kept, since its owner may change or reuse it.
func copyOf(object client.Object) client.Object {
	if copied, ok := object.DeepCopyObject().(client.Object); ok {
		return copied
	}
	return object
}

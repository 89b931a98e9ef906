package integration_test

import (
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

func objectOf(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

func TestFilterSplitsTypedAndUnstructuredObjectsInOrder(t *testing.T) {
	checker := discovery.NewChecker(discoverytest.New(widget, corev1.SchemeGroupVersion.WithKind("Service")))
	objects := []runtime.Object{objectOf(gadget), &corev1.Service{}, objectOf(widget), objectOf(gadget)}
	served, skipped, err := discovery.Filter(t.Context(), checker, scheme.Scheme, objects)
	must(t, err)
	if len(served) != 2 || served[0] != objects[1] || served[1] != objects[2] {
		t.Errorf("served: %v", served)
	}
	if len(skipped) != 2 || skipped[0].Object != objects[0] || skipped[1].Object != objects[3] || skipped[0].Result.Kind != gadget {
		t.Errorf("skipped: %v", skipped)
	}
}

func TestFilterDoesNotTakeUnknownForAbsent(t *testing.T) {
	fake := discoverytest.New(widget, gadget)
	fake.Fail(gadget.Group, http.StatusServiceUnavailable)
	served, skipped, err := discovery.Filter(t.Context(), discovery.NewChecker(fake), nil,
		[]*unstructured.Unstructured{objectOf(widget), objectOf(gadget), objectOf(gizmo)})
	var notServed *discovery.NotServedError
	ok := errors.As(err, &notServed)
	if !ok || len(notServed.Results) != 1 || notServed.Results[0].Kind != gadget || served != nil || skipped != nil {
		t.Errorf("got %v, %v, %v", served, skipped, err)
	}
}

func TestFilterRefusesAnObjectWithoutAKind(t *testing.T) {
	for want, object := range map[string]runtime.Object{
		"set its apiVersion and kind": &corev1.Service{},
		"object 1: it is nil":         (*corev1.Service)(nil),
		"malformed":                   objectOf(schema.GroupVersionKind{Kind: "Service"}),
	} {
		_, _, err := discovery.Filter(t.Context(), discovery.NewChecker(discoverytest.New()), nil, []runtime.Object{objectOf(widget), object})
		wantError(t, err, want)
	}
}

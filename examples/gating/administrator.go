package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/crdset/go-crdset/discovery"
)

const crdTemplate = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[4]s}
  versions:
    - {name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// administrator stands for whoever installs and deletes CRDs while the program runs.
type administrator struct {
	objects dynamic.Interface
	checker *discovery.Checker
}

// install makes a CRD and one object of its kind.
func (a administrator) install(ctx context.Context, kind schema.GroupVersionKind, name string) error {
	crd := fmt.Sprintf(crdTemplate, plural(kind), kind.Group, kind.Version, kind.Kind)
	if err := apply(ctx, a.objects.Resource(crds), plural(kind)+"."+kind.Group, crd); err != nil {
		return err
	}
	if err := a.checker.Wait(ctx, kind); err != nil {
		return err
	}
	object := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", kind.GroupVersion(), kind.Kind, name)
	return apply(ctx, a.objects.Resource(kind.GroupVersion().WithResource(plural(kind))).Namespace("default"), name, object)
}

// remove returns once the CRD is gone.
func (a administrator) remove(ctx context.Context, kind schema.GroupVersionKind) error {
	name := plural(kind) + "." + kind.Group
	if err := a.objects.Resource(crds).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := a.objects.Resource(crds).Get(ctx, name, metav1.GetOptions{})
		return apierrors.IsNotFound(err) && a.checker.Check(ctx, kind)[0].State == discovery.Absent, nil
	})
}

func apply(ctx context.Context, resource dynamic.ResourceInterface, name, manifest string) error {
	_, err := resource.Patch(ctx, name, types.ApplyPatchType, []byte(manifest), metav1.PatchOptions{FieldManager: "administrator"})
	return err
}

func plural(kind schema.GroupVersionKind) string { return strings.ToLower(kind.Kind) + "s" }

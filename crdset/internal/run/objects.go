package run

import (
	"context"
	"fmt"
	"iter"
	"path"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// ResourceOf returns a CRD's resource in the version in which its objects are best read.
func ResourceOf(crd *kubeapi.CRD) (schema.GroupVersionResource, error) {
	version := schemadiff.ReadableVersion(crd)
	if version == "" {
		return schema.GroupVersionResource{}, fmt.Errorf("%s serves no version", crd.Name)
	}
	return ResourceIn(crd, version), nil
}

// ResourceIn returns a CRD's resource in one version.
func ResourceIn(crd *kubeapi.CRD, version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}
}

// NeverServed reports whether the server has yet to take requests for a CRD's objects. Once it
// does, Established stays true, whatever becomes of the names.
func NeverServed(crd *kubeapi.CRD) bool {
	return !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.NamesAccepted)
}

// WithoutSchemas returns what it takes to find and name a CRD's objects, to be kept in its place.
func WithoutSchemas(crd *kubeapi.CRD) *kubeapi.CRD {
	outline := *crd
	outline.Spec.Versions = nil
	for _, v := range crd.Spec.Versions {
		v.Schema = nil
		outline.Spec.Versions = append(outline.Spec.Versions, v)
	}
	return &outline
}

// NameOf returns an object's NAME or NAMESPACE/NAME.
func NameOf(object metav1.Object) string { return path.Join(object.GetNamespace(), object.GetName()) }

// AnyObject names one of a CRD's objects. It returns "" and no error only if there are none.
func (r *Run) AnyObject(ctx context.Context, crd *kubeapi.CRD) (string, error) {
	if NeverServed(crd) {
		return "", nil
	}
	resource, err := ResourceOf(crd)
	if err != nil {
		return "", err
	}
	object, err := r.API.First(ctx, resource)
	if object == nil {
		return "", err
	}
	return NameOf(object), nil
}

// Objects returns a function that streams a CRD's objects as they read in a version.
func (r *Run) Objects(ctx context.Context, crd *kubeapi.CRD) func(version string, metadataOnly bool) iter.Seq2[*unstructured.Unstructured, error] {
	return func(version string, metadataOnly bool) iter.Seq2[*unstructured.Unstructured, error] {
		if NeverServed(crd) {
			return func(func(*unstructured.Unstructured, error) bool) {}
		}
		if !metadataOnly {
			return r.API.Objects(ctx, ResourceIn(crd, version), "")
		}
		return func(yield func(*unstructured.Unstructured, error) bool) {
			for partial, err := range r.API.Metadata(ctx, ResourceIn(crd, version)) {
				object := &unstructured.Unstructured{}
				if err == nil {
					object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(partial)
				}
				if !yield(object, err) {
					return
				}
			}
		}
	}
}

// ServerTerms returns what a judgement on objects needs to know of the server. Ratcheting is on
// from Kubernetes 1.30, and can be turned off until 1.33.
func (r *Run) ServerTerms(ctx context.Context) judge.Terms {
	server := r.API.Version(ctx)
	ratcheting := server != nil && server.AtLeast(version.MajorMinor(1, 30)) &&
		(server.AtLeast(version.MajorMinor(1, 33)) || !r.API.FeatureIsOff(ctx, "CRDValidationRatcheting"))
	return judge.Terms{Server: server, Ratcheting: ratcheting}
}

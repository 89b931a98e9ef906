package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// writer patches objects' metadata, and nothing else of them. Any patch passes through mutating
// admission, so each is first tried as a dry run.
type writer struct {
	api      *kubeapi.Client
	resource schema.GroupVersionResource
	// schema, if set, has the defaults that the server adds to any write, webhook or not.
	schema    *structuralschema.Structural
	mayChange bool
}

func newWriter(r *run.Run, resource schema.GroupVersionResource, crd *kubeapi.CRD) (writer, error) {
	w := writer{api: r.API, resource: resource, mayChange: r.Options.Consent.AllowsDataLoss(crd.Name)}
	validation, err := apihelpers.GetSchemaForVersion(crd, resource.Version)
	if err != nil || validation == nil || crd.Spec.PreserveUnknownFields {
		return w, err
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &internal, nil); err != nil {
		return w, err
	}
	w.schema, err = structuralschema.NewStructural(&internal)
	return w, err
}

// patch returns the object as it was written, or nil if it is gone. After a conflict it reads the object again.
func (w writer) patch(ctx context.Context, object *unstructured.Unstructured, patchFor func(*unstructured.Unstructured) (kubeapi.MetadataPatch, error)) (written *unstructured.Unstructured, err error) {
	current := object
	err = kubeapi.RetryStale(func() (err error) {
		if current == nil {
			if current, err = w.api.Named(ctx, w.resource, object); current == nil {
				return err
			}
		}
		defer func() { current = nil }()
		patch, err := patchFor(current)
		if err != nil {
			return err
		}
		patch.ResourceVersion = current.GetResourceVersion()
		if !w.mayChange {
			tried, err := w.api.PatchObject(ctx, w.resource, current, patch, true)
			if tried == nil {
				return err
			}
			if path := w.changed(current, tried); path != "" {
				return report.Wrapping(fmt.Errorf("a mutating webhook or policy would change its %s; mend that first, or allow data loss for this CRD", path), report.CodeDataLoss, report.ErrBlocked)
			}
		}
		written, err = w.api.PatchObject(ctx, w.resource, current, patch, false)
		return err
	})
	return written, err
}

// changed returns a path at which admission has changed an object, or "". It may add labels,
// annotations and finalizers, as many webhooks do to all that they see.
func (w writer) changed(before, after *unstructured.Unstructured) string {
	before, after = before.DeepCopy(), after.DeepCopy()
	for name, marks := range map[string][2]map[string]string{
		"label": {before.GetLabels(), after.GetLabels()}, "annotation": {before.GetAnnotations(), after.GetAnnotations()},
	} {
		for key, value := range marks[0] {
			if now, kept := marks[1][key]; !kept || now != value {
				return name + " " + key
			}
		}
	}
	if slices.ContainsFunc(before.GetFinalizers(), func(f string) bool { return !slices.Contains(after.GetFinalizers(), f) }) {
		return "finalizers"
	}
	for _, object := range []*unstructured.Unstructured{before, after} {
		if w.schema != nil {
			pruning.Prune(object.Object, w.schema, true)
			defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, w.schema)
			defaulting.Default(object.Object, w.schema)
		}
		delete(object.Object, "metadata")
	}
	return strings.TrimPrefix(difference(before.Object, after.Object), ".")
}

// difference returns the path to the first field in which two decoded JSON objects differ, or "".
func difference(a, b map[string]any) string {
	for _, key := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))) {
		if !equality.Semantic.DeepEqual(a[key], b[key]) {
			insideA, _ := a[key].(map[string]any)
			insideB, _ := b[key].(map[string]any)
			return "." + key + difference(insideA, insideB)
		}
	}
	return ""
}

package kubeapi

import (
	"context"
	"encoding/json"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// CRD is a whole CustomResourceDefinition.
type CRD = apiextensionsv1.CustomResourceDefinition

var crdResource = schema.GroupVersionResource{Group: apiextensionsv1.GroupName, Version: "v1", Resource: "customresourcedefinitions"}

// ListCRDs returns the metadata of every CRD. The server's cache answers much sooner than its
// storage, where even a list of metadata reads every schema, but may lag behind it.
func (c *Client) ListCRDs(ctx context.Context, fromCache bool) ([]metav1.PartialObjectMetadata, error) {
	var options metav1.ListOptions
	if fromCache {
		options.ResourceVersion = "0"
	}
	list, err := c.listMetadata(ctx, crdResource, options)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// CountCRDs returns how many CRDs the server's storage has.
func (c *Client) CountCRDs(ctx context.Context) (int64, error) { return c.Count(ctx, crdResource) }

// CRDMetadata returns a CRD's metadata, or nil if it does not exist.
func (c *Client) CRDMetadata(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	return found(metadataOf(c.metadata.Resource(crdResource).Get(ctx, name, metav1.GetOptions{})))(name)
}

// AwaitCached returns once the cache of the server that answers has reached a CRD's revision.
// Until then the server answers 504, which the throttle retries.
func (c *Client) AwaitCached(ctx context.Context, crd *metav1.ObjectMeta) error {
	_, err := found(c.metadata.Resource(crdResource).Get(ctx, crd.Name, metav1.GetOptions{ResourceVersion: crd.ResourceVersion}))(crd.Name)
	return err
}

// CRD returns a whole CRD, or nil if it does not exist.
func (c *Client) CRD(ctx context.Context, name string) (*CRD, error) {
	return found(c.crds.CustomResourceDefinitions().Get(ctx, name, metav1.GetOptions{}))(name)
}

// CRDAndSize is [Client.CRD], with the CRD's size as JSON.
func (c *Client) CRDAndSize(ctx context.Context, name string) (*CRD, int, error) {
	var crd CRD
	result := c.crds.RESTClient().Get().Resource(crdResource.Resource).Name(name).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	data, _ := result.Raw() // Into returns its error
	whole, err := found(&crd, result.Into(&crd))(name)
	return whole, len(data), err
}

// found turns the reply to the get of a CRD into nil if there is none.
func found[T any](object *T, err error) func(name string) (*T, error) {
	return func(name string) (*T, error) {
		switch {
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, naming(err, "get", "the CRD "+name)
		}
		return object, nil
	}
}

func metadataOf(object *metav1.PartialObjectMetadata, err error) (*metav1.ObjectMeta, error) {
	if err != nil {
		return nil, err
	}
	return &object.ObjectMeta, nil
}

func patchOptions(dryRun bool) metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: FieldManager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

// ApplyCRD is a forced server-side apply. It returns what the server stored.
func (c *Client) ApplyCRD(ctx context.Context, name string, manifest []byte, creating, dryRun bool) (*CRD, error) {
	options := patchOptions(dryRun)
	// For an apply, validation only parses the body a second time to find repeated keys, and
	// a manifest has none. Unknown fields are refused either way.
	options.Force, options.FieldValidation = ptr.To(true), metav1.FieldValidationIgnore
	verbs := "patch"
	if creating {
		verbs = "create and patch"
	}
	stored, err := c.crds.CustomResourceDefinitions().Patch(ctx, name, types.ApplyYAMLPatchType, manifest, options)
	return stored, naming(err, verbs, "the CRD "+name)
}

// MetadataPatch is the metadata of a merge patch. With a ResourceVersion, it holds only for that
// revision. A nil annotation is removed.
type MetadataPatch struct {
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	OwnerReferences []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
}

// PatchCRDMetadata returns the metadata that the patch leaves.
func (c *Client) PatchCRDMetadata(ctx context.Context, name string, patch MetadataPatch) (*metav1.ObjectMeta, error) {
	return patchCRD(ctx, c, name, types.MergePatchType, map[string]MetadataPatch{"metadata": patch}, patchOptions(false))
}

// SetStoredVersions replaces status.storedVersions of that revision of a CRD.
func (c *Client) SetStoredVersions(ctx context.Context, crd *metav1.ObjectMeta, versions []string) error {
	_, err := patchCRD(ctx, c, crd.Name, types.JSONPatchType, guarded(crd, Operation{"add", "/status/storedVersions", versions}), patchOptions(false), "status")
	return err
}

// TrySpec asks, as a dry run, whether a CRD's spec could be replaced.
func (c *Client) TrySpec(ctx context.Context, name string, spec apiextensionsv1.CustomResourceDefinitionSpec) error {
	_, err := patchCRD(ctx, c, name, types.JSONPatchType, []Operation{{"replace", "/spec", spec}}, patchOptions(true))
	return err
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// guarded makes a JSON patch hold for one revision. A failed "test" would be reported as an
// invalid patch, and this is reported as a conflict.
func guarded(crd *metav1.ObjectMeta, operations ...Operation) []Operation {
	return append([]Operation{{"replace", "/metadata/resourceVersion", crd.ResourceVersion}}, operations...)
}

// PatchCRD changes that revision of a CRD, and no other, under a field manager's name.
func (c *Client) PatchCRD(ctx context.Context, crd *metav1.ObjectMeta, manager string, operations ...Operation) (*metav1.ObjectMeta, error) {
	revision, err := patchCRD(ctx, c, crd.Name, types.JSONPatchType, guarded(crd, operations...), metav1.PatchOptions{FieldManager: manager})
	// The server applies a patch before it compares revisions. So one that no longer fits the CRD
	// is called invalid, although it only lost a race.
	if apierrors.IsInvalid(err) {
		now, readErr := c.CRDMetadata(ctx, crd.Name)
		if readErr != nil {
			return nil, readErr
		}
		if now == nil || now.ResourceVersion != crd.ResourceVersion {
			return nil, Stale(crd.Name, "it has changed since it was read")
		}
	}
	return revision, err
}

// Stale returns an error for which [IsStale] is true.
func Stale(name, why string) error {
	return apierrors.NewConflict(crdResource.GroupResource(), name, errors.New(why))
}

func patchCRD[T any](ctx context.Context, c *Client, name string, patchType types.PatchType, patch T, options metav1.PatchOptions, subresource ...string) (*metav1.ObjectMeta, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	what := "the CRD " + name
	if len(subresource) > 0 {
		what = "the status of " + what
	}
	revision, err := metadataOf(c.metadata.Resource(crdResource).Patch(ctx, name, patchType, data, options, subresource...))
	return revision, naming(err, "patch", what)
}

// DeleteCRD deletes that revision of a CRD, and no other.
func (c *Client) DeleteCRD(ctx context.Context, crd *metav1.ObjectMeta) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &crd.UID, ResourceVersion: &crd.ResourceVersion}}
	return naming(c.metadata.Resource(crdResource).Delete(ctx, crd.Name, options), "delete", "the CRD "+crd.Name)
}

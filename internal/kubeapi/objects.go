package kubeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
)

// PageSize is the most objects that one request lists.
const PageSize = 250

// A busy server may not decode a full page of large objects within its time limit, and the client
// holds a page in memory. So the first page is small, and each later one is sized by the one before.
const (
	firstPageSize = 4
	timePerPage   = 5 * time.Second
	bytesPerPage  = 512 << 10
)

// Objects lists a resource's objects in all namespaces, as they are now and not as a cache has
// them. The label selector may be empty. An error ends it.
func (c *Client) Objects(ctx context.Context, resource schema.GroupVersionResource, labels string) iter.Seq2[*unstructured.Unstructured, error] {
	return paged[*unstructured.Unstructured](ctx, metav1.ListOptions{LabelSelector: labels}, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		list, err := c.dynamic.Resource(resource).List(c.listing(ctx, resource), options)
		return list, naming(err, "list", resource.GroupResource().String())
	})
}

// Metadata is [Client.Objects] for the objects' metadata alone.
func (c *Client) Metadata(ctx context.Context, resource schema.GroupVersionResource) iter.Seq2[*metav1.PartialObjectMetadata, error] {
	return paged[*metav1.PartialObjectMetadata](ctx, metav1.ListOptions{}, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.listMetadata(ctx, resource, options)
	})
}

// Each calls visit for each object of a resource, as a type of the caller's.
func Each[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, labels string, visit func(T)) error {
	for object, err := range c.Objects(ctx, resource, labels) {
		var typed T
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
		}
		if err != nil {
			return err
		}
		visit(typed)
	}
	return nil
}

func (c *Client) listMetadata(ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	list, err := c.metadata.Resource(resource).List(c.listing(ctx, resource), options)
	// client-go takes any JSON object for a list, which would read as "no objects".
	if err == nil && list.ResourceVersion == "" && len(list.Items) == 0 {
		err = errors.New("the reply is not an API server's list; check the kubeconfig")
	}
	return list, naming(err, "list", resource.GroupResource().String())
}

// listing bounds the retries of a list of objects. They must outlast a starting server's pauses of
// 5 seconds, and a kind whose conversion webhook is down fails for good.
func (c *Client) listing(ctx context.Context, resource schema.GroupVersionResource) context.Context {
	if resource == crdResource {
		return ctx
	}
	return withTerms(ctx, func(t *terms) { t.patience = cmp.Or(t.patience, 15*c.throttle.limits.MaxBackoff) })
}

func paged[T runtime.Object](ctx context.Context, options metav1.ListOptions, list pager.ListPageFunc) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		size := float64(firstPageSize)
		ctx := withTerms(ctx, func(t *terms) {
			t.replied = func(bytes int, latency time.Duration) {
				size = max(1, min(PageSize, size*float64(timePerPage)/float64(latency+1), size*bytesPerPage/float64(bytes+1)))
			}
		})
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.Limit = int64(size)
			page, err := list(ctx, options)
			// If the list has expired, the server says how to go on from the same place in the present state.
			var status apierrors.APIStatus
			if apierrors.IsResourceExpired(err) && errors.As(err, &status) && status.Status().Continue != "" {
				options.Continue = status.Status().Continue
				return list(ctx, options)
			}
			return page, err
		})
		pages.PageBufferSize = 0
		errStopped := errors.New("the caller has seen enough")
		err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
			if item, _ := object.(T); !yield(item, nil) { // a list's items have the type that its client returns
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			var none T
			yield(none, err)
		}
	}
}

// First returns the metadata of one of a resource's objects. It returns nil only if there are none.
func (c *Client) First(ctx context.Context, resource schema.GroupVersionResource) (*metav1.PartialObjectMetadata, error) {
	list, err := c.listMetadata(ctx, resource, metav1.ListOptions{Limit: 1})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// Named returns an object, or nil. It takes the right to list, and not that to get.
func (c *Client) Named(ctx context.Context, resource schema.GroupVersionResource, object metav1.Object) (*unstructured.Unstructured, error) {
	only := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", object.GetName()).String()}
	list, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).List(c.listing(ctx, resource), only)
	if err != nil || len(list.Items) == 0 {
		return nil, naming(err, "list", resource.GroupResource().String())
	}
	return &list.Items[0], nil
}

// Count returns how many objects a resource has, in all namespaces. It reads one of them, unless
// the server does not say how many remain.
func (c *Client) Count(ctx context.Context, resource schema.GroupVersionResource) (count int64, err error) {
	list, err := c.listMetadata(c.Briefly(ctx), resource, metav1.ListOptions{Limit: 1})
	switch {
	case err != nil:
		return 0, err
	case list.Continue == "":
		return int64(len(list.Items)), nil
	case list.RemainingItemCount != nil:
		return int64(len(list.Items)) + *list.RemainingItemCount, nil
	}
	for _, err := range c.Metadata(ctx, resource) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

// PatchObject patches an object's metadata, and returns it as it is then, or nil if the object is
// gone. Even an empty patch has the server store the object again, if the stored bytes would differ.
func (c *Client) PatchObject(ctx context.Context, resource schema.GroupVersionResource, object metav1.Object, patch MetadataPatch, dryRun bool) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(map[string]MetadataPatch{"metadata": patch})
	if err != nil {
		return nil, err
	}
	patched, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, data, patchOptions(dryRun))
	// Only a 404 that names the object means that it is gone. A missing namespace or kind says nothing of it.
	var status apierrors.APIStatus
	if apierrors.IsNotFound(err) && errors.As(err, &status) {
		if details := status.Status().Details; details != nil && details.Name == object.GetName() && details.Group == resource.Group {
			return nil, nil
		}
	}
	return patched, naming(err, "patch", resource.GroupResource().String())
}

// TryApply applies an object as a dry run.
func (c *Client) TryApply(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	options := metav1.ApplyOptions{FieldManager: FieldManager, DryRun: []string{metav1.DryRunAll}}
	_, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), object, options)
	return err
}

// TryGet reads an object from storage, past the server's cache, and returns only how that went.
func (c *Client) TryGet(ctx context.Context, resource schema.GroupVersionResource, object metav1.Object) error {
	_, err := c.metadata.Resource(resource).Namespace(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	return err
}

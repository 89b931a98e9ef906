package ctrlgate

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// PrepareFake is [Prepare] for controller-runtime's fake client, in a unit test. While served, a
// client from package discoverytest, lacks a kind of the groups, that kind reads as empty and refuses
// a create. The fake keeps the kind's objects, and they show again if the kind returns.
func PrepareFake(fake client.WithWatch, served discovery.Client, groups ...string) client.WithWatch {
	f := fakeKinds{apis.NewReader(served), fake.Scheme(), groups}
	return interceptor.NewClient(fake, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
			return f.call(ctx, object, notFound(key.Name), func() error { return c.Get(ctx, key, object, opts...) })
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			empty := func(schema.GroupVersionKind) error { return meta.SetList(list, nil) }
			return f.call(ctx, list, empty, func() error { return c.List(ctx, list, opts...) })
		},
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
			return f.call(ctx, object, absent.Refusal, func() error { return c.Create(ctx, object, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, object runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return f.call(ctx, applied(object), absent.Refusal, func() error { return c.Apply(ctx, object, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.UpdateOption) error {
			return f.call(ctx, object, notFound(object.GetName()), func() error { return c.Update(ctx, object, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			ifAbsent := notFound(object.GetName())
			if patch.Type() == types.ApplyPatchType {
				ifAbsent = absent.Refusal
			}
			return f.call(ctx, object, ifAbsent, func() error { return c.Patch(ctx, object, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.DeleteOption) error {
			return f.call(ctx, object, notFound(object.GetName()), func() error { return c.Delete(ctx, object, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, name string, object client.Object, opts ...client.SubResourceUpdateOption) error {
			return f.call(ctx, object, notFound(object.GetName()), func() error { return c.SubResource(name).Update(ctx, object, opts...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, name string, object client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			return f.call(ctx, object, notFound(object.GetName()), func() error { return c.SubResource(name).Patch(ctx, object, patch, opts...) })
		},
	})
}

type fakeKinds struct {
	served *apis.Reader
	scheme *runtime.Scheme
	groups []string
}

func (f fakeKinds) call(ctx context.Context, object runtime.Object, ifAbsent func(schema.GroupVersionKind) error, otherwise func() error) error {
	key, err := keyOf(object, f.scheme)
	if err != nil || !slices.Contains(f.groups, key.kind.Group) {
		return otherwise()
	}
	reading := f.served.Read(ctx, []schema.GroupVersionKind{key.kind})
	elsewhere, err := reading.Resources(key.kind.GroupKind())
	switch {
	case servedIn(reading)(key.kind):
		return otherwise()
	case err != nil:
		return err
	case len(elsewhere) > 0:
		return missingIn(reading, key.kind)
	}
	return ifAbsent(key.kind)
}

func notFound(name string) func(schema.GroupVersionKind) error {
	return func(kind schema.GroupVersionKind) error {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, name)
	}
}

// applied has no kind if the configuration has none, which the fake then reports.
func applied(configuration runtime.ApplyConfiguration) runtime.Object {
	object := &metav1.PartialObjectMetadata{}
	if body, err := json.Marshal(configuration); err == nil {
		_ = json.Unmarshal(body, object)
	}
	return object
}

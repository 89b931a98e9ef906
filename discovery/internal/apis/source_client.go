package apis

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
)

// Only the newest client-go has these methods, so its own interfaces cannot be named here.
type (
	resourcesWithContext interface {
		ServerResourcesForGroupVersionWithContext(ctx context.Context, groupVersion string) (*metav1.APIResourceList, error)
	}
	groupsWithContext interface {
		ServerGroupsWithContext(ctx context.Context) (*metav1.APIGroupList, error)
	}
)

// clientSource reads through the methods of a Client that has no REST client: mostly, a fake.
type clientSource struct{ client Client }

func (s clientSource) read(ctx context.Context, kinds []schema.GroupVersionKind) *snapshot {
	if cached, ok := s.client.(interface{ Invalidate() }); ok {
		cached.Invalidate()
	}
	return readEach(ctx, kinds, s.resources, s.groups)
}

func (s clientSource) resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	list, err := callOrCancel(ctx, func() (*metav1.APIResourceList, error) {
		if client, ok := s.client.(resourcesWithContext); ok {
			return client.ServerResourcesForGroupVersionWithContext(ctx, gv.String())
		}
		return s.client.ServerResourcesForGroupVersion(gv.String())
	})
	switch {
	case errors.Is(err, memory.ErrCacheNotFound): // the cache's word for 404
		return nil, nil
	case err != nil || list == nil:
		return nil, err
	}
	return list.APIResources, nil
}

func (s clientSource) groups(ctx context.Context) []metav1.APIGroup {
	list, err := callOrCancel(ctx, func() (*metav1.APIGroupList, error) {
		if client, ok := s.client.(groupsWithContext); ok {
			return client.ServerGroupsWithContext(ctx)
		}
		return s.client.ServerGroups()
	})
	if err != nil || list == nil {
		return nil
	}
	return list.Groups
}

// callOrCancel returns when the context ends, even if call does not look at it.
func callOrCancel[T any](ctx context.Context, call func() (*T, error)) (*T, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var (
		value *T
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

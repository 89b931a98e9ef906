package apis

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

const parallelRequests = 16

type resourceLister func(context.Context, schema.GroupVersion) ([]metav1.APIResource, error)

// readEach asks for each group-version of the kinds. For an absent kind it then asks for the
// other versions of its group, in which the kind may be served.
func readEach(ctx context.Context, kinds []schema.GroupVersionKind, list resourceLister, groups func(context.Context) []metav1.APIGroup) *snapshot {
	s := newSnapshot()
	s.asked = sets.New[schema.GroupVersion]()
	wanted := sets.New[schema.GroupVersion]()
	for _, kind := range kinds {
		wanted.Insert(kind.GroupVersion())
	}
	s.fill(ctx, wanted, list)

	groupsWithAbsentKinds := sets.New[string]()
	for _, kind := range kinds {
		if len(s.resources[kind]) == 0 && s.failed[kind.GroupVersion()] == nil {
			groupsWithAbsentKinds.Insert(kind.Group)
		}
	}
	if len(groupsWithAbsentKinds) == 0 {
		return s
	}
	others := sets.New[schema.GroupVersion]()
	for _, group := range groups(ctx) {
		if groupsWithAbsentKinds.Has(group.Name) {
			for _, version := range group.Versions {
				others.Insert(schema.GroupVersion{Group: group.Name, Version: version.Version})
			}
		}
	}
	s.fill(ctx, others.Difference(wanted), list)
	return s
}

func (s *snapshot) fill(ctx context.Context, groupVersions sets.Set[schema.GroupVersion], list resourceLister) {
	var (
		mu       sync.Mutex
		requests errgroup.Group
	)
	requests.SetLimit(parallelRequests)
	for gv := range groupVersions {
		s.asked.Insert(gv)
		requests.Go(func() error {
			resources, err := list(ctx, gv)
			mu.Lock()
			defer mu.Unlock()
			if err != nil && !apierrors.IsNotFound(err) {
				s.failed[gv] = err
			}
			for _, resource := range resources {
				s.add(gv, resource)
			}
			return nil
		})
	}
	_ = requests.Wait() // each failure is in s.failed
}

package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/collision"
)

// Inventory is the metadata of the live CRDs. Nothing changes one.
type Inventory struct {
	CRDs map[string]*metav1.ObjectMeta
	// Listed is false if the list was forbidden. Then the CRDs of the catalog's API groups were read by name.
	Listed bool
	// Forbidden has the CRDs that could not be read, and Served those of them that discovery lists.
	Forbidden map[string]error
	Served    map[string]bool
	// CacheCurrent is true if the server's cache was seen to hold as many CRDs as its storage.
	CacheCurrent bool
	// Deleted has the CRDs that the cache had and storage had not.
	Deleted map[string]bool
}

// Has reports whether a CRD is known to be on the cluster.
func (inv Inventory) Has(name string) bool { return inv.CRDs[name] != nil || inv.Served[name] }

// Names returns the names of the CRDs that were read, sorted.
func (inv Inventory) Names() []string { return slices.Sorted(maps.Keys(inv.CRDs)) }

// Unread returns the names of the CRDs that are served and could not be read, sorted.
func (inv Inventory) Unread() []string { return slices.Sorted(maps.Keys(inv.Served)) }

// Inventory reads the CRDs from storage. Without the right to list them, it gets by name those that
// the caller needs, and those that discovery lists in the catalog's API groups.
func (r *Run) Inventory(ctx context.Context, needed []string) (Inventory, error) {
	items, err := r.API.ListCRDs(ctx, false)
	return r.inventoryOf(ctx, items, err, needed)
}

// QuickInventory reads the server's cache, which may miss a recent edit. That is safe for a caller
// whose writes are guarded. It counts the CRDs in storage at the same time, and reads those if the
// numbers differ: on a server that lags, nothing else would show that a CRD was deleted.
func (r *Run) QuickInventory(ctx context.Context, needed []string) (Inventory, error) {
	var stored int64
	var countErr error
	var counting sync.WaitGroup
	counting.Go(func() { stored, countErr = r.API.CountCRDs(ctx) })
	cached, err := r.API.ListCRDs(ctx, true)
	counting.Wait()
	if current := countErr == nil && stored == int64(len(cached)); current || err != nil {
		inv, err := r.inventoryOf(ctx, cached, err, needed)
		inv.CacheCurrent = inv.Listed
		return inv, err
	}
	inv, err := r.Inventory(ctx, needed)
	inv.Deleted = map[string]bool{}
	for i := range cached {
		inv.Deleted[cached[i].Name] = inv.CRDs[cached[i].Name] == nil
	}
	return inv, err
}

func (r *Run) inventoryOf(ctx context.Context, items []metav1.PartialObjectMetadata, listErr error, needed []string) (Inventory, error) {
	inv := Inventory{CRDs: make(map[string]*metav1.ObjectMeta, len(items)), Listed: listErr == nil, Forbidden: map[string]error{}, Served: map[string]bool{}}
	for i := range items {
		inv.CRDs[items[i].Name] = &items[i].ObjectMeta
	}
	if listErr == nil {
		return inv, nil
	}
	if !apierrors.IsForbidden(listErr) || r.Catalog == nil {
		return inv, fmt.Errorf("reading the cluster's CRDs: %w", listErr)
	}
	served, _, err := r.Resources(ctx)
	if err != nil {
		return inv, err
	}
	groups := map[string]bool{}
	for _, name := range r.Catalog.Names() {
		groups[GroupOf(name)] = true
	}
	names := slices.Clone(needed)
	for name, resource := range served {
		if groups[resource.Group] {
			names, inv.Served[name] = append(names, name), true
		}
	}
	return r.Reread(ctx, inv, names)
}

// Reread returns an inventory that has these CRDs as storage has them now.
func (r *Run) Reread(ctx context.Context, old Inventory, names []string) (Inventory, error) {
	type read struct {
		crd       *metav1.ObjectMeta
		forbidden error
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	reads, err := Map(ctx, r, names, func(ctx context.Context, name string) (read, error) {
		crd, err := r.API.CRDMetadata(r.About(ctx, name), name)
		if apierrors.IsForbidden(err) {
			return read{forbidden: err}, nil
		}
		return read{crd: crd}, err
	})
	if err != nil {
		return old, fmt.Errorf("reading the cluster's CRDs: %w", err)
	}
	inv := old
	inv.CRDs, inv.Forbidden, inv.Served = maps.Clone(old.CRDs), maps.Clone(old.Forbidden), maps.Clone(old.Served)
	for i, name := range names {
		delete(inv.CRDs, name)
		if reads[i].forbidden != nil {
			inv.Forbidden[name] = reads[i].forbidden
			continue
		}
		delete(inv.Forbidden, name)
		delete(inv.Served, name)
		if reads[i].crd != nil {
			inv.CRDs[name] = reads[i].crd
		}
	}
	return inv, nil
}

// GroupOf returns the API group in a CRD's name.
func GroupOf(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

// Resource is what discovery lists of a resource, in the version that the server prefers.
type Resource struct {
	collision.Resource
	Version string
	Verbs   []string
}

// GVR returns the resource as client-go names it.
func (r Resource) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Names.Plural}
}

// Resources returns what discovery lists, by full name, and a finding if some API groups do not answer.
func (r *Run) Resources(ctx context.Context) (map[string]Resource, []catalog.Finding, error) {
	var findings []catalog.Finding
	lists, err := r.API.Resources(ctx)
	if discovery.IsGroupDiscoveryFailedError(err) && ctx.Err() == nil {
		findings = append(findings, report.Findingf(catalog.Info, catalog.RuleSkipped, "not every API group was checked: %v", err))
	} else if err != nil {
		return nil, nil, fmt.Errorf("reading what the cluster serves: %w", err)
	}
	resources := map[string]Resource{}
	for _, list := range slices.Backward(lists) {
		gv, _ := schema.ParseGroupVersion(list.GroupVersion) // a server's are well formed
		for _, served := range list.APIResources {
			// Discovery has no list kind. The server's default is nearly always the one.
			resource := collision.Resource{Group: gv.Group, Names: apiextensionsv1.CustomResourceDefinitionNames{
				Plural: served.Name, Singular: served.SingularName, ShortNames: served.ShortNames, Kind: served.Kind, ListKind: served.Kind + "List",
			}}
			if !strings.Contains(served.Name, "/") {
				resources[resource.FullName()] = Resource{resource, gv.Version, served.Verbs}
			}
		}
	}
	return resources, findings, nil
}

// Claims returns the names that resources would claim once these CRDs of the catalog are written.
func Claims(served map[string]Resource, cat *catalog.Catalog, written []string) []collision.Resource {
	claims := map[string]collision.Resource{}
	for name, resource := range served {
		claims[name] = resource.Resource
	}
	for _, name := range written {
		crd, _ := cat.CRD(name)
		claims[name] = collision.Resource{Group: crd.Group, Names: crd.Names}
	}
	return slices.Collect(maps.Values(claims))
}

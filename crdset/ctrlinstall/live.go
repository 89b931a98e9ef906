package ctrlinstall

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/demand"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

type crdMetadata = metav1.PartialObjectMetadata

// liveCRDs knows which CRDs the cluster has. It only says what to look at: package crdset reads a
// CRD for itself before it judges, writes or removes it.
type liveCRDs struct {
	catalog  *catalog.Catalog
	informer toolscache.SharedIndexInformer
	checker  *discovery.Checker
	// unwatched is true once the informer has failed, as it does without the right to list CRDs.
	unwatched atomic.Bool

	mu sync.Mutex
	// last has the last state of each of the catalog's CRDs that the informer has seen, deleted or not.
	last map[string]*crdMetadata
	// creating counts the installs that are creating each CRD.
	creating map[string]int
}

func newLiveCRDs(cat *catalog.Catalog, config *rest.Config, httpClient *http.Client, client metadata.Interface) (*liveCRDs, error) {
	discoveryClient, err := clientdiscovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	crds := client.Resource(demand.CRDResource)
	l := &liveCRDs{
		catalog: cat, informer: newInformer(&crdMetadata{}, crds.List, crds.Watch), checker: discovery.NewChecker(discoveryClient),
		last: map[string]*crdMetadata{}, creating: map[string]int{},
	}
	return l, l.informer.SetTransform(dropBulk)
}

// dropBulk saves memory: kubectl's last-applied annotation holds a CRD's whole schema.
func dropBulk(object any) (any, error) {
	if crd, ok := object.(*crdMetadata); ok {
		crd.ManagedFields = nil
		maps.DeleteFunc(crd.Annotations, func(key, _ string) bool { return key == "kubectl.kubernetes.io/last-applied-configuration" })
	}
	return object, nil
}

func (r *reconciler) watchCRDs(ctx context.Context) {
	runInformer(ctx, r.crds.informer, watchHandler[*crdMetadata]{
		changed: r.noteCRDChange,
		synced:  func() { r.enqueue(taskCreate, taskUpgrade, taskPrune) },
		failed: func(err error) {
			r.log.V(1).Info("Cannot watch CRDs; polling instead", "reason", err.Error())
			r.crds.unwatched.Store(true)
			r.enqueue(taskCreate, taskUpgrade)
		},
	})
}

func (r *reconciler) noteCRDChange(crd *crdMetadata, isNew bool) {
	if crd.Name == selectionResource.GroupResource().String() {
		r.enqueue(taskKind)
	}
	if _, known := r.catalog.CRD(crd.Name); !known && !r.owns(crd) {
		return
	}
	r.crds.mu.Lock()
	r.crds.last[crd.Name] = crd
	ownDoing := r.crds.creating[crd.Name] > 0 && crd.DeletionTimestamp == nil
	r.crds.mu.Unlock()
	if isNew {
		if !r.claims.Load().has(crd.Name) {
			r.pruning.spare([]string{crd.Name}, r.clock.Now()) // another replica may have brought it for a write
		}
		r.enqueue(taskPrune)
	}
	if ownDoing {
		return
	}
	if isNew {
		r.verdicts.doubtAbsence(crd.Name)
	}
	r.enqueue(taskCreate, taskUpgrade)
}

// noteDiscoveryChange stands in for the watch of an operator that may not watch CRDs.
func (r *reconciler) noteDiscoveryChange(schema.GroupKind) {
	if !r.crds.informer.HasSynced() {
		r.enqueue(taskCreate, taskUpgrade)
	}
}

func (r *reconciler) owns(crd *crdMetadata) bool {
	return crd.Labels[definition.OwnerLabel] == r.catalog.Name()
}

// listed returns the CRDs that the informer has, by name.
func (l *liveCRDs) listed() map[string]*crdMetadata {
	crds := map[string]*crdMetadata{}
	for _, item := range l.informer.GetStore().List() {
		crd := item.(*crdMetadata)
		crds[crd.Name] = crd
	}
	return crds
}

// present returns the cluster's CRDs by name. Without the informer, it makes up those of the
// catalog from discovery. It returns nil, and no error, while the informer is making its first list.
func (l *liveCRDs) present(ctx context.Context) (map[string]*crdMetadata, error) {
	if l.informer.HasSynced() {
		return l.listed(), nil
	}
	if !l.unwatched.Load() {
		return nil, nil
	}
	served, err := l.served(ctx)
	crds := map[string]*crdMetadata{}
	for _, name := range served {
		crds[name] = &crdMetadata{}
	}
	return crds, err
}

// served returns the name of the CRD of each version of the catalog that discovery lists.
func (l *liveCRDs) served(ctx context.Context) (map[schema.GroupVersionKind]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	names := versionsOf(l.catalog)
	for _, result := range l.checker.Check(ctx, slices.Collect(maps.Keys(names))...) {
		switch result.State {
		case discovery.Unknown:
			return nil, fmt.Errorf("asking discovery: %w", result.Err)
		case discovery.Absent:
			delete(names, result.Kind)
		}
	}
	return names, nil
}

// lastSeen returns nil for a CRD that the informer has never seen.
func (l *liveCRDs) lastSeen(name string) *crdMetadata {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last[name]
}

// whileCreating marks CRDs as being created by this process, until the result is called. Their
// changes then start no other work, which would only repeat that install's requests.
func (l *liveCRDs) whileCreating(names []string) (done func()) {
	add := func(n int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, name := range names {
			l.creating[name] += n
		}
	}
	add(1)
	return func() { add(-1) }
}

func (l *liveCRDs) isCreating(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.creating[name] > 0
}

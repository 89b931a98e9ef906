package install

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// mode is what a run is for.
type mode int

const (
	installing mode = iota
	previewing
	verifying
)

// snapshot is what metadata and discovery say of the cluster. No phase changes one.
type snapshot struct {
	set       *catalog.Set
	overrides catalog.Overrides
	live      run.Inventory
	// scope is the set, the CRDs that the catalog installed earlier, and what those require.
	scope   *graph.Graph
	targets []target // in the order of scope's names
	// served has the set's kinds, and those that its CRDs need.
	served map[schema.GroupVersionKind]discovery.Result
	// reread is true if the run has seen the cluster change since its first snapshot.
	reread bool
}

// target is a CRD in a run's scope, as the catalog wants it.
type target struct {
	name     string
	want     decision.Wanted
	needs    []schema.GroupVersionKind
	selected bool
	// required is true if the run cannot do without it: it is selected, or required by one that is.
	required bool
	// keptOnly is true if it is here only because the catalog installed it earlier.
	keptOnly bool
}

func read(ctx context.Context, r *run.Run, set *catalog.Set, inventory func(context.Context, []string) (run.Inventory, error)) (snapshot, error) {
	snap := snapshot{set: set, overrides: set.Selection().Overrides, served: map[schema.GroupVersionKind]discovery.Result{}}
	var selected []target
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { snap.live, listErr = inventory(ctx, set.Names()) })
	for _, name := range set.Names() {
		t, err := newTarget(r, set, snap.overrides, name)
		if err != nil {
			listing.Wait()
			return snap, err
		}
		selected = append(selected, t)
	}
	snap.lookUp(ctx, r, selected)
	listing.Wait()
	if listErr != nil {
		return snap, listErr
	}
	others, err := snap.widen(ctx, r)
	snap.lookUp(ctx, r, others)
	snap.targets = slices.Concat(selected, others)
	slices.SortFunc(snap.targets, func(a, b target) int { return cmp.Compare(a.name, b.name) })
	return snap, cmp.Or(err, context.Cause(ctx))
}

// widen sets the scope, and returns its targets that are outside the set.
func (snap *snapshot) widen(ctx context.Context, r *run.Run) (others []target, err error) {
	kept := map[string]bool{}
	for _, name := range r.Catalog.Names() {
		// One that the user is deleting is not brought back. One that cannot be read may be the catalog's.
		crd := snap.live.CRDs[name]
		if !r.Options.SelectedOnly && !snap.set.Has(name) && (r.Owns(crd) && crd.DeletionTimestamp == nil || snap.live.Served[name]) {
			kept[name] = true
		}
	}
	if snap.scope, err = snap.set.GraphWith(slices.Sorted(maps.Keys(kept))...); err != nil {
		return nil, err
	}
	var unread []string
	for _, name := range snap.scope.Names() {
		if snap.set.Has(name) {
			continue
		}
		t, err := newTarget(r, snap.set, snap.overrides, name)
		if err != nil {
			return nil, err
		}
		t.keptOnly = kept[name]
		others = append(others, t)
		if !snap.live.Listed && !snap.live.Has(name) {
			unread = append(unread, name)
		}
	}
	if len(unread) > 0 {
		snap.live, err = r.Reread(ctx, snap.live, unread)
	}
	return others, err
}

// lookUp asks discovery, in one request, about the targets' kinds and those that they need.
func (snap *snapshot) lookUp(ctx context.Context, r *run.Run, targets []target) {
	var kinds []schema.GroupVersionKind
	for _, t := range targets {
		kinds = append(append(kinds, t.needs...), t.want.Served()...)
	}
	for _, result := range r.Checker.Check(ctx, kinds...) {
		snap.served[result.Kind] = result
	}
}

// reread returns a snapshot that has these CRDs as they are now, and their targets.
func reread(ctx context.Context, r *run.Run, snap snapshot, names []string) (snapshot, []target, error) {
	live, err := r.Reread(ctx, snap.live, names)
	snap.live, snap.reread = live, true
	return snap, slices.DeleteFunc(slices.Clone(snap.targets), func(t target) bool { return !slices.Contains(names, t.name) }), err
}

func newTarget(r *run.Run, set *catalog.Set, o catalog.Overrides, name string) (target, error) {
	shipped, err := set.Manifest(name)
	if err != nil {
		return target{}, err
	}
	crd, _ := r.Catalog.CRD(name)
	var versions []string
	for _, kind := range r.Options.RequiredKinds {
		if kind.Group == crd.Group && kind.Kind == crd.Names.Kind && kind.Version != "" && !slices.Contains(versions, kind.Version) {
			versions = append(versions, kind.Version)
		}
	}
	manifest := definition.Manifest(shipped)
	if len(versions) > 0 {
		manifest = manifest.WithVersions(versions...)
	}
	return target{name: name, needs: crd.Needs, selected: set.Has(name), required: set.Required(name), want: decision.Wanted{
		Manifest: manifest, Catalog: r.Catalog.Name(), Version: r.Catalog.Version(), ChangedIn: crd.ChangedIn, Retired: crd.Retired,
		Clear: o.Clear, NewestOnly: o.Versions == catalog.NewestVersions, Installation: r.Options.Installation, RequiredVersions: versions,
		Overrides: definition.Overrides{
			ServiceNamespace: o.WebhookService.Namespace, ServiceName: o.WebhookService.Name, ServicePort: o.WebhookService.Port,
			WebhookURL: o.WebhookURL, InjectCAFrom: o.InjectCAFrom, CABundle: o.CABundle, Labels: o.Labels, Annotations: o.Annotations,
		},
	}}, nil
}

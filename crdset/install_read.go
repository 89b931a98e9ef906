package crdset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// installer is a run of Install, Plan or Verify.
type installer struct {
	*run
	set *catalog.Set
	// verifying is true for Verify, to which a write that may change nothing is no drift.
	verifying bool

	live *inventory
	// scope is the set, the CRDs that the catalog installed earlier, and what those require.
	scope   *graph.Graph
	targets []*target // in the order of scope's names
	byName  map[string]*target
	served  map[schema.GroupVersionKind]discovery.Result

	// sending is shared by ordinary writes. One that rests on a look at the objects holds it
	// alone, so that it queues behind none of them after the look.
	sending sync.RWMutex
	// readingBack bounds how many schemas are in memory while stored CRDs are checked.
	readingBack chan struct{}
}

func execute(ctx context.Context, config *rest.Config, set *catalog.Set, opts []Option, work func(*installer) error) (*Report, error) {
	return reported(ctx, config, catalogOf(set), opts, func(r *run) error {
		return work(&installer{run: r, set: set, readingBack: make(chan struct{}, r.options.limits.Concurrency)})
	})
}

// read learns what the cluster has, from metadata and discovery alone.
func (r *installer) read(ctx context.Context, from readFrom) error {
	live, err := r.inventory(ctx, from, r.set.Names())
	if err != nil {
		return err
	}
	if !live.listed {
		r.warnf("not allowed to list CRDs, so the catalog's CRDs outside the selection are unknown, and are not upgraded")
	}
	r.live = live
	if err := r.chooseTargets(); err != nil {
		return err
	}
	return r.readDiscovery(ctx)
}

func (r *installer) chooseTargets() error {
	names := r.set.Names()
	for name, crd := range r.live.crds {
		// One that the user is deleting is not brought back.
		if _, known := r.catalog.CRD(name); known && r.owns(crd) && crd.DeletionTimestamp == nil {
			names = append(names, name)
		}
	}
	scope, err := r.withRequirements(names)
	if err != nil {
		return err
	}
	o := r.set.Selection().Overrides
	overrides := definition.Overrides{
		ServiceNamespace: o.WebhookService.Namespace, ServiceName: o.WebhookService.Name, ServicePort: o.WebhookService.Port,
		WebhookURL: o.WebhookURL, InjectCAFrom: o.InjectCAFrom, Labels: o.Labels, Annotations: o.Annotations,
	}
	r.scope, r.byName = scope, map[string]*target{}
	slices.Sort(names)
	for _, name := range scope.Names() {
		manifest, err := r.set.Manifest(name)
		if err != nil {
			return err
		}
		crd, _ := r.catalog.CRD(name)
		selected := r.set.Has(name)
		_, named := slices.BinarySearch(names, name)
		t := &target{
			entry: r.newEntry(name, selected), required: r.set.Required(name), keptOnly: !selected && named,
			needs: crd.Needs, revision: r.live.crds[name],
			want: decision.Wanted{
				Manifest: definition.Manifest(manifest), Overrides: overrides, Kept: !selected,
				Catalog: r.catalog.Name(), Version: r.catalog.Version(), ChangedIn: crd.ChangedIn,
				RequiredVersions: r.requiredVersions(schema.GroupKind{Group: crd.Group, Kind: crd.Names.Kind}),
			},
		}
		r.targets, r.byName[name] = append(r.targets, t), t
	}
	return nil
}

// withRequirements returns the graph of the named CRDs and all that they require. As in the set,
// an inferred requirement gives way to an exclusion. A declared one stays, for blockExcluded.
func (r *installer) withRequirements(names []string) (*graph.Graph, error) {
	all, err := r.catalog.Graph().Closure(graph.Query{Include: names, NoRecommends: true})
	if err != nil {
		return nil, err
	}
	excluded, err := r.set.Match(r.set.Selection().Exclude...)
	if err != nil {
		return nil, err
	}
	excluded = slices.DeleteFunc(excluded, func(name string) bool {
		_, isRequirement := all.Via(name)
		return !isRequirement
	})
	for len(excluded) > 0 {
		set, err := r.catalog.Resolve(catalog.Selection{Include: r.kindTerms(names), Exclude: r.kindTerms(excluded), NoDefaults: true, NoRecommends: true})
		if err == nil {
			return set.Graph(), nil
		}
		var declared *graph.ExcludedError
		ok := errors.As(err, &declared)
		if !ok {
			return nil, err
		}
		excluded = slices.DeleteFunc(excluded, func(name string) bool { return name == declared.Chain[len(declared.Chain)-1].To })
	}
	return all.Graph(), nil
}

func (r *installer) kindTerms(names []string) []string {
	return terms.OfCRDs(names, func(name string) (group, kind string) {
		crd, _ := r.catalog.CRD(name)
		return crd.Group, crd.Names.Kind
	})
}

func (r *installer) requiredVersions(kind schema.GroupKind) (versions []string) {
	for _, required := range r.options.requiredKinds {
		if required.GroupKind() == kind && required.Version != "" && !slices.Contains(versions, required.Version) {
			versions = append(versions, required.Version)
		}
	}
	return versions
}

// readDiscovery asks, in one request, about the kinds that are needed, and about those that will
// be left alone.
func (r *installer) readDiscovery(ctx context.Context) error {
	var kinds []schema.GroupVersionKind
	needed := map[schema.GroupVersionKind]bool{}
	for _, t := range r.targets {
		for _, kind := range t.needs {
			kinds, needed[kind] = append(kinds, kind), true
		}
		if t.revision != nil && !decision.MayWrite(t.want, t.revision, r.policyFor(t.revision)) {
			kinds = append(kinds, t.want.ReliedOn()...)
		}
	}
	r.served = map[schema.GroupVersionKind]discovery.Result{}
	if len(kinds) == 0 {
		return nil
	}
	// A kind that stays Unknown is not an error here: it blocks only the CRDs that need it.
	_ = r.api.Retry(ctx, func(ctx context.Context) (unknown error) {
		for _, result := range r.checker.Check(ctx, kinds...) {
			r.served[result.Kind] = result
			if result.State == discovery.Unknown && needed[result.Kind] {
				unknown = fmt.Errorf("asking discovery: %w", result.Err)
			}
		}
		return unknown
	})
	return context.Cause(ctx)
}

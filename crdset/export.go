package crdset

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// Export returns a short selection whose closure is what the cluster has of the catalog,
// whoever installed it. If the conversion webhook lives elsewhere than the catalog says, the
// selection has the overrides that keep it there.
//
// The report's findings name each CRD that is missing from the cluster, though another requires it.
func Export(ctx context.Context, config *rest.Config, cat *catalog.Catalog, opts ...Option) (selection catalog.Selection, whole *Report, err error) {
	whole, err = reported(ctx, config, cat, run.Other, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		var findings []Finding
		selection, findings, err = export(ctx, r)
		return r.Report(nil, findings), err
	})
	return selection, whole, err
}

func export(ctx context.Context, r *run.Run) (selection catalog.Selection, findings []Finding, err error) {
	cat := r.Catalog
	live, err := r.Inventory(ctx, nil)
	if err != nil {
		return selection, nil, err
	}
	absent := func(name string) bool {
		return !live.Has(name) || live.CRDs[name] != nil && live.CRDs[name].DeletionTimestamp != nil
	}
	selection, err = cat.SelectionFor(slices.DeleteFunc(cat.Names(), absent))
	if err != nil {
		return catalog.Selection{}, nil, err
	}
	set, err := cat.Resolve(selection)
	if err != nil {
		return catalog.Selection{}, nil, err
	}
	for _, name := range set.Names() {
		if absent(name) {
			findings = append(findings, report.Warningf("%s is not on the cluster, but is in the closure: %s", name, set.Reason(name)))
		}
	}
	selection.Overrides, err = liveOverrides(ctx, r, set, slices.DeleteFunc(set.Names(), absent))
	if slices.ContainsFunc(set.Names(), func(name string) bool { return r.Owns(live.CRDs[name]) && decision.HasNewestOnly(live.CRDs[name]) }) {
		selection.Overrides.Versions = catalog.NewestVersions
	}
	return selection, findings, err
}

// liveOverrides reads the first CRD that has a webhook, since one override serves them all.
func liveOverrides(ctx context.Context, r *run.Run, set *catalog.Set, names []string) (o catalog.Overrides, err error) {
	for _, name := range names {
		manifest, err := set.Manifest(name)
		if err != nil {
			return o, err
		}
		shipped, err := definition.Manifest(manifest).Outline()
		if err != nil {
			return o, err
		}
		was := definition.WebhookAddress(shipped)
		if was == (definition.Address{}) {
			continue
		}
		live, err := r.API.CRD(ctx, name)
		if err != nil {
			return o, fmt.Errorf("reading the webhook of %s: %w", name, err)
		}
		switch at := definition.WebhookAddress(live); {
		case at.URL != "" && at != was:
			o.WebhookURL = at.URL
		case at.Name == "" || was.URL != "":
			continue // it says nothing of where a Service has moved
		case at != was:
			o.WebhookService = catalog.Service{Namespace: at.Namespace, Name: at.Name, Port: at.Port}
		}
		if from := live.Annotations[definition.InjectCAAnnotation]; from != shipped.Annotations[definition.InjectCAAnnotation] {
			o.InjectCAFrom = from
		}
		break
	}
	return o, nil
}

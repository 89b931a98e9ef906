package crdset

import (
	"context"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/collision"
)

// Lint checks the set's names against all that the cluster serves, built-in resources
// included. It adds to [catalog.Catalog.Lint], and needs only discovery.
func Lint(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) ([]catalog.Finding, error) {
	r, err := connect(ctx, config, catalogOf(set), opts)
	if err != nil {
		return nil, err
	}
	resources, err := r.servedResources(ctx)
	if err != nil {
		return nil, err
	}
	r.overlay(resources, set.Names())
	// Collisions among the set's own CRDs are the catalog's to report.
	withCluster := func(c collision.Collision) bool {
		return slices.ContainsFunc(c.FullNames, set.Has) && slices.ContainsFunc(c.FullNames, func(name string) bool { return !set.Has(name) })
	}
	var findings []catalog.Finding
	for _, c := range collision.WithinGroups(slices.Collect(maps.Values(resources))) {
		if withCluster(c) {
			findings = append(findings, catalog.Finding{Severity: catalog.Error, Code: catalog.RuleNameCollision, Where: "cluster", Message: c.Refusal()})
		}
	}
	for _, c := range collision.AcrossGroups(slices.Collect(maps.Values(resources))) {
		if withCluster(c) {
			findings = append(findings, catalog.Finding{Severity: catalog.Warning, Code: catalog.RuleAmbiguousName, Where: "cluster", Message: c.Ambiguity()})
		}
	}
	for _, f := range r.findings {
		findings = append(findings, catalog.Finding{Severity: catalog.Warning, Code: catalog.RuleSkipped, Where: "cluster", Message: f.Message})
	}
	return findings, nil
}

package crdset

import (
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/collision"
)

// Lint checks the set's names against all that the cluster serves, built-in resources
// included. It adds to [catalog.Catalog.Lint], and needs only discovery.
func Lint(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) ([]Finding, error) {
	whole, err := reported(ctx, config, catalogOf(set), run.Other, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		served, skipped, err := r.Resources(ctx)
		if err != nil {
			return &Report{}, err
		}
		findings := collisions(set, run.Claims(served, set.Catalog(), set.Names()))
		for _, f := range skipped {
			f.Severity, f.Where = Warning, "cluster"
			findings = append(findings, f)
		}
		return &Report{Findings: findings}, nil
	})
	return whole.Findings, err
}

func collisions(set *catalog.Set, claims []collision.Resource) (findings []Finding) {
	// Collisions among the set's own CRDs are the catalog's to report.
	withCluster := func(c collision.Collision) bool {
		return slices.ContainsFunc(c.FullNames, set.Has) && slices.ContainsFunc(c.FullNames, func(name string) bool { return !set.Has(name) })
	}
	for _, c := range collision.WithinGroups(claims) {
		if withCluster(c) {
			findings = append(findings, catalog.Finding{Severity: catalog.Error, Code: catalog.RuleNameCollision, Where: "cluster", Message: c.Refusal()})
		}
	}
	for _, c := range collision.AcrossGroups(claims) {
		if withCluster(c) {
			findings = append(findings, catalog.Finding{Severity: catalog.Warning, Code: catalog.RuleAmbiguousName, Where: "cluster", Message: c.Ambiguity()})
		}
	}
	return findings
}

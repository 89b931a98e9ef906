package install

import (
	"context"
	"path"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/referrers"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// judge puts the live objects, and what names their versions, to the replacement of live with next.
func (e examiner) judge(ctx context.Context, live, next *kubeapi.CRD, retired []string) upgrade {
	terms := e.server()
	terms.Retired, terms.Higher, terms.AllowDataLoss = retired, decision.IsLater(live, next), e.run.Options.Consent.AllowsDataLoss(live.Name)
	was, _ := apihelpers.GetCRDStorageVersion(live) // the server accepts no CRD without one
	is, _ := apihelpers.GetCRDStorageVersion(next)
	change := judge.Upgrade(live, next, terms)
	u := upgrade{changesSpec: true, changesStorage: was != is, verdict: e.servers.Judge(ctx, change, live)}
	if change.CanBlock() && e.mode == installing {
		u.lastLook = change
	}
	for _, v := range live.Spec.Versions {
		if v.Served && !apihelpers.HasServedCRDVersion(next, v.Name) && !report.Blocks(u.verdict.Findings) {
			u.verdict.Findings = append(u.verdict.Findings, e.strandedBy(ctx, live, v.Name, terms.AllowDataLoss)...)
		}
	}
	return u
}

// strandedBy returns what would break, outside the kind, if that version were no longer served.
func (e examiner) strandedBy(ctx context.Context, live *kubeapi.CRD, version string, allowed bool) (findings []catalog.Finding) {
	if object, err := e.run.AnyObject(e.run.API.Briefly(ctx), live); object == "" && err == nil {
		return nil
	}
	severity := catalog.Blocking
	if allowed {
		severity = catalog.Warning
	}
	kind := schema.GroupVersionKind{Group: live.Spec.Group, Version: version, Kind: live.Spec.Names.Kind}
	if dependents := e.referrers.Dependents()[kind]; len(dependents) > 0 {
		var names []string
		for _, d := range dependents {
			names = append(names, d.String())
		}
		findings = append(findings, report.Findingf(severity, report.CodeNeedsMigration,
			"the ownerReferences of %s name this version, so they would outlive their owner; migrate with this catalog first", report.SomeOf(names)))
	}
	if releases := e.referrers.HelmReleases()[kind]; len(releases) > 0 {
		findings = append(findings, report.Findingf(severity, report.CodeDataLoss,
			"the Helm release %s has an object in this version, and could no longer be upgraded; first upgrade it to a chart that uses another", report.SomeOf(releases)))
	}
	if clients := referrers.ClientsOf(&live.ObjectMeta)[version]; len(clients) > 0 {
		findings = append(findings, report.Findingf(catalog.Warning, "", "before the objects were migrated, %s wrote this version; "+
			"move those clients to another, with the manifests of their Helm releases and the ownerReferences that they set", strings.Join(clients, ", ")))
	}
	for i := range findings {
		findings[i].Version = version
	}
	return findings
}

// withVersionsInUse adds to a manifest of the newest versions those that the cluster cannot do without.
// Going from all versions to the newest adds none, unless a client has written one since its
// migration, so that the upgrade is blocked until the objects are migrated.
func withVersionsInUse(ctx context.Context, r *run.Run, want decision.Wanted, live *kubeapi.CRD) definition.Manifest {
	spare := slices.DeleteFunc(want.Manifest.Omitted(), func(v string) bool {
		return !apihelpers.HasServedCRDVersion(live, v) && !slices.Contains(live.Status.StoredVersions, v)
	})
	if len(spare) == 0 {
		return want.Manifest
	}
	bringsVersion := slices.ContainsFunc(want.Served(), func(kind schema.GroupVersionKind) bool { return !apihelpers.HasServedCRDVersion(live, kind.Version) })
	var keep []string
	if bringsVersion || decision.HasNewestOnly(&live.ObjectMeta) {
		keep = live.Status.StoredVersions
		if object, err := r.AnyObject(r.API.Briefly(ctx), live); object != "" || err != nil {
			keep = spare
		}
	} else if resource, err := run.ResourceOf(live); err == nil {
		migrated := referrers.ClientsOf(&live.ObjectMeta)
		for object, err := range r.API.Metadata(r.API.Briefly(ctx), resource) {
			if err != nil || len(migrated) == 0 {
				break // the upgrade is judged on the same objects
			}
			for _, entry := range object.ManagedFields {
				if v := path.Base(entry.APIVersion); migrated[v] != nil && !slices.Contains(keep, v) {
					keep = append(keep, v)
				}
			}
		}
	}
	for _, v := range want.Definition().Versions {
		keep = append(slices.Clip(keep), v.Name)
	}
	return want.Manifest.WithVersions(keep...)
}

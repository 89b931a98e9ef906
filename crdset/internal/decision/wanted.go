package decision

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// Wanted is a CRD as the catalog and the run state it. It holds no schema.
type Wanted struct {
	// Manifest has the run's overrides, and none of crdset's marks.
	Manifest  definition.Manifest
	Overrides definition.Overrides
	// Catalog and Version are the catalog's. ChangedIn is the release in which the CRD last
	// changed, if that is known.
	Catalog, Version, ChangedIn string
	// Clear names the overrides that the run drops on purpose. Others that it does not state stay.
	Clear []string
	// Retired are the paths that the catalog has given up.
	Retired []string
	// NewestOnly is true if the run asks only for each CRD's newest versions.
	NewestOnly bool
	// Installation tells this installation of the catalog from others on the cluster. It may be empty.
	Installation string
	// RequiredVersions are those that the caller is about to use.
	RequiredVersions []string
}

// Definition returns the CRD's names and versions.
func (w Wanted) Definition() *definition.Definition { return w.Manifest.Definition() }

func (w Wanted) servedVersions() (versions []string) {
	for _, v := range w.Definition().Versions {
		if v.Served {
			versions = append(versions, v.Name)
		}
	}
	return versions
}

// Served returns the kind in each version that the catalog's definition serves.
func (w Wanted) Served() (kinds []schema.GroupVersionKind) {
	d := w.Definition()
	for _, version := range w.servedVersions() {
		kinds = append(kinds, schema.GroupVersionKind{Group: d.Group, Version: version, Kind: d.Names.Kind})
	}
	return kinds
}

// unservedVersions refuses a required version that the catalog's own definition does not serve.
func (w Wanted) unservedVersions() (findings []catalog.Finding) {
	for _, version := range w.RequiredVersions {
		if !slices.Contains(w.servedVersions(), version) {
			findings = append(findings, report.Findingf(catalog.Blocking, "",
				"%s %s is to be used, and the catalog does not serve that version; use one of %v", w.Definition().Names.Kind, version, w.servedVersions()))
		}
	}
	return findings
}

package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/internal/crd/definition"
)

// The values of [Overrides.Versions].
const (
	// AllVersions keeps every version of each CRD. It is the default.
	AllVersions = "all"
	// NewestVersions keeps each CRD's storage version and its newest stable served version.
	NewestVersions = "newest"
)

// Versions returns the versions that the selection keeps of a CRD of the catalog, in the CRD's order.
func (s *Set) Versions(name string) []string {
	d := s.catalog.terms.Find(name)
	if d == nil {
		return nil
	}
	var names []string
	newest := ""
	all := s.selection.Overrides.Versions != NewestVersions
	if !all {
		newest = d.NewestVersion()
	}
	for _, v := range d.Versions {
		if all || v.Storage || v.Name == newest || slices.Contains(s.pinned[name], v.Name) {
			names = append(names, v.Name)
		}
	}
	return names
}

// pin keeps the version that an entry of KeepVersions names, in each CRD that has it.
func (r *resolver) pin(entry string) {
	group, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(entry)), "/")
	version, kind, _ := strings.Cut(rest, "/")
	crds := slices.DeleteFunc(slices.Clone(r.index.APIGroup(group)), func(d *definition.Definition) bool {
		return kind != "" && !strings.EqualFold(kind, d.Names.Kind) || !slices.Contains(d.VersionNames(), version)
	})
	if len(crds) == 0 {
		r.errs = append(r.errs, fmt.Errorf("overrides.keepVersions: %q is no version of the catalog; "+
			"write GROUP/VERSION or GROUP/VERSION/KIND, or remove it", entry))
	}
	for _, crd := range crds {
		r.pinned[crd.Name] = append(r.pinned[crd.Name], version)
	}
}

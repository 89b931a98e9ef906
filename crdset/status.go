package crdset

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// ClusterStatus is what [ReadStatus] found.
type ClusterStatus struct {
	// CRDs is sorted by name.
	CRDs []CRDStatus `json:"crds"`
	// Findings are about the whole.
	Findings []Finding `json:"findings"`
	// Empty counts the CRDs that are known to have no objects.
	Empty int `json:"empty"`
	// Bytes is the size of all the CRDs, and EmptyBytes that of the empty ones.
	Bytes      int64 `json:"bytes"`
	EmptyBytes int64 `json:"emptyBytes"`
}

// CRDStatus describes one live CRD.
type CRDStatus struct {
	Name string `json:"name"`
	// Owner names who installed it, such as "catalog sql" or "Helm release ops/sql".
	Owner string `json:"owner"`
	// Objects is nil if they could not be counted. A finding then says why.
	Objects *int64 `json:"objects"`
	// Bytes is the size of the CRD itself, as JSON. It is zero if the CRD could not be read.
	Bytes          int64    `json:"bytes"`
	StoredVersions []string `json:"storedVersions"`
	// Versions are those that it lists. SpareVersions counts those of them that a selection of only
	// the newest would leave out, and SavedVersions the catalog's that such a selection has left out.
	// Both are zero without a catalog.
	Versions      []string `json:"versions"`
	SpareVersions int      `json:"spareVersions"`
	SavedVersions int      `json:"savedVersions"`
	// Stale is true if it is older than the catalog's: it would not keep all of the catalog's served
	// versions, fields and subresources. It is then not ready, and a finding says what it lacks.
	Stale bool `json:"stale"`
	// NeedsMigration is true if objects may be stored in an old version. See [Migrate].
	NeedsMigration bool      `json:"needsMigration"`
	Findings       []Finding `json:"findings"`
}

// ReadStatus describes the cluster's CRDs: all of them if cat is nil, and otherwise those that
// the catalog has or installed. It changes nothing. It needs get and list on CRDs, and list on
// the objects to count them. The status is nil if there is an error.
//
// An API server starts a cache for each kind that is first listed, which takes some memory there.
func ReadStatus(ctx context.Context, config *rest.Config, cat *catalog.Catalog, opts ...Option) (*ClusterStatus, error) {
	r, err := start(ctx, config, cat, run.Other, opts)
	if err != nil {
		return nil, err
	}
	live, err := r.Inventory(ctx, nil)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(append(live.Names(), live.Unread()...), func(name string) bool {
		if cat == nil {
			return false
		}
		_, known := cat.CRD(name)
		return !known && !r.Owns(live.CRDs[name])
	})
	slices.Sort(names)
	var all, newest *catalog.Set // only for their manifests
	if cat != nil {
		all, _ = cat.Exact(nil, catalog.Overrides{}) // with no names, nothing can be wrong
		newest, _ = cat.Exact(nil, catalog.Overrides{Versions: catalog.NewestVersions})
	}
	crds, err := run.Map(ctx, r, names, func(ctx context.Context, name string) (CRDStatus, error) {
		s := CRDStatus{Name: name, StoredVersions: []string{}, Versions: []string{}, Findings: []Finding{}}
		if err := s.read(r.About(ctx, name), r, all, newest); err != nil {
			return s, &CRDError{Name: name, Err: err}
		}
		return s, nil
	})
	if err != nil {
		return nil, err
	}
	status := &ClusterStatus{CRDs: crds, Findings: []Finding{}}
	for _, s := range crds {
		status.Bytes += s.Bytes
		if s.Objects != nil && *s.Objects == 0 {
			status.Empty++
			status.EmptyBytes += s.Bytes
		}
	}
	return status, nil
}

func (s *CRDStatus) notef(severity Severity, format string, args ...any) {
	s.Findings = append(s.Findings, report.Findingf(severity, "", format, args...))
}

// read fills in what takes the whole CRD, which it does not keep. The sets are nil with no catalog.
func (s *CRDStatus) read(ctx context.Context, r *run.Run, all, newest *catalog.Set) error {
	crd, size, err := r.API.CRDAndSize(ctx, s.Name)
	switch {
	case apierrors.IsForbidden(err):
		s.notef(Warning, "%v", err)
		return nil
	case err != nil:
		return err
	case crd == nil:
		s.Objects = new(int64)
		s.notef(Info, "it has just been deleted")
		return nil
	case crd.DeletionTimestamp != nil:
		s.notef(Warning, "it is being deleted")
	case fence.Has(&crd.ObjectMeta):
		s.Findings = append(s.Findings, fence.Finding())
	case run.NeverServed(crd):
		s.notef(Warning, "the server has not accepted its names")
	}
	storage, _ := apihelpers.GetCRDStorageVersion(crd) // the server accepts no CRD without one
	s.Owner, s.Bytes, s.StoredVersions = ownership.Of(&crd.ObjectMeta).Name, int64(size), append(s.StoredVersions, crd.Status.StoredVersions...)
	s.NeedsMigration = slices.ContainsFunc(s.StoredVersions, func(v string) bool { return v != storage })
	for _, v := range crd.Spec.Versions {
		s.Versions = append(s.Versions, v.Name)
	}
	if all != nil {
		if err := s.compare(crd, all, newest); err != nil {
			return err
		}
	}
	var count int64
	if resource, unserved := run.ResourceOf(crd); unserved != nil {
		err = unserved
	} else if !run.NeverServed(crd) {
		count, err = r.API.Count(ctx, resource)
	}
	if err != nil {
		s.notef(Warning, "its objects cannot be counted: %v", err)
		return context.Cause(ctx)
	}
	s.Objects = &count
	return nil
}

func (s *CRDStatus) compare(live *kubeapi.CRD, all, newest *catalog.Set) error {
	if _, known := all.Catalog().CRD(live.Name); !known {
		s.notef(Info, "this catalog installed it, and no longer has it")
		return nil
	}
	shipped, err := newest.Manifest(live.Name)
	if err != nil {
		return err
	}
	for _, v := range definition.Manifest(shipped).Omitted() {
		if slices.Contains(s.Versions, v) {
			s.SpareVersions++
		} else if decision.HasNewestOnly(&live.ObjectMeta) {
			s.SavedVersions++
		}
	}
	if !decision.HasNewestOnly(&live.ObjectMeta) {
		if shipped, err = all.Manifest(live.Name); err != nil {
			return err
		}
	}
	wanted, err := definition.Manifest(shipped).Typed()
	if err != nil {
		return err
	}
	if lacks := decision.Lacks(live, wanted); len(lacks) > 0 {
		s.Stale = true
		s.Findings = append(s.Findings, report.Findingf(Warning, CodeLacks, "it does not keep all of the catalog's (%s)", decision.Shortfall(lacks)))
	}
	return nil
}

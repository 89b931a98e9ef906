package ctrlinstall

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/crd/kindref"
)

// narrowingDelay is how long a new leader's controllers have to show which versions they use.
const narrowingDelay = time.Minute

// usedVersions says which versions to keep besides the newest: those that the operator's clients use.
//
// A process learns of those only as its clients run, and knows nothing of other replicas' clients.
// So an install normally keeps whatever the cluster serves. Each leader narrows the CRDs once, some
// time after its election, and any replica puts a version back when a client of its own asks for it.
type usedVersions struct {
	// names has the CRD of each version of the catalog.
	names map[schema.GroupVersionKind]string

	mu                  sync.Mutex
	used                map[schema.GroupVersionKind]bool
	narrowing, narrowed bool
	// selectsNewest is false while every version is installed.
	selectsNewest bool
}

func newUsedVersions(cat *catalog.Catalog) *usedVersions {
	return &usedVersions{names: versionsOf(cat), used: map[schema.GroupVersionKind]bool{}}
}

// versionsOf returns the name of the CRD of each version of the catalog.
func versionsOf(cat *catalog.Catalog) map[schema.GroupVersionKind]string {
	names := map[schema.GroupVersionKind]string{}
	for _, name := range cat.Names() {
		crd, _ := cat.CRD(name)
		for _, version := range crd.Versions {
			names[schema.GroupVersionKind{Group: crd.Group, Version: version.Name, Kind: crd.Names.Kind}] = name
		}
	}
	return names
}

// noteUse is told of each version that a client names.
func (r *reconciler) noteUse(kind schema.GroupVersionKind) {
	u := r.versions
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.names[kind] == "" || u.used[kind] {
		return
	}
	u.used[kind] = true
	if u.selectsNewest {
		r.enqueue(taskUpgrade)
	}
}

// pin returns the overrides with the versions to keep.
func (u *usedVersions) pin(ctx context.Context, overrides catalog.Overrides, live *liveCRDs) (catalog.Overrides, error) {
	u.mu.Lock()
	u.selectsNewest = overrides.Versions == catalog.NewestVersions
	keep, narrowing := slices.Collect(maps.Keys(u.used)), u.narrowing
	u.mu.Unlock()
	if overrides.Versions != catalog.NewestVersions {
		return overrides, nil
	}
	if !narrowing {
		served, err := live.served(ctx)
		if err != nil {
			return overrides, err
		}
		keep = slices.AppendSeq(keep, maps.Keys(served))
	}
	overrides.KeepVersions = slices.Clone(overrides.KeepVersions)
	for _, kind := range keep {
		overrides.KeepVersions = append(overrides.KeepVersions, kindref.Format(kind))
	}
	slices.Sort(overrides.KeepVersions)
	overrides.KeepVersions = slices.Compact(overrides.KeepVersions)
	return overrides, nil
}

// beginPass decides whether the next installs narrow. It returns the time until they do, if they are to.
func (u *usedVersions) beginPass(overrides catalog.Overrides, electedAt *time.Time, now time.Time) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if overrides.Versions != catalog.NewestVersions {
		u.narrowing, u.narrowed = false, false
		return 0
	}
	if u.narrowed || electedAt == nil {
		return 0
	}
	left := max(0, electedAt.Add(narrowingDelay).Sub(now))
	u.narrowing = left == 0
	return left
}

// endPass ends the narrowing, unless a version can go only after a migration.
func (u *usedVersions) endPass(awaitsMigration bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.narrowing && !awaitsMigration {
		u.narrowing, u.narrowed = false, true
	}
}

// lacksUsed reports whether a CRD of this catalog's is without a version that a client uses.
func (u *usedVersions) lacksUsed(result crdset.Result) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for kind := range u.used {
		if u.selectsNewest && u.names[kind] == result.Name && result.Action == crdset.Update &&
			slices.ContainsFunc(result.Findings, func(f crdset.Finding) bool {
				return f.Code == crdset.CodeLacks && f.Version == kind.Version && f.Path == ""
			}) {
			return true
		}
	}
	return false
}

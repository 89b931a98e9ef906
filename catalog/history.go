package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/internal/crd/release"
	"github.com/crdset/go-crdset/internal/input/pack"
)

// WithPrevious records in the pack the release in which each CRD last changed, as [CRD.ChangedIn],
// so that an upgrade writes only the CRDs that differ. It also records which changes only add to a
// CRD, so that an upgrade need not download it.
//
// Previous must be the pack of the release just before this one, or an earlier pack of this same
// release. A release between the two is taken to have every CRD on which they agree; if it has
// another, its installer can replace the newer one. Both catalogs need a version. Nil changes nothing.
//
// A pack that is opened with another version than its own has no record of releases.
func WithPrevious(previous *Catalog) PackOption {
	return func(o *packOptions) { o.previous = previous }
}

// recordHistory fills in what an index that is about to be packed says of earlier releases. It
// replaces members of index.CRDs.
func (c *Catalog) recordHistory(index *pack.Index, previous *Catalog) error {
	changed := c.Version() // what is recorded for a CRD that differs from the previous one
	switch {
	case previous != nil:
		if err := c.checkPrevious(previous); err != nil {
			return err
		}
	case len(c.index.ChangedIn) > 0:
		previous, changed = c, "" // a pack that is packed again keeps what is still true
	default:
		return nil
	}
	// With no record of its own, the previous pack vouches only for its own release. If that is
	// this release there is nothing to add, and so packing twice gives the same bytes.
	unchanged := previous.Version()
	if release.Compare(previous.Version(), c.Version()) == 0 {
		unchanged = ""
	}
	index.ChangedIn = map[string]string{}
	for i, shared := range index.CRDs {
		crd, since := *shared, changed
		var err error
		switch old := previous.terms.Find(crd.Name); {
		case old == nil:
			crd.Extends = nil
		case sameCRD(old, &crd):
			since, crd.Extends = cmp.Or(previous.index.ChangedIn[crd.Name], unchanged), old.Extends
		default:
			crd.Extends, err = crd.Extending(old)
		}
		if err != nil {
			return fmt.Errorf("comparing %s with the previous pack's: %w", crd.Name, err)
		}
		if index.CRDs[i] = &crd; since != "" {
			index.ChangedIn[crd.Name] = since
		}
	}
	return nil
}

func (c *Catalog) checkPrevious(previous *Catalog) error {
	switch {
	case c.Version() == "":
		return errors.New("the catalog has no version, so its changes cannot be dated; give it one")
	case previous.Version() == "":
		return errors.New("the previous pack has no version; pack that release again with its version, or pack this one alone")
	case c.Name() != "" && previous.Name() != "" && c.Name() != previous.Name():
		return fmt.Errorf("the previous pack is of the catalog %s, and this is %s; give this catalog's last pack", previous.Name(), c.Name())
	case release.Compare(previous.Version(), c.Version()) > 0:
		return fmt.Errorf("the previous pack is at %s, which is newer than %s; give the pack of the release before this one",
			previous.Version(), c.Version())
	}
	return nil
}

// checkHistory refuses a record that no release could have written, since installs skip writes on its word.
// A stored pack may have taken a version from `git describe` for a prerelease, so either order will do.
func checkHistory(index pack.Index) error {
	own, _ := version.ParseSemantic(index.Version)
	for _, changed := range slices.Compact(slices.Sorted(maps.Values(index.ChangedIn))) {
		parsed, err := version.ParseSemantic(changed)
		if err != nil || own == nil || own.LessThan(parsed) && release.Compare(changed, index.Version) > 0 {
			return fmt.Errorf("it dates a change to %q, and its own version is %q", changed, index.Version)
		}
	}
	return nil
}

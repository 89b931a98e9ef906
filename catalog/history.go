package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
	"github.com/crdset/go-crdset/internal/input/pack"
)

// WithPrevious records in the pack the release in which each CRD last changed, as [CRD.ChangedIn],
// so that an upgrade writes only the CRDs that differ.
//
// Previous must be the pack of the release just before this one, or an earlier pack of this same
// release. A release between the two is taken to have every CRD on which they agree; if it has
// another, its installer can replace the newer one. Both catalogs need a version. Nil changes nothing.
//
// A pack that is opened with another version than its own has no such record.
func WithPrevious(previous *Catalog) PackOption {
	return func(o *packOptions) { o.previous = previous }
}

// history returns ChangedIn for the CRDs that are about to be packed.
func (c *Catalog) history(crds []*definition.Definition, previous *Catalog) (map[string]string, error) {
	changed := c.Version() // what is recorded for a CRD that differs from the previous one
	switch {
	case previous != nil:
		if err := c.checkPrevious(previous); err != nil {
			return nil, err
		}
	case len(c.index.ChangedIn) > 0:
		previous, changed = c, "" // a pack that is packed again keeps what is still true
	default:
		return map[string]string{}, nil
	}
	// With no record of its own, the previous pack vouches only for its own release. If that is
	// this release there is nothing to add, and so packing twice gives the same bytes.
	unchanged := previous.Version()
	if release.Compare(previous.Version(), c.Version()) == 0 {
		unchanged = ""
	}
	changedIn := map[string]string{}
	for _, crd := range crds {
		since := changed
		if old := previous.terms.Find(crd.Name); old != nil && sameCRD(old, crd) {
			since = cmp.Or(previous.index.ChangedIn[crd.Name], unchanged)
		}
		if since != "" {
			changedIn[crd.Name] = since
		}
	}
	return changedIn, nil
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

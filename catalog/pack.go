package catalog

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/internal/crd/release"
	"github.com/crdset/go-crdset/internal/input/pack"
)

// Errors of [Open] and [LoadPath].
var (
	// ErrDamagedPack means that a pack was cut short or changed.
	ErrDamagedPack = pack.ErrDamaged
	// ErrNewerPack means that a pack's format is newer than this package.
	ErrNewerPack = pack.ErrNewer
)

// A PackOption changes what [Catalog.Pack] writes.
type PackOption func(*packOptions)

type packOptions struct {
	noDescriptions bool
	previous       *Catalog
}

// WithoutDescriptions leaves the schemas' descriptions out, which makes the CRDs smaller and
// cheaper for the server, and empties `kubectl explain`. Inferred edges are kept.
func WithoutDescriptions() PackOption { return func(o *packOptions) { o.noDescriptions = true } }

// Pack returns the catalog as one zip for [Open]. The same catalog gives the same bytes.
//
// Served versions that differ with no conversion webhook are an error that wraps [RuleLossyVersions],
// unless catalog.yaml accepts them.
func (c *Catalog) Pack(opts ...PackOption) ([]byte, error) {
	var o packOptions
	for _, opt := range opts {
		opt(&o)
	}
	if !c.isPacked {
		if err := c.checkVersions(); err != nil {
			return nil, err
		}
	}
	index := c.index
	index.CRDs = slices.Clone(index.CRDs)
	if o.noDescriptions {
		var err error
		for i, crd := range index.CRDs {
			index.CRDs[i], err = crd.WithoutDescriptions()
			if err != nil {
				return nil, err
			}
		}
	}
	if err := c.recordHistory(&index, o.previous); err != nil {
		return nil, err
	}
	return pack.Write(index)
}

func openPack(archive *zip.Reader, data []byte, o options) (*Catalog, error) {
	if len(o.groups) > 0 || len(o.dependencies) > 0 || o.noInference {
		return nil, errors.New("a pack's groups and edges are fixed; give those options when loading the files that it was made from")
	}
	index, err := pack.Read(archive, data)
	if err != nil {
		return nil, err
	}
	b := builder{out: index}
	b.identify(located{Text: index.Name}, located{Text: index.Version})
	if err := errors.Join(b.err(), checkHistory(index)); err != nil {
		return nil, pack.Damaged(err)
	}
	b.identify(located{Text: cmp.Or(o.name, index.Name)}, located{Text: cmp.Or(o.version, index.Version)})
	if err := b.err(); err != nil {
		return nil, err
	}
	if len(index.ChangedIn) > 0 && release.Compare(b.out.Version, index.Version) != 0 {
		b.out.ChangedIn = nil // it says nothing of the releases between the two versions
	}
	c, err := assemble(b.out, nil)
	if err != nil {
		return nil, pack.Damaged(err)
	}
	c.isPacked = true
	for _, g := range index.Groups {
		if slices.ContainsFunc(g.CRDs, func(name string) bool { return c.terms.Find(name) == nil }) {
			return nil, pack.Damaged(fmt.Errorf("the group %q holds an unknown CRD", g.Name))
		}
	}
	return c, nil
}

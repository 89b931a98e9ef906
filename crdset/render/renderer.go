package render

import (
	"fmt"
	"maps"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/yamlread"
	"github.com/crdset/go-crdset/internal/outdir"
)

// A renderer writes the CRDs of a set, one at a time.
type renderer struct {
	set          *catalog.Set
	overrides    catalog.Overrides
	argoCD, flux bool
	previous     [][]byte
	// earlier holds the versions of each CRD in the output that is replaced.
	earlier map[string][]string
}

// newRenderer reads the output that is replaced: that of the options, and any in dir.
func newRenderer(set *catalog.Set, dir string, opts []Option) (*renderer, error) {
	if set == nil {
		return nil, errNoSet
	}
	r := &renderer{set: set, overrides: set.Selection().Overrides, earlier: map[string][]string{}}
	for _, apply := range opts {
		apply(r)
	}
	if r.overrides.Versions != catalog.NewestVersions {
		return r, nil
	}
	for _, data := range r.previous {
		if err := r.keepVersionsOf("the previous output", data); err != nil {
			return nil, fmt.Errorf("%w; its versions must stay, so restore it", err)
		}
	}
	outdir.Written(dir, func(name string, data []byte) {
		_ = r.keepVersionsOf(name, data) // it is no CRD, or else it was edited and the write is refused
	})
	return r, nil
}

func (r *renderer) keepVersionsOf(file string, data []byte) error {
	for doc, err := range yamlread.Objects(file, data) {
		if err != nil {
			return err
		}
		name := doc.Scalar("metadata", "name")
		for _, version := range doc.Items("spec", "versions") {
			r.earlier[name] = append(r.earlier[name], version.Scalar("name"))
		}
	}
	return nil
}

func (r *renderer) manifest(name string) (definition.Manifest, error) {
	m, err := r.set.Manifest(name)
	if err != nil {
		return definition.Manifest{}, err
	}
	return definition.Manifest(m).WithVersions(r.earlier[name]...), nil
}

// yaml returns a CRD with more annotations.
func (r *renderer) yaml(name string, annotations map[string]string) ([]byte, error) {
	d, err := r.document(name)
	if err != nil {
		return nil, err
	}
	maps.Copy(d.annotations, annotations)
	return d.yaml()
}

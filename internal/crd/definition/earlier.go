package definition

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// Earlier is enough of a CRD's earlier definition to recognise it on a cluster by its digest, with
// any overrides. Its JSON form is part of the pack format.
type Earlier struct {
	// Digest covers spec.versions.
	Digest string `json:"digest"`
	// Outline is empty if it is the same. Only its metadata can differ.
	Outline string `json:"outline,omitempty"`
	// Changed names the versions that differ.
	Changed []string `json:"changed,omitempty"`
}

// Extending returns the value of d.Extends for a release that follows old. It is nil unless the
// change is harmless whatever objects a cluster has.
func (d *Definition) Extending(old *Definition) (*Earlier, error) {
	was, err := typed(old.JSON())
	if err != nil {
		return nil, err
	}
	is, err := typed(d.JSON())
	if err != nil || !schemadiff.OnlyAdds(was, is) {
		return nil, err
	}
	earlier := &Earlier{Digest: old.Digest}
	if !bytes.Equal(old.Outline, d.Outline) {
		earlier.Outline = string(old.Outline)
	}
	for i, v := range is.Spec.Versions {
		if !reflect.DeepEqual(v, was.Spec.Versions[i]) {
			earlier.Changed = append(earlier.Changed, v.Name)
		}
	}
	was.Spec.Versions, is.Spec.Versions = nil, nil
	if !reflect.DeepEqual(was.Spec, is.Spec) {
		return nil, nil
	}
	return earlier, nil
}

// Extends reports whether the digest is that of the definition which the manifest only adds to,
// with these overrides and the manifest's versions. If so, it also reports whether their specs differ.
func (m Manifest) Extends(digest string, o Overrides) (extends, changesSpec bool) {
	record := m.whole.Extends
	if record == nil {
		return false, false
	}
	old := *m.whole
	old.Digest = record.Digest
	if record.Outline != "" {
		old.Outline = []byte(record.Outline)
	}
	kept := m.definition.VersionNames()
	if earlier, err := old.Apply(o); err != nil || earlier.OnlyVersions(kept...).Digest() != digest {
		return false, false
	}
	return true, slices.ContainsFunc(record.Changed, func(name string) bool { return slices.Contains(kept, name) })
}

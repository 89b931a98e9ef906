package catalog

import (
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/pack"
)

// Set is a resolved selection: the CRDs to install. It is immutable and safe to share.
type Set struct {
	catalog   *Catalog
	selection Selection
	closure   *graph.Closure
	reasons   map[string]string
	excluded  []string            // sorted
	pinned    map[string][]string // the versions that are asked for, by CRD name
	notes     []Finding
	exact     bool // from Catalog.Exact
}

// Catalog returns the catalog that the set comes from.
func (s *Set) Catalog() *Catalog { return s.catalog }

// Selection returns a copy of the selection that gave the set.
func (s *Set) Selection() Selection { return s.selection.clone() }

// Names returns the names of the CRDs, sorted.
func (s *Set) Names() []string { return s.closure.Names() }

// Has reports whether the CRD of that name is in the set.
func (s *Set) Has(name string) bool { return s.closure.Has(name) }

// Match is [Catalog.Match] with the selection's preferred API groups. The CRDs need not be in the set.
func (s *Set) Match(terms ...string) ([]string, error) {
	m := s.catalog.matcherFor(s.selection)
	names := m.all(unplaced(terms))
	return names, m.err()
}

// Selected reports whether the selection itself names a CRD of the set, as opposed to an edge bringing it.
func (s *Set) Selected(name string) bool {
	_, brought := s.closure.Via(name)
	return s.Has(name) && !brought
}

// Required reports whether a CRD was selected or is required by one that was, as opposed to
// being only recommended.
func (s *Set) Required(name string) bool { return s.closure.Required(name) }

// Graph returns the edges among the set's CRDs.
func (s *Set) Graph() *graph.Graph { return s.closure.Graph() }

// Notes returns warnings about the selection, such as deprecations. Show them to the user.
func (s *Set) Notes() []Finding { return slices.Clone(s.notes) }

// Why returns the chain from a selected CRD to this one. It is empty for a CRD that was
// itself selected, and for one outside the set. [Catalog.Graph] says what a Note holds.
func (s *Set) Why(name string) []graph.Edge { return s.closure.Why(name) }

// Reason says in a few words why a CRD is in the set. It is empty for one that is not.
func (s *Set) Reason(name string) string {
	if !s.Has(name) {
		return ""
	}
	edge, ok := s.closure.Via(name)
	if !ok {
		return s.reasons[name]
	}
	reason := "recommended by " + edge.From
	if edge.Strength == graph.Requires {
		reason = "required by " + edge.From
	}
	if edge.Note != "" {
		reason += " (" + edge.Note + ")"
	}
	return reason
}

// Manifest returns a CRD of the catalog, in the set or not, with the selection's overrides and versions.
func (s *Set) Manifest(name string) (Manifest, error) {
	d := s.catalog.terms.Find(name)
	if d == nil {
		return Manifest{}, unknownCRD(name)
	}
	m, err := d.Apply(s.selection.Overrides.forDefinition())
	if err != nil {
		return Manifest{}, pack.Damaged(err) // files are checked as they load
	}
	if s.selection.Overrides.Versions == NewestVersions {
		m = m.OnlyVersions(s.Versions(name)...)
	}
	return Manifest(m), nil
}

func unknownCRD(name string) error {
	return fmt.Errorf("%q is not a CRD of the catalog; give a full name, as Names returns them", name)
}

// Manifest is one CRD, ready to be applied. Get one from [Set.Manifest].
type Manifest definition.Manifest

// JSON returns the CRD as its file has it, with the overrides and without status.
func (m Manifest) JSON() ([]byte, error) { return definition.Manifest(m).JSON() }

// Digest identifies the CRD and the overrides that changed it, as "sha256:…". It reads no schema.
func (m Manifest) Digest() string { return definition.Manifest(m).Digest() }

// Package pack reads and writes packs: a catalog as one reproducible zip.
//
// A pack holds these files:
//
//	crdset-pack.json  the Index
//	outlines.jsonl    each CRD without spec.versions, one a line, in the index's order
//	references.tsv    each inferred recommendation, with the fields that gave it
//	crds/NAME.json    each whole CRD, as compact JSON
//
// The zip's comment ends with a CRC-32 of all the bytes before it. Users keep packs,
// so every later release must read what this one writes:
// add files and JSON fields freely, and raise Format for any other change.
package pack

import "github.com/crdset/go-crdset/internal/crd/definition"

const (
	// Format is the version of the layout.
	Format = 1
	// IndexName is the file by which a pack is told from a zip of CRD files.
	IndexName = "crdset-pack.json"
	// Parsing JSON is most of the cost of opening a pack, so the two bulky parts of the index
	// are files of lines: one for each CRD, and one for each reference.
	outlinesName   = "outlines.jsonl"
	referencesName = "references.tsv"
)

// Index is all of a catalog but its schemas. Terms are resolved: each list holds CRD names.
type Index struct {
	Format       int                      `json:"format"`
	Name         string                   `json:"name,omitempty"`
	Version      string                   `json:"version,omitempty"`
	Tolerant     bool                     `json:"tolerant,omitempty"`
	CRDs         []*definition.Definition `json:"crds"` // sorted by name
	Groups       []Group                  `json:"groups,omitempty"`
	Dependencies []Dependency             `json:"dependencies,omitempty"`
	References   []Reference              `json:"-"` // sorted by From and To
	Retired      []Retired                `json:"retired,omitempty"`
	// ChangedIn maps a CRD's name to a release: every release from that one to Version has the
	// same CRD. It may lack any CRD.
	ChangedIn map[string]string `json:"changedIn,omitempty"`
	// Lossy are the CRDs whose versions may differ with no webhook, sorted.
	Lossy []string `json:"acceptLossyVersions,omitempty"`
	// LintRows are what lint found in the catalog's files, which a pack does not have.
	LintRows []LintRow `json:"findings,omitempty"`
}

// Group is a declared group.
type Group struct {
	Name        string       `json:"name"`
	Description string       `json:"description,omitempty"`
	CRDs        []string     `json:"crds"`
	Default     bool         `json:"default,omitempty"`
	Condition   string       `json:"condition,omitempty"`
	Aliases     []string     `json:"aliases,omitempty"`
	Deprecated  *Deprecation `json:"deprecated,omitempty"`
}

// Deprecation says why a group is going away.
type Deprecation struct {
	Message    string `json:"message,omitempty"`
	ReplacedBy string `json:"replacedBy,omitempty"`
	RemovedIn  string `json:"removedIn,omitempty"`
}

// Dependency is a declared dependency, or an inferred requirement.
type Dependency struct {
	From       []string `json:"from"`
	Requires   []string `json:"requires,omitempty"`
	Recommends []string `json:"recommends,omitempty"`
	Needs      []string `json:"needs,omitempty"` // GROUP/VERSION/KIND
	// Controller names the controller that the dependency was read from.
	Controller string `json:"controller,omitempty"`
	// Field is the field that a requirement was inferred from. It is empty for a declared one.
	Field string `json:"field,omitempty"`
}

// Retired names fields that the catalog's author removed from these CRDs on purpose.
type Retired struct {
	CRDs   []string `json:"crds"`
	Fields []string `json:"fields"`
}

// Reference is an inferred recommendation.
type Reference struct {
	From, To string
	Fields   []Field // at least one
}

// Field is one of the fields that gave a reference.
type Field struct {
	Path string
	// Name is the field under Path that holds the object's name, if there is one.
	Name string
}

// LintRow is a catalog.Finding as a pack stores it.
type LintRow struct {
	Severity string `json:"severity"`
	Rule     string `json:"rule"`
	Where    string `json:"where,omitempty"`
	Message  string `json:"message"`
}

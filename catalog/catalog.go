// Package catalog reads CRDs and their dependencies, and resolves a user's selection to the
// smallest set of CRDs that serves it. It never uses the network.
//
// Inferred edges are only as right as the schemas' descriptions; catalog.yaml corrects them.
// A catalog that loads may still hold a CRD that a server refuses: [Catalog.Lint] finds most
// such faults, and only a server finds all.
//
// # Terms
//
// One grammar names CRDs everywhere. Case is ignored, "*" and "?" are globs, and ";" or ","
// separates terms inside one string.
//
//	sql                     a declared group, or its alias
//	sql.example.com         an API group
//	sql.example.com/Server  an API group and a kind
//	servers.sql.example.com a CRD's name
//	Server                  a kind, plural, singular or short name, or an API group's first label
package catalog

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// Catalog is the CRDs that an operator ships, with their groups and dependencies. It is
// immutable and safe to share.
type Catalog struct {
	index   pack.Index
	terms   *terms.Index
	graph   *graph.Graph
	needs   map[string][]schema.GroupVersionKind
	retired map[string][]string
	notes   []Finding
	// isPacked is set if the catalog was opened from a pack, whose author can no longer change it.
	isPacked bool
}

// CRD describes a CRD of a catalog, without its schemas.
type CRD struct {
	// Name is plural.group.
	Name  string
	Group string
	// Names has the server's defaults filled in.
	Names    apiextensionsv1.CustomResourceDefinitionNames
	Scope    apiextensionsv1.ResourceScope
	Versions []Version
	// Needs are kinds that someone else ships, and that must be served before this CRD is installed.
	Needs []schema.GroupVersionKind
	// References are the fields from which recommendations were inferred, those to itself too.
	References []Reference
	// Retired are the sorted paths of fields that the catalog's author removed on purpose, with []
	// after a list and .* for a map's values.
	Retired []string
	// ChangedIn is a release since which the CRD has not changed, up to the catalog's version.
	// It is empty if that is unknown. See [WithPrevious].
	ChangedIn string
}

// Version is a version of a CRD.
type Version struct {
	Name                        string
	Served, Storage, Deprecated bool
}

// Reference is a field that refers to an object of a CRD.
type Reference struct {
	// To is that CRD's name.
	To string
	// Path is the field, with [] after a list and .* for a map's values: spec.disks[].sourceRef.
	Path string
	// NamePath is the string field that holds the object's name, if there is one.
	NamePath string
}

// Group is a name for several CRDs.
type Group struct {
	Name        string
	Description string
	// CRDs holds terms when given to [WithGroups], and sorted CRD names in [Catalog.Groups].
	CRDs []string
	// Default selects the group unless defaults are off.
	Default bool
	// Condition is comma-separated dotted paths into [Selection.Values]. The first that holds
	// a boolean says whether the group is selected, in place of Default.
	Condition  string
	Aliases    []string
	Deprecated *Deprecation
	// Implicit marks a group that stands for an API group, and was not declared.
	Implicit bool
}

// Deprecation says why a group is going away.
type Deprecation struct {
	Message    string
	ReplacedBy string
	RemovedIn  string
}

// Dependency declares edges. Every string but those of Needs is a term.
type Dependency struct {
	From []string
	// Requires is always installed with From, and before it.
	Requires []string
	// Recommends is installed with From, unless it is excluded or recommendations are off.
	Recommends []string
	// Ignore drops the inferred edges to these CRDs.
	Ignore []string
	// Needs are kinds, as GROUP/VERSION/KIND, that are checked and never installed.
	Needs []string
	// Controller names the controller that has this dependency, for [Set.Why] and [Set.Reason].
	// Its Needs hold back no CRD.
	Controller string
}

// assemble makes an index usable. Files and packs both come through here.
func assemble(index pack.Index, notes []Finding) (*Catalog, error) {
	c := &Catalog{
		index: index, terms: terms.NewIndex(index.CRDs), notes: notes,
		needs: map[string][]schema.GroupVersionKind{}, retired: retiredByCRD(index.Retired),
	}
	for _, g := range index.Groups {
		c.terms.Declare(g.Name, g.Aliases, g.CRDs)
	}
	for _, d := range index.Dependencies {
		if d.Controller != "" {
			continue // what one controller lacks holds back that controller, and no CRD
		}
		for _, need := range d.Needs {
			kind, err := kindref.Parse(need)
			if err != nil {
				return nil, err
			}
			for _, from := range d.From {
				if !slices.Contains(c.needs[from], kind) {
					c.needs[from] = append(c.needs[from], kind)
				}
			}
		}
	}
	var err error
	c.graph, err = newGraph(index)
	return c, err
}

func newGraph(index pack.Index) (*graph.Graph, error) {
	edges := make([]graph.Dependency, 0, 2*len(index.Dependencies)+len(index.References))
	for _, d := range index.Dependencies {
		note := d.Field
		if d.Controller != "" {
			note = "controller " + d.Controller
		}
		if len(d.Requires) > 0 {
			edges = append(edges, graph.Dependency{From: d.From, To: d.Requires, Strength: graph.Requires, Note: note})
		}
		if len(d.Recommends) > 0 {
			edges = append(edges, graph.Dependency{From: d.From, To: d.Recommends, Strength: graph.Recommends, Note: note})
		}
	}
	ends := make([]string, 0, 2*len(index.References)) // one allocation for all the lists of one name
	for _, r := range index.References {
		shortest := slices.MinFunc(r.Fields, func(a, b pack.Field) int { return len(a.Path) - len(b.Path) })
		ends = append(ends, r.From, r.To)
		pair := ends[len(ends)-2:]
		edges = append(edges, graph.Dependency{From: pair[:1], To: pair[1:], Strength: graph.Recommends, Note: shortest.Path})
	}
	names := make([]string, len(index.CRDs))
	for i, crd := range index.CRDs {
		names[i] = crd.Name
	}
	return graph.New(names, edges)
}

// referencesOf returns a CRD's inferred references.
func (c *Catalog) referencesOf(name string) []pack.Reference {
	all := c.index.References
	first, _ := slices.BinarySearchFunc(all, name, func(r pack.Reference, name string) int { return strings.Compare(r.From, name) })
	end := first
	for end < len(all) && all[end].From == name {
		end++
	}
	return all[first:end]
}

// Name returns the owner of what the catalog installs. It is empty if none was given.
func (c *Catalog) Name() string { return c.index.Name }

// Version returns the catalog's semantic version. It is empty if none was given.
func (c *Catalog) Version() string { return c.index.Version }

// Tolerant reports whether catalog.yaml says that the operator runs on any subset of its kinds.
func (c *Catalog) Tolerant() bool { return c.index.Tolerant }

// Names returns the names of all CRDs, sorted.
func (c *Catalog) Names() []string { return c.graph.Names() }

// Graph returns the edges among all CRDs. An edge's Note is the field that it was inferred from,
// or "controller NAME", or empty.
func (c *Catalog) Graph() *graph.Graph { return c.graph }

// Notes returns what loading skipped or doubted. Show them to the catalog's author.
func (c *Catalog) Notes() []Finding { return slices.Clone(c.notes) }

// CRD describes the CRD of that exact name.
func (c *Catalog) CRD(name string) (CRD, bool) {
	d := c.terms.Find(name)
	if d == nil {
		return CRD{}, false
	}
	crd := CRD{
		Name: d.Name, Group: d.Group, Names: *d.Names.DeepCopy(), Scope: apiextensionsv1.ResourceScope(d.Scope),
		Needs: slices.Clone(c.needs[name]), Retired: slices.Clone(c.retired[name]), ChangedIn: c.index.ChangedIn[name],
	}
	for _, r := range c.referencesOf(name) {
		for _, field := range r.Fields {
			reference := Reference{To: r.To, Path: field.Path}
			if field.Name != "" {
				reference.NamePath = field.Path + "." + field.Name
			}
			crd.References = append(crd.References, reference)
		}
	}
	for _, v := range d.Versions {
		crd.Versions = append(crd.Versions, Version{v.Name, v.Served, v.Storage, v.Deprecated})
	}
	return crd, true
}

// Groups returns the declared groups in their order, then one for each API group, sorted.
func (c *Catalog) Groups() []Group {
	var groups []Group
	for _, g := range c.index.Groups {
		group := Group{
			Name: g.Name, Description: g.Description, CRDs: slices.Clone(g.CRDs),
			Default: g.Default, Condition: g.Condition, Aliases: slices.Clone(g.Aliases),
		}
		if g.Deprecated != nil {
			group.Deprecated = ptr.To(Deprecation(*g.Deprecated))
		}
		groups = append(groups, group)
	}
	members := map[string][]string{}
	for _, crd := range c.index.CRDs {
		members[crd.Group] = append(members[crd.Group], crd.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		groups = append(groups, Group{Name: name, CRDs: members[name], Implicit: true})
	}
	return groups
}

// Match returns the sorted names of the CRDs that the terms name, without their dependencies.
// A bad term gives a [*TermError].
func (c *Catalog) Match(terms ...string) ([]string, error) {
	m := matcher{index: c.terms}
	names := m.all(unplaced(terms))
	return names, m.err()
}

func servedVersions(crd *definition.Definition) (served []string) {
	for _, v := range crd.Versions {
		if v.Served {
			served = append(served, v.Name)
		}
	}
	return served
}

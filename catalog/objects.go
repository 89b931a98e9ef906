package catalog

import (
	"cmp"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog/internal/inferedges"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// objectReference is a value in a user's object that has a kind, and a name or an apiVersion.
type objectReference struct {
	from, to schema.GroupKind
	// groupStated tells the core API group, whose name is empty, from a group that was left out.
	groupStated bool
	// version is set if the value has an apiVersion.
	version string
}

// AddObjects selects what a user's objects need. It adds each object's kind to Kinds, and also
// selects the kinds that the objects refer to by `kind` and `name`, and those of the objects that
// they embed: any value with `apiVersion` and `kind`. R holds YAML or JSON, and name is for messages.
// After an error the selection is as it was.
//
// A reference with no `group`, `apiGroup` or `apiVersion` means the kind that the object's
// schema refers to, or else the one in the object's API group, or else in a group beside it.
func (s *Selection) AddObjects(name string, r io.Reader) error {
	data, err := yamlread.ReadAll(name, r)
	if err != nil {
		return err
	}
	// Clipped, since a copy of the selection shares these lists.
	kinds, references := slices.Clip(s.Kinds), slices.Clip(s.references)
	seen := map[objectReference]bool{}
	addReferences := func(object yamlread.Document) {
		from := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		for value := range object.Mappings("metadata", "status") {
			if ref, ok := readReference(from, value); ok && !seen[ref] {
				seen[ref] = true
				references = append(references, ref)
			}
		}
	}
	for doc, err := range yamlread.Objects(name, data) {
		if err != nil {
			return err
		}
		if doc.Kind == "" || doc.APIVersion == "" {
			continue
		}
		kinds = append(kinds, schema.FromAPIVersionAndKind(doc.APIVersion, doc.Kind))
		addReferences(doc)
		for value := range doc.Mappings("metadata", "status") {
			if value.APIVersion != "" && value.Kind != "" {
				addReferences(value)
			}
		}
	}
	s.Kinds, s.references = kinds, references
	return nil
}

func readReference(from schema.GroupKind, value yamlread.Document) (objectReference, bool) {
	ref := objectReference{from: from, to: schema.GroupKind{Kind: value.Kind}}
	switch {
	case value.Kind == "" || value.Scalar("name") == "" && value.APIVersion == "":
		return ref, false
	case value.Has("group") || value.Has("apiGroup"):
		ref.to.Group, ref.groupStated = cmp.Or(value.Scalar("group"), value.Scalar("apiGroup")), true
	case value.APIVersion != "":
		kind := schema.FromAPIVersionAndKind(value.APIVersion, value.Kind)
		ref.to.Group, ref.version, ref.groupStated = kind.Group, kind.Version, true
	}
	return ref, true
}

func (r *resolver) chooseReferenced(references []objectReference) {
	seen := map[objectReference]bool{}
	for _, ref := range references {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		switch names := r.catalog.referenced(ref); len(names) {
		case 0:
		case 1:
			// Unlike choose, this gives way to any other reason.
			r.reasons[names[0]] = cmp.Or(r.reasons[names[0]], "an object refers to it")
			r.pinned[names[0]] = append(r.pinned[names[0]], ref.version)
			if ref.version != "" && !slices.Contains(servedVersions(r.index.Find(names[0])), ref.version) {
				r.warnf(RuleSkipped, names[0], "an object of the kind %s names it as %.60q, which the catalog does not serve; change that apiVersion", ref.from.Kind, ref.version)
			}
		default:
			r.warnf(RuleAmbiguousReference, ref.from.String(), "an object refers to the kind %s, which could be %s; select the right one",
				ref.to.Kind, some(names))
		}
	}
}

// referenced returns the CRDs that a reference could mean. Without an API group it stays near
// the object, so that a RoleBinding's `kind: User` brings no provider's User.
func (c *Catalog) referenced(ref objectReference) []string {
	var inSchema []pack.Reference
	if from := findKind(c.terms, ref.from); from != nil {
		inSchema = c.referencesOf(from.Name)
	}
	tests := []func(*definition.Definition) bool{
		func(crd *definition.Definition) bool {
			return slices.ContainsFunc(inSchema, func(r pack.Reference) bool { return r.To == crd.Name })
		},
		func(crd *definition.Definition) bool { return crd.Group == ref.from.Group },
		func(crd *definition.Definition) bool {
			return inferedges.Related(crd.Group, ref.from.Group)
		},
	}
	switch {
	case ref.groupStated:
		tests = []func(*definition.Definition) bool{func(crd *definition.Definition) bool { return crd.Group == ref.to.Group }}
	case inferedges.IsCoreKind(ref.to.Kind):
		tests = tests[:1]
	}
	for _, test := range tests {
		var names []string
		for _, crd := range c.terms.Kind(ref.to.Kind) {
			if crd.Names.Kind == ref.to.Kind && test(crd) {
				names = append(names, crd.Name)
			}
		}
		if len(names) > 0 {
			return names
		}
	}
	return nil
}

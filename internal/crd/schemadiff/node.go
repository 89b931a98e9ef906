package schemadiff

import (
	"slices"

	"k8s.io/utils/ptr"
)

// A node is a place in a schema together with how the server prunes there, which depends on the
// way down to it too.
type node struct {
	// schema is nil where nothing is specified. Such a value is kept whole if keepsUnknown, and
	// otherwise (under a boolean additionalProperties) every object in it is emptied.
	schema *schema
	// keepsUnknown passes from a list to its items, but not from an object to its fields.
	keepsUnknown bool
	// resource marks the root and embedded resources, whose apiVersion, kind and metadata stay.
	resource bool
	// unpruned is spec.preserveUnknownFields, which turns off pruning at every depth.
	unpruned bool
	// comparedWhole is set within a list whose items have no keys. Ratcheting compares it as one value.
	comparedWhole bool
}

func rootOf(c *crd, v *version) node {
	top := node{unpruned: c.Spec.PreserveUnknownFields}
	// Only a CRD from the days of v1beta1 can lack a schema, and it prunes nothing.
	root := top.below(&schema{Type: "object", XPreserveUnknownFields: ptr.To(true)})
	if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
		root = top.below(v.Schema.OpenAPIV3Schema)
	}
	root.resource = true
	return root
}

func (n node) below(s *schema) node {
	child := node{schema: s, keepsUnknown: n.unpruned, unpruned: n.unpruned, comparedWhole: n.comparedWhole}
	if s != nil {
		child.keepsUnknown = n.unpruned || ptr.Deref(s.XPreserveUnknownFields, false)
		child.resource = s.XEmbeddedResource
		child.comparedWhole = n.comparedWhole || s.Type == "array" && listTypeOf(s) != "map"
	}
	return child
}

// field returns the node of an object's key, or false if the server prunes that key.
func (n node) field(name string) (node, bool) {
	if n.isMeta(name) {
		return node{keepsUnknown: true}, true
	}
	if n.schema != nil {
		if property, ok := n.schema.Properties[name]; ok {
			return n.below(&property), true
		}
	}
	return n.others()
}

// others is field for every key that is not a property.
func (n node) others() (node, bool) {
	if n.schema != nil && n.schema.AdditionalProperties != nil {
		return n.below(n.schema.AdditionalProperties.Schema), true
	}
	return node{keepsUnknown: true}, n.keepsUnknown
}

func (n node) items() node {
	item := n.below(itemsOf(n.schema))
	item.keepsUnknown = item.keepsUnknown || n.keepsUnknown
	return item
}

func itemsOf(s *schema) *schema {
	if s == nil || s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func entriesOf(s *schema) *schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

func listTypeOf(s *schema) string { return ptr.Deref(s.XListType, "atomic") }

func metaFields() []string { return []string{"apiVersion", "kind", "metadata"} }

func (n node) isMeta(name string) bool { return n.resource && slices.Contains(metaFields(), name) }

// dropsNull reports whether the server removes a null here or puts a default in its place. It
// never removes an item from a list.
func (n node) dropsNull(inList bool) bool {
	return !n.schema.Nullable && (defaultOf(n.schema) != "" || !inList && !n.unpruned)
}

// ratchets reports whether the server sees that a value here is unchanged. It never does at the root,
// nor where the value holds a key that has no schema.
func (n node) ratchets() bool {
	switch {
	case n.comparedWhole:
		return true
	case n.schema == nil || n.keepsUnknown || n.resource:
		return false
	case n.schema.Type == "array":
		return n.items().ratchets()
	}
	for _, property := range n.schema.Properties {
		if !n.below(&property).ratchets() {
			return false
		}
	}
	entries, isMap := n.others()
	return !isMap || entries.ratchets()
}

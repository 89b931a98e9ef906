package schemadiff

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

type schema = apiextensionsv1.JSONSchemaProps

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
}

func rootOf(crd *apiextensionsv1.CustomResourceDefinition, version *apiextensionsv1.CustomResourceDefinitionVersion) node {
	top := node{unpruned: crd.Spec.PreserveUnknownFields}
	// Only a CRD from the days of v1beta1 can lack a schema, and it prunes nothing.
	root := top.below(&schema{Type: "object", XPreserveUnknownFields: ptr.To(true)})
	if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
		root = top.below(version.Schema.OpenAPIV3Schema)
	}
	root.resource = true
	return root
}

func (n node) below(s *schema) node {
	child := node{schema: s, keepsUnknown: n.unpruned, unpruned: n.unpruned}
	if s != nil {
		child.keepsUnknown = n.unpruned || s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
		child.resource = s.XEmbeddedResource
	}
	return child
}

func (n node) freeForm() bool { return n.schema == nil && n.keepsUnknown }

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

func metaFields() []string { return []string{"apiVersion", "kind", "metadata"} }

func (n node) isMeta(name string) bool { return n.resource && slices.Contains(metaFields(), name) }

// dropsNull reports whether the server removes a null here or puts a default in its place. It
// never removes an item from a list.
func (n node) dropsNull(inList bool) bool {
	if n.schema == nil || n.schema.Nullable {
		return false
	}
	return defaultOf(n.schema) != "" || !inList && !n.unpruned
}

// damages reports whether any part of value would be dropped here, or is of the wrong type.
func (n node) damages(value any, inList bool) bool {
	if value == nil {
		return n.dropsNull(inList)
	}
	if n.freeForm() {
		return false
	}
	if n.schema != nil {
		if allowed, _ := accepted(n.schema); allowed.rejects(value) {
			return true
		}
	}
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			if n.isMeta(key) && !fitsMeta(key, child) {
				return true
			}
			if field, kept := n.field(key); !kept || field.damages(child, false) {
				return true
			}
		}
	case []any:
		items := n.items()
		return slices.ContainsFunc(v, func(item any) bool { return items.damages(item, true) })
	}
	return false
}

// fitsMeta reports whether value survives as a resource's apiVersion, kind or metadata. These are
// not pruned by the schema, but they are forced into the types that every resource has.
func fitsMeta(name string, value any) bool {
	if name != "metadata" {
		return typeOf(value) == texts
	}
	fields, ok := value.(map[string]any)
	return ok && runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &metav1.ObjectMeta{}, true) == nil
}

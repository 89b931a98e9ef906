// Package patchschema writes the OpenAPI file that tells kustomize which lists merge and which
// kinds have no namespace. It holds only the fields that lead to such a list, so it cannot
// validate anything.
package patchschema

import (
	"encoding/json"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Document is a Swagger 2 file.
type Document struct {
	Swagger string `json:"swagger"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths       map[string]pathItem `json:"paths"`
	Definitions map[string]*node    `json:"definitions"`
}

type pathItem struct {
	Get struct {
		Kind metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	} `json:"get"`
}

// A node is a schema. Nil stands for one under which no list merges.
type node struct {
	Ref        string                    `json:"$ref,omitempty"`
	Type       string                    `json:"type,omitempty"`
	Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind,omitempty"`
	Strategy   string                    `json:"x-kubernetes-patch-strategy,omitempty"`
	Key        string                    `json:"x-kubernetes-patch-merge-key,omitempty"`
	Keys       []string                  `json:"x-kubernetes-list-map-keys,omitempty"`
	Items      *node                     `json:"items,omitempty"`
	Properties map[string]*node          `json:"properties,omitempty"`
	Values     *node                     `json:"additionalProperties,omitempty"`
}

func mergedList(items *node, keys ...string) *node {
	if items == nil {
		items = &node{}
	}
	list := &node{Type: "array", Strategy: "merge", Items: items}
	if len(keys) > 0 {
		list.Key = keys[0]
	}
	if len(keys) > 1 {
		list.Keys = keys
	}
	return list
}

func object(properties map[string]*node, values *node) *node {
	for name, property := range properties {
		if property == nil {
			delete(properties, name)
		}
	}
	if len(properties) == 0 && values == nil {
		return nil
	}
	return &node{Type: "object", Properties: properties, Values: values}
}

// New returns a document with Kubernetes' built-in kinds, since kustomize reads it in place of its
// own schema. Their scopes are compiled into kustomize.
func New() (*Document, error) {
	definitions, err := builtIn()
	d := &Document{Swagger: "2.0", Paths: map[string]pathItem{}, Definitions: definitions}
	d.Info.Title, d.Info.Version = "Merge keys and scopes for kustomize, written by crdset", "v1"
	return d, err
}

// Add describes a CRD's served versions. It keeps none of the schemas.
func (d *Document) Add(crd *apiextensionsv1.CustomResourceDefinition) {
	for _, version := range crd.Spec.Versions {
		if version.Served {
			d.addVersion(&crd.Spec, version)
		}
	}
}

// JSON returns the file.
func (d *Document) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(d, "", "  ")
	return append(data, '\n'), err
}

func (d *Document) addVersion(crd *apiextensionsv1.CustomResourceDefinitionSpec, version apiextensionsv1.CustomResourceDefinitionVersion) {
	var item pathItem
	item.Get.Kind = metav1.GroupVersionKind{Group: crd.Group, Version: version.Name, Kind: crd.Names.Kind}
	scope := "/"
	if crd.Scope == apiextensionsv1.NamespaceScoped {
		scope = "/namespaces/{namespace}/"
	}
	d.Paths["/apis/"+crd.Group+"/"+version.Name+scope+crd.Names.Plural] = item
	if version.Schema == nil {
		return
	}
	if root := custom(version.Schema.OpenAPIV3Schema); root != nil {
		root.Kinds = []metav1.GroupVersionKind{item.Get.Kind}
		d.Definitions[crd.Group+"."+version.Name+"."+crd.Names.Kind] = root
	}
}

func custom(schema *apiextensionsv1.JSONSchemaProps) *node {
	if schema == nil {
		return nil
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		// Kustomize knows no defaults, and loses an item that spells out none of its keys.
		required := func(key string) bool {
			return slices.Contains(schema.Items.Schema.Required, key) && schema.Items.Schema.Properties[key].Default == nil
		}
		if !slices.ContainsFunc(schema.XListMapKeys, required) {
			return nil // a patch replaces this list whole, whatever is inside
		}
		return mergedList(custom(schema.Items.Schema), schema.XListMapKeys...)
	}
	properties := map[string]*node{}
	for name, property := range schema.Properties {
		properties[name] = custom(&property)
	}
	var values *node
	if schema.AdditionalProperties != nil {
		values = custom(schema.AdditionalProperties.Schema)
	}
	return object(properties, values)
}

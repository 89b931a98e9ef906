package render

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
)

// transformerConfig is a kustomize `configurations` file.
type transformerConfig struct {
	NameReference []nameReference `json:"nameReference"`
}

// A nameReference lists the fields that hold the name of an object of one kind.
type nameReference struct {
	Group      string      `json:"group"`
	Kind       string      `json:"kind"`
	FieldSpecs []fieldSpec `json:"fieldSpecs"`
}

type fieldSpec struct {
	Group   string `json:"group"`
	Version string `json:"version,omitempty"`
	Kind    string `json:"kind"`
	Path    string `json:"path"`
}

// referenceFields holds the fields that refer to each CRD. It keeps targets outside the set too,
// since their CRDs may reach the cluster another way.
type referenceFields map[string][]fieldSpec

func (byTarget referenceFields) add(c *catalog.Catalog, crd *apiextensionsv1.CustomResourceDefinition) {
	described, _ := c.CRD(crd.Name)
	for _, reference := range described.References {
		if specs := fieldSpecs(crd, reference.NamePath); len(specs) > 0 {
			byTarget[reference.To] = append(byTarget[reference.To], specs...)
		}
	}
}

func (byTarget referenceFields) config(c *catalog.Catalog) transformerConfig {
	config := transformerConfig{NameReference: []nameReference{}}
	for _, name := range slices.Sorted(maps.Keys(byTarget)) {
		target, _ := c.CRD(name)
		config.NameReference = append(config.NameReference, nameReference{target.Group, target.Names.Kind, byTarget[name]})
	}
	return config
}

// fieldSpecs names versions only where they differ. It must then: kustomize fails a whole build
// on a path that leads through a string.
func fieldSpecs(crd *apiextensionsv1.CustomResourceDefinition, namePath string) []fieldSpec {
	var specs []fieldSpec
	everywhere := true
	for _, version := range crd.Spec.Versions {
		if !version.Served || version.Schema == nil {
			continue
		}
		steps := stepsTo(version.Schema.OpenAPIV3Schema, "."+strings.ReplaceAll(namePath, "[]", ""))
		if len(steps) == 0 {
			everywhere = false
			continue
		}
		specs = append(specs, fieldSpec{crd.Spec.Group, version.Name, crd.Spec.Names.Kind, strings.Join(steps, "/")})
		everywhere = everywhere && specs[0].Path == specs[len(specs)-1].Path
	}
	if everywhere && len(specs) > 0 {
		specs[0].Version = ""
		return specs[:1]
	}
	return specs
}

// stepsTo returns the properties along a dotted path, or nil if the schema has none that
// kustomize can follow: it walks lists unasked, and cannot walk a map's values. The schema says
// which dots belong to a property's name.
func stepsTo(schema *apiextensionsv1.JSONSchemaProps, path string) []string {
	for schema != nil && schema.Items != nil {
		schema = schema.Items.Schema
	}
	if schema == nil {
		return nil
	}
	for end := 2; end <= len(path); end++ {
		if end < len(path) && path[end] != '.' {
			continue
		}
		name := path[1:end]
		property, ok := schema.Properties[name]
		// To kustomize, a step such as "0", "-" or "*" picks items of a list.
		if !ok || !strings.ContainsFunc(name, unicode.IsLetter) || strings.ContainsAny(name, `[]\`) {
			continue
		}
		step := []string{strings.ReplaceAll(name, "/", `\/`)}
		if end == len(path) && property.Type == "string" {
			return step
		}
		if rest := stepsTo(&property, path[end:]); rest != nil {
			return append(step, rest...)
		}
	}
	return nil
}

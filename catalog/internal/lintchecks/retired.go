package lintchecks

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// isBroad reports whether a retired path is all of spec, or a field with others under it that
// every version still has.
func isBroad(crd *apiextensionsv1.CustomResourceDefinition, path string) bool {
	if path == "spec" || path == "*" {
		return true
	}
	for _, v := range crd.Spec.Versions {
		if v.Schema == nil || !holdsFields(v.Schema.OpenAPIV3Schema, "."+path) {
			return false
		}
	}
	return true
}

// holdsFields reports whether the schema has an object at a path, or a list of them.
func holdsFields(s *apiextensionsv1.JSONSchemaProps, path string) bool {
	if s == nil {
		return false
	}
	if rest, ok := strings.CutPrefix(path, "[]"); s.Items != nil && (ok || path == "") {
		return holdsFields(s.Items.Schema, rest)
	}
	if path == "" {
		return s.Type == "object" || s.XPreserveUnknownFields != nil
	}
	if rest, ok := strings.CutPrefix(path, ".*"); ok && s.AdditionalProperties != nil {
		return holdsFields(s.AdditionalProperties.Schema, rest)
	}
	for name, property := range s.Properties { // a name may hold dots
		if rest, ok := strings.CutPrefix(path, "."+name); ok && holdsFields(&property, rest) {
			return true
		}
	}
	return false
}

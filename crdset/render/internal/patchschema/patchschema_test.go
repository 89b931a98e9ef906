package patchschema

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// What kustomize makes of the file is tested with the program itself, in crdset/render/integration.
func TestWhichListsMerge(t *testing.T) {
	const keyed = `{x-kubernetes-list-map-keys: [name], items: {required: [name]}}`
	byName := &node{Type: "array", Strategy: "merge", Key: "name", Items: &node{}}
	for name, c := range map[string]struct {
		schema string
		want   *node
	}{
		"a keyed list":            {keyed, byName},
		"in a map's values":       {`{additionalProperties: ` + keyed + `}`, &node{Type: "object", Values: byName}},
		"beside other fields":     {`{properties: {a: ` + keyed + `, b: {type: string}}}`, &node{Type: "object", Properties: map[string]*node{"a": byName}}},
		"inside an unkeyed list":  {`{items: {properties: {a: ` + keyed + `}}}`, nil},
		"every key has a default": {`{x-kubernetes-list-map-keys: [name], items: {required: [name], properties: {name: {default: a}}}}`, nil},
		"two keys": {
			`{x-kubernetes-list-map-keys: [port, protocol], items: {required: [port]}}`,
			&node{Type: "array", Strategy: "merge", Key: "port", Keys: []string{"port", "protocol"}, Items: &node{}},
		},
	} {
		var schema apiextensionsv1.JSONSchemaProps
		if err := yaml.Unmarshal([]byte(c.schema), &schema); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, custom(&schema), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

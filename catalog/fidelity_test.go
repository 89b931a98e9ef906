package catalog_test

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestASchemaIsSentAsItsFileSays(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, tc := range []struct{ name, yaml, want string }{
		{"properties named like other types", "properties: {y: {}, on: {}, no: {}, null: {}, 1.10: {}, 010: {}}",
			`{"properties":{"010":{},"1.10":{},"no":{},"null":{},"on":{},"y":{}}}`},
		{"required names", "required: [y, on, no, null, 1.10]", `{"required":["y","on","no","null","1.10"]}`},
		{"a string enum", "type: string\nenum: [off, =, true, 1.10, 007, 2026-01-01, <<, 1e3]",
			`{"enum":["off","=","true","1.10","007","2026-01-01","<<","1e3"],"type":"string"}`},
		{"a nullable enum", "type: string\nnullable: yes\nenum: [a, null]", `{"enum":["a",null],"nullable":true,"type":"string"}`},
		{"a boolean's default", "type: boolean\ndefault: no", `{"default":false,"type":"boolean"}`},
		{"a default typed by nested schemas", "default: {a: [on], b: on}\nproperties: {a: {items: {type: boolean}}, b: {type: string}}",
			`{"default":{"a":[true],"b":"on"},"properties":{"a":{"items":{"type":"boolean"}},"b":{"type":"string"}}}`},
		{"words typed from outside anyOf", "properties: {a: {type: boolean}, b: {type: string}}\nanyOf: [{properties: {a: {enum: [yes]}, b: {enum: [yes, 1]}}}]",
			`{"anyOf":[{"properties":{"a":{"enum":[true]},"b":{"enum":["yes","1"]}}}],"properties":{"a":{"type":"boolean"},"b":{"type":"string"}}}`},
		{"words typed from outside nested junctors", "items: {additionalProperties: {type: boolean}}\nnot: {items: {allOf: [{additionalProperties: {oneOf: [{enum: [off]}]}}]}}",
			`{"items":{"additionalProperties":{"type":"boolean"}},"not":{"items":{"allOf":[{"additionalProperties":{"oneOf":[{"enum":[false]}]}}]}}}`},
		{"integers beyond a float", "default: 9007199254740993\nmaximum: 9223372036854775807\nenum: [-18446744073709551617]",
			`{"default":9007199254740993,"enum":[-18446744073709551617],"maximum":9223372036854775807}`},
		{"numbers in other spellings", "enum: [1e3, 1.0, 0x10, 1_000, .5, +2]", `{"enum":[1000,1,16,1000,0.5,2]}`},
		{"keys of several types", "additionalProperties: no\nitems: [{type: string}]", `{"additionalProperties":false,"items":[{"type":"string"}]}`},
		{"zero values", "default: ''\nminimum: 0\nnullable: false\nrequired: []", `{"default":"","minimum":0,"nullable":false,"required":[]}`},
		{"keys that our Go types lack", "x-future: {big: 9007199254740993, list: [a, null]}", `{"x-future":{"big":9007199254740993,"list":["a",null]}}`},
		{"markers in a description", "description: |\n  a\n  ---\n  ...\n  b", `{"description":"a\n---\n...\nb\n"}`},
		{"braces in a description", "description: |-\n  {{ .Values.name }}\n  x: {{- end }}", `{"description":"{{ .Values.name }}\nx: {{- end }}"}`},
		{"a no-break space in a description", "description: Note:\u00a0a", "{\"description\":\"Note:\u00a0a\"}"},
		{"a 1 MB description", "description: " + long, `{"description":"` + long + `"}`},
		{"characters that the server's YAML parser would alter", `description: "\x85\u2028\x7f\t<&>"`, `{"description":"\u0085\u2028\u007f\u0009<&>"}`},
		{"anchors and merges", "properties: {a: &a {type: string, format: byte}, b: {<<: *a, format: date}}",
			`{"properties":{"a":{"format":"byte","type":"string"},"b":{"format":"date","type":"string"}}}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			text := edit(widget, "description: Größe 📦\n        type: object", strings.ReplaceAll(tc.yaml, "\n", "\n        "), "served: true", "served: yes")
			source := load(t, files{"a.yaml": text})
			want := `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.example.com"},` +
				`"spec":{"group":"example.com","names":{"kind":"Widget","plural":"widgets"},"scope":"Namespaced",` +
				`"versions":[{"name":"v1","schema":{"openAPIV3Schema":` + tc.want + `},"served":true,"storage":true}]}}`
			for from, cat := range map[string]*catalog.Catalog{"source": source, "pack": open(t, packed(t, source)), "its own JSON": load(t, files{"a.json": want})} {
				equal(t, from, want, sent(t, resolve(t, cat, include("*")), "widgets.example.com"))
			}
		})
	}
}

func TestFieldsOutsideTheSchemaAreSentAsTheFileSays(t *testing.T) {
	source := load(t, files{"a.yaml": edit(widget,
		"spec:\n", "  labels: {release: 1.10, beta: no, empty: }\nzone: {a: \"<\\x85\\n>\", versions: []}\nspec:\n  weight: 9007199254740993\n")})
	want := `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",` +
		`"metadata":{"labels":{"beta":"no","empty":"","release":"1.10"},"name":"widgets.example.com"},"zone":{"a":"<\u0085\n>","versions":[]},` +
		`"spec":{"group":"example.com","names":{"kind":"Widget","plural":"widgets"},"scope":"Namespaced","weight":9007199254740993,` +
		`"versions":[{"name":"v1","schema":{"openAPIV3Schema":{"description":"Größe 📦","type":"object"}},"served":true,"storage":true}]}}`
	for from, cat := range map[string]*catalog.Catalog{"source": source, "pack": open(t, packed(t, source))} {
		equal(t, from, want, sent(t, resolve(t, cat, include("*")), "widgets.example.com"))
	}
}

func TestGoObjectsGiveTheSameCatalogAsTheirFiles(t *testing.T) {
	object := testcrd.New("example.com", "Widget", "v1", "v2")
	text, err := yaml.Marshal(object)
	check(t, err)
	object.Kind, object.APIVersion = "", "" // as a typed client returns it
	before := object.DeepCopy()

	cat, err := catalog.New([]*apiextensionsv1.CustomResourceDefinition{object})
	check(t, err)
	equal(t, "the caller's object", before, object)
	clear(testcrd.SpecFields(object, 0))
	equal(t, "pack", packed(t, load(t, files{"a.yaml": string(text)})), packed(t, cat))
}

func TestFaultyGoObjectsAreRefused(t *testing.T) {
	good, misnamed := testcrd.New("example.com", "Widget"), testcrd.New("example.com", "Gadget")
	misnamed.Name = "gadget"
	for want, crds := range map[string][]*apiextensionsv1.CustomResourceDefinition{
		"no CRD found; give a file, folder or zip that holds CustomResourceDefinitions": nil,
		"crds[1] is nil; leave it out": {good, nil},
		`crds[1]:1: the name is "gadget"; it must be plural.group, "gadgets.example.com"`: {good, misnamed},
	} {
		_, err := catalog.New(crds)
		equal(t, "error", want, message(err))
	}
}

package integration_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	client "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// A variant is a sound CRD with more keys in some places. Schema is that of one property.
type variant struct{ metadata, spec, names, version, more, root, schema string }

func (v variant) load(t *testing.T) (*catalog.Catalog, catalog.Manifest) {
	t.Helper()
	group := testcluster.Group()
	text := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.` + group + `, ` + v.metadata + `},
spec: {group: ` + group + `, scope: Namespaced, names: {kind: Widget, plural: widgets, ` + v.names + `}, versions: [
{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {` + cmp.Or(v.schema, "type: string") + `}}, ` +
		v.root + `}}, ` + v.version + `}, ` + v.more + `], ` + v.spec + `}}`
	cat, err := catalog.Load(fstest.MapFS{"a.yaml": {Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return cat, onlyManifest(t, cat)
}

func onlyManifest(t *testing.T, cat *catalog.Catalog) catalog.Manifest {
	t.Helper()
	set, err := cat.Resolve(catalog.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	m, err := set.Manifest(cat.Names()[0])
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func apply(t *testing.T, name string, m catalog.Manifest) (*apiextensionsv1.CustomResourceDefinition, error) {
	t.Helper()
	data, err := m.JSON()
	if err != nil {
		t.Fatal(err)
	}
	crds := client.NewForConfigOrDie(testcluster.Unthrottled(testcluster.Shared(t))).CustomResourceDefinitions()
	return crds.Patch(t.Context(), name, types.ApplyPatchType, data, metav1.PatchOptions{FieldManager: "test"})
}

func lintErrors(cat *catalog.Catalog) []catalog.Finding {
	return slices.DeleteFunc(cat.Lint(), func(f catalog.Finding) bool { return f.Severity != catalog.Error })
}

func webhook(fields string) string {
	return "conversion: {strategy: Webhook, webhook: {" + fields + "}}"
}

const (
	reviews = "conversionReviewVersions: [v1], "
	service = "clientConfig: {service: {namespace: a, name: b}}"
	mapList = "type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], "
	plain   = "schema: {openAPIV3Schema: {type: object}}"
)

func TestTheServerRefusesWhatLintCallsInvalid(t *testing.T) {
	for _, tc := range []struct {
		field string // in lint's message
		variant
	}{
		{"metadata.labels", variant{metadata: "labels: {a: b c}"}},
		{"metadata.annotations", variant{metadata: "annotations: {a b: c}"}},
		{"preserveUnknownFields", variant{spec: "preserveUnknownFields: true"}},
		{"singular", variant{names: "singular: Widget"}},
		{"shortNames", variant{names: "shortNames: [w_]"}},
		{"categories", variant{names: "categories: [All]"}},
		{"listKind", variant{names: "listKind: Widget"}},
		{"strategy", variant{spec: "conversion: {strategy: webhook}"}},
		{"webhook", variant{spec: "conversion: {strategy: None, webhook: {" + service + "}}"}},
		{"webhook", variant{spec: "conversion: {strategy: None, webhook: {" + reviews + "}}"}},
		{"clientConfig", variant{spec: webhook(reviews)}},
		{"clientConfig", variant{spec: webhook(reviews + "clientConfig: {}")}},
		{"conversionReviewVersions", variant{spec: webhook("conversionReviewVersions: [v2], " + service)}},
		{"url", variant{spec: webhook(reviews + "clientConfig: {url: 'http://127.0.0.1'}")}},
		{"service", variant{spec: webhook(reviews + "clientConfig: {service: {name: b}}")}},
		{"service.path", variant{spec: webhook(reviews + "clientConfig: {service: {namespace: a, name: b, path: convert}}")}},
		{"service.port", variant{spec: webhook(reviews + "clientConfig: {service: {namespace: a, name: b, port: 0}}")}},
		{"versions[1].name", variant{more: "{name: V2, " + plain + "}"}},
		{"versions[1].name", variant{more: "{name: v1, " + plain + "}"}},
		{"versions[1].schema", variant{more: "{name: v2}"}},
		{"deprecationWarning", variant{version: "deprecationWarning: old"}},
		{"additionalPrinterColumns", variant{version: "additionalPrinterColumns: [{name: A, type: text, jsonPath: .a}]"}},
		{"additionalPrinterColumns", variant{version: "additionalPrinterColumns: [{name: A, type: string, jsonPath: a}]"}},
		{"scale", variant{version: "subresources: {scale: {specReplicasPath: .a, statusReplicasPath: .status.a}}"}},
		{"nullable", variant{root: "nullable: true"}},
		{"type", variant{schema: "description: untyped"}},
		{"type", variant{schema: "type: int"}},
		{"$ref", variant{schema: "$ref: '#/definitions/a'"}},
		{"pattern", variant{schema: "type: string, pattern: '(?!a)'"}},
		{"items", variant{schema: "type: array"}},
		{"uniqueItems", variant{schema: "type: array, items: {type: string}, uniqueItems: true"}},
		{"additionalProperties", variant{schema: "type: object, properties: {b: {type: string}}, additionalProperties: false"}},
		{"map-type", variant{schema: "type: string, x-kubernetes-map-type: atomic"}},
		{"list-type", variant{schema: "type: array, items: {type: string}, x-kubernetes-list-type: bag"}},
		{"list-type", variant{schema: "type: array, items: {type: object}, x-kubernetes-list-type: set"}},
		{"list-map-keys", variant{schema: "type: array, items: {type: object}, x-kubernetes-list-type: map"}},
		{"list-map-keys", variant{schema: mapList + "items: {type: object, properties: {k: {type: string}}}"}},
		{"list-map-keys", variant{schema: mapList + "items: {type: object, required: [k], properties: {k: {type: string, nullable: true}}}"}},
		{"format", variant{version: "additionalPrinterColumns: [{name: A, type: string, jsonPath: .a, format: name}]"}},
		{"selectableFields", variant{version: "selectableFields: [{jsonPath: .b}]"}},
		{"selectableFields", variant{version: "selectableFields: [{jsonPath: a}]"}},
		{"selectableFields", variant{version: "selectableFields: [{jsonPath: .a}, {jsonPath: .a}]"}},
		{"selectableFields", variant{version: "selectableFields: [{jsonPath: .a}]", schema: "type: number"}},
		{"selectableFields", variant{
			version: "selectableFields: [{jsonPath: .a." + strings.Join(strings.Split("bcdefghij", ""), "}, {jsonPath: .a.") + "}]",
			schema:  "type: object, additionalProperties: {type: string}",
		}},
		{"items.nullable", variant{schema: "type: array, items: {type: string, nullable: true}, x-kubernetes-list-type: set"}},
		{"items.nullable", variant{schema: mapList + "items: {type: object, nullable: true, required: [k], properties: {k: {type: string}}}"}},
		{"list-map-keys", variant{schema: strings.Replace(mapList, "[k]", "[k, k]", 1) + "items: {type: object, required: [k], properties: {k: {type: string}}}"}},
		{"service.path", variant{spec: webhook(reviews + "clientConfig: {service: {namespace: a, name: b, path: /Convert_v1}}")}},
		{"service.path", variant{spec: webhook(reviews + "clientConfig: {service: {namespace: a, name: b, path: /a//b}}")}},
		{"conversionReviewVersions", variant{spec: webhook("conversionReviewVersions: [v1, v1], " + service)}},
		{"deprecationWarning", variant{version: `deprecated: true, deprecationWarning: "old\n"`}},
		{"labelSelectorPath", variant{version: "subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a, labelSelectorPath: .a}}"}},
		{"status subresource", variant{version: "subresources: {status: {}}", root: "anyOf: [{required: [a]}]"}},
		{"default", variant{more: "{name: v2, schema: {openAPIV3Schema: {type: object, properties: {kind: {type: string, default: Widget}}}}}"}},
		{"preserve-unknown-fields", variant{schema: "type: object, x-kubernetes-preserve-unknown-fields: false"}},
		{"message", variant{schema: `type: string, x-kubernetes-validations: [{rule: "true ||\nfalse"}]`}},
		{"message", variant{schema: `type: string, x-kubernetes-validations: [{rule: "true", message: "a\nb"}]`}},
		{"reason", variant{schema: `type: string, x-kubernetes-validations: [{rule: "true", reason: Invalid}]`}},
		{"fieldPath", variant{root: `x-kubernetes-validations: [{rule: "true", fieldPath: .b}]`}},
		{"rule", variant{schema: "type: string, x-kubernetes-validations: [{message: m}]"}},
	} {
		t.Run(tc.field, func(t *testing.T) {
			cat, m := tc.load(t)
			if errs := lintErrors(cat); !slices.ContainsFunc(errs, func(f catalog.Finding) bool { return strings.Contains(f.Message, tc.field) }) {
				t.Errorf("lint found %v, want an error about %s", errs, tc.field)
			}
			if _, err := apply(t, cat.Names()[0], m); !apierrors.IsInvalid(err) {
				t.Errorf("the server answered %v, want Invalid", err)
			}
		})
	}
}

func TestTheServerRefusesWhatLintCallsTooLarge(t *testing.T) {
	for kib, refused := range map[int]bool{1400: false, 1600: true} {
		cat, m := variant{root: "description: " + strings.Repeat("x", kib<<10)}.load(t)
		_, err := apply(t, cat.Names()[0], m)
		if errs := lintErrors(cat); (len(errs) > 0) != refused || (err != nil) != refused {
			t.Errorf("%d KiB: lint found %v and the server answered %v, want refused = %t", kib, errs, err, refused)
		}
	}
}

func TestASoundCRDPassesLintAndComesBackWithItsDigest(t *testing.T) {
	for name, v := range map[string]variant{
		"plain":             {},
		"names and marks":   {metadata: "labels: {a: ''}, annotations: {b: <c>}", names: "shortNames: [w], categories: []"},
		"a webhook":         {spec: webhook(reviews + service), more: "{name: v2, served: false, storage: false, " + plain + "}"},
		"a webhook's path":  {spec: webhook(reviews + "clientConfig: {service: {namespace: a, name: b, path: /convert/v1.2/}}")},
		"a column's format": {version: "additionalPrinterColumns: [{name: A, type: string, jsonPath: .a, format: date-time}]"},
		"a selectable key":  {version: "selectableFields: [{jsonPath: .a.b}]", schema: "type: object, additionalProperties: {type: string}"},
		"a rule with a path": {
			version: "subresources: {status: {}}",
			root:    `x-kubernetes-validations: [{rule: "true ||\nfalse", message: "m\n", reason: FieldValueForbidden, fieldPath: .a}]`,
		},
		"open properties":    {schema: "type: object, properties: {b: {type: string}}, additionalProperties: true"},
		"a defaulted key":    {schema: mapList + "items: {type: object, properties: {k: {type: string, default: off}}}"},
		"a set of atoms":     {schema: "type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic}"},
		"a large integer":    {schema: "type: integer, default: 9007199254740993"},
		"YAML's odd words":   {schema: "type: object, required: [y], properties: {y: {type: string, enum: [on, =, 1.10]}, no: {type: boolean, default: no}}"},
		"YAML's line breaks": {root: `description: "a\x85b\u2028c\x7f\ufeff📦"`},
	} {
		t.Run(name, func(t *testing.T) {
			cat, m := v.load(t)
			if errs := lintErrors(cat); len(errs) > 0 {
				t.Errorf("lint found %v", errs)
			}
			live, err := apply(t, cat.Names()[0], m)
			if err != nil {
				t.Fatal(err)
			}
			back, err := catalog.New([]*apiextensionsv1.CustomResourceDefinition{live})
			if err != nil {
				t.Fatal(err)
			}
			if diff := gocmp.Diff(m.Digest(), onlyManifest(t, back).Digest()); diff != "" {
				t.Errorf("digest (-want +got):\n%s", diff)
			}
		})
	}
}

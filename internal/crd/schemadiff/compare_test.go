package schemadiff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

type schema = apiextensionsv1.JSONSchemaProps

// crdOf returns a CRD with one version, v1, whose objects have the given spec.
func crdOf(spec schema) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &schema{Type: "object", Properties: map[string]schema{"spec": spec}},
			},
		}},
	}}
}

// parse reads the inside of a YAML flow mapping.
func parse[T any](t *testing.T, fields string) T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value); err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return value
}

func lines(changes []schemadiff.Change) []string {
	var out []string
	for _, c := range changes {
		out = append(out, fmt.Sprintf("%s|%s|%s|%s", c.Version, c.Path, strings.Fields("loosens breaks fills tightens freezes alters prunes")[c.Effect], c.Message))
	}
	return out
}

// A scenario is an upgrade, and what it changes.
type scenario struct {
	name, live, next string
	want             []string
}

func (s scenario) check(t *testing.T, live, next *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	liveCopy, nextCopy := live.DeepCopy(), next.DeepCopy()
	changes := schemadiff.Compare(live, next)
	if diff := cmp.Diff(s.want, lines(changes)); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(liveCopy, live) + cmp.Diff(nextCopy, next); diff != "" {
		t.Errorf("the CRDs were changed:\n%s", diff)
	}
	if same := schemadiff.Compare(next, nextCopy); len(same) > 0 {
		t.Errorf("next differs from itself: %q", lines(same))
	}
}

func checkSpecs(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.check(t, crdOf(parse[schema](t, s.live)), crdOf(parse[schema](t, s.next))) })
	}
}

const (
	preserve = "x-kubernetes-preserve-unknown-fields: true"
	embedded = "x-kubernetes-embedded-resource: true"
	onlyA    = "type: object, properties: {a: {type: string}}"
	aAndB    = "type: object, properties: {a: {type: string}, b: {type: string}}"
	textMap  = "type: object, additionalProperties: {type: string}"
)

func TestStructure(t *testing.T) {
	checkSpecs(t, []scenario{{
		name: "field added", live: onlyA, next: aAndB,
		want: []string{"v1|spec.b|loosens|field added"},
	}, {
		name: "field removed below a list and a map",
		live: "type: array, items: {type: object, additionalProperties: {" + aAndB + "}}",
		next: "type: array, items: {type: object, additionalProperties: {" + onlyA + "}}",
		want: []string{"v1|spec[].*.b|prunes|field removed"},
	}, {
		name: "field removed where unknown fields are preserved", live: aAndB + ", " + preserve, next: onlyA + ", " + preserve,
		want: []string{"v1|spec.b|loosens|schema removed, but the value is kept"},
	}, {
		name: "a list preserves unknown fields for its items",
		live: "type: array, items: {" + aAndB + "}, " + preserve, next: "type: array, items: {" + onlyA + "}, " + preserve,
		want: []string{"v1|spec[].b|loosens|schema removed, but the value is kept"},
	}, {
		name: "struct becomes a map", live: aAndB, next: textMap,
		want: []string{"v1|spec.*|loosens|map entries now allowed"},
	}, {
		name: "map becomes a struct", live: textMap, next: onlyA,
		want: []string{"v1|spec.*|prunes|map entries removed: only declared fields are kept"},
	}, {
		name: "additionalProperties true keeps a key but empties its value",
		live: "type: object, properties: {o: {" + onlyA + "}}",
		next: "type: object, additionalProperties: true",
		want: []string{"v1|spec.*|loosens|map entries now allowed", "v1|spec.o|alters|schema removed: nested fields are pruned"},
	}, {
		name: "unknown fields no longer preserved", live: onlyA + ", " + preserve, next: onlyA,
		want: []string{"v1|spec.*|prunes|unknown fields no longer preserved"},
	}, {
		name: "a property specified among unknown fields prunes its own children",
		live: "type: object, " + preserve, next: "type: object, properties: {o: {" + onlyA + "}}, " + preserve,
		want: []string{"v1|spec.o|alters|free-form value given a schema"},
	}, {
		name: "nullable withdrawn", live: "type: string, nullable: true", next: "type: string",
		want: []string{"v1|spec|alters|nullable withdrawn"},
	}, {
		name: "a null stays in a list", live: "type: array, items: {type: string, nullable: true}", next: "type: array, items: {type: string}",
		want: []string{"v1|spec[]|tightens|nullable withdrawn"},
	}, {
		name: "integer to number", live: "type: integer", next: "type: number",
		want: []string{"v1|spec|loosens|type changed from integer to number"},
	}, {
		name: "integer to a quantity", live: "type: integer",
		next: "x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^[0-9]+k$'",
		want: []string{"v1|spec|loosens|type changed from integer to int-or-string"},
	}, {
		name: "number to integer", live: "type: number", next: "type: integer",
		want: []string{"v1|spec|alters|type changed from number to integer"},
	}, {
		name: "object to string is one change", live: aAndB + ", required: [a]", next: "type: string, maxLength: 3",
		want: []string{"v1|spec|alters|type changed from object to string"},
	}, {
		name: "an embedded resource keeps its kind and metadata",
		live: "type: object, properties: {a: {type: string}, kind: {type: string}, metadata: {type: object, properties: {name: {type: string}}}}, " + embedded,
		next: onlyA + ", " + embedded,
	}, {
		name: "no longer an embedded resource", live: onlyA + ", " + embedded, next: onlyA,
		want: []string{
			"v1|spec|loosens|no longer an embedded resource",
			"v1|spec.apiVersion|prunes|field removed",
			"v1|spec.kind|prunes|field removed",
			"v1|spec.metadata|prunes|field removed",
		},
	}})
}

func TestConstraints(t *testing.T) {
	const merges = ", so applies merge differently"
	// Each pair is tried both ways. An empty result means no change.
	for _, tc := range []struct{ base, live, next, forward, back string }{
		{"type: string", "description: a, title: a, example: a", "description: b", "", ""},
		{"type: string", "minLength: 0", "", "", ""},
		{"type: string", "", "minLength: 1", "spec|tightens|minLength of 1 added", "spec|loosens|minLength of 1 removed"},
		{"type: string", "maxLength: 9", "maxLength: 0", "spec|tightens|maxLength changed from 9 to 0", "spec|loosens|maxLength changed from 0 to 9"},
		{"type: string", "", "pattern: a", "spec|tightens|pattern added: a", "spec|loosens|pattern removed"},
		{"type: string", "pattern: a", "pattern: b", "spec|tightens|pattern changed to b", "spec|tightens|pattern changed to a"},
		{"type: string", "", "format: uri", "spec|tightens|format uri added", "spec|loosens|format uri removed"},
		{"type: string", "", "default: a", `spec|fills|default "a" added`, `spec|alters|default "a" removed`},
		{"type: string", "default: a", "default: b", `spec|alters|default changed from "a" to "b"`, `spec|alters|default changed from "b" to "a"`},
		{"type: string", "", "enum: [a, b]", `spec|tightens|enum added: only "a", "b"`, "spec|loosens|enum removed"},
		{"type: string", "enum: [a, b]", "enum: [a]", `spec|tightens|enum narrowed: no longer "b"`, `spec|loosens|enum widened: also "b"`},
		{"type: string", "enum: [a, b]", "enum: [b, a]", "", ""},
		{"type: integer", "format: int64", "format: int32", "spec|alters|format changed from int64 to int32", "spec|loosens|format changed from int32 to int64"},
		{"type: number", "minimum: -1", "minimum: 0.5", "spec|tightens|minimum changed from -1 to 0.5", "spec|loosens|minimum changed from 0.5 to -1"},
		{"type: number, maximum: 5", "", "exclusiveMaximum: true", "spec|tightens|maximum changed from 5 to 5 (exclusive)", "spec|loosens|maximum changed from 5 (exclusive) to 5"},
		{"type: number, minimum: 0", "", "exclusiveMinimum: true", "spec|tightens|minimum changed from 0 to 0 (exclusive)", "spec|loosens|minimum changed from 0 (exclusive) to 0"},
		{"type: number", "", "multipleOf: 2", "spec|tightens|multipleOf of 2 added", "spec|loosens|multipleOf of 2 removed"},
		{"type: number", "multipleOf: 2", "multipleOf: 4", "spec|tightens|multipleOf changed from 2 to 4", "spec|loosens|multipleOf changed from 4 to 2"},
		{"type: array", "minItems: 1", "minItems: 2", "spec|tightens|minItems changed from 1 to 2", "spec|loosens|minItems changed from 2 to 1"},
		{"type: array", "", "maxItems: 2", "spec|tightens|maxItems of 2 added", "spec|loosens|maxItems of 2 removed"},
		{"type: array", "", "uniqueItems: true", "spec|tightens|items must now be unique", "spec|loosens|items need no longer be unique"},
		{"type: array", "", "x-kubernetes-list-type: atomic", "", ""},
		{"type: array", "", "x-kubernetes-list-type: set", "spec|tightens|list type changed from atomic to set" + merges, "spec|breaks|list type changed from set to atomic" + merges},
		{"type: array, x-kubernetes-list-type: map", "x-kubernetes-list-map-keys: [a, b]", "x-kubernetes-list-map-keys: [a]", "spec|freezes|list keys changed from a, b to a" + merges, "spec|freezes|list keys changed from a to a, b" + merges},
		{aAndB, "", "minProperties: 1", "spec|tightens|minProperties of 1 added", "spec|loosens|minProperties of 1 removed"},
		{aAndB, "", "maxProperties: 1", "spec|tightens|maxProperties of 1 added", "spec|loosens|maxProperties of 1 removed"},
		{aAndB, "required: [b]", "required: [a, b]", "spec.a|tightens|field newly required", "spec.a|loosens|field no longer required"},
		{aAndB, "", "x-kubernetes-map-type: atomic", "spec|breaks|map type changed from granular to atomic" + merges, "spec|breaks|map type changed from atomic to granular" + merges},
		{"type: object", "additionalProperties: true", "additionalProperties: false", "spec|freezes|additional properties forbidden", "spec|loosens|additional properties no longer forbidden"},
		{aAndB, "", "x-kubernetes-validations: [{rule: has(self.a)}]", "spec|freezes|CEL rule added: has(self.a)", "spec|loosens|CEL rule removed: has(self.a)"},
		{aAndB, "x-kubernetes-validations: [{rule: p, message: m}]", "x-kubernetes-validations: [{rule: q, message: m}]", "spec|freezes|CEL rule changed from p to q", "spec|freezes|CEL rule changed from q to p"},
		{aAndB, "x-kubernetes-validations: [{rule: p}]", "x-kubernetes-validations: [{rule: p, optionalOldSelf: true}]", "spec|freezes|CEL rule changed from p to p", "spec|freezes|CEL rule changed from p to p"},
		{aAndB, "x-kubernetes-validations: [{rule: p}, {rule: q}]", "x-kubernetes-validations: [{rule: q, message: m}, {rule: p}]", "", ""},
		{aAndB, "", "allOf: [{properties: {a: {maxLength: 3}}}]", "spec.a|tightens|maxLength of 3 added (under allOf)", "spec.a|loosens|maxLength of 3 removed (under allOf)"},
		{aAndB, "", "anyOf: [{required: [a]}]", "spec|tightens|anyOf constraint added", "spec|loosens|anyOf constraint removed"},
		{aAndB, "anyOf: [{required: [a]}, {required: [b]}]", "anyOf: [{required: [b]}]", "spec|tightens|anyOf alternative removed", "spec|loosens|anyOf alternative added"},
		{aAndB, "oneOf: [{required: [a]}, {required: [b]}]", "oneOf: [{required: [b]}, {required: [a]}]", "", ""},
		{aAndB, "oneOf: [{required: [a]}, {required: [b]}]", "oneOf: [{required: [a]}, {}]", "spec.b|tightens|field no longer required (under oneOf)", "spec.b|tightens|field newly required (under oneOf)"},
		{aAndB, "", "not: {required: [a]}", `spec|tightens|"not" constraint added`, `spec|loosens|"not" constraint removed`},
		{"type: string", "not: {enum: [a]}", "not: {enum: [a, b]}", `spec|tightens|enum widened: also "b" (under not)`, `spec|loosens|enum narrowed: no longer "b" (under not)`},
	} {
		want := func(line string) []string {
			if line == "" {
				return nil
			}
			return []string{"v1|" + line}
		}
		live, next := tc.base+", "+tc.live, tc.base+", "+tc.next
		checkSpecs(t, []scenario{
			{name: tc.live + " to " + tc.next, live: live, next: next, want: want(tc.forward)},
			{name: tc.next + " back to " + tc.live, live: next, next: live, want: want(tc.back)},
		})
	}
}

func TestRatchetingIsNotCountedOnWhereTheServerCannotCompare(t *testing.T) {
	const required = ", required: [a]"
	list := func(item string) string { return "type: array, items: {" + item + "}" }
	checkSpecs(t, []scenario{
		{"unknown fields", onlyA + ", " + preserve, onlyA + ", " + preserve + required, []string{"v1|spec.a|freezes|field newly required"}},
		{"within an atomic list", list(onlyA + ", " + preserve), list(onlyA + ", " + preserve + required), []string{"v1|spec[].a|tightens|field newly required"}},
	})
}

func TestCheckNamesWhatDifferingVersionsLose(t *testing.T) {
	c := crdOf(parse[schema](t, aAndB))
	other := crdOf(parse[schema](t, "type: object, properties: {a: {type: integer}, c: {type: string}}")).Spec.Versions[0]
	other.Name, other.Storage = "v2", false
	c.Spec.Versions = append(c.Spec.Versions, other)
	want := []string{
		"v1|spec.a|alters|v2 defines it differently (type changed from string to integer), and there is no conversion webhook",
		"v1|spec.b|prunes|v2 lacks it and there is no conversion webhook, so a write through v2 erases it",
		"v2|spec.a|alters|v1 defines it differently (type changed from integer to string), and there is no conversion webhook",
		"v2|spec.c|prunes|the storage version v1 lacks it and there is no conversion webhook, so every write drops it",
	}
	if diff := cmp.Diff(want, lines(schemadiff.Check(c))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	if got := schemadiff.Check(c); got != nil {
		t.Errorf("with a webhook: %q", lines(got))
	}
}

func TestLiteralsAreComparedAsValues(t *testing.T) {
	with := func(raw string) *apiextensionsv1.CustomResourceDefinition {
		literal := apiextensionsv1.JSON{Raw: []byte(raw)}
		return crdOf(schema{Default: &literal, Enum: []apiextensionsv1.JSON{literal}})
	}
	for _, tc := range []struct {
		live, next string
		same       bool
	}{
		{`{"a":1,"b":"\u003c"}`, `{ "b": "<", "a": 1.0 }`, true},
		{`1000`, `1e3`, true},
		{`9007199254740992`, `9007199254740993`, false},
		{`"a b"`, `"a  b"`, false},
	} {
		if got := schemadiff.Compare(with(tc.live), with(tc.next)); (len(got) == 0) != tc.same {
			t.Errorf("%s to %s: got %q, want same = %v", tc.live, tc.next, lines(got), tc.same)
		}
	}
}

func TestLongTextShowsWhereItDiffers(t *testing.T) {
	long := "type: string, default: " + strings.Repeat("x", 200)
	lead := "..." + strings.Repeat("x", 20)
	checkSpecs(t, []scenario{{
		name: "default", live: long + "a", next: long + "b",
		want: []string{"v1|spec|alters|default changed from " + lead + `a" to ` + lead + `b"`},
	}})
}

func TestWholeCRD(t *testing.T) {
	version := func(name, settings, spec string) string {
		return fmt.Sprintf("{name: %s, schema: {openAPIV3Schema: {type: object, properties: {spec: {%s}}}}, %s}", name, spec, settings)
	}
	const (
		storage = "served: true, storage: true"
		served  = "served: true"
		webhook = "conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: ops, name: hook}}}}"
	)
	v1 := func(settings, spec string) string { return "versions: [" + version("v1", settings, spec) + "]" }
	both := func(old, current string) string {
		return "versions: [" + version("v1", old, aAndB) + ", " + version("v2", current, onlyA) + "]"
	}
	for _, s := range []scenario{{
		name: "what the server fills in",
		live: "names: {kind: A, singular: a, listKind: AList}, conversion: {strategy: None}", next: "names: {kind: A}",
	}, {
		name: "the default port and an injected CA",
		live: "conversion: {strategy: Webhook, webhook: {clientConfig: {caBundle: Cg==, service: {namespace: ops, name: hook, port: 443}}}}", next: webhook,
	}, {
		name: "webhook moved", live: webhook, next: "conversion: {strategy: Webhook, webhook: {clientConfig: {url: 'https://hook.example'}}}",
		want: []string{"||breaks|conversion webhook moved from hook.ops.svc:443 to https://hook.example"},
	}, {
		name: "names", live: "names: {shortNames: [a], categories: [all]}", next: "names: {shortNames: [b]}",
		want: []string{"||breaks|category all removed", "||breaks|short name a removed", "||loosens|short name b added"},
	}, {
		name: "endpoints",
		live: v1(storage+", subresources: {status: {}, scale: {}}, selectableFields: [{jsonPath: .spec.a}]", onlyA),
		next: v1(storage+", deprecated: true, additionalPrinterColumns: [{name: A}]", onlyA),
		want: []string{
			"v1||loosens|printer columns changed",
			"v1||breaks|scale subresource withdrawn",
			"v1||breaks|selectable field .spec.a removed",
			"v1||breaks|status subresource withdrawn",
			"v1||loosens|version deprecated",
		},
	}, {
		name: "version added", live: v1(storage, aAndB), next: both(storage, served),
		want: []string{"v2||loosens|version added"},
	}, {
		name: "version withdrawn", live: both(storage, served), next: both(storage, ""),
		want: []string{"v2||breaks|served version withdrawn"},
	}, {
		name: "storage moves", live: both(storage, served), next: both(served, storage),
		want: []string{"||loosens|storage version changed from v1 to v2"},
	}, {
		name: "an unserved storage version still prunes", live: v1("storage: true", aAndB), next: v1("storage: true", onlyA),
		want: []string{"v1|spec.b|prunes|field removed"},
	}, {
		name: "pruning begins", live: v1(storage, onlyA) + ", preserveUnknownFields: true", next: v1(storage, aAndB),
		want: []string{
			"v1||alters|spec.preserveUnknownFields withdrawn: fields outside the schema are pruned",
			"v1|spec.b|loosens|field added",
		},
	}, {
		name: "pruning stays off", live: v1(storage, aAndB) + ", preserveUnknownFields: true", next: v1(storage, onlyA) + ", preserveUnknownFields: true",
		want: []string{"v1|spec.b|loosens|schema removed, but the value is kept"},
	}, {
		name: "a first schema", live: "versions: [{name: v1, " + storage + "}], preserveUnknownFields: true", next: v1(storage, onlyA),
		want: []string{
			"v1||alters|spec.preserveUnknownFields withdrawn: fields outside the schema are pruned",
			"v1|*|prunes|unknown fields no longer preserved",
			"v1|spec|alters|free-form value given a schema",
		},
	}, {
		name: "the root's kind and metadata are only restricted",
		live: "versions: [{name: v1, " + storage + ", schema: {openAPIV3Schema: {type: object, properties: {kind: {type: string}}}}}]",
		next: "versions: [{name: v1, " + storage + ", schema: {openAPIV3Schema: {type: object, properties: {metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}}}}}]",
		want: []string{"v1|metadata.name|tightens|maxLength of 9 added"},
	}} {
		t.Run(s.name, func(t *testing.T) {
			live := parse[apiextensionsv1.CustomResourceDefinition](t, "spec: {"+s.live+"}, status: {storedVersions: [v1]}")
			next := parse[apiextensionsv1.CustomResourceDefinition](t, "spec: {"+s.next+"}")
			s.check(t, &live, &next)
		})
	}
}

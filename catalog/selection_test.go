package catalog_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
)

var ignorePlaces = cmpopts.IgnoreUnexported(catalog.Selection{})

func TestASelectionFileIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]catalog.Selection{
		"include: []":                                 {},
		"defaults: true\nrecommends: Yes":             {},
		"defaults: 'false'\nrecommends: off":          {NoDefaults: true, NoRecommends: true},
		"include: sql":                                include("sql"),
		"include: ' a; b ,c '":                        include("a", "b", "c"),
		"include: |\n  a\n  b\n":                      include("a", "b"),
		"include:\n- no\n-\n- 1.10":                   include("no", "1.10"),
		"overrides: {labels: {v: 1.10, y: n}}":        {Overrides: catalog.Overrides{Labels: map[string]string{"v": "1.10", "y": "n"}}},
		"overrides: {webhookService: {port: '8443'}}": {Overrides: catalog.Overrides{WebhookService: catalog.Service{Port: 8443}}},
	} {
		equal(t, text, want, selection(t, text), ignorePlaces)
	}
}

func TestAFaultySelectionIsRefusedWithItsPlaceAndRemedy(t *testing.T) {
	cat := load(t, cloud("dependencies: [{from: sql.io/Database, requires: sql.io/Server}, {from: sql.io/Server, requires: core.io}]"))
	for text, want := range map[string]string{
		"\nincludes: [sql.io]":                `s.yaml:2: unknown key "includes"; did you mean "include"?`,
		"Include: [sql.io]":                   `s.yaml:1: unknown key "Include"; did you mean "include"?`,
		"overrides:\n  caBundle: x":           `s.yaml:2: unknown key "caBundle"; use one of annotations, clear, injectCAFrom, keepVersions, labels, versions, webhookService, webhookURL`,
		"- sql.io":                            "s.yaml:1: the document is a list; make it a mapping of keys to values",
		"defaults: 2":                         `s.yaml:1: defaults is "2"; make it true or false`,
		"include: [a]\ninclude: [b]":          `s.yaml:2: the key "include" is also at s.yaml:1, with another value; keep one of them`,
		"include: a\n---\nexclude: b":         "s.yaml:3: a second document starts here, after the one at line 1; merge them",
		"include: {{ .Values.crds }}":         "s.yaml:1: " + template,
		"kind: Catalog":                       `s.yaml:1: kind is "Catalog", and this file must be a Selection; correct it, or rename the file`,
		"future: 1\napiVersion: crdset.io/v2": `s.yaml:2: apiVersion is "crdset.io/v2", and this crdset reads crdset.io/v1; correct it, or upgrade crdset`,
		"include: [*.sql.io]":                 `s.yaml:1: not valid YAML or JSON: did not find expected alphabetic or numeric character; put quotes around a value that starts with "*" or "&"`,
		"include:\n- sql.io\n- sql.io/Sever":  `s.yaml:3: "sql.io/Sever" matches nothing in the catalog; did you mean sql.io/Server?`,
		"include: Server\nexclude: Server": `s.yaml:1: "Server" has 2 meanings; write one of servers.compute.io, servers.sql.io` + "\n" +
			`s.yaml:2: "Server" has 2 meanings; write one of servers.compute.io, servers.sql.io`,
		"include: sql.io/Database\nexclude:\n- net.io\n- core.io": "s.yaml:4: databases.sql.io requires servers.sql.io, which requires projects.core.io, " +
			"which is excluded; drop that exclusion, or exclude what requires it too",
		"overrides:\n  webhookService:\n    port: 70000":      "s.yaml:3: overrides.webhookService.port is 70000; use 1 to 65535",
		"overrides:\n  webhookService:\n    port: 1.5":        `s.yaml:3: overrides.webhookService.port is "1.5"; make it a whole number of at most 32 bits`,
		"overrides:\n  webhookService:\n    port: 4294967739": `s.yaml:3: overrides.webhookService.port is "4294967739"; make it a whole number of at most 32 bits`,
		"overrides:\n  injectCAFrom: cert\n  labels:\n    crdset.io/owner: me": `s.yaml:2: overrides.injectCAFrom is "cert"; write the Certificate as NAMESPACE/NAME` + "\n" +
			`s.yaml:4: overrides.labels cannot set "crdset.io/owner"; use a prefix of your own`,
	} {
		s, err := catalog.ReadSelection("s.yaml", strings.NewReader(text))
		if err == nil {
			_, err = cat.Resolve(s)
		}
		equal(t, text, want, message(err))
	}
}

func TestASelectionSurvivesBeingWritten(t *testing.T) {
	for name, want := range map[string]catalog.Selection{
		"empty":         {},
		"every key":     selection(t, string(readFile(t, "testdata/frozen/selection.yaml"))),
		"limits":        {RecommendsDepth: 2, Prefer: []string{"*.m.io", "b.io"}},
		"awkward words": {Include: []string{"*", "no", "1.10", "null"}, Values: helmvalues.Values{"on": "off", "y": true, "none": nil}},
	} {
		data, err := want.YAML()
		check(t, err)
		equal(t, name, want, selection(t, string(data)), ignorePlaces)
	}
}

func TestWhatAFileCannotHoldIsNotSilentlyLost(t *testing.T) {
	for _, s := range []catalog.Selection{{Kinds: []schema.GroupVersionKind{{Kind: "A"}}}, {Overrides: catalog.Overrides{CABundle: []byte("x")}}} {
		_, err := s.YAML()
		equal(t, "error", "a selection file cannot hold CRDs, Kinds or Overrides.CABundle; clear them, and use Include for the kinds", message(err))
	}
}

func TestACRDSelectionObjectIsASelection(t *testing.T) {
	const object = "apiVersion: crdset.io/v1\nkind: CRDSelection\nmetadata: {name: a, managedFields: [{fieldsV1: {'f:spec': {}}}]}\n" +
		"status: {crds: [b]}\nspec:\n  catalog: op\n  include: [sql.io/Server]\n  recommendsDepth: 1\n"
	s := selection(t, object)
	equal(t, "closure", []string{key, network, server}, resolve(t, load(t, cloud("name: op")), s).Names())
	_, err := load(t, cloud("name: other")).Resolve(s)
	equal(t, "another catalog", `selection.yaml:6: the selection is for the catalog "op", and this is "other"; correct spec.catalog, or give that catalog`, message(err))
	_, err = catalog.ReadSelection("s.yaml", strings.NewReader(object+"  overrides: {}\n"))
	if !strings.HasPrefix(message(err), `s.yaml:9: unknown key "overrides"`) {
		t.Errorf("overrides gave %v", err)
	}
}

func TestRecommendationsAreFollowedToADepth(t *testing.T) {
	cat := load(t, cloud("dependencies: [{from: sql.io/Database, requires: sql.io/Server}, {from: net.io, requires: core.io}]"))
	for depth, want := range map[string][]string{
		"0": {database, server},
		"1": {database, key, network, project, server},
		"2": {database, key, network, project, ring, server},
	} {
		equal(t, "depth "+depth, want, resolve(t, cat, selection(t, "include: sql.io/Database\nrecommendsDepth: "+depth)).Names())
	}
	_, err := catalog.ReadSelection("s.yaml", strings.NewReader("\nrecommendsDepth: -1"))
	equal(t, "in a file", "s.yaml:2: recommendsDepth is -1; give 0 or more, or leave it out for no limit", message(err))
	_, err = cat.Resolve(catalog.Selection{RecommendsDepth: -1})
	equal(t, "in Go", "the depth of recommendations is -1; give 1 or more, or 0 for no limit", message(err))
}

func TestEqualSeesEverySettingAndNoPlace(t *testing.T) {
	texts := []string{
		"defaults: true", "overrides: {versions: newest}", "overrides: {clear: labels}", "include: a", "exclude: a", "prefer: a", "defaults: false", "recommends: false", "recommendsDepth: 1", "values: {a: 1}", "values: {a: '1'}",
		"overrides: {injectCAFrom: a/b}", "overrides: {labels: {a: b}}", "{kind: CRDSelection, spec: {catalog: a}}",
	}
	for _, a := range texts {
		for _, b := range texts {
			equal(t, a+" and "+b, a == b, selection(t, a).Equal(selection(t, "# lower down\n"+b)))
		}
	}
	equal(t, "a file and Go", true, selection(t, "include: a\nvalues: {size: 1}\noverrides: {labels: {}}").Equal(
		catalog.Selection{Include: []string{"a"}, Exclude: []string{}, Values: helmvalues.Values{"size": 1}}))
	equal(t, "kinds", false, catalog.Selection{Kinds: []schema.GroupVersionKind{{Kind: "A"}}}.Equal(catalog.Selection{}))
}

func TestASelectionThatStatesNothingIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "\uFEFF\r\n", "---\n# Source: chart/templates/selection.yaml\n", "null", "{}", "include:\nexclude:\nvalues:\n", `include: ""`,
		"include:\n-\n", "apiVersion: crdset.io/v1\nkind: Selection\n", "values: {}\noverrides: {labels: {}}",
	} {
		_, err := catalog.ReadSelection("s.yaml", strings.NewReader(text))
		equal(t, text, "s.yaml states no selection; check what wrote it, or write `defaults: true` for just the default groups", message(err))
	}
	equal(t, "an empty list is stated", []bool{true, false}, []bool{selection(t, "include: []").Include != nil, selection(t, "exclude: a").Include != nil})
}

func TestOnlyTheFirstFewBadTermsGetSuggestions(t *testing.T) {
	_, err := load(t, cloud("")).Resolve(include("Netwrk", "Projct", "Rink", "Databse", "Kee"))
	equal(t, "errors and suggestions", []int{5, 3}, []int{strings.Count(message(err), "matches nothing"), strings.Count(message(err), "did you mean")})
}

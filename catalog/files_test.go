package catalog_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
)

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

// savedForms returns a YAML document as people save it.
func savedForms(t *testing.T, text string) map[string]string {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	asJSON, crlf := string(data), strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"CRLF":                      crlf,
		"CR":                        strings.ReplaceAll(text, "\n", "\r"),
		"byte-order mark":           "\uFEFF" + text,
		"UTF-16LE":                  wide("\uFEFF"+crlf, binary.LittleEndian),
		"UTF-16BE":                  wide("\uFEFF"+text, binary.BigEndian),
		"JSON":                      asJSON,
		"JSON with tabs":            strings.ReplaceAll(asJSON, `,"`, ",\r\n\t\""),
		"JSON with surrogate pairs": strings.ReplaceAll(asJSON, "📦", `\ud83d\udce6`),
		"JSON in UTF-16":            wide("\uFEFF"+asJSON, binary.LittleEndian),
		"a 1 MB line":               "# " + strings.Repeat("x", 1<<20) + "\n" + text,
		"no final newline":          strings.TrimSuffix(text, "\n"),
		"licence header":            "# Copyright\n#\n# Licensed under…\n\n---\n" + text,
		"comment-only documents":    "---\n# one\n---\n\n---\n" + text + "---\n# two\n---\n",
		"a note on the marker":      "--- # note\n" + text,
		"end marker":                text + "...\n",
		"end marker, no newline":    text + "...",
		"end marker after a header": "# Copyright\n...\n" + text,
		"end marker first":          "...\n" + text,
		"YAML 1.2 directive":        "%YAML 1.2\n---\n" + text,
		"repeated document":         text + "---\n" + text,
		"repeated after end marker": text + "... # done\n" + text,
		"joined with their marks":   "\uFEFF" + text + "\uFEFF---\n" + text,
	}
}

func TestACRDFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	want := digests(t, load(t, files{"a.yaml": widget}))
	for name, text := range savedForms(t, widget) {
		t.Run(name, func(t *testing.T) {
			cat := load(t, files{"a.yaml": text})
			equal(t, "digests", want, digests(t, cat))
			equal(t, "notes", nil, lines(cat.Notes()))
		})
	}
	for _, name := range []string{"a.yml", "a.YAML", "a.Json", "deep/down/a b.yaml"} {
		equal(t, name, want, digests(t, load(t, files{name: widget})))
	}
}

func TestCatalogFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	const config = "name: shop\ngroups:\n- name: all\n  description: Größe 📦\n  crds: ['*']\n  default: yes\n"
	want := catalog.Group{Name: "all", Description: "Größe 📦", CRDs: []string{"widgets.example.com"}, Default: true}
	for name, text := range savedForms(t, config) {
		t.Run(name, func(t *testing.T) {
			equal(t, "group", want, load(t, files{"catalog.yaml": text, "a.yaml": widget}).Groups()[0])
		})
	}
	for _, name := range []string{"catalog.yml", "Catalog.YAML"} {
		equal(t, name, want, load(t, files{name: config, "a.yaml": widget}).Groups()[0])
	}
}

func TestASelectionMeansTheSameHoweverItIsSaved(t *testing.T) {
	const text = "include:\n- sql\ndefaults: no\nvalues:\n  sql: {enabled: on}\noverrides:\n  annotations: {note: Größe 📦}\n"
	want := catalog.Selection{
		Include: []string{"sql"}, NoDefaults: true, Values: helmvalues.Values{"sql": helmvalues.Values{"enabled": true}},
		Overrides: catalog.Overrides{Annotations: map[string]string{"note": "Größe 📦"}},
	}
	for name, text := range savedForms(t, text) {
		t.Run(name, func(t *testing.T) { equal(t, "selection", want, selection(t, text), ignorePlaces) })
	}
}

func TestValuesMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	want := helmvalues.Values{"sql": helmvalues.Values{"enabled": true, "note": "Größe 📦"}}
	for name, text := range savedForms(t, "sql:\n  enabled: yes\n  note: Größe 📦\n") {
		t.Run(name, func(t *testing.T) {
			got, _, err := helmvalues.ReadFile("values.yaml", []byte(text))
			check(t, err)
			equal(t, "values", want, got)
		})
	}
}

func TestWhatAServerWroteIsLeftOut(t *testing.T) {
	live := edit(widget, "metadata:\n", `metadata:
  uid: 6f1c
  resourceVersion: "41"
  generation: 2
  creationTimestamp: null
  deletionTimestamp: 2026-01-01T00:00:00Z
  finalizers: [customresourcecleanup.apiextensions.k8s.io]
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: a, uid: b}]
  managedFields: [{manager: kubectl, time: "2026-01-01T00:00:00Z", fieldsV1: {"f:spec": {".": {}}}}]
  labels: {crdset.io/owner: other}
  annotations:
    crdset.io/digest: sha256:00
    kubectl.kubernetes.io/last-applied-configuration: '{"description": "{{ .Values.x }}"}'
`) + "status: {acceptedNames: {kind: '', plural: ''}, conditions: null, storedVersions: [v1]}\n"
	item := func(text string) string { return "- " + strings.ReplaceAll(text, "\n", "\n  ") + "\n" }
	want := sent(t, resolve(t, load(t, files{"a.yaml": widget}), include("*")), "widgets.example.com")
	for name, text := range map[string]string{
		"one object":  live,
		"a List":      "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n" + item(live),
		"a bare list": item(live),
		"the API's own list": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinitionList\nitems:\n" +
			item(edit(live, "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n", "")),
		"beside an empty list": live + "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinitionList\nitems: null\n",
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "CRD", want, sent(t, resolve(t, load(t, files{"a.yaml": text}), include("*")), "widgets.example.com"))
		})
	}
}

func TestOtherFilesAreSkippedAndReported(t *testing.T) {
	for _, tc := range []struct{ file, text, want string }{
		{"README.md", "# CRDs", "info skipped: README.md: skipped: not a .yaml, .yml or .json file"},
		{"kustomization.yaml", "resources: [a.yaml]\n", "info skipped: kustomization.yaml:1: skipped: not a CRD"},
		{"app.yaml", widget + "---\napiVersion: apps/v1\nkind: Deployment\n", `info skipped: app.yaml:20: skipped: its kind is "Deployment", not a CRD`},
		{"chart.yaml", "kind: Service\nmetadata: {labels: {app: a, app: b}}\n---\n" + widget, `info skipped: chart.yaml:1: skipped: its kind is "Service", not a CRD`},
		{"edges.yaml", "apiVersion: crdset.io/v1\nkind: dependencies\n",
			`warning skipped: edges.yaml:1: skipped: its kind is "dependencies"; did you mean Dependencies?`},
		{"typo.yaml", "apiVersion: crdset.io/v1\nkind: Dependencis\n", `warning skipped: typo.yaml:1: skipped: its kind is "Dependencis"; did you mean Dependencies?`},
		{"large.yaml", "apiVersion: crdset.io/v1\nkind: Dependencis\ndependencis: []\n" + strings.Repeat("# padding\n", 30_000),
			`warning skipped: large.yaml:1: skipped: its kind is "Dependencis"; did you mean Dependencies?`},
		{"chosen.yaml", "apiVersion: crdset.io/v1\nkind: Selecton\n", `warning skipped: chosen.yaml:1: skipped: its kind is "Selecton"; did you mean Selection?`},
		{"far.yaml", "apiVersion: crdset.io/v1\nkind: Edges\n",
			`warning skipped: far.yaml:1: skipped: its kind is "Edges"; a catalog reads Dependencies here, and Catalog in catalog.yaml`},
		{"version.yaml", "apiVersion: crdset/v1\nkind: Dependencies\ndependencies: []\n",
			`warning skipped: version.yaml:1: skipped: its apiVersion is "crdset/v1"; if these are the catalog's dependencies, write crdset.io/v1`},
		{"object.yaml", "apiVersion: crdset.io/v1\nkind: CRDSelection\n", `info skipped: object.yaml:1: skipped: its kind is "CRDSelection", not a CRD`},
		{"mine.yaml", "apiVersion: crdset.io/v1\nkind: Selection\n", `info skipped: mine.yaml:1: skipped: its kind is "Selection", not a CRD`},
		{"empty.yaml", "# nothing\n", "info skipped: empty.yaml: skipped: empty"},
		{"svc.yaml", "kind: Service\nname: {{ .Values.name }}\n", "warning skipped: skipped, since it mentions no CRD: svc.yaml:2: " + template},
		{"sub/catalog.yaml", "name: shop\n", "warning skipped: sub/catalog.yaml:1: skipped: a catalog's settings count only in catalog.yaml, at its root"},
		{"catalog.json", `{"name": "shop"}`, "warning skipped: catalog.json:1: skipped: a catalog's settings count only in catalog.yaml, at its root"},
		{"shop.yaml", "kind: Catalog\nname: shop\n", "warning skipped: shop.yaml:1: skipped: a catalog's settings count only in catalog.yaml, at its root"},
		{"crdset-pack.json", `{"format": 1}`, "warning skipped: crdset-pack.json:1: skipped: the index of an unzipped pack, with its groups and edges; use the pack itself"},
	} {
		t.Run(tc.file, func(t *testing.T) {
			cat := load(t, files{"a.yaml": widget, tc.file: tc.text})
			equal(t, "CRDs", []string{"widgets.example.com"}, cat.Names())
			equal(t, "notes", []string{tc.want}, lines(cat.Notes()))
		})
	}
}

func TestAMisspeltKindIsReportedAfterManyOtherObjects(t *testing.T) {
	text := strings.Repeat("kind: Service\n---\n", 150) + "apiVersion: crdset.io/v1\nkind: Dependencis\n"
	equal(t, "warnings", []string{`warning skipped: b.yaml:301: skipped: its kind is "Dependencis"; did you mean Dependencies?`},
		warningsOf(load(t, files{"a.yaml": widget, "b.yaml": text})))
}

const (
	template = "this is an unrendered Helm template; render it with `helm template` and use the output"
	noBreak  = "replace the no-break spaces, which come with text copied from a web page, by plain ones"
)

func TestAFaultyCRDFileIsRefusedWithItsPlaceAndRemedy(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"no CRD", "kind: Deployment\n",
			`.: no CRD found; give a file, folder or zip that holds CustomResourceDefinitions (a.yaml:1: skipped: its kind is "Deployment", not a CRD)`},
		{"a repeated key", widget + "  scope: Cluster\n", `a.yaml:19: the key "scope" is also at a.yaml:10, with another value; keep one of them`},
		{"a repeated key in JSON", "{\"kind\": \"CustomResourceDefinition\",\n\"kind\": \"List\"}",
			`a.yaml:2: the key "kind" is also at a.yaml:1, with another value; keep one of them`},
		{"defined twice", widget + "---\n" + edit(widget, "Namespaced", "Cluster"),
			"a.yaml:20: widgets.example.com is also defined at a.yaml:1, differently; keep one of them"},
		{"v1beta1", edit(widget, "io/v1", "io/v1beta1"), "a.yaml:1: apiVersion v1beta1 is no longer served; regenerate it as v1"},
		{"no apiVersion", edit(widget, "apiVersion: apiextensions.k8s.io/v1\n", ""), `a.yaml:1: apiVersion is ""; a CRD's is apiextensions.k8s.io/v1`},
		{"a mistyped kind", edit(widget, "Definition", "Def"), `a.yaml:2: kind is "CustomResourceDef"; a CRD's is CustomResourceDefinition`},
		{"a template's condition", "{{- if .Values.crds }}\n" + widget + "{{- end }}\n", "a.yaml:1: " + template},
		{"a template's include", edit(widget, "spec:", "  labels:\n    {{- include \"labels\" . | nindent 4 }}\nspec:"), "a.yaml:6: " + template},
		{"a template's value", edit(widget, "served: true", "served: {{ .Values.served }}"), "a.yaml:13: " + template},
		{"a template's quoted value", edit(widget, "served: true", `served: "{{ .Values.served }}"`), "a.yaml:13: " + template},
		{"a template's annotation", edit(widget, "spec:", "  annotations:\n    from: '{{ .Release.Namespace }}/cert'\nspec:"), "a.yaml:6: " + template},
		{"a reserved group", strings.ReplaceAll(widget, "example.com", "toys.k8s.io"),
			"a.yaml:6: the group toys.k8s.io is reserved for Kubernetes; set the annotation api-approved.kubernetes.io to its review's URL, or use a group of your own"},
		{"a wrong name", edit(widget, "name: widgets", "name: widget"), `a.yaml:4: the name is "widget.example.com"; it must be plural.group, "widgets.example.com"`},
		{"no storage version", edit(widget, "storage: true", "storage: false"), "a.yaml:11: widgets.example.com has 0 storage versions; set `storage: true` on exactly one"},
		{"two storage versions", widget + "  - {name: v2, storage: true}\n", "a.yaml:11: widgets.example.com has 2 storage versions; set `storage: true` on exactly one"},
		{"no plural", edit(widget, "    plural: widgets\n", ""), "a.yaml:7: spec.group, spec.names.kind and spec.names.plural are all needed; add the missing one"},
		{"a group with no dot", strings.ReplaceAll(widget, "example.com", "toys"),
			`a.yaml:4: "widgets.toys" is not a valid name; use lower-case DNS labels, and a group with a dot`},
		{"a wrong kind", edit(widget, "kind: Widget", "kind: My Widget"), `a.yaml:8: "My Widget" is not a valid kind; use letters and digits`},
		{"a wrong scope", edit(widget, "Namespaced", "namespaced"), `a.yaml:10: the scope of widgets.example.com is "namespaced"; make it Namespaced or Cluster`},
		{"not a boolean", edit(widget, "served: true", "served: maybe"), `a.yaml:13: spec.versions[0].served is "maybe"; make it true or false`},
		{"a fraction for a count", widget + "        maxProperties: 1.5\n",
			`a.yaml:19: spec.versions[0].schema.openAPIV3Schema.maxProperties is "1.5"; make it a whole number of at most 64 bits`},
		{"a kustomize patch", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\nspec: {conversion: {strategy: Webhook}}\n",
			"a.yaml:4: this CRD has no spec.group or spec.names; if it is a kustomize patch, load the output of `kustomize build FOLDER`"},
		{"Latin-1", edit(widget, "Größe 📦", "Gr\xf6\xdfe"), "a.yaml:17: the text is not UTF-8, nor UTF-16 with a byte-order mark; save the file as UTF-8"},
		{"UTF-16 with no mark", wide(widget, binary.LittleEndian), "a.yaml:1: the text is not UTF-8, nor UTF-16 with a byte-order mark; save the file as UTF-8"},
		{"DOS's end-of-file mark", widget + "\x1a", "a.yaml:19: not valid YAML or JSON: control characters are not allowed; remove the character U+001A"},
		{"a comment in JSON", "{\n\t// generated\n\t\"kind\": \"CustomResourceDefinition\"}",
			"a.yaml:2: not valid YAML or JSON: did not find expected ',' or '}'; remove the comments, which JSON does not allow"},
		{"a comment before JSON", "// generated\n{\n\"kind\": \"CustomResourceDefinition\"}",
			"a.yaml:1: not valid YAML or JSON: mapping values are not allowed in this context; remove the comments, which JSON does not allow"},
		{"no marker after another object", "kind: Service\n" + widget, `a.yaml:3: the key "kind" is also at a.yaml:1, with another value; keep one of them`},
		{"a tab", edit(widget, "  group", "\tgroup"), "a.yaml:6: not valid YAML or JSON: found character that cannot start any token; indent with spaces, not tabs"},
		{"a Markdown fence", "```yaml\n" + widget + "```\n",
			"a.yaml:1: not valid YAML or JSON: found character that cannot start any token; remove the lines of ``` that Markdown puts around code"},
		{"a no-break space after a key", edit(widget, "group: ", "group:\u00a0"),
			"a.yaml:6: not valid YAML or JSON: mapping values are not allowed in this context; " + noBreak},
		{"no-break spaces as indentation", edit(widget, "        type", "\u00a0\u00a0type"), `a.yaml:18: "\u00a0\u00a0type" is read as plain text; ` + noBreak},
		{"a terminal's colours", edit(widget, "Größe", "\x1b[1mGröße"), "a.yaml:17: not valid YAML or JSON: control characters are not allowed; remove the character U+001B"},
		{"a star that opens a value", edit(widget, "Größe 📦", "*Required"),
			`a.yaml:17: not valid YAML or JSON: unknown anchor 'Required' referenced; put quotes around a value that starts with "*" or "&"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := catalog.Load(files{"a.yaml": tc.text}.fs())
			equal(t, "error", tc.want, message(err))
		})
	}
}

func TestEveryFaultyFileIsReportedAtOnce(t *testing.T) {
	_, err := catalog.Load(files{
		"a.yaml": widget, "b.yaml": edit(widget, "Größe", "Size"), "c.yaml": edit(widget, "io/v1", "io/v1beta1"), "catalog.yaml": "naem: shop",
	}.fs())
	equal(t, "errors", []string{
		"b.yaml:1: widgets.example.com is also defined at a.yaml:1, differently; keep one of them",
		"c.yaml:1: apiVersion v1beta1 is no longer served; regenerate it as v1",
		`catalog.yaml:1: unknown key "naem"; did you mean "name"?`,
	}, strings.Split(message(err), "\n"))
}

func TestIdenticalRepeatsAreAccepted(t *testing.T) {
	want := digests(t, load(t, files{"a.yaml": widget}))
	for name, f := range map[string]files{
		"a key": {"a.yaml": widget + "  scope: 'Namespaced'\n"},
		"a CRD": {"a.yaml": widget, "b.yaml": widget},
		"a CRD with server defaults": {"a.yaml": widget, "b.yaml": edit(widget,
			"    plural:", "    singular: widget\n    listKind: WidgetList\n    plural:", "  scope:", "  conversion: {strategy: None}\n  scope:")},
	} {
		t.Run(name, func(t *testing.T) { equal(t, "digests", want, digests(t, load(t, f))) })
	}
}

package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

const widgets = "widgets.example.com"

// versioned returns a CRD with a conversion webhook. A "*" marks the storage version, and a "-" one that is not served.
func versioned(versions string) string {
	text, _, _ := strings.Cut(withWebhook(""), "  - name: v1\n")
	for v := range strings.FieldsSeq(versions) {
		text += fmt.Sprintf("  - {name: %s, storage: %t, served: %t, schema: {openAPIV3Schema: {type: object, description: %q}}}\n",
			strings.Trim(v, "*-"), strings.Contains(v, "*"), !strings.Contains(v, "-"), "<"+v+">")
	}
	return text
}

func TestNewestKeepsTheStorageVersionAndTheNewestStableOne(t *testing.T) {
	for versions, want := range map[string]string{
		"v1*":                         "v1",
		"v1* v2 v10 v11beta1 v12-":    "v1 v10",
		"v1alpha1 v1beta1* v2alpha1":  "v1beta1",
		"v1alpha1* v1beta2 v1beta10":  "v1alpha1 v1beta10",
		"v1*- v2-":                    "v1",
		"v1api20250101 v20240101 v1*": "v1api20250101 v1",
		"v1api20200101 v1api20210101 v1api20210101storage* v1api20220101preview": "v1api20210101 v1api20210101storage",
		"v1api20210101preview v1api20210101previewstorage* v1api20200101preview": "v1api20210101preview v1api20210101previewstorage",
	} {
		cat := open(t, packed(t, load(t, files{"a.yaml": versioned(versions)})))
		set := resolve(t, cat, selection(t, "include: '*'\noverrides: {versions: newest}"))
		crds, err := set.CustomResourceDefinitions()
		check(t, err)
		var got []string
		for _, v := range crds[0].Spec.Versions {
			got = append(got, v.Name)
		}
		equal(t, versions, strings.Fields(want), got)
		equal(t, versions+", as the set says", got, set.Versions(widgets))
		equal(t, versions+" has a webhook", len(got) > 1 || want == strings.Trim(versions, "*"), crds[0].Spec.Conversion != nil)
	}
}

func TestPinsAndObjectsKeepTheirVersions(t *testing.T) {
	cat := load(t, files{"a.yaml": versioned("v1 v2 v3 v4 v5 v6*")})
	s := selection(t, "overrides: {versions: newest, keepVersions: [example.com/v1, example.com/v2/Widget]}")
	check(t, s.AddObjects("a.yaml", strings.NewReader("{apiVersion: example.com/v3, kind: Widget, spec: {a: {apiVersion: example.com/v4, kind: Widget}}}")))
	equal(t, "versions", []string{"v1", "v2", "v3", "v4", "v6"}, resolve(t, cat, s).Versions(widgets))
}

func TestAManifestTakesVersionsBackWithItsWebhook(t *testing.T) {
	cat := load(t, files{"a.yaml": versioned("v1 v2 v3*")})
	manifest := func(versions string, pins ...string) definition.Manifest {
		o := catalog.Overrides{Versions: versions, KeepVersions: pins, WebhookURL: "https://127.0.0.1/convert"}
		return definition.Manifest(manifestOf(t, resolve(t, cat, catalog.Selection{Overrides: o}), widgets))
	}
	describe := func(m definition.Manifest) []string {
		data, err := m.JSON()
		check(t, err)
		return append([]string{m.Digest(), string(data), fmt.Sprint(m.SpecPaths(), m.LeavesCAToOthers())}, m.Omitted()...)
	}
	newest, pinned, all := manifest("newest"), manifest("newest", "example.com/v1"), manifest("all")
	equal(t, "omitted", []string{"v1", "v2"}, newest.Omitted())
	equal(t, "a trace of the webhook", false, strings.Contains(strings.Join(describe(newest), ""), "conversion") || newest.LeavesCAToOthers())
	equal(t, "one more", describe(pinned), describe(newest.WithVersions("v1", "v9")))
	equal(t, "all", describe(all), describe(newest.WithVersions("v1", "v2")))
	equal(t, "distinct digests", 3, len(map[string]bool{newest.Digest(): true, pinned.Digest(): true, all.Digest(): true}))
}

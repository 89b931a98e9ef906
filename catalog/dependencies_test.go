package catalog_test

import (
	"bytes"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
)

const generatedHeader = "apiVersion: crdset.io/v1\nkind: Dependencies\ndependencies:\n"

func TestAControllersEdgeNamesIt(t *testing.T) {
	const entry = "- {controller: database, from: sql.io/Database, requires: core.io/Project}\n"
	generated := cloud("")
	generated["sub/any-name.yaml"] = generatedHeader + entry
	for name, cat := range map[string]*catalog.Catalog{
		"catalog.yaml":     load(t, cloud("dependencies:\n"+entry)),
		"a generated file": load(t, generated),
		"a pack":           open(t, packed(t, load(t, generated))),
		"Go": load(t, cloud(""), catalog.WithDependencies(catalog.Dependency{
			Controller: "database", From: []string{database}, Requires: []string{project},
		})),
	} {
		set := resolve(t, cat, include(database))
		equal(t, name, map[string]string{
			database: "selected by " + database, project: "required by " + database + " (controller database)",
		}, reasons(set))
		equal(t, name+": selected", []bool{true, false, false}, []bool{set.Selected(database), set.Selected(project), set.Selected(key)})
	}
}

func TestAStaleGeneratedFileDoesNotStopItsGenerator(t *testing.T) {
	f := cloud("")
	f["gen.yaml"] = generatedHeader + "- {controller: a, from: sql.io/Database, requires: [core.io/Gone, core.io/Project]}\n"
	cat := load(t, f)
	equal(t, "notes", []string{`warning dead-edge: gen.yaml:4: "core.io/Gone" is not a CRD of the catalog; generate this file again`}, lines(cat.Notes()))
	equal(t, "closure", []string{database, project}, resolve(t, cat, include(database)).Names())
}

func TestTheNamesOfGeneratedFilesDoNotChangeAPack(t *testing.T) {
	a, b := generatedHeader+"- {controller: a, from: net.io, requires: core.io}", generatedHeader+"- {controller: b, from: sql.io, requires: core.io}"
	first, second := cloud(""), cloud("")
	first["1.yaml"], first["2.yaml"], second["1.yaml"], second["2.yaml"] = a, b, b, a
	if !bytes.Equal(packed(t, load(t, first)), packed(t, load(t, second))) {
		t.Error("the packs differ")
	}
}

func TestPartOfACatalogWithNoEdgesWarns(t *testing.T) {
	crds := crd("a.io", "Cert", ref("renews", "a.io", "Cert")) + crd("a.io", "Order")
	for _, tc := range []struct {
		config, term string
		warns        bool
	}{
		{"", "Cert", true},
		{"dependencies: [{from: a.io/Cert, needs: b.io/v1/Issuer}]", "Cert", true},
		{"", "*", false},
		{"dependencies: [{from: a.io/Order, recommends: a.io/Cert}]", "Cert", false},
		{"dependencies: [{from: a.io/Cert, controller: cert}]", "Cert", true},
		{"dependencies: [{from: a.io/Order, controller: order, requires: a.io/Cert}]", "Cert", true},
		{"tolerant: true", "Cert", false},
	} {
		cat := load(t, files{"catalog.yaml": tc.config, "crds.yaml": crds})
		var want []string
		if tc.warns {
			want = []string{"warning no-edges: the catalog has no edges for most of its kinds, so this selection may lack CRDs that its controllers need; " +
				"in catalog.yaml, declare them under `dependencies`, or set `tolerant: true` if the operator runs on any subset"}
		}
		equal(t, tc.config+" "+tc.term, want, lines(resolve(t, open(t, packed(t, cat)), include(tc.term)).Notes()))
	}
}

func TestAProviderConfigIsRequiredUnlessExcludedOrIgnored(t *testing.T) {
	const bucket, config, usage = "buckets.s3.p.io", "providerconfigs.p.io", "providerconfigusages.p.io"
	provider := func(settings string) *catalog.Catalog {
		return open(t, packed(t, load(t, files{"catalog.yaml": settings, "crds.yaml": crd("p.io", "ProviderConfig") + crd("p.io", "ProviderConfigUsage") +
			crd("s3.p.io", "Bucket", "providerConfigRef: {type: object, properties: {name: {type: string}}}")})))
	}
	cat := provider("")
	set := resolve(t, cat, catalog.Selection{Include: []string{"*"}, Exclude: []string{config}})
	equal(t, "excluded", []string{bucket, usage}, set.Names())
	equal(t, "its warning", []string{"warning dropped: " + config + ": excluded, though " + bucket +
		" cannot work without it; drop that exclusion, unless something else installs it"}, lines(set.Notes()))

	const reason = "required by " + bucket + " (spec.providerConfigRef)"
	equal(t, "without recommendations", map[string]string{bucket: "selected by Bucket", config: reason, usage: reason},
		reasons(resolve(t, cat, catalog.Selection{Include: []string{"Bucket"}, NoRecommends: true})))
	equal(t, "ignored", []string{bucket, config}, resolve(t, provider("dependencies: [{from: '*', ignore: "+usage+"}]"), include(bucket)).Names())
	equal(t, "not inferred", []string{bucket}, resolve(t, provider("infer: false"), include(bucket)).Names())
}

func TestRetiredFieldsAreKeptForEachCRD(t *testing.T) {
	cat := load(t, cloud("retired:\n- {crds: sql.io, fields: [spec.old, 'spec.disks[].size']}\n- {crds: [sql.io/Server], fields: 'spec.old, spec.tags.*.x'}"))
	for _, cat := range []*catalog.Catalog{cat, open(t, packed(t, cat))} {
		for name, want := range map[string][]string{
			database: {"spec.disks[].size", "spec.old"}, server: {"spec.disks[].size", "spec.old", "spec.tags.*.x"}, key: nil,
		} {
			described, _ := cat.CRD(name)
			equal(t, name, want, described.Retired)
		}
	}
}

func TestFaultyRetiredFieldsAndControllersAreRefused(t *testing.T) {
	const remedy = " is not a field's path; write it as `plan` does, like spec.disks[].size"
	for config, want := range map[string]string{
		"retired:\n- fields: spec.a":                           "catalog.yaml:2: an item of `retired` needs both `crds` and `fields`; add what is missing",
		"retired: [{crds: sql.io, fields: .spec.a}]":           `catalog.yaml:1: ".spec.a"` + remedy,
		"retired: [{crds: sql.io, fields: 'spec.a[0].b'}]":     `catalog.yaml:1: "spec.a[0].b"` + remedy,
		"retired: [{crds: sql.io/Sever, fields: spec.a}]":      `catalog.yaml:1: "sql.io/Sever" matches nothing in the catalog; did you mean sql.io/Server?`,
		`dependencies: [{from: sql.io, controller: "a\e[2J"}]`: `catalog.yaml:1: "a\x1b[2J" cannot name a controller; use one line of printable text`,
	} {
		_, err := catalog.Load(cloud(config).fs())
		equal(t, config, want, message(err))
	}
}

func TestInferredEdgesAreKnownOnlyIfTheyJoinMostCRDs(t *testing.T) {
	joined := crd("a.io", "Cert", ref("orderRef", "a.io", "Order")) + crd("a.io", "Order")
	for others, want := range map[string]bool{crd("a.io", "Key"): true, crd("a.io", "Key") + crd("a.io", "Ring"): false} {
		equal(t, "known", want, load(t, files{"crds.yaml": joined + others}).EdgesKnown())
	}
}

func TestWhatAControllerNeedsHoldsBackNoCRD(t *testing.T) {
	f := cloud("dependencies: [{from: sql.io/Database, needs: a.io/v1/Declared}]")
	f["gen.yaml"] = generatedHeader + "- {controller: a, from: sql.io/Database, needs: a.io/v1/Watched}\n"
	for _, cat := range []*catalog.Catalog{load(t, f), open(t, packed(t, load(t, f)))} {
		described, _ := cat.CRD(database)
		equal(t, "needs", []schema.GroupVersionKind{{Group: "a.io", Version: "v1", Kind: "Declared"}}, described.Needs)
	}
}

package catalog_test

import (
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

const (
	bucket         = "buckets.s3.p.io"
	providerConfig = "providerconfigs.p.io"
)

// In providerCatalog a bucket has an inferred requirement, and a declared one on a key.
func providerCatalog(t *testing.T) *catalog.Catalog {
	return load(t, files{
		"catalog.yaml": "dependencies: [{from: s3.p.io/Bucket, requires: vault.io/Key, recommends: vault.io/Ring}]",
		"crds.yaml": crd("p.io", "ProviderConfig") + crd("vault.io", "Key") + crd("vault.io", "Ring") + crd("keys.vault.io", "Part") +
			crd("s3.p.io", "Bucket", "providerConfigRef: {type: object, properties: {name: {type: string}}}"),
	})
}

func TestAnExactSetAddsOnlyDeclaredRequirements(t *testing.T) {
	cat := providerCatalog(t)
	for _, tc := range []struct{ names, want []string }{
		{nil, nil},
		{[]string{key}, []string{key}}, // as a term, it would name an API group too
		{[]string{bucket}, []string{bucket, key}},
		{[]string{providerConfig, bucket}, []string{bucket, key, providerConfig}},
	} {
		set, err := cat.Exact(tc.names, catalog.Overrides{})
		check(t, err)
		equal(t, "the set", tc.want, set.Names())
		equal(t, "its notes", nil, set.Notes())
		scope, err := set.GraphWith()
		check(t, err)
		equal(t, "what an installer would write", tc.want, scope.Names())
	}
	set, err := cat.Exact(nil, catalog.Overrides{})
	check(t, err)
	scope, err := set.GraphWith(bucket)
	check(t, err)
	equal(t, "with a CRD that is only kept", []string{bucket, key}, scope.Names())
	set, err = cat.Exact([]string{bucket}, catalog.Overrides{}, key, ring)
	check(t, err)
	equal(t, "what stays excluded", []bool{false, true}, []bool{set.Excludes(key), set.Excludes(ring)})
	_, err = cat.Exact([]string{"Bucket"}, catalog.Overrides{})
	equal(t, "a term", `"Bucket" is not a CRD of the catalog; give a full name, as Names returns them`, message(err))
}

func TestOnlyAKeptCRDsInferredRequirementGivesWayToAnExclusion(t *testing.T) {
	cat := providerCatalog(t)
	for _, tc := range []struct{ exclude, kept, want []string }{
		{nil, []string{bucket}, []string{bucket, key, providerConfig, ring}},
		{[]string{"p.io/*", "vault.io/Key"}, []string{bucket}, []string{bucket, key, ring}},
		{[]string{"p.io/*"}, []string{bucket, providerConfig}, []string{bucket, key, providerConfig, ring}},
	} {
		set := resolve(t, cat, catalog.Selection{CRDs: []string{ring}, Exclude: tc.exclude})
		scope, err := set.GraphWith(tc.kept...)
		check(t, err)
		equal(t, "scope", tc.want, scope.Names())
		equal(t, "excluded", len(tc.exclude) > 0, set.Excludes(providerConfig))
	}
}

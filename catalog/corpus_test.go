package catalog_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/testing/corpus"
)

func loadSet(t testing.TB, name string) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.LoadPath(corpus.Path(t, name+".zip"), catalog.WithCatalogFile(corpus.AcceptLossy(t)))
	check(t, err)
	return cat
}

// object keeps its spec untyped, so that a comparison sees fields that the Go types lack.
type object struct {
	Metadata struct{ Name string }
	Spec     map[string]any
}

// specsByKubectl reads a zip's objects with the library that kubectl uses.
func specsByKubectl(t *testing.T, data []byte) map[string]map[string]any {
	t.Helper()
	specs := map[string]map[string]any{}
	for _, text := range unzipped(t, data) {
		for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
			var o object
			err := decoder.Decode(&o)
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			specs[o.Metadata.Name] = o.Spec
		}
	}
	return specs
}

func TestRealSetsLoadAsTheyAreAndPackFaithfully(t *testing.T) {
	for _, tc := range []struct {
		set                      string
		crds, apiGroups, skipped int
		// huge leaves out the checks that parse every schema again.
		huge bool
	}{
		{set: "kcc", crds: 613, apiGroups: 164},
		{set: "aws", crds: 1032, apiGroups: 177, huge: true},
		{set: "aso", crds: 294, apiGroups: 47, huge: true},
		{set: "flux", crds: 8, apiGroups: 3},
		{set: "ack", crds: 51, apiGroups: 7},
		{set: "istio", crds: 15, apiGroups: 4},
		{set: "gateway-api-standard", crds: 10, apiGroups: 1, skipped: 2},
		{set: "gateway-api-experimental", crds: 13, apiGroups: 2, skipped: 2},
		{set: "gateway-api-standard-v1.0.0", crds: 4, apiGroups: 1},
		{set: "cert-manager", crds: 6, apiGroups: 2},
		{set: "prometheus-operator", crds: 10, apiGroups: 1},
		{set: "prometheus-operator-v0.76.0", crds: 10, apiGroups: 1},
		{set: "olm-v0", crds: 8, apiGroups: 1},
		{set: "olm-v1-operator", crds: 1, apiGroups: 1},
	} {
		t.Run(tc.set, func(t *testing.T) {
			t.Parallel()
			source := loadSet(t, tc.set)
			equal(t, "CRDs", tc.crds, len(source.Names()))
			equal(t, "API groups", tc.apiGroups, len(source.Groups()))
			if len(source.Notes()) != tc.skipped {
				t.Errorf("want %d notes, got %q", tc.skipped, lines(source.Notes()))
			}

			if tc.set == "aso" {
				checkAzurePatterns(t, source)
			}

			pack := open(t, packed(t, source))
			equal(t, "the pack's digests", digests(t, source), digests(t, pack))
			equal(t, "the pack's closures", closures(t, source), closures(t, pack))
			fromSource, fromPack := resolve(t, source, include("*")), resolve(t, pack, include("*"))
			for _, name := range source.Names() {
				if sent(t, fromSource, name) != sent(t, fromPack, name) {
					t.Errorf("the pack has another %s", name)
				}
			}

			if !tc.huge {
				want := specsByKubectl(t, readFile(t, corpus.Path(t, tc.set+".zip")))
				for _, name := range source.Names() {
					var got object
					check(t, json.Unmarshal([]byte(sent(t, fromSource, name)), &got))
					if !reflect.DeepEqual(want[name], got.Spec) { // much quicker than cmp
						equal(t, "the spec of "+name, want[name], got.Spec)
					}
				}
				errs := slices.DeleteFunc(source.Lint(), func(f catalog.Finding) bool { return f.Severity != catalog.Error })
				equal(t, "lint's errors in a set that servers accept", nil, lines(errs))
			}
		})
	}
}

// checkAzurePatterns tries patterns that Azure Service Operator's users have, in which a glob starts with the API group.
func checkAzurePatterns(t *testing.T, cat *catalog.Catalog) {
	t.Helper()
	for _, prefix := range []string{"sql", "network", "dbfor"} {
		got, err := cat.Match(prefix + "*")
		check(t, err)
		want, err := cat.Match(prefix + "*/*")
		check(t, err)
		equal(t, "what "+prefix+"* leaves out", nil, slices.DeleteFunc(want, func(name string) bool { return slices.Contains(got, name) }))
	}
}

func TestSQLInstanceBringsItsFiveCRDsWithNoCatalogFile(t *testing.T) {
	t.Parallel()
	equal(t, "closure", []string{
		"computenetworks.compute.cnrm.cloud.google.com",
		"kmscryptokeys.kms.cnrm.cloud.google.com",
		"kmskeyrings.kms.cnrm.cloud.google.com",
		"sqlinstances.sql.cnrm.cloud.google.com",
		"storagebuckets.storage.cnrm.cloud.google.com",
	}, resolve(t, loadSet(t, "kcc"), include("SQLInstance")).Names())
}

func TestBothGenerationsOfOLMClaimTheNameOperators(t *testing.T) {
	dir := t.TempDir()
	for _, set := range []string{"olm-v0", "olm-v1-operator"} {
		archive, err := zip.OpenReader(corpus.Path(t, set+".zip"))
		check(t, err)
		check(t, errors.Join(os.CopyFS(filepath.Join(dir, set), archive), archive.Close()))
	}
	cat, err := catalog.LoadPath(dir)
	check(t, err)

	both := []string{"operators.operators.coreos.com", "operators.operators.operatorframework.io"}
	equal(t, "lint", []string{
		"warning ambiguous-name: `kubectl get operators` (also operator) is ambiguous; use " + strings.Join(both, " or "),
	}, lines(slices.DeleteFunc(cat.Lint(), func(f catalog.Finding) bool { return f.Code == catalog.RuleLossyVersions })))
	_, err = cat.Resolve(include("operator"))
	var got *catalog.TermError
	errors.As(err, &got)
	equal(t, "the term's error", &catalog.TermError{Term: "operator", Ambiguous: true, Candidates: both}, got)
}

// Package corpus finds published CRD sets for tests and benchmarks. They belong to other
// projects and are not in this repository: CRDSET_CORPUS names a folder of SET.zip and
// edges/SET.tsv files.
package corpus

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Path returns the path of a file of the corpus, such as "kcc.zip", or skips the test.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("CRDSET_CORPUS")
	if dir == "" {
		t.Skip("set CRDSET_CORPUS to a folder of real CRD sets")
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// CRDs yields a set's CRDs as apimachinery reads them, for tests that must not rest on crdset's own reader.
func CRDs(t testing.TB, set string) iter.Seq[*apiextensionsv1.CustomResourceDefinition] {
	return func(yield func(*apiextensionsv1.CustomResourceDefinition) bool) {
		archive, err := zip.OpenReader(Path(t, set+".zip"))
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		found := false
		for _, file := range archive.File {
			if path.Ext(file.Name) != ".yaml" {
				continue
			}
			data, err := fs.ReadFile(archive, file.Name)
			if err != nil {
				t.Fatal(err)
			}
			for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
				var crd apiextensionsv1.CustomResourceDefinition
				if err := decoder.Decode(&crd); errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					t.Fatalf("%s: %v", file.Name, err)
				}
				if crd.Kind != "CustomResourceDefinition" {
					continue
				}
				found = true
				if !yield(&crd) {
					return
				}
			}
		}
		if !found {
			t.Fatalf("%s holds no CRD", set)
		}
	}
}

// AcceptLossy returns the path of a catalog file with which any set can be packed. In some real
// CRDs the versions differ, and no webhook converts them.
func AcceptLossy(t testing.TB) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "catalog.yaml")
	if err := os.WriteFile(file, []byte("acceptLossyVersions: '*'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

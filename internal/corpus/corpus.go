// Package corpus finds published CRD sets for tests and benchmarks. They belong to other
// projects and are not in this repository: CRDSET_CORPUS names a folder of SET.zip and
// edges/SET.tsv files.
package corpus

import (
	"os"
	"path/filepath"
	"testing"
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

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestABreakOfWhatTheManualShowsMustBeInTheChangelog(t *testing.T) {
	const source = "package lib\nfunc Open(name string) {}\nfunc Hidden() {}\ntype Set struct{ Size int }\nfunc (*Set) Names() {}\n"
	t.Setenv("GOWORK", "off")
	root := t.TempDir()
	write := func(name, text string) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module example.com/lib\n")
	write("lib.go", source)
	write("README.md", "Hidden is prose. Call `lib.Open` for a `Set`.\n```go\nset.Names(set.Size)\n```\n")
	if err := os.Mkdir(filepath.Join(root, ".ci"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := record(root, root); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ from, to, changelog, want string }{
		{"name string", "path string", "", "<nil>"},
		{"Hidden", "hidden", "", "<nil>"},
		{"Names", "List", "Names is prose.", "lib.Set.Names is gone"},
		{"Names", "List", "`Set.Names` is now `List`.", "<nil>"},
		{"Size int", "Size int64", "", "lib.Set.Size was int, and is int64"},
		{"name string", "name []byte", "", "lib.Open was func(string), and is func([]byte)"},
	} {
		write("lib.go", strings.Replace(source, tc.from, tc.to, 1))
		write("CHANGELOG.md", tc.changelog)
		got, _, _ := strings.Cut(fmt.Sprint(check(root)), "\n")
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s to %s (-want +got):\n%s", tc.from, tc.to, diff)
		}
	}
}

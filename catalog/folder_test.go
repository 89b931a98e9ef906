package catalog_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

// onDisk writes files, and links given as name and target, to a new folder.
func onDisk(t *testing.T, f files, links map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, f.fs()))
	for name, target := range links {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if err := os.Symlink(target, path); err != nil {
			t.Skipf("this system makes no links: %v", err)
		}
	}
	return dir
}

func TestEveryKindOfPathGivesTheSameCatalog(t *testing.T) {
	const config = "name: shop\n"
	plain := files{"catalog.yaml": config, "crds/a.yaml": widget}
	want := packed(t, load(t, plain))
	for _, tc := range []struct {
		name, path string
		files      files
		links      map[string]string
	}{
		{name: "a folder", files: plain},
		{name: "its catalog.yaml", path: "catalog.yaml", files: plain},
		{name: "a folder inside folders", files: files{"config/crd/catalog.yaml": config, "config/crd/a.yaml": widget}},
		{name: "a zip", path: "a.zip", files: files{"a.zip": string(plain.zip(t))}},
		{name: "a zip made on a Mac", path: "a.zip", files: files{"a.zip": string(files{
			"shop/catalog.yaml": config, "shop/a.yaml": widget, "shop/.DS_Store": "\x00", "__MACOSX/shop/._a.yaml": "\x00\x05"}.zip(t))}},
		{name: "a zip made on Windows", path: "A.ZIP", files: files{"A.ZIP": string(files{`shop\catalog.yaml`: config, `shop\crds\a.yaml`: widget}.zip(t))}},
		{name: "a pack by any name", path: "crds", files: files{"crds": string(want)}},
		{
			name: "a ConfigMap in the middle of an update",
			files: files{
				"..2026_01_02/catalog.yaml": config, "..2026_01_02/crds/a.yaml": widget,
				"..2026_01_01/catalog.yaml": "name: old\n", "..2026_01_01/crds/a.yaml": edit(widget, "Größe", "Old"),
			},
			links: map[string]string{"..data": "..2026_01_02", "catalog.yaml": "..data/catalog.yaml", "crds": "..data/crds"},
		},
		{name: "a link to a parent", files: plain, links: map[string]string{"crds/up": ".."}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cat, err := catalog.LoadPath(filepath.Join(onDisk(t, tc.files, tc.links), tc.path))
			check(t, err)
			equal(t, "pack", want, packed(t, cat))
			equal(t, "notes", nil, lines(cat.Notes()))
		})
	}
}

func TestAFolderWithManyLinksToItIsReadOnce(t *testing.T) {
	links := map[string]string{"top": ".0"}
	for i := range 4 {
		links[fmt.Sprintf(".%d/left", i)], links[fmt.Sprintf(".%d/right", i)] = fmt.Sprint("../.", i+1), fmt.Sprint("../.", i+1)
	}
	cat, err := catalog.Load(os.DirFS(onDisk(t, files{".4/a.yaml": widget, ".4/README": ""}, links)))
	check(t, err)
	equal(t, "notes", []string{"info skipped: top/left/left/left/left/README: skipped: not a .yaml, .yml or .json file"}, lines(cat.Notes()))
}

func TestOneFileIsReadWhateverItsName(t *testing.T) {
	for _, name := range []string{"crds.txt", "catalog.yaml"} {
		cat, err := catalog.LoadPath(filepath.Join(onDisk(t, files{name: widget, "b.yaml": crd("example.com", "Other")}, nil), name))
		check(t, err)
		equal(t, name, []string{"widgets.example.com"}, cat.Names())
	}
}

func TestWhatIsMissingIsAnError(t *testing.T) {
	dir := onDisk(t, files{"a.yaml": widget}, map[string]string{"b.yaml": "gone.yaml"})
	for name, path := range map[string]string{"a broken link": dir, "no such path": filepath.Join(dir, "gone")} {
		if _, err := catalog.LoadPath(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want fs.ErrNotExist", name, err)
		}
	}
}

func TestTwoCatalogFilesAreAnError(t *testing.T) {
	_, err := catalog.Load(files{"catalog.yaml": "name: a", "catalog.yml": "name: b", "a.yaml": widget}.fs())
	equal(t, "error", "catalog.yaml and catalog.yml are both here; keep one", message(err))
}

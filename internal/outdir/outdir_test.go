package outdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func put(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// tree describes all that is under the current folder.
func tree(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.Type().IsRegular():
			var data []byte
			data, err = os.ReadFile(name)
			all[name] = string(data)
		default:
			all[name] = entry.Type().String()[:1]
		}
		return err
	}))
	return all
}

func first() Files {
	return Files{"same": Bytes([]byte("1\n")), "changed": Bytes([]byte("1\n")), "old/deep/stale": Bytes([]byte("1\n"))}
}

func second() Files {
	return Files{"same": Bytes([]byte("1\n")), "changed": Bytes([]byte("2\n")), "new/file": Bytes([]byte("2\n"))}
}

func TestSecondWrite(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func() error
		extra     map[string]string
	}{
		"removes stale files and their folders": {meanwhile: func() error { return nil }},
		"keeps a copy that the user made":       {func() error { return put("out/old/copy", "1\n") }, map[string]string{"out/old": "d", "out/old/copy": "1\n"}},
		"restores a deleted file":               {meanwhile: func() error { return os.Remove("out/same") }},
		"overlooks line endings":                {meanwhile: func() error { return errors.Join(put("out/changed", "1\r\n"), put("out/old/deep/stale", "1\r\n")) }},
		"follows no link to a stale file": {
			func() error {
				return errors.Join(os.RemoveAll("out/old"), put("out/mine/deep/stale", "1\n"), os.Symlink("mine", "out/old"))
			},
			map[string]string{"out/old": "L", "out/mine": "d", "out/mine/deep": "d", "out/mine/deep/stale": "1\n"},
		},
		"finishes a write that was cut short": {meanwhile: func() error {
			f, err := open("out")
			if err != nil {
				return err
			}
			defer f.Close()
			c, err := f.plan(record{"changed": {digest([]byte("3\n"))}, "half": {digest([]byte("3\n"))}})
			return errors.Join(err, f.replace(RecordName, c.during.bytes()), put("out/half", "3\n"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, Write("out", second()))
			want := tree(t)
			for path, content := range c.extra {
				want[path] = content
			}
			must(t, os.RemoveAll("out"), Write("out", first()), c.meanwhile(), Write("out", second()))
			if diff := cmp.Diff(want, tree(t)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRefusalChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func() error
		want      string
	}{
		"someone's file":        {func() error { return put("out/new/file", "mine") }, "was not written by crdset"},
		"an edited file":        {func() error { return put("out/changed", "mine") }, "was edited"},
		"an edited stale file":  {func() error { return put("out/old/deep/stale", "mine") }, "was edited"},
		"a file for a folder":   {func() error { return put("out/new", "mine") }, "in the way"},
		"a folder for a file":   {func() error { return put("out/new/file/x", "mine") }, "in the way"},
		"a link to a folder":    {func() error { return os.Symlink("../outside", "out/new") }, "is a link"},
		"a link to a file":      {func() error { return errors.Join(os.Remove("out/changed"), os.Symlink("../outside/x", "out/changed")) }, "is a link"},
		"a lost record":         {func() error { return os.Remove("out/" + RecordName) }, "was not written by crdset"},
		"a merge conflict":      {func() error { return put("out/"+RecordName, "<<<<<<< HEAD\n") }, "is damaged"},
		"a record that escapes": {func() error { return put("out/"+RecordName, digest([]byte("1\n"))+"  ../outside/x\n") }, "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, put("outside/x", "1\n"), Write("out", first()), c.meanwhile())
			before := tree(t)
			if err := Write("out", second()); !errors.Is(err, ErrForeign) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want ErrForeign with %q", err, c.want)
			}
			if diff := cmp.Diff(before, tree(t)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPathsStayInside(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"../x", "a/../../x", ".", RecordName, "a\nb"} {
		if err := Write("out", Files{name: nil}); err == nil || len(tree(t)) > 0 {
			t.Errorf("%q: got %v and %v, want an error and no file", name, err, tree(t))
		}
	}
}

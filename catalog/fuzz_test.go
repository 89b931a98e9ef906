package catalog_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

// The YAML reader's own fuzz target is in internal/input/yamlread. Pass -fuzzminimizetime 1x to a
// short run, which would otherwise spend its time shrinking these large inputs.

// FuzzTerms checks that a term names CRDs of the catalog, or is refused with names that work.
func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"data", "Server", "sql.io/*", " *.io; Key,n?t.io/Network", "servres.sql.io", `[a\`, "/*/", "İ\xff"} {
		f.Add(seed)
	}
	cat := load(f, cloud(termGroups))
	f.Fuzz(func(t *testing.T, term string) {
		names, err := cat.Match(term)
		var bad *catalog.TermError
		if errors.As(err, &bad) {
			_, err := cat.Match(bad.Candidates...)
			check(t, err)
			return
		}
		check(t, err)
		again, err := cat.Match(names...)
		check(t, err)
		equal(t, "the names, as terms", names, again)
	})
}

// FuzzCRDFile checks that whatever loads is sent as JSON that loads to the same, and packs.
func FuzzCRDFile(f *testing.F) {
	f.Add(widget)
	f.Add(withWebhook("Cg=="))
	f.Add(crd("a.io", "A", ref("bRef", "a.io", "A"), "n: {type: integer, enum: [1e3, 0x1], default: &a 1}, y: {<<: {maximum: *a}}"))
	f.Fuzz(func(t *testing.T, text string) {
		cat, err := catalog.Load(files{"a.yaml": text}.fs())
		if err != nil {
			return
		}
		set, again := resolve(t, cat, include("*")), files{}
		for _, name := range set.Names() {
			again[name+".json"] = sent(t, set, name)
		}
		equal(t, "digests of its JSON", digests(t, cat), digests(t, load(t, again)))
		equal(t, "digests of its pack", digests(t, cat), digests(t, open(t, packed(t, cat))))
	})
}

// FuzzPack changes a pack's bytes, or the files of its index, which the checksum would
// otherwise keep out of reach. A pack is refused as damaged or newer, or else is usable.
func FuzzPack(f *testing.F) {
	data := readFile(f, "testdata/frozen/crds.zip")
	contents := unzipped(f, data)
	f.Add(data, uint8(0))
	f.Add([]byte(contents[index]), uint8(1))
	f.Add([]byte(contents[outlines]), uint8(2))
	f.Add([]byte(contents[references]), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, part uint8) {
		file := []string{"", index, outlines, references}[part%4]
		if file != "" {
			changed := maps.Clone(contents)
			changed[file] = string(data)
			data = changed.zip(t)
		}
		cat, err := catalog.Open(data)
		if err != nil {
			if file != "" && !errors.Is(err, catalog.ErrDamagedPack) && !errors.Is(err, catalog.ErrNewerPack) {
				t.Fatalf("got %v, want ErrDamagedPack or ErrNewerPack", err)
			}
			return
		}
		cat.Lint()
		s, err := cat.SelectionFor(cat.Names()[1:])
		check(t, err)
		s.Overrides.Labels = map[string]string{"a": "b"}
		set := resolve(t, cat, s)
		for _, name := range cat.Names()[1:] {
			if !slices.Contains(set.Names(), name) {
				t.Errorf("%v does not select %s", s.Include, name)
			}
			m, err := set.Manifest(name)
			if err == nil {
				_, err = m.JSON()
			}
			if err != nil && !errors.Is(err, catalog.ErrDamagedPack) {
				t.Errorf("got %v, want ErrDamagedPack", err)
			}
		}
	})
}

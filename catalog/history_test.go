package catalog_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// release has a CRD for each letter of fields that is not "-". The letter names the CRD's one field.
func release(t *testing.T, version, fields string) *catalog.Catalog {
	t.Helper()
	var crds strings.Builder
	for i, field := range fields {
		if field != '-' {
			crds.WriteString(crd("a.io", fmt.Sprint("K", i), string(field)+": {type: string}"))
		}
	}
	return load(t, files{"crds.yaml": crds.String()}, catalog.WithName("op"), catalog.WithVersion(version))
}

func changedIn(cat *catalog.Catalog) (releases []string) {
	for _, name := range cat.Names() {
		described, _ := cat.CRD(name)
		releases = append(releases, described.ChangedIn)
	}
	return releases
}

func TestAPackKnowsWhenEachCRDLastChanged(t *testing.T) {
	first := open(t, packed(t, release(t, "1.0.0", "aaa")))
	equal(t, "no previous pack", []string{"", "", ""}, changedIn(first))
	second := open(t, packed(t, release(t, "1.1.0", "abba"), catalog.WithPrevious(first)))
	equal(t, "unchanged, changed and new", []string{"1.0.0", "1.1.0", "1.1.0", "1.1.0"}, changedIn(second))
	data := packed(t, release(t, "2.0.0", "aba"), catalog.WithPrevious(second))
	want := []string{"1.0.0", "1.1.0", "2.0.0"}
	equal(t, "changed back", want, changedIn(open(t, data)))

	equal(t, "opened under its own version", want, changedIn(open(t, data, catalog.WithVersion("v2.0.0+build"))))
	for _, other := range []string{"1.5.0", "2.0.1"} {
		equal(t, "opened as "+other, []string{"", "", ""}, changedIn(open(t, data, catalog.WithVersion(other))))
	}
	if !bytes.Equal(data, packed(t, open(t, data))) {
		t.Error("packing a pack changed it")
	}
	for _, data := range [][]byte{data, packed(t, release(t, "2.0.0", "aba"))} {
		if !bytes.Equal(data, packed(t, release(t, "2.0.0", "aba"), catalog.WithPrevious(open(t, data)))) {
			t.Error("a pack with itself as the previous one is another pack")
		}
	}
}

func TestHistoryComparesWhatIsInstalled(t *testing.T) {
	at := func(version string, edits ...string) *catalog.Catalog {
		return load(t, files{"a.yaml": edit(widget, edits...)}, catalog.WithVersion(version))
	}
	strip := catalog.WithoutDescriptions()
	full, stripped := catalog.WithPrevious(at("1.0.0")), catalog.WithPrevious(open(t, packed(t, at("1.0.0"), strip)))
	for name, tc := range map[string]struct {
		pack []byte
		want string
	}{
		"a description that is stripped": {packed(t, at("2.0.0", "Größe", "Size"), stripped, strip), "1.0.0"},
		"a description that is kept":     {packed(t, at("2.0.0", "Größe", "Size"), full), "2.0.0"},
		"stripped from now on":           {packed(t, at("2.0.0"), full, strip), "2.0.0"},
		"no longer stripped":             {packed(t, at("2.0.0"), stripped), "2.0.0"},
		"stripped afterwards":            {packed(t, open(t, packed(t, at("2.0.0"), full)), strip), ""},
		"a short name":                   {packed(t, at("2.0.0", "    plural:", "    shortNames: [w]\n    plural:"), full), "2.0.0"},
	} {
		equal(t, name, []string{tc.want}, changedIn(open(t, tc.pack)))
	}
}

const addsToSpec, addsMarks, mustBeJudged = "adds to the spec", "has the same spec", "must be judged"

// additions says what next knows of each CRD, on a cluster that has from's.
func additions(t *testing.T, from, next *catalog.Catalog, o catalog.Overrides) (known []string) {
	t.Helper()
	all := catalog.Selection{Include: []string{"*"}, Overrides: o}
	for _, name := range next.Names() {
		live, wanted := manifestOf(t, resolve(t, from, all), name), definition.Manifest(manifestOf(t, resolve(t, next, all), name))
		switch extends, changesSpec := wanted.Extends(live.Digest(), definition.Overrides{ServiceNamespace: o.WebhookService.Namespace}); {
		case changesSpec:
			known = append(known, addsToSpec)
		case extends:
			known = append(known, addsMarks)
		default:
			known = append(known, mustBeJudged)
		}
	}
	return known
}

func TestAPackKnowsWhichChangesOnlyAdd(t *testing.T) {
	const size = "size: {type: string}"
	one, two := crd("a.io", "K", size), versioned("v1beta1 v1*")
	moved := catalog.Overrides{WebhookService: catalog.Service{Namespace: "elsewhere"}}
	for name, tc := range map[string]struct {
		from, to  string
		overrides catalog.Overrides
		want      string
	}{
		"a field":                     {from: one, to: crd("a.io", "K", size, "more: {type: string}"), want: addsToSpec},
		"a field with a default":      {from: one, to: crd("a.io", "K", size, "more: {type: string, default: x}"), want: mustBeJudged},
		"a limit":                     {from: one, to: crd("a.io", "K", "size: {type: string, maxLength: 1}"), want: mustBeJudged},
		"a label":                     {from: one, to: edit(one, "metadata: {", "metadata: {labels: {a: b}, "), want: addsMarks},
		"a short name":                {from: one, to: edit(one, "names: {", "names: {shortNames: [s], "), want: mustBeJudged},
		"a version":                   {from: two, to: versioned("v1beta1 v1* v2"), want: mustBeJudged},
		"another storage version":     {from: two, to: versioned("v1beta1* v1"), want: mustBeJudged},
		"under an override":           {two, edit(two, "<v1beta1>", "old"), moved, addsToSpec},
		"in a version that is let go": {two, edit(two, "<v1beta1>", "old"), catalog.Overrides{Versions: catalog.NewestVersions}, addsMarks},
	} {
		at := func(version, text string) *catalog.Catalog {
			return load(t, files{"a.yaml": text}, catalog.WithVersion(version))
		}
		from := at("1.0.0", tc.from)
		data := packed(t, at("1.1.0", tc.to), catalog.WithPrevious(from))
		equal(t, name, []string{tc.want}, additions(t, from, open(t, data), tc.overrides))
		later := open(t, packed(t, at("1.2.0", tc.to), catalog.WithPrevious(open(t, data))))
		equal(t, name+", a release later", []string{tc.want}, additions(t, from, later, tc.overrides))
		if !bytes.Equal(data, packed(t, open(t, data))) {
			t.Errorf("%s: packing the pack changed it", name)
		}
	}
}

// An install skips a write on this promise, so an older release that had another CRD could undo a newer one.
func TestEveryReleaseSinceChangedInHasTheSameCRD(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		var releases []*catalog.Catalog
		var previous *catalog.Catalog
		for minor := range 8 {
			fields := []byte("a...")
			for i := 1; i < len(fields); i++ {
				fields[i] = "aaab-"[r.IntN(5)]
			}
			if r.IntN(6) == 0 {
				previous = nil
			}
			cat := open(t, packed(t, release(t, fmt.Sprintf("1.%d.0", minor), string(fields)), catalog.WithPrevious(previous)))
			for name, digest := range digests(t, cat) {
				described, _ := cat.CRD(name)
				if (described.ChangedIn == "") != (previous == nil) {
					t.Fatalf("seed %d: %s of %s has ChangedIn %q", seed, name, cat.Version(), described.ChangedIn)
				}
				since := slices.IndexFunc(releases, func(c *catalog.Catalog) bool { return c.Version() == described.ChangedIn })
				if since >= 0 && slices.ContainsFunc(releases[since:], func(c *catalog.Catalog) bool { return digests(t, c)[name] != digest }) {
					t.Fatalf("seed %d: %s of %s has changed since %s", seed, name, cat.Version(), described.ChangedIn)
				}
			}
			releases, previous = append(releases, cat), cat
		}
	}
}

func TestAPreviousPackThatCannotBeIsRefused(t *testing.T) {
	other := open(t, packed(t, release(t, "1.0.0", "a")), catalog.WithName("other"))
	for want, pair := range map[string][2]*catalog.Catalog{
		"the catalog has no version, so its changes cannot be dated; give it one":                                 {release(t, "1.0.0", "a"), release(t, "", "a")},
		"the previous pack has no version; pack that release again with its version, or pack this one alone":      {release(t, "", "a"), release(t, "1.0.0", "a")},
		"the previous pack is at 1.10.0, which is newer than 1.9.0; give the pack of the release before this one": {release(t, "1.10.0", "a"), release(t, "1.9.0", "a")},
		"the previous pack is of the catalog other, and this is op; give this catalog's last pack":                {other, release(t, "2.0.0", "a")},
	} {
		_, err := pair[1].Pack(catalog.WithPrevious(pair[0]))
		equal(t, "error", want, message(err))
	}
}

func TestAHistoryFromTheFutureIsDamage(t *testing.T) {
	f := unzipped(t, packed(t, release(t, "2.0.0", "a"), catalog.WithPrevious(release(t, "1.0.0", "a"))))
	f["crdset-pack.json"] = edit(f["crdset-pack.json"], `"1.0.0"`, `"3.0.0"`)
	_, err := catalog.Open(f.zip(t))
	if !strings.HasPrefix(message(err), `the pack is damaged: it dates a change to "3.0.0"`) {
		t.Errorf("got %v", err)
	}
}

func TestABuildAfterATagFollowsThatTag(t *testing.T) {
	tagged := open(t, packed(t, load(t, files{"a.yaml": widget}, catalog.WithVersion("v1.4.0"))))
	later := load(t, files{"a.yaml": widget}, catalog.WithVersion("v1.4.0-3-g1a2b3c4"))
	described, _ := open(t, packed(t, later, catalog.WithPrevious(tagged))).CRD("widgets.example.com")
	equal(t, "changed in", "v1.4.0", described.ChangedIn)
}

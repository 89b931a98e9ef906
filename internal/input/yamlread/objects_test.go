package yamlread_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// describe returns the line, kind and name of each object, and any error.
func describe(f yamlread.File) (found []string) {
	for doc, err := range f.Objects() {
		if err != nil {
			return append(found, err.Error())
		}
		found = append(found, fmt.Sprintf("%d %s/%s %q at %d", doc.Line(), doc.APIVersion, doc.Kind, doc.Scalar("name"), doc.Line("name")))
	}
	return found
}

// PAD in each text is short once, so that it is parsed whole, and once long enough to have it cut.
func TestALargeListMeansTheSameAsASmallOne(t *testing.T) {
	const head, tail = "apiVersion: v1\nitems:\n", "kind: WidgetList\nmetadata: {pad: PAD}\n"
	for name, text := range map[string]string{
		"as kubectl prints it":        head + "- a: 1\n  name: a\n\n# note\n- kind: Other\n  name: |+\n    - b\n\n" + tail,
		"indented":                    head + "  - name: a\n    list:\n    - b\n  - name: c\n" + tail,
		"items that share an anchor":  head + "- name: a\n- name: &b b\n- name: *b\n" + tail,
		"a dash inside quotes":        head + "- name: a\n- name: \"b\n- c\"\n" + tail,
		"a key inside quotes":         head + "- name: a\n- name: \"b\nc: d\"\n" + tail,
		"a list inside quotes":        "note: \"a\nitems:\n- b\nc\"\nitems:\n- name: d\n" + tail,
		"an item that is only a dash": head + "- name: a\n-\n  name: b\n" + tail,
		"a second document":           head + "- name: a\n" + tail + "---\nname: b\n",
		"no list":                     head + "- name: a\nkind: Widget\nname: b\npad: PAD\n",
		"a faulty item":               head + "- name: a\n  name: b\n" + tail,
		"JSON":                        "{\"apiVersion\": \"v1\", \"items\": [\n{\"name\": \"a\\\"]\"},\nnull, {\"name\": \"\\\\\", \"pad\": \"PAD\"}\n], \"kind\": \"WidgetList\"}\n[[{\"name\": \"c\"}]] null",
		"JSON with no items":          `{"kind": "List", "items": null, "pad": "PAD"}{"name": "a"}`,
		"one JSON list":               "{\"items\": [{\"name\": \"a\"},\n{\"name\": \"b\"}], \"kind\": \"AList\", \"apiVersion\": \"v1\", \"pad\": [\"PAD\"]}",
		"JSON that is no list":        `{"kind": "Widget", "items": [{"name": "a"}], "name": "b", "pad": "PAD"}`,
		"JSON with a comma too many":  `{"name": "a", "pad": "PAD"}, {"name": "b"}`,
	} {
		t.Run(name, func(t *testing.T) {
			padded := func(size int) yamlread.File {
				return yamlread.File{Name: "a", Text: []byte(strings.Replace(text, "PAD", strings.Repeat("x", size), 1))}
			}
			want := describe(padded(1))
			if len(want) == 0 {
				t.Fatal("the small list gave nothing")
			}
			if diff := cmp.Diff(want, describe(padded(yamlread.LargeSize))); diff != "" {
				t.Errorf("(-small +large):\n%s", diff)
			}
		})
	}
}

func TestALargeListIsParsedOneItemAtATime(t *testing.T) {
	const items = 100_000
	for name, text := range map[string]string{
		"YAML":                         "kind: List\nitems:\n" + strings.Repeat("- a: b\n", items),
		"JSON":                         `{"items": [` + strings.Repeat(`{"a": "b"},`, items) + `{}], "kind": "List"}`,
		"a bare JSON list":             `[` + strings.Repeat(`{"a": "b"},`, items) + `{}]`,
		"an object that is not wanted": `{"kind": "Other", "data": [` + strings.Repeat(`{"a": "b"},`, items) + `{}]}`,
	} {
		f := yamlread.File{Name: "a", Text: []byte(text), Wanted: func(yamlread.Document) bool { return false }}
		allocations := testing.AllocsPerRun(1, func() {
			for _, err := range f.Objects() {
				if err != nil {
					t.Fatal(err)
				}
				break
			}
		})
		if allocations > 1000 {
			t.Errorf("%s: the first object took %.0f allocations", name, allocations)
		}
	}
}

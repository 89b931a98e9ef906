package yamlread_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// FuzzObjects checks that every fault names its file, and that canonical JSON is a fixed
// point, whether it is read as JSON or, as the API server does, as YAML.
func FuzzObjects(f *testing.F) {
	for _, seed := range []string{
		"kind: A\nspec: {versions: [{served: yes, schema: {openAPIV3Schema: {type: string, enum: [off, 1.0, ~], maximum: 1e3}}}]}\n",
		"%YAML 1.2\n--- # note\na: &a {b: [0x10, -.5, \"\\x85\"]}\nc: {<<: *a}\n...\nd: |\n  {{ text }}\n",
		`{"kind": "AList", "apiVersion": "v1", "items": [{"a": "\ud83d\udce6", "b": 18446744073709551617}]} [null]`,
		"\xff\xfea\x00:\x00 \x001\x00\r\x00\n\x00",
		"{{- if .Values.a }}\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for doc, err := range yamlread.Objects("a.yaml", data) {
			var want []byte
			if err == nil {
				want, _, err = doc.CRD()
			}
			if err != nil {
				var fault *yamlread.Error
				if !errors.As(err, &fault) || fault.File != "a.yaml" {
					t.Fatalf("the error names no file: %v", err)
				}
				continue
			}
			if !json.Valid(want) {
				t.Fatalf("not JSON: %q", want)
			}
			const longestYAMLKey = 1024
			for _, prefix := range []string{"", "# as YAML\n"} {
				again, found, err := yamlread.Single("again", append([]byte(prefix), want...))
				if string(want) == "null" || prefix != "" && len(want) > longestYAMLKey {
					break
				}
				if err != nil || !found {
					t.Fatalf("%s%s: %v", prefix, want, err)
				}
				got, _, err := again.CRD()
				if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
					t.Fatalf("read again %s(-want +got): %v\n%s", prefix, err, diff)
				}
			}
		}
	})
}

package fieldowners_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/crdset/internal/fieldowners"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestOneManagersEntriesMergeAndANewerVersionsStay(t *testing.T) {
	entry := func(manager, version, spec string) string {
		return "- {manager: " + manager + ", operation: Update, apiVersion: a/" + version + ", fieldsV1: {'f:spec': {" + spec + "}}}\n"
	}
	entries := entry("m", "v1", "'f:a': {}") + entry("m", "v2", "'f:b': {}") + entry("m", "v3", "'f:c': {}") + entry("other", "v1", "'f:d': {}")
	want := entry("m", "v2", "'f:a': {}, 'f:b': {}") + entry("m", "v3", "'f:c': {}") + entry("other", "v2", "'f:d': {}")
	moved, err := fieldowners.Move{To: "a/v2", Stay: []string{"a/v3"}}.Apply(parse[[]metav1.ManagedFieldsEntry](t, entries))
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(moved)
	if diff := cmp.Diff(parse[[]any](t, want), parse[[]any](t, string(got))); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

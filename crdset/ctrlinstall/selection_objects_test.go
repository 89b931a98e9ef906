package ctrlinstall

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
)

func TestASelectionIsResolvedOnceForEachGeneration(t *testing.T) {
	cat, err := catalog.Load(selectionCatalog)
	if err != nil {
		t.Fatal(err)
	}
	objects := &selectionObjects{catalog: cat}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"catalog": cat.Name(), "include": []any{"unknown"}}}}
	// Each resolution makes an error of its own.
	resolve := func() error { return objects.resolve([]*unstructured.Unstructured{object})[0].err }

	first := resolve()
	object.SetResourceVersion("2")
	if again := resolve(); first == nil || !errors.Is(again, first) {
		t.Errorf("got %v and then another error, %v, for one generation", first, again)
	}
	object.SetGeneration(2)
	if errors.Is(resolve(), first) {
		t.Error("a new generation was not resolved")
	}
}

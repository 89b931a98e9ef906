package integration_test

import (
	"bytes"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func selectionKind(t testing.TB) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.Load(os.DirFS("../crds"))
	check(t, err)
	return cat
}

// Operators of different releases share the kind, and the highest version stands. Add a line for each change.
func TestEachChangeToTheKindHasItsOwnVersion(t *testing.T) {
	released := map[string]string{
		"1.0.0": "sha256:549410cd7ca064c8a50aba5c774436fb1b4f0476e0471d067a334f06f72e576c",
	}
	cat := selectionKind(t)
	set, err := cat.Resolve(catalog.Selection{})
	check(t, err)
	manifest, err := set.Manifest("crdselections.crdset.io")
	check(t, err)
	same(t, "the digest of version "+cat.Version(), released[cat.Version()], manifest.Digest())
}

// frozenCatalog is such that each field of the frozen selection changes its closure.
func frozenCatalog(t *testing.T) *catalog.Catalog {
	var crds []*crd
	for _, kind := range [][2]string{
		{"sql", "Server"}, {"compute", "Server"}, {"net", "Network"}, {"net", "Route"},
		{"queue", "Queue"}, {"queue", "Topic"}, {"storage", "Bucket"}, {"core", "Project"},
	} {
		crds = append(crds, testcrd.New(kind[0]+".frozen.example.com", kind[1]))
	}
	return loadCatalog(t, crds, catalog.WithName("frozen"), catalog.WithVersion("1.0.0"),
		catalog.WithGroups(
			catalog.Group{Name: "basics", CRDs: []string{"Project"}, Default: true},
			catalog.Group{Name: "buckets", CRDs: []string{"Bucket"}, Condition: "storage.enabled"}),
		catalog.WithDependencies(
			catalog.Dependency{From: []string{"sql.frozen.example.com/Server"}, Recommends: []string{"Network"}},
			catalog.Dependency{From: []string{"Network"}, Recommends: []string{"Route"}}))
}

func TestTheFrozenSelectionMeansTheSameAsAnObjectAndAsAFile(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("../testdata/frozen/crdselection-v1.yaml")
	check(t, err)
	frozen := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal(data, frozen))
	want, _, err := unstructured.NestedStringSlice(frozen.Object, "status", "crds")
	check(t, err)
	cat := frozenCatalog(t)

	selection, err := catalog.ReadSelection("frozen", bytes.NewReader(data))
	check(t, err)
	set, err := cat.Resolve(selection)
	check(t, err)
	same(t, "the closure of the file", want, set.Names())

	o := newOperator(t)
	o.deploy(release{catalog: cat, addControllers: addNoControllers}, followSelections)
	live := frozen.DeepCopy()
	live.SetName(o.selection("frozen").GetName())
	testcluster.Eventually(t, "the CRDSelection kind", func() bool { return o.tryApply(live) == nil })
	o.awaitStatus("frozen", "Served")
	check(t, o.admin.Get(t.Context(), client.ObjectKeyFromObject(live), live))
	conditions := func(object *unstructured.Unstructured) []any {
		return object.Object["status"].(map[string]any)["conditions"].([]any)
	}
	conditions(live)[0].(map[string]any)["lastTransitionTime"] = conditions(frozen)[0].(map[string]any)["lastTransitionTime"]
	same(t, "the spec", frozen.Object["spec"], live.Object["spec"])
	same(t, "the status", frozen.Object["status"], live.Object["status"])
	check(t, o.admin.Delete(t.Context(), live))
}

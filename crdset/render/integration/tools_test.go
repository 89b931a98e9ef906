package integration_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

const sampleCatalog = "../../../examples/quickstart/catalog"

type crd = apiextensionsv1.CustomResourceDefinition

func TestMain(m *testing.M) { testshell.Main(m) }

// liveCRDs returns the cluster's CRDs whose names end so.
func liveCRDs(s testshell.Shell, suffix string) map[string]crd {
	s.T.Helper()
	list, err := clientset.NewForConfigOrDie(s.Config).ApiextensionsV1().CustomResourceDefinitions().List(s.T.Context(), metav1.ListOptions{})
	check(s.T, err)
	crds := map[string]crd{}
	for _, item := range list.Items {
		if strings.HasSuffix(item.Name, suffix) {
			crds[item.Name] = item
		}
	}
	return crds
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

func resolve(t *testing.T, path string, selection catalog.Selection) *catalog.Set {
	t.Helper()
	cat, err := catalog.LoadPath(path, catalog.WithName("sample-operator"))
	check(t, err)
	set, err := cat.Resolve(selection)
	check(t, err)
	return set
}

func setOf(t *testing.T, selection catalog.Selection, crds []*crd, opts ...catalog.Option) *catalog.Set {
	t.Helper()
	cat, err := catalog.New(crds, append(opts, catalog.WithName("test"))...)
	check(t, err)
	set, err := cat.Resolve(selection)
	check(t, err)
	return set
}

func everything() catalog.Selection { return catalog.Selection{Include: []string{"*"}} }

// decode reads a stream as kubectl does.
func decode[T any](t *testing.T, stream string) (objects []T) {
	t.Helper()
	for document := range strings.SplitSeq("\n"+stream, "\n---\n") {
		data, err := yaml.YAMLToJSON([]byte(document))
		check(t, err)
		if string(data) != "null" {
			var object T
			check(t, kjson.Unmarshal(data, &object))
			objects = append(objects, object)
		}
	}
	return objects
}

// crdNames returns the sorted names of a stream's CRDs, repeats included.
func crdNames(t *testing.T, stream string) []string {
	t.Helper()
	names := []string{}
	for _, object := range decode[metav1.PartialObjectMetadata](t, stream) {
		if object.Kind == "CustomResourceDefinition" {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

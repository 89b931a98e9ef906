package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/testing/corpus"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

// objects returns a stream's objects other than CRDs, by kind.
func objects(t *testing.T, stream string) map[string]unstructured.Unstructured {
	t.Helper()
	byKind := map[string]unstructured.Unstructured{}
	for _, object := range decode[unstructured.Unstructured](t, stream) {
		byKind[object.GetKind()] = object
	}
	delete(byKind, "CustomResourceDefinition")
	return byKind
}

func overlay(t *testing.T, s testshell.Shell) {
	t.Helper()
	for name, text := range readTree(t, "testdata/overlay") {
		s.Write(name, text)
	}
	check(t, render.Kustomize(resolve(t, s.Path("catalog"), catalog.Selection{}), s.Path("base")))
}

func TestKustomizeOverlay(t *testing.T) {
	s := testshell.New(t, testcluster.SharedKube(t))
	overlay(t, s)
	built := s.Run("kustomize build . | tee built.yaml")
	same(t, "CRDs", []string{"databases.overlay.test", "networks.overlay.test"}, crdNames(t, built))
	network := objects(t, built)["Network"]
	same(t, "namespace of a cluster-scoped object", "", network.GetNamespace())
	same(t, "kubectl's own kustomize", built, s.Run("kubectl kustomize ."))

	s.Run(`crdset render yaml -c catalog '*' | kubectl apply --server-side -f -
		crdset wait overlay.test/v1/Database overlay.test/v1/Network
		kubectl apply --server-side -f built.yaml`)
	for query, want := range map[string]string{
		"databases.v1.overlay.test/prod-orders -o jsonpath='{.spec.networkRef.name}'":                       "prod-main",
		"databases.v1.overlay.test/prod-orders -o jsonpath='{.spec.replicas[*].networkRef.name}'":           "prod-main elsewhere",
		"databases.v1.overlay.test/prod-orders -o jsonpath='{range .spec.users[*]}{.name}={.role} {end}'":   "ann=admin bob=reader ",
		"databases.v1.overlay.test/prod-orders -o jsonpath='{.spec.*.name}'":                                "prod-main prod-main",
		"databases.v1.overlay.test/prod-orders -o jsonpath='{.spec.flags[*].name}'":                         "new",
		"deployment/prod-web -o jsonpath='{range .spec.template.spec.containers[*]}{.name}={.image} {end}'": "app=app:2 proxy=proxy:1 ",
	} {
		same(t, query, want, s.Run("kubectl get "+query))
	}
}

// The openapi file replaces kustomize's own schema, so that schema's results are the standard.
func TestBuiltInKindsMergeAsWithoutTheBase(t *testing.T) {
	s := testshell.New(t, nil)
	overlay(t, s)
	s.Write("built-in/kustomization.yaml", "namespace: ops\nresources: [objects.yaml]\npatches: [{path: patches.yaml}]\n")
	want := objects(t, s.Run("kustomize build built-in"))
	for _, resources := range []string{"../base, objects.yaml", "objects.yaml, ../base"} {
		s.Write("built-in/kustomization.yaml", "namespace: ops\nresources: ["+resources+"]\npatches: [{path: patches.yaml}]\n")
		same(t, resources, want, objects(t, s.Run("kustomize build built-in")))
	}
	same(t, "patched items that lost a neighbour", strings.Count(readTree(t, s.Path("built-in"))["objects.yaml"], "kept"), strings.Count(fmt.Sprint(want), "kept"))
}

func TestComponentsCombine(t *testing.T) {
	s := testshell.New(t, nil)
	selection := catalog.Selection{Include: []string{"network.example.com/VirtualNetwork"}}
	check(t, render.Kustomize(resolve(t, sampleCatalog, selection), s.Path("base")))
	for _, groups := range [][]string{
		{}, {"sql"}, {"storage"}, {"compute"}, {"sql", "storage"}, {"storage", "sql"}, {"sql", "compute"}, {"compute", "storage"},
		{"sql", "storage", "compute"}, {"sql", "sql"},
	} {
		text := "namePrefix: x-\nresources: [base]\ncomponents:\n"
		for _, group := range groups {
			text += "- base/components/" + group + "\n"
		}
		s.Write("kustomization.yaml", text)
		want := resolve(t, sampleCatalog, catalog.Selection{Include: append(groups, selection.Include...)}).Names()
		same(t, fmt.Sprint(groups), want, crdNames(t, s.Run("kustomize build .")))
	}

	// A Component that the base has made needless must not break the overlays that list it.
	set := resolve(t, sampleCatalog, catalog.Selection{Include: []string{"sql"}})
	check(t, render.Kustomize(set, s.Path("base")))
	same(t, "sql in the base", set.Names(), crdNames(t, s.Run("kustomize build .")))
}

func TestKustomizeFollowsConfigConnectorReference(t *testing.T) {
	s := testshell.New(t, nil)
	check(t, render.Kustomize(resolve(t, corpus.Path(t, "kcc.zip"), catalog.Selection{Include: []string{"SQLInstance"}}), s.Path("base")))
	s.Write("kustomization.yaml", "namePrefix: prod-\nresources: [base, objects.yaml]\n")
	s.Write("objects.yaml", `apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeNetwork
metadata: {name: main}
---
apiVersion: sql.cnrm.cloud.google.com/v1beta1
kind: SQLInstance
metadata: {name: db}
spec:
  encryptionKMSCryptoKeyRef: {external: a-reference-without-a-name}
  settings: {ipConfiguration: {privateNetworkRef: {name: main}}}
`)
	name, _, err := unstructured.NestedString(objects(t, s.Run("kustomize build ."))["SQLInstance"].Object,
		"spec", "settings", "ipConfiguration", "privateNetworkRef", "name")
	check(t, err)
	same(t, "reference", "prod-main", name)
}

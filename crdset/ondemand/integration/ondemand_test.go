package integration_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/demand"
	"github.com/crdset/go-crdset/crdset/ondemand"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func valueOf[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestAClientGoProgramGetsItsKindsOnDemand(t *testing.T) {
	group, files := testcluster.Group(), fstest.MapFS{}
	for _, kind := range []string{"Order", "Challenge", "Solver", "Secret"} {
		files[kind+".json"] = &fstest.MapFile{Data: valueOf(json.Marshal(testcrd.New(group, kind)))(t)}
	}
	cat := valueOf(catalog.Load(files, catalog.WithName(group), catalog.WithVersion("1.0.0"), catalog.WithDependencies(
		catalog.Dependency{From: []string{"Order"}, Requires: []string{"Challenge"}, Recommends: []string{"Solver", "Secret"}})))(t)
	set := valueOf(cat.Resolve(catalog.Selection{Exclude: []string{"Secret"}}))(t)
	config := testcluster.Unthrottled(testcluster.Shared(t))
	client, crds := dynamic.NewForConfigOrDie(valueOf(ondemand.Tolerate(config, set))(t)), dynamic.NewForConfigOrDie(config).Resource(demand.CRDResource)
	resource := func(kind string) schema.GroupVersionResource {
		return schema.GroupVersionResource{Group: group, Version: "v1", Resource: strings.ToLower(kind) + "s"}
	}
	object := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": kind, "metadata": map[string]any{"name": "one"}}}
	}
	apply := func(kind string) error {
		_, err := client.Resource(resource(kind)).Namespace("default").Apply(t.Context(), "one", object(kind), metav1.ApplyOptions{FieldManager: "test"})
		return err
	}
	wantCRDs := func(want ...string) {
		t.Helper()
		var got []string
		for _, crd := range valueOf(crds.List(t.Context(), metav1.ListOptions{}))(t).Items {
			if plural, ours := strings.CutSuffix(crd.GetName(), "."+group); ours {
				got = append(got, plural)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("CRDs (-want +got):\n%s", diff)
		}
	}
	wantRefusal := func(kind, words string) {
		t.Helper()
		testcluster.Eventually(t, "a refusal with "+words, func() bool {
			err := apply(kind)
			return err != nil && !apierrors.IsNotFound(err) && strings.Contains(err.Error(), words)
		})
	}
	uninstall := func(kind string) {
		t.Helper()
		name := resource(kind).GroupResource().String()
		valueOf(0, crds.Delete(t.Context(), name, metav1.DeleteOptions{}))(t)
		testcluster.Eventually(t, name+" to go", func() bool {
			_, err := crds.Get(t.Context(), name, metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		})
	}

	factory := dynamicinformer.NewDynamicSharedInformerFactory(client, 0)
	orders := factory.ForResource(resource("Order")).Informer()
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	testcluster.Eventually(t, "an empty cache", orders.HasSynced)
	wantCRDs()

	// A recommended kind that was uninstalled does not come back with another.
	valueOf(0, apply("Solver"))(t)
	uninstall("Solver")
	valueOf(client.Resource(resource("Order")).Namespace("default").Create(t.Context(), object("Order"), metav1.CreateOptions{}))(t)
	testcluster.Eventually(t, "the informer to have the order", func() bool { return len(orders.GetStore().List()) == 1 })
	wantRefusal("Secret", "excludes")
	wantRefusal("Solver", "someone deleted")
	wantCRDs("challenges", "orders")
}

func TestTolerateRefusesAnOptionThatInstallDoesNotHeed(t *testing.T) {
	files := fstest.MapFS{"crd.json": {Data: valueOf(json.Marshal(testcrd.New(testcluster.Group(), "Order")))(t)}}
	set := valueOf(valueOf(catalog.Load(files, catalog.WithName("mine")))(t).Resolve(catalog.Selection{}))(t)
	for _, option := range []crdset.Option{crdset.WithConfirm(func(*crdset.Report) bool { return true }), crdset.WithDryRun()} {
		if _, err := ondemand.Tolerate(testcluster.Shared(t), set, option); !errors.Is(err, crdset.ErrUsage) {
			t.Errorf("got %v, want bad usage", err)
		}
	}
}

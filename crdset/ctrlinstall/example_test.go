package ctrlinstall_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
)

func ExampleAdd() {
	var (
		pack             []byte                   // what `crdset pack` wrote, through go:embed
		setupWithManager func(ctrl.Manager) error // a reconciler's, as kubebuilder writes it
	)
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}

	var crds ctrlinstall.Options
	crds.BindFlags(flag.CommandLine)
	flag.Parse()
	cat, err := catalog.Open(pack)
	if err != nil {
		log.Fatal(err)
	}
	mgr, err := ctrl.NewManager(config, ctrlgate.Prepare(ctrl.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	gate, err := ctrlgate.New(mgr)
	if err != nil {
		log.Fatal(err)
	}
	err = ctrlinstall.Add(mgr, gate, cat, crds)
	if err != nil {
		log.Fatal(err)
	}
	err = gate.Add("sql", setupWithManager)
	if err != nil {
		log.Fatal(err)
	}
	err = mgr.AddReadyzCheck("controllers", gate.Healthy)
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// This operator runs in any namespace, and makes its own certificates.
func ExampleOptions() {
	crds := ctrlinstall.Options{
		CAFile:    "/certs/ca.crt",
		Overrides: catalog.Overrides{WebhookService: catalog.Service{Namespace: os.Getenv("POD_NAMESPACE")}},
	}
	crds.BindFlags(flag.CommandLine)
}

func ExampleReadDependencies() {
	cat, err := catalog.Load(fstest.MapFS{"crds.yaml": {Data: []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: orders.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Order, plural: orders}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`)}})
	if err != nil {
		log.Fatal(err)
	}
	object := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind}}
	}
	addControllers := func(_ ctrl.Manager, gate *ctrlgate.Gate) error {
		return gate.Add("certificates", func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(object("Certificate")).Owns(object("Order")).
				Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil }))
		})
	}

	dependencies, err := ctrlinstall.ReadDependencies(cat, runtime.NewScheme(), addControllers)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ctrlinstall.CheckDependencies(cat, dependencies))
	// Output:
	// the catalog lacks dependencies; generate them again, or declare them in catalog.yaml:
	// the controller certificate of certificates.example.com requires orders.example.com
}

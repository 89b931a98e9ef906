package ctrlgate_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/discovery/internal/toys"
)

type (
	Widget = toys.Widget
	Gadget = toys.Gadget
)

// WidgetReconciler makes a Gadget for each Widget, if the cluster has that kind.
type WidgetReconciler struct {
	client.Client
	Gate *ctrlgate.Gate
}

func (r *WidgetReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Complete(r)
}

func (r *WidgetReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	served, err := r.Gate.Served(ctx, &Gadget{})
	if err != nil || !served {
		return ctrl.Result{}, err
	}
	gadget := &Gadget{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	return ctrl.Result{}, client.IgnoreAlreadyExists(r.Create(ctx, gadget))
}

// The whole change that lets an operator run on any subset of its CRDs.
func ExamplePrepare() {
	config, options := ctrl.GetConfigOrDie(), ctrl.Options{Scheme: toys.NewScheme("toys.example.com")}

	mgr, err := ctrl.NewManager(config, ctrlgate.Prepare(options, "toys.example.com"))
	if err != nil {
		log.Fatal(err)
	}
	reconciler := &WidgetReconciler{Client: mgr.GetClient()}
	if err := reconciler.SetupWithManager(mgr); err != nil {
		log.Fatal(err)
	}
	log.Println(mgr.Start(ctrl.SetupSignalHandler()))
}

// With a gate, a controller starts only once its kind is there.
func ExampleGate_Add() {
	var (
		mgr        ctrl.Manager // from ctrlgate.Prepare
		reconciler *WidgetReconciler
	)
	gate, err := ctrlgate.New(mgr)
	if err != nil {
		log.Fatal(err)
	}
	err = gate.Add("widget", reconciler.SetupWithManager) // in place of reconciler.SetupWithManager(mgr)
	if err != nil {
		log.Fatal(err)
	}
	err = mgr.AddReadyzCheck("controllers", gate.Healthy)
	if err != nil {
		log.Fatal(err)
	}
}

// A goroutine that a set-up function starts must end if that call fails.
func ExampleContext() {
	var (
		gate       *ctrlgate.Gate // from ctrlgate.New
		reconciler *WidgetReconciler
		poll       func(context.Context) // sends to events
	)
	events := make(chan event.GenericEvent)
	err := gate.Add("widget", func(mgr ctrl.Manager) error {
		go wait.UntilWithContext(ctrlgate.Context(mgr), poll, time.Minute)
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).
			WatchesRawSource(source.Channel(events, &handler.EnqueueRequestForObject{})).
			Complete(reconciler)
	})
	if err != nil {
		log.Fatal(err)
	}
}

// A unit test of a reconciler, with no server.
func ExampleNewDetached() {
	scheme, version := toys.NewScheme("toys.example.com"), schema.GroupVersion{Group: "toys.example.com", Version: "v1"}

	served := discoverytest.New()
	gate, err := ctrlgate.NewDetached(served, scheme)
	if err != nil {
		log.Fatal(err)
	}
	objects := ctrlgate.PrepareFake(fake.NewClientBuilder().WithScheme(scheme).Build(), served, "toys.example.com")
	reconciler := &WidgetReconciler{Client: objects, Gate: gate}

	reconcile := func() {
		ctx, key := context.Background(), client.ObjectKey{Namespace: "default", Name: "first"}
		_, err := reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: key})
		fmt.Println("error:", err, "gadget:", reconciler.Get(ctx, key, &Gadget{}) == nil)
	}
	reconcile()
	served.Add(version.WithKind("Gadget"))
	reconcile()
	// Output:
	// error: <nil> gadget: false
	// error: <nil> gadget: true
}

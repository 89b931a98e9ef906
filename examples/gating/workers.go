package main

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/crdset/go-crdset/discovery"
)

var (
	database = schema.GroupVersionKind{Group: "sql.example.com", Version: "v1", Kind: "Database"}
	backup   = schema.GroupVersionKind{Group: "sql.example.com", Version: "v1", Kind: "Backup"}
)

// newGate is the part to copy. The program cannot work without databases; backups are optional.
// It takes discovery as an interface, so that a unit test can hand it the fake.
func newGate(ctx context.Context, client discovery.Client, objects dynamic.Interface, report func(string), opts ...discovery.GateOption) (*discovery.Gate, error) {
	gate, err := discovery.NewGate(client, opts...)
	if err != nil {
		return nil, err
	}
	if err := gate.Require(ctx, database); err != nil {
		return nil, err
	}
	return gate, errors.Join(
		gate.Add("databases", worker(objects, "databases", report), database),
		gate.Add("backups", worker(objects, "backups", report), database, backup),
	)
}

// worker returns a function that reports each object of a resource until its context ends.
func worker(objects dynamic.Interface, resource string, report func(string)) func(context.Context) error {
	return func(ctx context.Context) error {
		// A stopped informer cannot be started again, so each run makes its own.
		informer := dynamicinformer.NewFilteredDynamicInformer(objects,
			database.GroupVersion().WithResource(resource), metav1.NamespaceAll, 0, nil, nil).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
			if name, err := cache.ObjectToName(object); err == nil {
				report(resource + " worker saw " + name.String())
			}
		}})
		if err != nil {
			return err
		}
		informer.RunWithContext(ctx)
		return nil
	}
}

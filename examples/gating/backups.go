package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/crdset/go-crdset/discovery"
)

var (
	backup  = schema.GroupVersionKind{Group: "sql.example.com", Version: "v1", Kind: "Backup"}
	backups = backup.GroupVersion().WithResource("backups")
)

// followBackups is the part to copy. It reports each event until the context ends, and returns once its
// informer has synced. Only its first call is not plain client-go.
func followBackups(ctx context.Context, config *rest.Config, report func(string)) (client dynamic.Interface, wait func(), err error) {
	config, err = discovery.Tolerate(config, backup)
	if err != nil {
		return nil, nil, err
	}
	if client, err = dynamic.NewForConfig(config); err != nil {
		return nil, nil, err
	}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(client, 0)
	reportAs := func(event string) func(any) {
		return func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				report(event + " " + name.String())
			}
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: reportAs("added"), DeleteFunc: reportAs("deleted")}
	if _, err := factory.ForResource(backups).Informer().AddEventHandler(handler); err != nil {
		return nil, nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return client, factory.Shutdown, ctx.Err()
}

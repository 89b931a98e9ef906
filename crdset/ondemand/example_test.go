package ondemand_test

import (
	"context"
	"log"
	"os"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ondemand"
)

func ExampleTolerate() {
	ctx := context.Background()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	cat, err := catalog.Load(os.DirFS("crds"))
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{Include: []string{"Certificate"}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = crdset.Install(ctx, config, set)
	if err != nil {
		log.Fatal(err)
	}
	config, err = ondemand.Tolerate(config, set)
	if err != nil {
		log.Fatal(err)
	}
	// Every client of this config reads an absent kind as empty, and installs it to create an object.
	_, err = dynamic.NewForConfig(config)
	if err != nil {
		log.Fatal(err)
	}
}

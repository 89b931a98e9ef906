package crdset_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// An operator installs the kinds that it was asked for, and what they require.
func Example() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	cat, err := catalog.Load(os.DirFS("config/crd"), catalog.WithName("my-operator"), catalog.WithVersion("1.2.0"))
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{Include: []string{"Database"}})
	if err != nil {
		log.Fatal(err)
	}
	report, err := crdset.Install(context.Background(), config, set)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Count(crdset.Create), "CRDs created")
}

func ExampleInstall() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	report, err := crdset.Install(context.Background(), config, set, crdset.WithTimeout(5*time.Minute), crdset.WithAdoptFrom("kubectl"))
	for _, crd := range report.CRDs { // there is a report even with an error
		fmt.Println(crd.Name, crd.Action, crd.Status)
		for _, finding := range crd.Findings {
			fmt.Println(" ", finding.Severity, finding)
		}
	}
	switch {
	case errors.Is(err, crdset.CodeNeedsMigration):
		fmt.Println("call Migrate, then try again:", err)
	case errors.Is(err, crdset.ErrBlocked):
		fmt.Println("refused, to be safe:", err)
	case err != nil:
		fmt.Println("failed:", err)
	}
}

func ExampleWithPartialInstall() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	report, err := crdset.Install(context.Background(), config, set, crdset.WithPartialInstall())
	if err != nil && !errors.Is(err, crdset.ErrBlocked) {
		log.Fatal(err)
	}
	for _, crd := range report.CRDs {
		if crd.Ready {
			fmt.Println("start the controller of", crd.Name)
		}
	}
}

func ExamplePlan() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	report, err := crdset.Plan(context.Background(), config, set)
	for _, crd := range report.CRDs {
		fmt.Printf("%s %s: %s\n", crd.Action, crd.Name, crd.Reason)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleVerify() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	_, err := crdset.Verify(context.Background(), config, set)
	if errors.Is(err, crdset.ErrDrift) {
		log.Fatal("ask an administrator to install this release's CRDs: ", err)
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleMigrate() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	report, err := crdset.Migrate(context.Background(), config, set)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Count(crdset.Rewrite), "CRDs had objects in an old version")
}

func ExampleRemove() {
	var config *rest.Config // and a catalog, as in the package's example
	var cat *catalog.Catalog

	_, err := crdset.Remove(context.Background(), config, cat, []string{"Database"})
	var refused *crdset.CRDError
	if errors.As(err, &refused) && errors.Is(refused, crdset.ErrBlocked) {
		fmt.Println(refused.Name, "stays:", refused.Err)
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExamplePrune() {
	var config *rest.Config // and a set, as in the package's example
	var set *catalog.Set

	_, err := crdset.Prune(context.Background(), config, set, crdset.WithConfirm(func(plan *crdset.Report) bool {
		return plan.Count(crdset.Delete) <= 10
	}))
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleExport() {
	var config *rest.Config // and a catalog, as in the package's example
	var cat *catalog.Catalog

	selection, _, err := crdset.Export(context.Background(), config, cat)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(selection.Include, selection.Exclude)
}

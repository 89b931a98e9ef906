package catalog_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
)

func ExampleLoad() {
	cat, err := catalog.Load(os.DirFS("testdata/frozen/catalog")) // or an embed.FS
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cat.Name(), cat.Version())
	for _, group := range cat.Groups() {
		if !group.Implicit {
			fmt.Println(group.Name, group.CRDs)
		}
	}
	// Output:
	// frozen-operator 1.10.0
	// core [projects.core.example.com]
	// sql [databases.sql.example.com servers.sql.example.com]
	// queues [queues.messaging.example.com]
}

func ExampleOpen() {
	pack, err := os.ReadFile("testdata/frozen/crds.zip") // an operator embeds it
	if err != nil {
		log.Fatal(err)
	}

	cat, err := catalog.Open(pack)
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{Include: []string{"sql.example.com/Server"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Names())
	// Output:
	// [networks.network.example.com projects.core.example.com servers.sql.example.com]
}

func ExampleNew() {
	newCRD := func(kind, plural string) *apiextensionsv1.CustomResourceDefinition {
		return &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".example.com"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "example.com",
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Scope: apiextensionsv1.NamespaceScoped,
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
				}},
			},
		}
	}
	crds := []*apiextensionsv1.CustomResourceDefinition{newCRD("Server", "servers"), newCRD("Database", "databases")}

	cat, err := catalog.New(crds, catalog.WithName("sql-operator"),
		catalog.WithDependencies(catalog.Dependency{From: []string{"Database"}, Requires: []string{"Server"}}))
	if err != nil {
		log.Fatal(err)
	}
	for edge := range cat.Graph().AllEdges() {
		fmt.Println(edge.From, edge.Strength, edge.To)
	}
	// Output:
	// databases.example.com requires servers.example.com
}

func ExampleCatalog_Resolve() {
	cat, err := catalog.LoadPath("testdata/frozen/catalog")
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{Include: []string{"Database"}, Exclude: []string{"Topic"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range set.Names() {
		fmt.Printf("%s: %s\n", name, set.Reason(name))
	}

	_, err = cat.Resolve(catalog.Selection{Include: []string{"Databse"}})
	var bad *catalog.TermError
	if errors.As(err, &bad) {
		fmt.Println("did you mean", bad.Candidates)
	}
	// Output:
	// databases.sql.example.com: selected by Database
	// networks.network.example.com: recommended by servers.sql.example.com (spec.networkRef)
	// projects.core.example.com: default group core
	// servers.sql.example.com: required by databases.sql.example.com
	// did you mean [databases.sql.example.com]
}

func ExampleCatalog_Pack() {
	source, err := catalog.LoadPath("testdata/frozen/catalog")
	if err != nil {
		log.Fatal(err)
	}
	pack, err := source.Pack(catalog.WithoutDescriptions())
	if err != nil {
		log.Fatal(err)
	}
	cat, err := catalog.Open(pack)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(cat.Names()), "CRDs")

	_, err = catalog.Open(pack[:len(pack)/2])
	fmt.Println("half a pack is damaged:", errors.Is(err, catalog.ErrDamagedPack))
	// Output:
	// 7 CRDs
	// half a pack is damaged: true
}

func ExampleReadSelection() {
	cat, err := catalog.LoadPath("testdata/frozen/catalog")
	if err != nil {
		log.Fatal(err)
	}
	selection, err := catalog.ReadSelection("selection.yaml", strings.NewReader("include: [queues]\ndefaults: false\n"))
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(selection)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Names())
	for _, note := range set.Notes() {
		fmt.Println(note)
	}
	// Output:
	// [queues.messaging.example.com]
	// group queues: deprecated, to be removed in 2.0.0; use messaging.example.com/Topic. Queues are retired.
}

package crdset_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

func ExampleDiff() {
	release := func(spec string) *catalog.Catalog {
		cat, err := catalog.Load(fstest.MapFS{"widget.yaml": {Data: []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: ` + spec + `}}}}
`)}})
		if err != nil {
			log.Fatal(err)
		}
		return cat
	}
	report, err := crdset.Diff(
		release(`{color: {type: string}, size: {type: integer}}`),
		release(`{colour: {type: string}, size: {type: integer, minimum: 1}}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.CRDs[0].Findings {
		fmt.Printf("%s: %s\n", finding.Severity, finding)
	}
	// Output:
	// blocking: v1 spec.color: field removed; blocks wherever an object would lose data, unless catalog.yaml retires the field
	// warning: v1 spec.size: minimum of 1 added
	// info: v1 spec.colour: field added
}

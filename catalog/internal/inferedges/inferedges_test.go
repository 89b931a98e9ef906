package inferedges_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog/internal/inferedges"
)

type (
	schema = apiextensionsv1.JSONSchemaProps
	fields = map[string]schema
)

func object(description string, properties fields) schema {
	return schema{Type: "object", Description: description, Properties: properties}
}

func text(description string) schema { return schema{Type: "string", Description: description} }

func listOf(description string, item schema) schema {
	return schema{Type: "array", Description: description, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func mapOf(value schema) schema {
	return schema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &value}}
}

func named(description string) schema { return object(description, fields{"name": text("")}) }

func external(name, external string) schema {
	return object("", fields{"name": text(name), "external": text(external), "namespace": text("")})
}

func defaulted(groupField, group, kind string) schema {
	with := func(value string) schema {
		return schema{Type: "string", Default: &apiextensionsv1.JSON{Raw: fmt.Appendf(nil, "%q", value)}}
	}
	return object("", fields{groupField: with(group), "kind": with(kind), "name": text("")})
}

func version(served bool, root fields) apiextensionsv1.CustomResourceDefinitionVersion {
	return apiextensionsv1.CustomResourceDefinitionVersion{
		Served: served,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: ptr.To(object("", root))},
	}
}

// scan scans a CRD that is named by its group/Kind, so that results are easy to read.
func scan(name string, versions ...apiextensionsv1.CustomResourceDefinitionVersion) inferedges.Scanned {
	var crd apiextensionsv1.CustomResourceDefinition
	crd.Name, crd.Spec.Versions = name, versions
	crd.Spec.Group, crd.Spec.Names.Kind, _ = strings.Cut(name, "/")
	return inferedges.Scan(&crd)
}

func TestConventions(t *testing.T) {
	catalog := []string{
		"moon.example.io/Colony", "dock.moon.example.io/Berth", "fuel.moon.example.io/Tank", "air.moon.example.io/Tank",
		"moon.m.example.io/Colony", "dock.moon.m.example.io/Berth", "fuel.moon.m.example.io/Tank",
		"farm.acme.dev/FarmBarn", "farm.acme.dev/FarmSilo", "farm.acme.dev/FarmGRPCGate", "mill.acme.dev/MillSilo",
		"mill.acme.dev/MillWaterWheel", "shop.acme.dev/ShopTill", "land.acme.dev/Estate", "farm.rival.dev/FarmTractor",
		"acme.dev/Deed", "rival.dev/Lease",
	}
	const berth, barn, till = "dock.moon.example.io/Berth", "farm.acme.dev/FarmBarn", "shop.acme.dev/ShopTill"
	for _, tc := range []struct {
		name, from, field string
		schema            schema
		want              []string // one CRD for an edge, and several for an ambiguous reference
		suffix            string   // of the path, after the field
		nameless          bool
	}{
		{name: "defaults", from: barn, field: "parents", schema: listOf("", defaulted("group", "fuel.moon.example.io", "Tank")), suffix: "[]", want: []string{"fuel.moon.example.io/Tank"}},
		{name: "defaults with apiGroup", from: barn, field: "sites", schema: mapOf(defaulted("apiGroup", "land.acme.dev", "Estate")), suffix: ".*", want: []string{"land.acme.dev/Estate"}},
		{name: "defaults in the core group", from: barn, field: "siloRef", schema: defaulted("group", "", "FarmSilo")},

		{name: "owner", from: barn, field: "owner", schema: named("It is expected to be a\nreference to a land.acme.dev/Estate resource"), want: []string{"land.acme.dev/Estate"}},
		{name: "owner of any kind", from: barn, field: "owner", schema: named("Any other resource can be its owner.")},

		{name: "upjet", from: berth, field: "tankIdRef", schema: named("Reference to a Tank in fuel\nto populate tankId."), want: []string{"fuel.moon.example.io/Tank"}},
		{name: "upjet list", from: berth, field: "tankRefs", schema: listOf("References to Tank in air to populate tanks.", named("A Reference to a named object.")), suffix: "[]", want: []string{"air.moon.example.io/Tank"}},
		{name: "upjet namespaced family", from: "dock.moon.m.example.io/Berth", field: "tankRef", schema: named("Reference to a Tank in fuel to populate tank."), want: []string{"fuel.moon.m.example.io/Tank"}},
		{name: "upjet never leaves its family", from: "dock.moon.m.example.io/Berth", field: "tankRef", schema: named("Reference to a Tank in air to populate tank.")},
		{name: "upjet to the root group", from: "dock.moon.m.example.io/Berth", field: "colonyRef", schema: named("Reference to a Colony in moon to populate colony."), want: []string{"moon.m.example.io/Colony"}},
		{name: "upjet from the root group", from: "moon.example.io/Colony", field: "berthRef", schema: named("Reference to a Berth in dock to populate berth."), want: []string{berth}},
		{name: "upjet to itself with no label", from: berth, field: "nextRef", schema: named("Reference to a Berth to populate next."), want: []string{berth}},
		{name: "upjet selector", from: berth, field: "tankSelector", schema: named("Selector for a Tank in fuel to populate tank.")},
		{name: "upjet cut short", from: berth, field: "tankRef", schema: named("Reference to a Tank in fuel")},

		{name: "stated by name", from: barn, field: "xRef", schema: external("The `name` of a `MillSilo` resource.", ""), want: []string{"mill.acme.dev/MillSilo"}},
		{name: "stated by external", from: barn, field: "x", schema: external("", "An externally managed Estate."), want: []string{"land.acme.dev/Estate"}},
		{name: "stated in another case", from: till, field: "xRef", schema: external("", "The FarmGrpcGate selfLink."), want: []string{"farm.acme.dev/FarmGRPCGate"}},
		{name: "stated without its prefix", from: barn, field: "xRef", schema: external("The name of a Silo resource.", ""), want: []string{"farm.acme.dev/FarmSilo"}},
		{name: "stated with a former prefix", from: barn, field: "xRef", schema: external("The name of an OldFarmSilo resource.", ""), want: []string{"farm.acme.dev/FarmSilo"}},
		{name: "stated but not shipped", from: barn, field: "siloRef", schema: external("The name of a PortSilo resource.", "")},
		{name: "stated in another family", from: barn, field: "xRef", schema: external("The name of a FarmTractor resource.", "")},
		{name: "a top-level domain is no family", from: "acme.dev/Deed", field: "xRef", schema: external("The name of a Lease resource.", "")},
		{name: "the field settles a disagreement", from: till, field: "siloRef", schema: external("The name of a FarmBarn resource.", "An externally managed FarmSilo."), want: []string{"farm.acme.dev/FarmSilo"}},
		{name: "two kinds stated", from: till, field: "xRef", schema: external("", "The id of a `FarmSilo` or of a `FarmBarn`."), want: []string{barn, "farm.acme.dev/FarmSilo"}},
		{name: "external alone", from: till, field: "xRef", schema: object("", fields{"external": text("An externally managed FarmBarn.")}), want: []string{barn}, nameless: true},

		{name: "implied whole kind", from: barn, field: "estateRef", schema: external("", ""), want: []string{"land.acme.dev/Estate"}},
		{name: "implied in its own group first", from: barn, field: "sourceSiloRef", schema: external("The name of a Big silo.", ""), want: []string{"farm.acme.dev/FarmSilo"}},
		{name: "implied by last words", from: barn, field: "waterWheels", schema: listOf("", external("", "")), suffix: "[]", want: []string{"mill.acme.dev/MillWaterWheel"}},
		{name: "implied by label and last word", from: barn, field: "millWheelRef", schema: external("", ""), want: []string{"mill.acme.dev/MillWaterWheel"}},
		{name: "implied in two groups", from: till, field: "siloRef", schema: external("", ""), want: []string{"farm.acme.dev/FarmSilo", "mill.acme.dev/MillSilo"}},
		{name: "one leftover word stays in its group", from: barn, field: "spareWheelRef", schema: external("", "")},
		{name: "the user chooses the kind", from: barn, field: "wheelRef", schema: object("", fields{"name": text(""), "external": text(""), "namespace": text(""), "kind": text("")})},
		{name: "no convention", from: barn, field: "farmSiloRef", schema: named("The name of a FarmSilo resource.")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var all []inferedges.Scanned
			for _, name := range catalog {
				all = append(all, scan(name, version(name == tc.from, fields{"spec": object("", fields{tc.field: tc.schema})})))
			}
			path := "spec." + tc.field + tc.suffix
			var wantEdges []inferedges.Edge
			var wantAmbiguous []inferedges.Ambiguous
			switch {
			case len(tc.want) > 1:
				wantAmbiguous = []inferedges.Ambiguous{{From: tc.from, Path: path, Candidates: tc.want}}
			case tc.nameless:
				wantEdges = []inferedges.Edge{{From: tc.from, To: tc.want[0], Path: path}}
			case len(tc.want) == 1:
				wantEdges = []inferedges.Edge{{From: tc.from, To: tc.want[0], Path: path, NamePath: path + ".name"}}
			}
			for range 2 {
				edges, ambiguous := inferedges.Link(all)
				if diff := cmp.Diff(wantEdges, edges) + cmp.Diff(wantAmbiguous, ambiguous); diff != "" {
					t.Errorf("Link (-want +got):\n%s", diff)
				}
				slices.Reverse(all)
			}
		})
	}
}

func TestVersionsAndRepeats(t *testing.T) {
	const from, to = "farm.acme.dev/FarmBarn", "farm.acme.dev/FarmSilo"
	full := external("", "An externally managed FarmSilo.")
	nameless := object("", fields{"external": full.Properties["external"]})
	barn := scan(from,
		version(true, fields{"spec": object("", fields{"bRef": nameless}), "status": object("", fields{"cRef": full})}),
		version(true, fields{"spec": object("", fields{"bRef": full, "a": listOf("", object("", fields{"aRef": full}))})}),
		version(false, fields{"spec": object("", fields{"unservedRef": full})}),
		apiextensionsv1.CustomResourceDefinitionVersion{Served: true},
	)
	edges, ambiguous := inferedges.Link([]inferedges.Scanned{barn, scan(to), barn, scan(to)})
	want := []inferedges.Edge{
		{From: from, To: to, Path: "spec.a[].aRef", NamePath: "spec.a[].aRef.name"},
		{From: from, To: to, Path: "spec.bRef", NamePath: "spec.bRef.name"},
	}
	if diff := cmp.Diff(want, edges) + cmp.Diff([]inferedges.Ambiguous(nil), ambiguous); diff != "" {
		t.Errorf("Link (-want +got):\n%s", diff)
	}
}

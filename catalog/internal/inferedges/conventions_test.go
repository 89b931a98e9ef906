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

// The services in these tests are made up, so that no rule can pass by knowing a real one.

type conventionCase struct {
	name string
	spec fields
	// want lists the edges' targets, with "!" after a required one, and "?" for an ambiguous reference.
	want string
}

// checkConvention gives each case's spec to the CRD from. Others maps the catalog's CRDs to their owners.
func checkConvention(t *testing.T, from string, others map[string]string, cases []conventionCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			all := []inferedges.Scanned{scan(from, version(true, fields{"spec": object("", tc.spec)}))}
			for name, owner := range others {
				spec := fields{}
				if owner != "" {
					spec["owner"] = named("A reference to a " + owner + " resource")
				}
				all = append(all, scan(name, version(true, fields{"spec": object("", spec)})))
			}
			edges, ambiguous := inferedges.Link(all)
			got := slices.Repeat([]string{"?"}, len(ambiguous))
			for _, e := range edges {
				if e.From == from {
					got = append(got, e.To+map[bool]string{true: "!"}[e.Required])
				}
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, " ")); diff != "" {
				t.Errorf("targets (-want +got):\n%s", diff)
			}
		})
	}
}

func ownerless(names ...string) map[string]string {
	owners := map[string]string{}
	for _, name := range names {
		owners[name] = ""
	}
	return owners
}

func TestACKReferences(t *testing.T) {
	ref := object("", fields{"from": named("")})
	checkConvention(t, "farm.svc.test/Barn", ownerless(
		"farm.svc.test/GrainSilo", "farm.svc.test/NorthGate", "farm.svc.test/SouthGate", "farm.svc.test/HayGroup",
		"crew.svc.test/Badge", "crew.svc.test/Group", "crew.svc.test/Key", "lock.svc.test/Key", "far.other.test/Well",
	), []conventionCase{
		{"a kind of another service", fields{"badgeRef": ref}, "crew.svc.test/Badge"},
		{"a list, with a qualifier", fields{"spareGrainSiloRefs": listOf("", ref)}, "farm.svc.test/GrainSilo"},
		{"an identifier", fields{"grainSiloIdentifierRef": ref}, "farm.svc.test/GrainSilo"},
		{"short for a kind of its own service", fields{"groupRef": ref}, "farm.svc.test/HayGroup"},
		{"the service before the kind", fields{"masterLockKeyRef": ref}, "lock.svc.test/Key"},
		{"a last word that one service has", fields{"visitorBadgeRef": ref}, "crew.svc.test/Badge"},
		{"a last word that several have", fields{"logGroupRef": ref}, ""},
		{"a guess between kinds", fields{"gateRef": ref}, "?"},
		{"the identifier's description settles it", fields{"keyRef": ref, "keyARN": text("The ARN of the Lock key to use.")}, "lock.svc.test/Key"},
		{"only the description names it", fields{"storeRef": ref, "storeID": text("The ID of a grain silo.")}, "farm.svc.test/GrainSilo"},
		{"another family", fields{"wellRef": ref}, ""},
		{"no from", fields{"badgeRef": named("")}, ""},
	})
}

func TestACKKeepsTheNameUnderFrom(t *testing.T) {
	spec := object("", fields{"barnRef": object("", fields{"from": named("")})})
	edges, _ := inferedges.Link([]inferedges.Scanned{scan("farm.svc.test/Barn", version(true, fields{"spec": spec}))})
	want := []inferedges.Edge{{From: "farm.svc.test/Barn", To: "farm.svc.test/Barn", Path: "spec.barnRef", NamePath: "spec.barnRef.from.name"}}
	if diff := cmp.Diff(want, edges); diff != "" {
		t.Errorf("edges (-want +got):\n%s", diff)
	}
}

func TestAzureReferences(t *testing.T) {
	ref := func(description string) schema {
		return object(description, fields{"armId": text(""), "group": text(""), "kind": text(""), "name": text("")})
	}
	const (
		estate, canal, lock = "land.sky.test/Estate", "water.sky.test/Canal", "water.sky.test/CanalsLock"
		badge, policy       = "staffbadge.sky.test/VisitorBadge", "farm.sky.test/FencePolicy"
	)
	checkConvention(t, "farm.sky.test/Barn", map[string]string{
		estate: "", canal: estate, lock: canal, badge: estate, policy: estate,
		"farm.sky.test/HighVoltageFencePolicy": estate, "farm.sky.test/HayGroup": estate,
		"mill.sky.test/Yard": estate, "shop.sky.test/Yard": estate, "shop.sky.test/NightHost": estate,
	}, []conventionCase{
		{"a whole kind", fields{"canalReference": ref("")}, canal},
		{"a child's own name", fields{"sourceLockArmResourceReferences": listOf("", ref(""))}, lock},
		{"a child with its parent in the singular", fields{"mainCanalLockReference": ref("")}, lock},
		{"named by the field that holds it", fields{"canals": listOf("", object("", fields{"reference": ref("Resource ID.")}))}, canal},
		{"named by its description", fields{"targetResourceReference": ref("The ID of the canal to drain.")}, canal},
		{"a description with a choice", fields{"targetResourceReference": ref("The ID of the canal or lock.")}, ""},
		{"a resource ID wins over the name", fields{"canalReference": ref("Like /s/x/providers/Sky.Water/canals/<the canal>/locks/{name}.")}, lock},
		{"a resource ID of a type that is not shipped", fields{"canalReference": ref("Like /s/x/providers/Sky.Water/dams/{name}.")}, ""},
		{"a service's name", fields{"staffBadgeReference": ref("")}, badge},
		{"the end of a service's name", fields{"badgeReference": ref("")}, badge},
		{"a service before the kind", fields{"millYardReference": ref("")}, "mill.sky.test/Yard"},
		{"a guess between kinds", fields{"yardReference": ref("")}, "?"},
		{"one word left of a longer name", fields{"workGroupReference": ref("")}, ""},
		{"the mere end of a distant kind", fields{"hostReference": ref("")}, ""},
		{"a whole kind before a longer one", fields{"fencePolicyReference": ref("")}, policy},
		{"a longer kind whose words the CRD uses", fields{"fencePolicyReference": ref(""), "highVoltageFenceSettings": text("")}, "farm.sky.test/HighVoltageFencePolicy"},
		{"an owner of any kind", fields{"owner": ref("")}, estate},
	})
}

func TestListedKinds(t *testing.T) {
	quoted := func(value string) apiextensionsv1.JSON {
		return apiextensionsv1.JSON{Raw: fmt.Appendf(nil, "%q", value)}
	}
	enum := func(values string) schema {
		s := text("")
		for value := range strings.FieldsSeq(values) {
			s.Enum = append(s.Enum, quoted(value))
		}
		return s
	}
	byDefault := func(value string) schema { return schema{Type: "string", Default: ptr.To(quoted(value))} }
	ref := func(f fields) fields {
		f["name"] = text("")
		return fields{"source": object("", f)}
	}
	checkConvention(t, "bake.kit.test/Oven", ownerless(
		"bake.kit.test/Tray", "store.kit.test/Tray", "store.kit.test/Sack", "store.kit.test/Secret", "kit.test/Jar",
		"store.kit.test/Bin", "sell.kit.test/Bin", "far.other.test/Well",
	), []conventionCase{
		{"each kind of an enum, nearest first", ref(fields{"kind": enum("Tray Sack Jar Absent")}), "bake.kit.test/Tray kit.test/Jar store.kit.test/Sack"},
		{"a default", ref(fields{"kind": byDefault("Sack")}), "store.kit.test/Sack"},
		{"a default API version", ref(fields{"kind": enum("Well Sack"), "apiVersion": byDefault("far.other.test/v1")}), "far.other.test/Well"},
		{"an enum of groups", ref(fields{"kind": enum("Tray"), "group": enum("store.kit.test")}), "store.kit.test/Tray"},
		{"the core group", ref(fields{"kind": byDefault("Sack"), "group": byDefault("")}), ""},
		{"a core kind", ref(fields{"kind": enum("Secret ConfigMap")}), ""},
		{"words that are no kinds", ref(fields{"kind": enum("sack tray")}), ""},
		{"an extension point", ref(fields{"kind": enum("Tray Sack A B C D E")}), ""},
		{"two groups beside it", ref(fields{"kind": enum("Bin")}), "?"},
		{"another family", ref(fields{"kind": enum("Well")}), ""},
		{"no name", fields{"source": object("", fields{"kind": enum("Sack")})}, ""},
	})
}

func TestProviderConfigsOfEachHalf(t *testing.T) {
	others := ownerless(
		"moon.test.io/ProviderConfig", "moon.test.io/ProviderConfigUsage", "sun.test.io/ProviderConfig",
		"moon.m.test.io/ProviderConfig", "moon.m.test.io/ClusterProviderConfig", "moon.m.test.io/ProviderConfigUsage",
	)
	plain := fields{"providerConfigRef": named("")}
	const clusterHalf = "moon.test.io/ProviderConfig! moon.test.io/ProviderConfigUsage!"
	checkConvention(t, "dock.moon.test.io/Berth", others, []conventionCase{
		{"cluster-scoped", plain, clusterHalf},
		{"only at the top of the spec", fields{"template": object("", plain)}, ""},
	})
	checkConvention(t, "moon.test.io/Colony", others, []conventionCase{{"in the provider's own group", plain, clusterHalf}})
	checkConvention(t, "dock.star.test.io/Berth", others, []conventionCase{{"another provider", plain, ""}})
	checkConvention(t, "dock.moon.m.test.io/Berth", others, []conventionCase{{
		"namespaced", fields{"providerConfigRef": object("", fields{"name": text(""), "kind": text("")})},
		"moon.m.test.io/ClusterProviderConfig! moon.m.test.io/ProviderConfig! moon.m.test.io/ProviderConfigUsage!",
	}})
}

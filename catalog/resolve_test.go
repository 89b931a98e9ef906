package catalog_test

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
)

const edges = `
groups:
- {name: core, crds: [core.io], default: true}
dependencies:
- {from: sql.io/Database, requires: sql.io/Server}
- {from: vault.io/Key, requires: vault.io/Ring}
- {from: compute.io, recommends: net.io}
`

func TestASelectionResolvesToItsClosure(t *testing.T) {
	cat := load(t, cloud(edges))
	for _, tc := range []struct {
		name, selection string
		want, notes     []string
	}{
		{name: "the defaults", selection: "defaults: true", want: []string{project}},
		{name: "no defaults either", selection: "defaults: false",
			notes: []string{"warning empty-selection: the selection is empty; name a group or a CRD, or '*' for all"}},
		{name: "both strengths are followed", selection: "include: sql.io/Database", want: []string{database, key, network, project, ring, server}},
		{name: "the closure is over CRDs, not groups", selection: "include: sql.io/Server", want: []string{key, network, project, ring, server}},
		{name: "recommendations off", selection: "{include: sql.io/Database, recommends: false}", want: []string{database, project, server}},
		{name: "what only an excluded CRD brought goes too", selection: "{include: sql.io/Server, exclude: vault.io/Key}", want: []string{network, project, server}},
		{name: "exclude wins over include and defaults", selection: "{include: vault.io, exclude: [vault.io/Key, core]}", want: []string{ring}},
		{name: "a recommended CRD that requires an excluded one is dropped", selection: "{include: sql.io/Server, exclude: vault.io/Ring}",
			want:  []string{network, project, server},
			notes: []string{"warning dropped: keys.vault.io: recommended, and left out because it requires an excluded CRD"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			set := resolve(t, cat, selection(t, tc.selection))
			equal(t, "closure", tc.want, set.Names())
			equal(t, "notes", tc.notes, lines(set.Notes()))
		})
	}
}

func TestACycleComesTogether(t *testing.T) {
	cat := load(t, cloud("dependencies: [{from: core.io, requires: net.io}, {from: net.io, requires: compute.io}, {from: compute.io, requires: core.io}]"))
	for _, name := range []string{network, project, machine} {
		equal(t, name, []string{network, project, machine}, resolve(t, cat, include(name)).Names())
	}
}

func TestASetSaysWhyEachCRDIsInIt(t *testing.T) {
	cat := load(t, cloud(edges))
	set := resolve(t, cat, include("Database"))
	equal(t, "reasons", map[string]string{
		database: "selected by Database",
		project:  "default group core",
		server:   "required by " + database,
		network:  "recommended by servers.sql.io (spec.networkRef)",
		key:      "recommended by servers.sql.io (spec.keyRef)",
		ring:     "required by " + key,
	}, reasons(set))
	equal(t, "chain", []graph.Edge{
		{From: database, To: server}, {From: server, To: key, Strength: graph.Recommends, Note: "spec.keyRef"}, {From: key, To: ring},
	}, set.Why(ring))
	equal(t, "required", []bool{true, true, false, false}, []bool{set.Required(database), set.Required(server), set.Required(ring), set.Required(machine)})
	equal(t, "a CRD outside", "", set.Reason(machine))
	equal(t, "a declared recommendation", "recommended by "+machine, resolve(t, cat, include(machine)).Reason(network))
	equal(t, "terms in another order", reasons(resolve(t, cat, include("sql", "dbs"))), reasons(resolve(t, cat, include("dbs", "sql"))))
}

func TestExcludingARequirementGivesTheChain(t *testing.T) {
	cat := load(t, cloud(edges+"- {from: sql.io/Server, requires: core}"))
	for from, s := range map[string]catalog.Selection{
		"Go":     {Include: []string{database}, Exclude: []string{"core"}},
		"a file": selection(t, "{include: sql.io/Database, exclude: core}"),
	} {
		_, err := cat.Resolve(s)
		var got *graph.ExcludedError
		errors.As(err, &got)
		equal(t, from, &graph.ExcludedError{Chain: []graph.Edge{{From: database, To: server}, {From: server, To: project}}}, got)
	}
}

func TestKindsSelectTheirCRDs(t *testing.T) {
	cat := load(t, cloud(""))
	kind := schema.FromAPIVersionAndKind
	set := resolve(t, cat, catalog.Selection{Kinds: []schema.GroupVersionKind{
		kind("compute.io/v1", "Server"), kind("apps/v1", "Deployment"), kind("v1", "Secret"), kind("net.io/v1", "Subnet"), kind("net.io/v1", "Subnet"),
	}})
	equal(t, "reasons", map[string]string{machine: "a manifest uses it"}, reasons(set))
	equal(t, "notes", []string{"warning skipped: net.io/v1/Subnet: passed over: the catalog has this API group, but not this kind"}, lines(set.Notes()))

	_, err := cat.Resolve(catalog.Selection{Kinds: []schema.GroupVersionKind{kind("net.io/v2", "Network")}})
	equal(t, "error", "a manifest uses net.io/v2/Network, and the catalog serves that kind as v1; change its apiVersion", message(err))
}

func TestCallersCannotChangeACatalogOrASet(t *testing.T) {
	cat := load(t, cloud(edges+"- {from: sql.io, needs: v1/Secret}"))
	before := packed(t, cat)
	given := func() catalog.Selection {
		return catalog.Selection{
			Include: []string{"core"}, Values: helmvalues.Values{"a": helmvalues.Values{"list": []any{helmvalues.Values{"b": true}}}},
			Overrides: catalog.Overrides{Labels: map[string]string{"a": "b"}},
		}
	}
	s := given()
	set := resolve(t, cat, s)
	for _, s := range []catalog.Selection{s, set.Selection()} {
		clear(s.Include)
		clear(s.Values["a"].(helmvalues.Values)["list"].([]any))
		clear(s.Overrides.Labels)
	}
	matched, err := cat.Match("core")
	check(t, err)
	described, _ := cat.CRD(database)
	for _, list := range [][]string{matched, cat.Names(), set.Names(), cat.Groups()[0].CRDs, described.Names.ShortNames} {
		clear(list)
	}
	data, err := manifestOf(t, set, project).JSON()
	check(t, err)
	clear(data)

	equal(t, "selection", given(), set.Selection(), ignorePlaces)
	equal(t, "set", []string{project}, set.Names())
	equal(t, "catalog", before, packed(t, cat))
}

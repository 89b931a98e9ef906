package catalog_test

import (
	"slices"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/graph"
)

func TestAFaultyCatalogFileIsRefusedWithItsPlaceAndRemedy(t *testing.T) {
	for config, want := range map[string]string{
		"groups:\n- name: a\n  crd: [sql.io]":                 `3: unknown key "crd"; did you mean "crds"?`,
		"groups:\n- name: a\n  deprecated: true":              `3: groups[0].deprecated is "true"; make it a mapping of keys to values`,
		"groups:\n  sql: [sql.io]":                            "2: groups is a mapping; make it a list",
		"\nname: My Operator":                                 `2: the catalog's name "My Operator" cannot be a label's value; use at most 63 letters, digits, and inner "-", "_" or "."`,
		"\nversion: 1.10":                                     `2: the catalog's version "1.10" is not a semantic version; write three numbers, like 1.10.0`,
		"kind: Selection":                                     `1: kind is "Selection", and this file must be a Catalog; correct it, or rename the file`,
		widget + crd("a.io", "B"):                             `2: kind is "CustomResourceDefinition", and this file must be a Catalog; correct it, or rename the file`,
		"groups:\n- crds: [sql.io]":                           "2: group 1 has an empty name or alias; give it one",
		"groups:\n- default: true":                            "2: group 1 has an empty name or alias; give it one",
		"groups:\n- name: a/b":                                `2: "a/b" cannot name a group; use letters, digits, "-", "_" and "."`,
		"groups:\n- name: a\n- {name: b, aliases: A}":         `3: the name "A" is taken by the group a (catalog.yaml:2); rename one of them`,
		"groups:\n- {name: a, crds: b}\n- {name: b, crds: a}": `2: the group "a" holds itself, through another group; list its CRDs instead`,
		"groups:\n- {name: a, condition: a == true}":          `2: the condition "a == true" is not dotted paths; write it like sql.enabled,global.sql.enabled`,
		"groups:\n- name: a\n  crds:\n  - net.io/Netwokr":     `4: "net.io/Netwokr" matches nothing in the catalog; did you mean net.io/Network?`,
		"dependencies:\n- from:":                              "2: a dependency has no `from`; name the CRDs that it is about",
		"dependencies:\n- requires: [net.io]":                 "2: a dependency has no `from`; name the CRDs that it is about",
		"dependencies:\n- from: sql.io\n  requires: [Server]": `3: "Server" has 2 meanings; write one of servers.compute.io, servers.sql.io`,
		"dependencies:\n- from: sql.io\n  recommends: [billing.example.org]": `3: "billing.example.org" matches nothing in the catalog; ` +
			"name a group, an API group, group/Kind or a CRD (`crdset list` shows the groups)",
		"dependencies:\n- from: sql.io\n  needs: [cert-manager.io/Certificate]": `3: "cert-manager.io/Certificate" is not GROUP/VERSION/KIND; ` +
			"write it like cert-manager.io/v1/Certificate",
	} {
		_, err := catalog.Load(cloud(config).fs())
		equal(t, config, "catalog.yaml:"+want, message(err))
	}
}

func TestGroupsMayHoldGroups(t *testing.T) {
	cat := load(t, cloud("groups: [{name: all, crds: [db, net.io]}, {name: sql.io, aliases: db, crds: [sql.io, core.io]}]"))
	equal(t, "groups", []catalog.Group{
		{Name: "all", CRDs: []string{database, network, project, server}},
		{Name: "sql.io", CRDs: []string{database, project, server}, Aliases: []string{"db"}},
		{Name: "compute.io", CRDs: []string{machine}, Implicit: true},
		{Name: "core.io", CRDs: []string{project}, Implicit: true},
		{Name: "net.io", CRDs: []string{network}, Implicit: true},
		{Name: "sql.io", CRDs: []string{database, server}, Implicit: true},
		{Name: "vault.io", CRDs: []string{key, ring}, Implicit: true},
	}, cat.Groups())
}

func TestCatalogFileCorrectsInferredEdges(t *testing.T) {
	toRing := graph.Edge{From: key, To: ring, Strength: graph.Recommends, Note: "spec.ringRef"}
	toKey := graph.Edge{From: server, To: key, Strength: graph.Recommends, Note: "spec.keyRef"}
	toNetwork := graph.Edge{From: server, To: network, Strength: graph.Recommends, Note: "spec.networkRef"}
	for config, want := range map[string][]graph.Edge{
		"":             {toRing, toKey, toNetwork},
		"infer: false": nil,
		"dependencies: [{from: sql.io, ignore: vault.io}]":                                  {toRing, toNetwork},
		"dependencies: [{from: sql.io/Server, requires: net.io}]":                           {toRing, toKey, {From: server, To: network}},
		"dependencies: [{from: sql.io/Server, requires: net.io}, {from: '*', ignore: '*'}]": {{From: server, To: network}},
	} {
		equal(t, config, want, slices.Collect(load(t, cloud(config)).Graph().AllEdges()))
	}
}

func TestAnEdgeKeepsEveryFieldAndShowsTheShortest(t *testing.T) {
	nameless := edit(ref(`"a\tö\n"`, "net.io", "Network"), ", name: {type: string}", "")
	source := load(t, files{"a.yaml": crd("net.io", "Network") +
		crd("sql.io", "Server", ref("zRef", "net.io", "Network"), "backup: {type: object, properties: {"+nameless+"}}")})
	for from, cat := range map[string]*catalog.Catalog{"source": source, "pack": open(t, packed(t, source))} {
		described, _ := cat.CRD(server)
		equal(t, from, []catalog.Reference{{To: network, Path: "spec.backup.a\tö\n"}, {To: network, Path: "spec.zRef", NamePath: "spec.zRef.name"}}, described.References)
		equal(t, from, []graph.Edge{{From: server, To: network, Strength: graph.Recommends, Note: "spec.zRef"}}, slices.Collect(cat.Graph().AllEdges()))
	}
}

func TestOptionsSayWhatCatalogFileSays(t *testing.T) {
	const first = "groups:\n- {name: core, crds: core.io}\n"
	want := load(t, cloud("name: shop\nversion: 2.0.0\ninfer: false\n"+first+
		"- {name: sql, description: D, crds: sql.io, default: true, condition: a.b, aliases: db, deprecated: {message: M}}\n"+
		"dependencies: [{from: db, requires: core, recommends: net.io, ignore: vault.io, needs: v1/Secret}]"))
	got := load(t, cloud("name: old\nversion: 1.0.0\n"+first), catalog.WithName("shop"), catalog.WithVersion("2.0.0"), catalog.WithoutInference(),
		catalog.WithGroups(catalog.Group{
			Name: "sql", Description: "D", CRDs: []string{"sql.io"}, Default: true, Condition: "a.b", Aliases: []string{"db"},
			Deprecated: &catalog.Deprecation{Message: "M"},
		}),
		catalog.WithDependencies(catalog.Dependency{
			From: []string{"db"}, Requires: []string{"core"}, Recommends: []string{"net.io"}, Ignore: []string{"vault.io"}, Needs: []string{"v1/Secret"},
		}))
	equal(t, "pack", unzipped(t, packed(t, want)), unzipped(t, packed(t, got)))
}

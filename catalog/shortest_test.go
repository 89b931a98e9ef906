package catalog_test

import (
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

func TestSelectionForIsShort(t *testing.T) {
	cat := load(t, cloud("groups: [{name: old, crds: sql.io, deprecated: {}}, {name: base, crds: [core.io, net.io], default: true}]"))
	for _, tc := range []struct {
		name  string
		names []string
		want  catalog.Selection
	}{
		{"nothing", nil, catalog.Selection{NoDefaults: true}},
		{"everything", cat.Names(), include("*")},
		{"a group", []string{project, network}, catalog.Selection{Include: []string{"base"}, NoDefaults: true}},
		{"a recommendation is missing", []string{server, network, key}, catalog.Selection{Include: []string{key, network, server}, NoDefaults: true, NoRecommends: true}},
		{"no deprecated group", []string{server, database, network, key, ring}, catalog.Selection{Include: []string{"sql.io"}, NoDefaults: true}},
	} {
		got, err := cat.SelectionFor(tc.names)
		check(t, err)
		equal(t, tc.name, tc.want, got, ignorePlaces)
	}
	_, err := cat.SelectionFor([]string{"Server"})
	equal(t, "error", `"Server" is not a CRD of the catalog; give a full name, as Names returns them`, message(err))
}

func TestSelectionForReproducesEverySubset(t *testing.T) {
	// The declared groups hide the names of an API group and of a CRD.
	cat := load(t, cloud(`
groups:
- {name: vault.io, crds: [core.io, net.io], default: true}
- {name: networks.net.io, crds: [compute.io, sql.io/Database]}
dependencies:
- {from: sql.io/Database, requires: sql.io/Server}
- {from: vault.io/Ring, recommends: sql.io/Server}
`))
	for subset := range 1 << len(cat.Names()) {
		var names []string
		required := catalog.Selection{NoDefaults: true, NoRecommends: true}
		for i, name := range cat.Names() {
			if subset>>i&1 == 1 {
				crd, _ := cat.CRD(name)
				names, required.Include = append(names, name), append(required.Include, crd.Group+"/"+crd.Names.Kind)
			}
		}
		s, err := cat.SelectionFor(names)
		check(t, err)
		data, err := s.YAML()
		check(t, err)
		equal(t, string(data), resolve(t, cat, required).Names(), resolve(t, cat, selection(t, string(data))).Names())
	}
}

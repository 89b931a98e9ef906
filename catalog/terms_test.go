package catalog_test

import (
	"errors"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

const termGroups = "groups: [{name: data, crds: [sql.io], aliases: [Legacy]}, {name: key, crds: [vault.io]}]"

func TestTermsNameCRDs(t *testing.T) {
	cat := load(t, cloud(termGroups))
	for _, tc := range []struct {
		reason string
		terms  []string
		want   []string
	}{
		{"a group, or its alias", []string{"data", "DATA", "legacy"}, []string{database, server}},
		{"a group wins over a kind", []string{"Key"}, []string{key, ring}},
		{"an API group", []string{"sql.io", "SQL.IO", "sql.io/*", "*.sql.io", "sql", "s?l.io"}, []string{database, server}},
		{"group and kind", []string{"sql.io/Server", "sql.io/server", "sql.*/S*", "sql.io / Server"}, []string{server}},
		{"a CRD's name", []string{"servers.sql.io", " Servers.SQL.io\t", "server?.sql.io"}, []string{server}},
		{"a kind, plural or short name", []string{"Database", "databases", "dbs", "Data*"}, []string{database}},
		{"a glob may match several", []string{"*/Server", "servers.*"}, []string{machine, server}},
		{"everything", []string{"*", "*/*", "*.io"}, []string{database, key, network, project, ring, machine, server}},
		{"separators", []string{"net.io;core.io", "net.io, core.io,", "core.io\r\nnet.io;;net"}, []string{network, project}},
		{"nothing", []string{"", " ; "}, nil},
	} {
		for _, term := range tc.terms {
			got, err := cat.Match(term)
			check(t, err)
			equal(t, tc.reason+": "+term, tc.want, got)
		}
	}
}

func TestABadTermIsRefusedWithWhatItMayMean(t *testing.T) {
	f := cloud(termGroups)
	f["more.yaml"] = crd("more.io", "Vault") + crd("rings.vault.io", "Gem")
	cat := load(t, f)
	for _, want := range []catalog.TermError{
		{Term: "Server", Ambiguous: true, Candidates: []string{machine, server}},
		{Term: "vault", Ambiguous: true, Candidates: []string{"vault.io", "vaults.more.io"}},
		{Term: "rings.vault.io", Ambiguous: true, Candidates: []string{"rings.vault.io/*", "vault.io/Ring"}},
		{Term: "Databse", Candidates: []string{database}},
		{Term: "slq", Candidates: []string{"sql.io"}},
		{Term: "legasy", Candidates: []string{"data"}},
		{Term: "network.net.io", Candidates: []string{network}},
		{Term: "net.io/networks", Candidates: []string{"net.io/Network"}},
		{Term: "net.io/v1/Network", Candidates: []string{"net.io/Network"}},
		{Term: "*.example.org"},
		{Term: "[a-z]*"},
		{Term: "/"},
	} {
		_, err := cat.Match(want.Term)
		got, _ := errors.AsType[*catalog.TermError](err)
		equal(t, want.Term, &want, got)
		if got != nil && got.Ambiguous {
			_, err := cat.Match(got.Candidates...)
			check(t, err)
		}
	}
}

func TestABareWordDrawsAWarningOnlyInAFile(t *testing.T) {
	cat := load(t, cloud("groups:\n- {name: data, crds: [sql]}\n"))
	equal(t, "catalog.yaml", []string{`warning bare-word: catalog.yaml:2: "sql" may get a second meaning in a later catalog; write sql.io`}, lines(cat.Notes()))
	equal(t, "a selection file", []string{`warning bare-word: selection.yaml:3: "Ring" may get a second meaning in a later catalog; write rings.vault.io`},
		lines(resolve(t, cat, selection(t, "include:\n- data\n- Ring\n- net.io")).Notes()))
	equal(t, "Go", nil, lines(resolve(t, cat, include("Ring")).Notes()))
}

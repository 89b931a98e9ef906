package catalog_test

import (
	"errors"
	"strings"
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
		var got *catalog.TermError
		errors.As(err, &got)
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

func TestPreferredGroupsSettleABareWord(t *testing.T) {
	const old, namespaced, other = "buckets.s3.p.io", "buckets.s3.p.m.io", "buckets.sail.p.m.io"
	cat := load(t, files{"catalog.yaml": "tolerant: true", "crds.yaml": crd("s3.p.io", "Bucket") + crd("s3.p.m.io", "Bucket") + crd("sail.p.m.io", "Bucket") +
		crd("p.io", "Config") + crd("s3.p.io", "Config", ref("a", "p.io", "Config"))})
	for text, want := range map[string]string{
		"include: Bucket\nprefer: p.io":                         old,
		"include: buckets\nprefer: [s3.p.m.io, p.io]":           namespaced,
		"include: s3\nprefer: '*.M.io'":                         namespaced,
		"include: Bucket\nprefer: [m.io, 'sail.*']":             other,
		"include: Config\nprefer: [m.io, p.io]":                 "configs.p.io",
		"include: '*/Bucket'\nexclude: Bucket\nprefer: s3.p.io": namespaced + " " + other,
		"include: Bucket\nprefer: m.io":                         `selection.yaml:1: "Bucket" has 2 meanings; write one of ` + namespaced + ", " + other,
		"include: " + old + "\nprefer: s3.p.oi":                 `selection.yaml:2: "s3.p.oi" matches nothing in the catalog; did you mean s3.p.io?`,
	} {
		set, err := cat.Resolve(selection(t, text))
		if err != nil {
			equal(t, text, want, message(err))
			continue
		}
		equal(t, text, want, strings.Join(set.Names(), " "))
		equal(t, text+": notes", nil, lines(set.Notes()))
	}
	got, err := resolve(t, cat, catalog.Selection{Prefer: []string{"p.io"}}).Match("Bucket")
	check(t, err)
	equal(t, "a set's Match", []string{old}, got)
}

func TestAGlobAlsoMatchesAsAzureServiceOperatorsPatternsDo(t *testing.T) {
	const container = "sqlcontainers.docs.io"
	f := cloud("")
	f["more.yaml"] = crd("docs.io", "SqlContainer")
	cat := load(t, f)
	for term, want := range map[string][]string{
		"sql*": {database, server, container}, "com*": {machine}, "*ault*": {key, ring}, "sql.io*": {database, server}, "sql*server": {server},
	} {
		got, err := cat.Match(term)
		check(t, err)
		equal(t, term, want, got)
	}
}

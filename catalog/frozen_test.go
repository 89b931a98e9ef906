package catalog_test

import (
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
)

// Users keep packs and files, and their clusters keep digests. If this test fails, change the
// code: never the files, nor the values below.
func TestFilesOfTheFirstReleaseKeepTheirMeaning(t *testing.T) {
	const (
		database = "databases.sql.example.com"
		key      = "keys.vault.example.com"
		network  = "networks.network.example.com"
		project  = "projects.core.example.com"
		queue    = "queues.messaging.example.com"
		server   = "servers.sql.example.com"
		topic    = "topics.messaging.example.com"
	)
	for _, path := range []string{"crds.zip", "catalog"} {
		t.Run(path, func(t *testing.T) {
			cat, err := catalog.LoadPath("testdata/frozen/" + path)
			check(t, err)
			equal(t, "identity", []string{"frozen-operator", "1.10.0"}, []string{cat.Name(), cat.Version()})
			equal(t, "lint", nil, lines(cat.Lint()))
			equal(t, "digests", map[string]string{
				database: "sha256:9740f72510aede4f255364b03a422bbda861cb0f5a3485cf9851218191c419a9",
				key:      "sha256:54828853bb1c55f7c8c5d83df95b437ef24f9e537696c9227b5b01c0a6c8a9c1",
				network:  "sha256:f51907fce7ab3c8d88b57c813d18a1d8c6eb73e4e3e353b22e3ad034152ea465",
				project:  "sha256:5284574aca43185aedfb6e5fcc60ac53f9d96e4a4e47e5a41b0b20c398c979a2",
				queue:    "sha256:a147210af2dd496b6cb425dac08f36671c6c1d20d5b160fced40edcc3f3d75e5",
				server:   "sha256:b5d7b49fd99dbbf5c8c401993c67547032592e1750b7e5d849e5e24ed2815305",
				topic:    "sha256:6d8aae5ef30e0f044655a314d739956c65f1b4c3811b0b85dd77107ea31b5563",
			}, digests(t, cat))
			equal(t, "groups", []catalog.Group{
				{Name: "core", CRDs: []string{project}, Default: true},
				{
					Name: "sql", Description: "SQL servers and databases", CRDs: []string{database, server},
					Condition: "sql.enabled,global.sql", Aliases: []string{"db"},
				},
				{Name: "queues", CRDs: []string{queue}, Deprecated: &catalog.Deprecation{
					Message: "Queues are retired.", ReplacedBy: "messaging.example.com/Topic", RemovedIn: "2.0.0",
				}},
			}, slices.DeleteFunc(cat.Groups(), func(g catalog.Group) bool { return g.Implicit }))
			described, _ := cat.CRD(server)
			equal(t, "a CRD", catalog.CRD{
				Name: server, Group: "sql.example.com", Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{
					Kind: "Server", ListKind: "ServerList", Plural: "servers", Singular: "server", ShortNames: []string{"srv"}, Categories: []string{"sql"},
				},
				Versions:   []catalog.Version{{Name: "v1beta1", Served: true, Deprecated: true}, {Name: "v1", Served: true, Storage: true}},
				Needs:      []schema.GroupVersionKind{{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}},
				References: []catalog.Reference{{To: network, Path: "spec.networkRef", NamePath: "spec.networkRef.name"}},
			}, described)

			for term, want := range map[string][]string{
				"":       {project},
				"db":     {database, network, project, server, topic},
				"srv":    {network, project, server},
				"queues": {project, queue},
			} {
				equal(t, "closure of "+term, want, resolve(t, cat, include(term)).Names())
			}

			set := resolve(t, cat, selection(t, string(readFile(t, "testdata/frozen/selection.yaml"))))
			equal(t, "the selection's closure", map[string]string{
				database: "enabled by the condition of group sql",
				key:      "selected by vault.example.com/Key",
				project:  "required by " + database,
				queue:    "selected by queues",
				server:   "enabled by the condition of group sql",
			}, reasons(set))
			equal(t, "digest with overrides", "sha256:d67c6922644caf272ba1d01b000d40bca7f78a86d65afeb591751cd92a22a13d", manifestOf(t, set, server).Digest())
			equal(t, "CRD with overrides", `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{`+
				`"cert-manager.io/inject-ca-from":"ops/serving-cert","example.com/contact":"platform@example.com","example.com/maintainer":"Zoë & co <sql@example.com>"},`+
				`"labels":{"team":"platform","tier":"data"},"name":"servers.sql.example.com"},"spec":{"conversion":{"strategy":"Webhook","webhook":{`+
				`"clientConfig":{"service":{"name":"converter","namespace":"ops","path":"/convert","port":8443}},"conversionReviewVersions":["v1"]}},`+
				`"group":"sql.example.com","names":{"categories":["sql"],"kind":"Server","plural":"servers","shortNames":["srv"]},"scope":"Namespaced",`+
				`"versions":[{"deprecated":true,"deprecationWarning":"use v1","name":"v1beta1","schema":{"openAPIV3Schema":{"type":"object"}},"served":true,"storage":false},`+
				`{"name":"v1","schema":{"openAPIV3Schema":{"description":"A managed SQL server.","properties":{"spec":{"properties":{`+
				`"backups":{"enum":["on","off"],"type":"string"},"description":{"description":"Free text.","type":"string"},`+
				`"keyRef":{"description":"A reference to a vault.example.com/Key resource.","properties":{"name":{"type":"string"}},"type":"object"},`+
				`"load":{"maximum":0.75,"type":"number"},"networkRef":{"properties":{"group":{"default":"network.example.com","type":"string"},`+
				`"kind":{"default":"Network","type":"string"},"name":{"type":"string"}},"type":"object"},`+
				`"quota":{"default":9007199254740993,"type":"integer"}},"type":"object"}},"type":"object"}},"served":true,"storage":true}]}}`,
				sent(t, set, server))
		})
	}
}

// As above: if this test fails, change the code.
func TestFilesWithHistoryKeepTheirMeaning(t *testing.T) {
	const backup, server = "backups.sql.cloud.example.com", "servers.sql.cloud.example.com"
	for path, wantChangedIn := range map[string][]string{"crds.zip": {"2.0.0", "2.1.0"}, "catalog": {"", ""}} {
		t.Run(path, func(t *testing.T) {
			cat, err := catalog.LoadPath("testdata/frozen-history/" + path)
			check(t, err)
			unchanged, _ := cat.CRD(backup)
			changed, _ := cat.CRD(server)
			equal(t, "history", wantChangedIn, []string{unchanged.ChangedIn, changed.ChangedIn})
			equal(t, "retired fields", []string{"spec.disks[].size", "spec.tier"}, changed.Retired)
			equal(t, "references", []catalog.Reference{{To: "keys.vault.cloud.example.com", Path: "spec.keyRef", NamePath: "spec.keyRef.from.name"}}, changed.References)
			equal(t, "the selection's closure", map[string]string{
				server:                              "selected by Server",
				backup:                              "required by " + server + " (controller server)",
				"keys.vault.cloud.example.com":      "recommended by " + server + " (spec.keyRef)",
				"providerconfigs.cloud.example.com": "required by " + server + " (spec.providerConfigRef)",
			}, reasons(resolve(t, cat, selection(t, string(readFile(t, "testdata/frozen-history/selection.yaml"))))))
		})
	}
}

// As above: if this test fails, change the code.
func TestFilesThatSelectVersionsKeepTheirMeaning(t *testing.T) {
	const queue, server = "queues.messaging.example.com", "servers.sql.example.com"
	for _, path := range []string{"crds.zip", "catalog"} {
		cat, err := catalog.LoadPath("testdata/frozen-versions/" + path)
		check(t, err)
		set := resolve(t, cat, selection(t, string(readFile(t, "testdata/frozen-versions/selection.yaml"))))
		equal(t, "tolerant", true, cat.Tolerant())
		equal(t, "lint", catalog.Info, cat.Lint()[0].Severity)
		equal(t, "cleared", []string{"webhook", "injectCAFrom", "labels", "annotations"}, set.Selection().Overrides.Clear)
		equal(t, "versions", [][]string{{"v1beta1", "v1"}, {"v2"}}, [][]string{set.Versions(queue), set.Versions(server)})
		equal(t, "digests", []string{
			"sha256:198b1700ff66508a52493bccb46c1ab4ca8a7e75209bd1156ae3ccf00e90823a",
			"sha256:44eea026ae4979edceb7465668e3d1c8cc08d207bce16896d518319b250c4f17",
		}, []string{manifestOf(t, set, queue).Digest(), manifestOf(t, set, server).Digest()})
	}
}

// As above: if this test fails, change the code.
func TestAPackKeepsWhatItKnowsOfAdditions(t *testing.T) {
	const dir = "testdata/frozen-additions/"
	previous, next := open(t, readFile(t, dir+"previous.zip")), open(t, readFile(t, dir+"crds.zip"))
	equal(t, "changes", []string{addsToSpec, addsMarks, mustBeJudged}, additions(t, previous, next, catalog.Overrides{}))
}

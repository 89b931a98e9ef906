package integration_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestSelectionFlagsMeanTheSameInEveryCommand(t *testing.T) {
	const topic = "apiVersion: messaging.example.com/v1\nkind: Topic\nmetadata: {name: news}\n"
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n"
	scratch(t, files{
		"selection.yaml":      "include: [vault.example.com/Key]\ndefaults: false\n",
		"on.yaml":             "image: {tag: v1}\nsql: {enabled: true}\n",
		"off.yaml":            "sql: {enabled: false}\n",
		"app/topic.yaml":      topic,
		"app/README.md":       "Not YAML: [",
		"app/more/ring.json":  `{"apiVersion": "vault.example.com/v1", "kind": "KeyRing"}`,
		"app/more/values.yml": "replicas: 2\n",
	})
	newCluster(t)
	const sql = "databases keyrings keys projects servers virtualnetworks"
	for _, tc := range []struct{ name, args, stdin, want string }{
		{name: "nothing means the defaults", want: "projects"},
		{name: "a group", args: "sql", want: sql},
		{name: "terms in one argument", args: "topic;KEYRING", want: "keyrings projects topics"},
		{name: "include adds to the arguments", args: "Topic --include KeyRing --include vnet", want: "keyrings projects topics virtualnetworks"},
		{name: "exclude drops what only that brought in", args: "sql --exclude Key --exclude vnet", want: "databases projects servers"},
		{name: "no defaults", args: "Topic --no-defaults", want: "topics"},
		{name: "no recommendations", args: "sql --no-recommends", want: "databases projects servers"},
		{name: "a depth of none", args: "sql --recommends-depth 0", want: "databases projects servers"},
		{name: "a depth of one", args: "sql --recommends-depth 1", want: sql},
		{name: "a CRDSelection", args: "-f -", want: "projects topics",
			stdin: "apiVersion: crdset.io/v1\nkind: CRDSelection\nmetadata: {name: news}\nspec: {catalog: sample-operator, include: [messaging.example.com/Topic]}\n"},
		{name: "for follows a reference", args: "--for -", stdin: topic + "spec: {keyRef: {group: vault.example.com, kind: Key, name: k}}\n", want: "keyrings keys projects topics"},
		{name: "a file", args: "-f selection.yaml", want: "keyrings keys"},
		{name: "terms add to a file", args: "-f selection.yaml Topic", want: "keyrings keys topics"},
		{name: "a file in a pipe", args: "-f -", stdin: "include: [messaging.example.com/Topic]", want: "projects topics"},
		{name: "a chart's values", args: "--values on.yaml", want: sql},
		{name: "later values win", args: "--values on.yaml --values off.yaml", want: "projects"},
		{name: "set wins over values", args: "--set sql.enabled=true --values off.yaml", want: sql},
		{name: "a later set wins", args: "--set sql.enabled=true,storage.enabled=false --set sql.enabled=false", want: "projects"},
		{name: "values win over the selection's", args: "-f - --values off.yaml", stdin: "values: {sql: {enabled: true}}", want: "projects"},
		{name: "for a file", args: "--for app/topic.yaml", want: "projects topics"},
		{name: "for a folder", args: "--for app", want: "keyrings projects topics"},
		{name: "for a pipe passes other kinds over", args: "--for -", stdin: pod + "---\n" + topic, want: "projects topics"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, command := range []string{"resolve", "plan"} {
				var got []string
				for _, crd := range decode[report](t, run(t, command+" -c catalog -o json "+tc.args, tc.stdin)).CRDs {
					got = append(got, strings.Split(crd.Name, ".")[0])
				}
				if diff := cmp.Diff(strings.Fields(tc.want), got); diff != "" {
					t.Errorf("%s %s (-want +got):\n%s", command, tc.args, diff)
				}
			}
		})
	}
}

func TestDoubtsAboutASelectionAreWarnings(t *testing.T) {
	scratch(t, files{"bare.yaml": "include: [Topic]\n"})
	const resolve = "resolve -c catalog -o name --no-defaults "
	runSteps(t, []step{
		{name: "deprecated group", args: resolve + "queues", want: outcome{0, "queues.messaging.example.com\n",
			"warning: group queues: deprecated, to be removed in 2.0.0; use messaging.example.com/Topic\n"}},
		{name: "bare word in a file", args: resolve + "-f bare.yaml", want: outcome{0, "topics.messaging.example.com\n",
			"warning: bare.yaml:1: \"Topic\" may get a second meaning in a later catalog; write …\n"}},
		{name: "mistyped setting", args: resolve + "Topic --set sql.enable=true", want: outcome{0, "topics.messaging.example.com\n",
			"warning: --set sql.enable: no group has this condition; `crdset list` shows them\n"}},
		{name: "nothing selected", args: resolve, want: outcome{0, "", "warning: the selection is empty; name a group or a CRD, or '*' for all\n"}},
	})
}

func TestFlagsKeepAClosureSmall(t *testing.T) {
	scratch(t, files{
		"chain/crds.yaml": crdFile(t, testcrd.New("a.example.com", "First"), testcrd.New("a.example.com", "Second"),
			testcrd.New("a.example.com", "Third"), testcrd.New("b.example.com", "Third")),
		"chain/catalog.yaml": "dependencies:\n  - {from: a.example.com/First, recommends: [a.example.com/Second]}\n" +
			"  - {from: a.example.com/Second, recommends: [a.example.com/Third]}\n",
	})
	const resolve = "resolve -c chain -o name "
	runSteps(t, []step{
		{name: "depth", args: resolve + "First --recommends-depth 1", want: ok("firsts.a.example.com\nseconds.a.example.com\n")},
		{name: "depth wins over a file's", args: resolve + "First -f - --recommends-depth 2", stdin: "recommendsDepth: 1", want: ok("⋮thirds.a.example.com\n")},
		{name: "negative depth", args: resolve + "First --recommends-depth -1", want: refusedInput("--recommends-depth is -1; …")},
		{name: "preferred group", args: resolve + "Third --prefer-group b.example.com", want: ok("thirds.b.example.com\n")},
		{name: "which wins over a file's", args: resolve + "Third -f - --prefer-group b.example.com", stdin: "prefer: [a.example.com]", want: ok("thirds.b.example.com\n")},
		{name: "and holds for why", args: "why Third -c chain --include First --prefer-group a.example.com", want: ok("⋮    recommends thirds.a.example.com\n")},
	})
}

func TestASelectionThatStatesNothingIsRefusedByEveryCommand(t *testing.T) {
	scratch(t, files{"blank.yaml": "---\n# Source: chart/templates/selection.yaml\n"})
	for _, command := range []string{"resolve", "lint", "graph", "render yaml", "render rbac", "render kustomize --out base", "install", "prune"} {
		command += " -c catalog "
		runSteps(t, []step{
			{name: "a file", args: command + "-f blank.yaml", want: refusedInput("blank.yaml states no selection; …")},
			{name: "a pipe", args: command + "-f -", want: refusedInput("standard input states no selection; …")},
			{name: "values", args: command + "--values blank.yaml", want: refusedInput("blank.yaml states no values; …")},
			{name: "a term", args: command + "''", want: refusedInput("an argument is empty; …")},
		})
	}
	mustRun(t, "resolve -c catalog sql --values blank.yaml")
}

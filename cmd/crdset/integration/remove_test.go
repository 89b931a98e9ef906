package integration_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestDeletionNeedsAYes(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	const question = `CRD                           ACTION  REASON
topics.messaging.example.com  delete  it has no objects
Delete 1 CRD? [y/N] 
`
	const declined = "error: declined; nothing was deleted\n"
	const deleted = "⋮1 CRD: 1 delete; 1 done in …s\n"
	for args, yes := range map[string]string{"remove -c catalog Topic": "y\n", "prune -c catalog": " YES\r\n"} {
		t.Run(args, func(t *testing.T) {
			mustRun(t, "install -c catalog Topic")
			c.Take()
			runSteps(t, []step{
				{name: "a dry run does not ask", args: args + " --dry-run", stdin: "y\n", want: ok("⋮1 CRD: 1 delete\n")},
				{name: "a dry run outweighs yes", args: args + " --dry-run --yes", want: ok("⋮1 CRD: 1 delete\n")},
				{name: "no declines", args: args, stdin: "n\n", want: outcome{1, "", question + declined}},
				{name: "enter declines", args: args, stdin: "\ny\n", want: outcome{1, "", question + declined}},
				{name: "another word declines", args: args, stdin: "yesterday\n", want: outcome{1, "", question + declined}},
				{name: "silence declines", args: args, want: outcome{1, "", question + "No answer came; in a script, give --yes.\n" + declined}},
			})
			c.wantNoWrite(t)
			runSteps(t, []step{{name: "yes deletes", args: args, stdin: yes, want: outcome{0, deleted, question}}})
			c.wantCRDs(t, "projects")
			c.awaitUnserved(t, "messaging.example.com")
		})
	}
}

func TestDeletionRefuses(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	mustRun(t, "install -c catalog sql Topic")
	c.create(t, "messaging.example.com", "Topic", "{}")
	c.Take()
	blocked := func(message, hint string) outcome {
		return outcome{1, "⋮1 CRD: 1 blocked; …\n", "….example.com\n  blocking: " + message + "\n⋮error: 1 CRD blocked\n" + hint}
	}
	runSteps(t, []step{
		{name: "a CRD with objects", args: "remove -c catalog Topic -y", want: blocked("it has objects, such as Topic default/one; delete them first", "")},
		{name: "what a survivor requires", args: "remove -c catalog Server -y", want: blocked("databases.sql.example.com stays and requires it; …", "")},
		{name: "someone else's", args: "remove -c catalog Database --name other -y", want: blocked("it was installed by catalog sample-operator;…", "hint: …\n⋮")},
		{name: "a newer version's", args: "remove -c catalog Database --catalog-version 0.9.0 -y", want: blocked("…newer version 1.0.0;…", "hint: …\n")},
		{name: "unless that is allowed", args: "remove -c catalog Database --catalog-version 0.9.0 --allow-downgrade --dry-run", want: ok("⋮1 CRD: 1 delete\n")},
		{name: "a mistyped name", args: "remove -c catalog sql Topik -y", want: refusedInput(`"Topik" matches nothing in the catalog; did you mean topics.messaging.example.com?`)},
		{name: "to prune all", args: "prune -c catalog --no-defaults -y", want: outcome{1, "", "⋮error: blocked: the selection is empty, so every CRD would go;\n  name what stays…\n"}},
	})
	c.wantNoWrite(t)
	runSteps(t, []step{{name: "and deletes the others", args: "prune -c catalog Key -y",
		want: outcome{1, "⋮4 CRDs: 1 blocked, 3 delete; 3 done, 1 skipped in …\n", "topics.messaging.example.com\n  blocking: it has objects…\nerror: 1 CRD blocked\nhint: …\n"}}})
	c.wantCRDs(t, "keyrings", "keys", "projects", "topics")
}

func TestDoubtsComeBeforeTheQuestion(t *testing.T) {
	scratch(t, files{"flat.yaml": crdFile(t, testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Gadget"))})
	newCluster(t)
	mustRun(t, "install -c flat.yaml --name flat *")
	want := outcome{1, "", "CRD …\ngadgets…\nwarning: …edges are not known;\n  …\nDelete 1 CRD? [y/N] \nerror: declined…\n"}
	runSteps(t, []step{
		{name: "of prune", args: "prune -c flat.yaml --name flat Widget", stdin: "n\n", want: want},
		{name: "of remove", args: "remove -c flat.yaml --name flat Gadget", stdin: "n\n", want: want},
	})
}

func TestRemoveSaysOnceAndInTimeWhatMayUseAKind(t *testing.T) {
	scratch(t, nil)
	c := newKubeCluster(t)
	mustRun(t, "install -c catalog Topic")
	testcluster.Identity(t, c.direct, rbacv1.PolicyRule{APIGroups: []string{"messaging.example.com"}, Resources: []string{"topics"}, Verbs: []string{"watch"}})
	wantSettled(t, "prune -c catalog --yes "+hinted(t, 1, "prune -c catalog --yes"))

	got := run(t, "remove -c catalog Topic --yes --verbose", "")
	const warning = "warning: a controller may watch it"
	before, _, _ := strings.Cut(got.Stderr, "stage: deleting")
	if got.Code != 0 || !strings.Contains(before, warning) || before == got.Stderr || strings.Count(got.Stdout+got.Stderr, warning) != 1 {
		t.Errorf("exit %d, want 0 and one warning before the deletion:\n%s%s", got.Code, got.Stdout, got.Stderr)
	}
	c.wantCRDs(t, "projects")
}

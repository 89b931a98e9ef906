package integration_test

import (
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestMigrate(t *testing.T) {
	scratch(t, files{
		"first.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v1")),
		"next.yaml":  crdFile(t, testcrd.New("a.example.com", "Widget", "v2", "v1")),
		"last.yaml":  crdFile(t, testcrd.New("a.example.com", "Widget", "v2")),
	})
	c := newCluster(t)
	mustRun(t, "install -c first.yaml --name widgets *")
	c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
	mustRun(t, "install -c next.yaml --name widgets *")
	c.Take()
	runSteps(t, []step{
		{name: "is what a blocked upgrade asks for", args: "plan -c last.yaml --name widgets *", want: outcome{1, "⋮  blocking: …\n⋮", "error: 1 CRD blocked\nhint: run `crdset migrate` …\n"}},
		{name: "shows a dry run, and needs no selection", args: "migrate -c next.yaml --name widgets --dry-run", want: ok(`
CRD                    ACTION   REASON
widgets.a.example.com  rewrite  from v1 to v2
⋮1 CRD: 1 rewrite
`)},
		{name: "leaves someone else's alone", args: "migrate -c next.yaml --name other *", want: ok("⋮1 CRD: 1 external; 1 skipped in …\n")},
		{name: "covers those too if asked", args: "migrate -c next.yaml --name other * --adopt --dry-run", want: ok("⋮1 CRD: 1 rewrite\n")},
	})
	c.wantNoWrite(t)
	runSteps(t, []step{
		{name: "rewrites the objects", args: "migrate -c next.yaml --name widgets",
			want: ok("⋮1 CRD: 1 rewrite; 1 done in …\n")},
		{name: "lets the upgrade through", args: "plan -c last.yaml --name widgets *", want: ok("⋮1 CRD: 1 update\n")},
	})
}

func TestGoingToTheNewestVersions(t *testing.T) {
	scratch(t, files{"first.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v1")), "next.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v2", "v1"))})
	c := newCluster(t)
	const next = " -c next.yaml --name widgets"
	mustRun(t, "install -c first.yaml --name widgets *")
	c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
	mustRun(t, "install *"+next)
	runSteps(t, []step{
		{name: "status shows what it would save", args: "status" + next, want: ok("⋮2 versions: --versions newest would save 1 of them\n")},
		{name: "migrate frees the old version", args: "migrate --versions newest" + next, want: ok("⋮1 CRD: 1 rewrite; 1 done in …\n")},
		{name: "install drops it", args: "install * --versions newest" + next, want: outcome{0, "⋮1 CRD: 1 update; 1 done in …\n", "⋮"}},
		{name: "status shows what it saved", args: "status" + next, want: ok("⋮1 version: --versions newest has saved 1\n")},
	})
}

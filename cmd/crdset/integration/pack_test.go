package integration_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPack(t *testing.T) {
	scratch(t, files{"notes.txt": "mine"})
	stale := failed("out/crds.zip is not current; run this command without --check")
	runSteps(t, []step{
		{name: "check fails without a pack", args: "pack -c catalog --out out/crds.zip --check", want: failed("out/crds.zip is not current: …; run this command without --check")},
		{name: "writes into a new folder", args: "pack -c catalog --out out/crds.zip", want: ok("wrote out/crds.zip, 16 CRDs in … KiB\n")},
		{name: "check passes", args: "pack -c catalog --out out/crds.zip --check", want: ok("current: out/crds.zip, 16 CRDs in … KiB\n")},
		{name: "a pack resolves as its source does", args: "resolve -c out/crds.zip sql -o json", want: ok(mustRun(t, "resolve -c catalog sql -o json"))},
		{name: "check sees another version", args: "pack -c catalog --out out/crds.zip --check --catalog-version 1.0.1", want: stale},
		{name: "check sees descriptions", args: "pack -c catalog --out out/crds.zip --check --strip-descriptions", want: stale},
		{name: "check has written nothing", args: "pack -c catalog --out out/crds.zip --check", want: ok("current: …\n")},
		{name: "replaces a pack", args: "pack -c catalog --out out/crds.zip --strip-descriptions", want: ok("wrote …\n")},
		{name: "check passes a stripped pack", args: "pack -c catalog --out out/crds.zip --check --strip-descriptions", want: ok("current: …\n")},
		{name: "keeps someone else's file", args: "pack -c catalog --out notes.txt", want: failed("notes.txt is not a pack; delete it, or write to another file")},
		{name: "keeps a folder", args: "pack -c catalog --out out", want: failed("out is in the way; …")},
		{name: "needs a file", args: "pack -c catalog", want: refusedInput("pack writes a file; name it with --out")},
		{name: "makes no file named -", args: "pack -c catalog --out -", want: refusedInput("pack writes a file; name it with --out")},
	})
	type state struct {
		Notes                string
		Written              []string
		InSource, InStripped bool
	}
	written, _ := filepath.Glob("out/*") // the pattern is valid
	described := func(path string) bool {
		return strings.Contains(mustRun(t, "render yaml sql -c "+path), "A managed SQL server.")
	}
	want := state{"mine", []string{filepath.Join("out", "crds.zip")}, true, false}
	if diff := cmp.Diff(want, state{read(t, "notes.txt"), written, described("catalog"), described("out/crds.zip")}); diff != "" {
		t.Errorf("afterwards (-want +got):\n%s", diff)
	}
}

func TestPackRemembersTheLastRelease(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	mustRun(t, "pack -c catalog --out first.zip")
	mustRun(t, "install -c first.zip sql")
	write(t, files{"catalog/sql.yaml": strings.Replace(read(t, "catalog/sql.yaml"), "A managed SQL server.", "An SQL server.", 1)})
	const next = "pack -c catalog --catalog-version 1.1.0 --out next.zip"
	runSteps(t, []step{
		{name: "writes", args: next + " --previous first.zip", want: ok("wrote next.zip, …\n")},
		{name: "check passes", args: next + " --previous first.zip --check", want: ok("current: …\n")},
		{name: "check passes with the pack as its own past", args: next + " --previous next.zip --check", want: ok("current: …\n")},
		{name: "check sees the history", args: next + " --check", want: failed("next.zip is not current; …")},
		{name: "needs the file", args: next + " --previous missing.zip", want: refusedInput("--previous: …missing.zip…; give the pack of the last release, …")},
		{name: "needs a pack", args: next + " --previous catalog/sql.yaml", want: refusedInput("--previous: catalog/sql.yaml is not a pack; …")},
		{name: "the upgrade writes what changed", args: "install -c next.zip sql", want: outcome{0, "⋮6 CRDs: 5 unchanged, 1 update; …\n", "⋮"}},
	})
	c.Take()
	mustRun(t, "verify -c next.zip sql")
	c.wantNoWrite(t)
}

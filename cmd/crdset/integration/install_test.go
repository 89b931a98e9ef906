package integration_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/cmd/crdset/internal/cli"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestPlanInstallAndVerify(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	const keys = " -c catalog Key --no-defaults"
	runSteps(t, []step{
		{name: "plan shows what would be created", args: "plan" + keys, want: ok(`
CRD                         ACTION  REASON
keyrings.vault.example.com  create  not on the cluster
keys.vault.example.com      create  not on the cluster
2 CRDs: 2 create
`)},
		{name: "so does a dry run", args: "install --dry-run" + keys, want: ok(mustRun(t, "plan"+keys))},
		{name: "verify fails before the install", args: "verify" + keys, want: outcome{1, "⋮2 CRDs: 2 create; 2 pending in …s\n", "error: 2 CRDs out of date\n"}},
	})
	c.wantNoWrite(t)
	runSteps(t, []step{{name: "install says each CRD once", args: "install" + keys, want: ok(`
CRD                         ACTION  STATUS  REASON
keyrings.vault.example.com  create  done    not on the cluster
keys.vault.example.com      create  done    not on the cluster
2 CRDs: 2 create; 2 done in …s
`)}})
	c.wantCRDs(t, "keyrings", "keys")
	c.Take()
	runSteps(t, []step{
		{name: "verify passes with nothing to add", args: "verify" + keys, want: ok("⋮2 CRDs: 2 unchanged; 2 done in …s\n")},
		{name: "a second install changes nothing", args: "install" + keys, want: ok("⋮2 CRDs: 2 unchanged; 2 done in …s\n")},
		{name: "verify fails for a new version", args: "verify --catalog-version 1.1.0" + keys, want: outcome{1, "⋮2 CRDs: 2 update; …\n", "error: 2 CRDs out of date\n"}},
		{name: "an older catalog leaves all alone", args: "install --catalog-version 0.9.0" + keys, want: ok("⋮2 CRDs: 2 newer; …\n")},
		{name: "another catalog leaves all alone", args: "install --name other" + keys, want: ok("⋮2 CRDs: 2 external; …\n")},
	})
	c.wantNoWrite(t)
	runSteps(t, []step{
		{name: "a downgrade can be allowed", args: "install --catalog-version 0.9.0 --allow-downgrade" + keys, want: outcome{0, "⋮2 CRDs: 2 update; 2 done …\n", "⋮"}},
		{name: "another catalog can adopt", args: "install --name other --adopt" + keys, want: outcome{0, "⋮2 CRDs: 2 update; 2 done …\n", "⋮"}},
		{name: "and then owns them", args: "verify --name other" + keys, want: ok("⋮2 CRDs: 2 unchanged; …\n")},
	})
}

func TestVerboseSaysEachStep(t *testing.T) {
	scratch(t, nil)
	newCluster(t)
	var log strings.Builder
	code := cli.Run(t.Context(), strings.Fields("install -c catalog -v"), strings.NewReader(""), io.Discard, &log)
	check(t, "install -v", outcome{Stderr: "⋮written projects.core.example.com: created\n⋮done projects.core.example.com: ready\n⋮the throttle settled at …\n"},
		outcome{Code: code, Stderr: log.String()})
}

func TestWhatALiveCRDLacksIsSummedUp(t *testing.T) {
	next := testcrd.New("a.example.com", "Widget")
	for _, field := range []string{"a", "b", "c"} {
		testcrd.SpecFields(next, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	}
	scratch(t, files{"first.yaml": crdFile(t, testcrd.New("a.example.com", "Widget")), "next.yaml": crdFile(t, next)})
	newCluster(t)
	mustRun(t, "install -c first.yaml --name other *")
	const install = "install -c next.yaml --name widgets *"
	for args, want := range map[string]int{install: 1, "verify" + install[len("install"):]: 1, install + " --all": 4} {
		got := run(t, args, "")
		if n := strings.Count(got.Stdout+got.Stderr, "spec."); n != want || got.Code != 1 {
			t.Errorf("%s: exit %d, and names a field %d times, want 1 and %d:\n%s%s", args, got.Code, n, want, got.Stdout, got.Stderr)
		}
	}
}

func TestServerDryRunAsksTheServerAndCreatesNothing(t *testing.T) {
	bad := testcrd.New("a.example.com", "Widget")
	testcrd.SpecFields(bad, 0)["size"] = apiextensionsv1.JSONSchemaProps{Type: "string", XValidations: []apiextensionsv1.ValidationRule{{Rule: "self +"}}}
	scratch(t, files{"bad.yaml": crdFile(t, bad)})
	c := newCluster(t)
	runSteps(t, []step{
		{name: "a plan alone compiles no rule", args: "plan -c bad.yaml --name bad *", want: ok("⋮1 CRD: 1 create\n")},
		{name: "the server refuses the rule", args: "plan -c bad.yaml --name bad * --server-dry-run",
			want: outcome{1, "⋮  blocking: the server's dry run failed: …\n⋮1 CRD: 1 blocked\n", "error: 1 CRD blocked\n"}},
		{name: "the server accepts the sample", args: "plan -c catalog --server-dry-run", want: ok("⋮1 CRD: 1 create\n")},
	})
	c.wantCRDs(t)
}

// narrowed installs a Widget with an object, and writes next.yaml, which drops the field that
// the object holds and adds a Gadget.
func narrowed(t *testing.T) cluster {
	t.Helper()
	next := testcrd.New("a.example.com", "Widget")
	delete(testcrd.SpecFields(next, 0), "color")
	scratch(t, files{"first.yaml": crdFile(t, testcrd.New("a.example.com", "Widget")), "next.yaml": crdFile(t, next, testcrd.New("a.example.com", "Gadget"))})
	c := newCluster(t)
	mustRun(t, "install -c first.yaml --name widgets *")
	c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
	c.Take()
	return c
}

func TestUpgradeThatLosesDataIsRefused(t *testing.T) {
	c := narrowed(t)
	const next, table = " -c next.yaml --name widgets *", "CRD …\ngadgets.a.example.com  create  …not on the cluster\n"
	const block = `widgets.a.example.com
  blocking: v1 spec.color: field removed, and Widget default/one would lose data;
    save the values …
`
	const refusal = "error: 1 CRD blocked\nhint: …`--allow-data-loss-for widgets.a.example.com`\n"
	runSteps(t, []step{
		{name: "by plan", args: "plan" + next, want: outcome{1, table + "widgets.a.example.com  blocked\n" + block + "2 CRDs: 1 blocked, 1 create\n", refusal}},
		{name: "by install", args: "install" + next,
			want: outcome{1, table + "widgets.a.example.com  blocked  skipped\n2 CRDs: 1 blocked, 1 create; 1 pending, 1 skipped in …\n", block + refusal}},
		{name: "beside JSON", args: "install -o json" + next, want: outcome{1, "{\n⋮", block + refusal}},
		{name: "a plan's findings are its result", args: "plan --allow-data-loss" + next,
			want: ok("⋮widgets.a.example.com\n  warning: v1 …spec.color: …\n⋮2 CRDs: 1 create, 1 update\n")},
	})
	c.wantNoWrite(t)
	runSteps(t, []step{{name: "unless it is allowed, with a warning", args: "install --allow-data-loss" + next,
		want: outcome{0, "⋮2 CRDs: 1 create, 1 update; 2 done in …\n", "widgets.a.example.com\n  warning: v1 spec.color: …\n    …\n"}}})
}

func TestANewFieldWithADefaultIsAnnounced(t *testing.T) {
	narrowed(t)
	next := testcrd.New("a.example.com", "Widget")
	testcrd.SpecFields(next, 0)["weight"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Default: &apiextensionsv1.JSON{Raw: []byte("1")}}
	write(t, files{"next.yaml": crdFile(t, next)})
	runSteps(t, []step{
		{name: "by diff", args: "diff first.yaml next.yaml", want: outcome{1, "Warnings\n  widgets.a.example.com v1 spec.weight: …\n⋮", "error: …\n"}},
		{name: "by install", args: "install -c next.yaml --name widgets *",
			want: outcome{0, "⋮1 CRD: 1 update; 1 done in …\n", "widgets.a.example.com\n  warning: v1 spec.weight: …default/one…\n⋮"}},
	})
}

func TestFailedWriteSkipsOnlyItsDependents(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	c.Intercept(denyKeyRings("denied by policy"))
	runSteps(t, []step{{name: "and says so", args: "install -c catalog Key", want: outcome{1, `
CRD                         ACTION  STATUS   REASON
keyrings.vault.example.com  create  failed   not on the cluster
keys.vault.example.com      create  skipped  not on the cluster
projects.core.example.com   create  done     not on the cluster
3 CRDs: 3 create; 1 done, 1 failed, 1 skipped in …s
`, `
keyrings.vault.example.com
  error: denied by policy
keys.vault.example.com
  warning: skipped: it requires keyrings.vault.example.com, which was not written
error: 1 CRD not ready, 1 CRD failed
`}}})
	c.wantCRDs(t, "projects")
}

func denyKeyRings(message string) testproxy.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/keyrings.") {
			testproxy.Fail(w, http.StatusBadRequest, message)
			return
		}
		next.ServeHTTP(w, r)
	}
}

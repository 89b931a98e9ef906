package integration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestStatus(t *testing.T) {
	scratch(t, files{
		"first.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v1")),
		"next.yaml":  crdFile(t, testcrd.New("a.example.com", "Widget", "v2", "v1")),
	})
	c := newCluster(t)
	check(t, "status of an empty cluster", ok("0 CRDs\n"), run(t, "status", ""))
	check(t, "its JSON", ok("{\n  \"crds\": [],\n⋮"), run(t, "status -o json", ""))
	mustRun(t, "install -c catalog Topic")
	mustRun(t, "install -c first.yaml --name widgets *")
	c.create(t, "messaging.example.com", "Topic", "{}")
	c.Take()
	runSteps(t, []step{
		{name: "shows every CRD", args: "status", want: ok(`
CRD                           OBJECTS  SIZE   STORED  OWNER
projects.core.example.com     0        … KiB  v1      catalog sample-operator
topics.messaging.example.com  1        … KiB  v1      catalog sample-operator
widgets.a.example.com         0        … KiB  v1      catalog widgets
3 CRDs in … KiB: 2 empty, with …% of the bytes
`)},
		{name: "or those in use", args: "status --in-use", want: ok("CRD …\ntopics.messaging.example.com  1 …\n3 CRDs in … KiB: 2 empty, …\n")},
		{name: "or a catalog's, and which are stale", args: "status -c next.yaml --name widgets",
			want: ok("CRD … STATE  OWNER\nwidgets.a.example.com … stale  catalog widgets\n1 CRD in … KiB: 1 empty, with 100% of the bytes; 1 stale\n⋮")},
		{name: "a name alone is no catalog", args: "status --name widgets", want: refusedInput("no catalog; …")},
	})
	c.wantNoWrite(t)
	mustRun(t, "install -c next.yaml --name widgets *")
	check(t, "after a new storage version", ok("⋮widgets.a.example.com … v1,v2   needs migrating  …\n…; 1 to migrate\n"), run(t, "status", ""))

	c.Intercept(denyTopics)
	check(t, "without the right to count", outcome{0, "⋮topics.messaging.example.com  unknown …\n⋮…2 empty, …; 1 unknown; 1 to migrate\n", "⋮"}, run(t, "status", ""))
	type crd struct {
		Name           string   `json:"name"`
		Owner          string   `json:"owner"`
		Objects        *int     `json:"objects"`
		StoredVersions []string `json:"storedVersions"`
	}
	got := decode[struct {
		CRDs []crd `json:"crds"`
	}](t, run(t, "status -c catalog -o json", ""))
	if diff := cmp.Diff([]crd{
		{"projects.core.example.com", "catalog sample-operator", ptr.To(0), []string{"v1"}},
		{"topics.messaging.example.com", "catalog sample-operator", nil, []string{"v1"}},
	}, got.CRDs); diff != "" {
		t.Errorf("JSON (-want +got):\n%s", diff)
	}
}

func denyTopics(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.HasSuffix(r.URL.Path, "/topics") {
		testproxy.Fail(w, http.StatusForbidden, "topics is forbidden")
		return
	}
	next.ServeHTTP(w, r)
}

func TestStatusSumsUpEmptyCRDs(t *testing.T) {
	crds := []*apiextensionsv1.CustomResourceDefinition{testcrd.New("a.example.com", "Widget")}
	for i := range 31 {
		crds = append(crds, testcrd.New("b.example.com", fmt.Sprintf("Idle%d", i)))
	}
	scratch(t, files{"many.yaml": crdFile(t, crds...)})
	c := newCluster(t)
	mustRun(t, "install -c many.yaml --name many *")
	c.create(t, "a.example.com", "Widget", "{}")
	runSteps(t, []step{
		{name: "by default", args: "status", want: ok(`
CRD                    OBJECTS  SIZE  …
widgets.a.example.com  1        … KiB  …v1      catalog many
31 CRDs                0        … KiB          catalog many
The 31 CRDs by API group; --all names them:
  b.example.com(31)
32 CRDs in … KiB: 31 empty, with 9…% of the bytes
`)},
		{name: "unless all are asked for", args: "status --all", want: ok("CRD …\n" + strings.Repeat("idle…\n", 31) + "widgets…\n32 CRDs in …\n")},
	})
}

func TestInUseSelectsWhatHasObjects(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	mustRun(t, "install -c catalog Key Topic")
	c.create(t, "vault.example.com", "Key", "{}")
	c.Take()
	runSteps(t, []step{
		{name: "with what that needs", args: "prune -c catalog --in-use --dry-run", want: ok("CRD …\ntopics.messaging.example.com  delete …\n1 CRD: 1 delete\n")},
		{name: "beside terms", args: "prune -c catalog --in-use Topic --dry-run", want: ok("0 CRDs: nothing to do\n")},
		{name: "as a selection file", args: "export -c catalog --in-use", want: ok("⋮include:\n- keys.vault.example.com\n")},
	})
	write(t, files{"flat.yaml": crdFile(t, testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Gadget"))})
	check(t, "edges that are not known", outcome{1, "", "error: blocked: the catalog's edges are not known…\n⋮hint: `crdset status --in-use` …\n"},
		run(t, "prune -c flat.yaml --name flat --in-use --yes", ""))
	c.Intercept(denyTopics)
	check(t, "a kind that cannot be read", outcome{1, "", "error: topics.messaging.example.com: …\n⋮"}, run(t, "prune -c catalog --in-use --yes", ""))
	c.wantNoWrite(t)
}

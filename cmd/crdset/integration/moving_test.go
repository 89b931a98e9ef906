package integration_test

import (
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestWhatHelmInstalledWholeShrinksToWhatIsInUse(t *testing.T) {
	c := newKubeCluster(t)
	scratch(t, nil)
	helm := func(args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), testcluster.Program(t, "helm"), args...)
		cmd.Env = append(cmd.Environ(), "HOME="+t.TempDir())
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("helm %v: %v\n%s", args, err, out)
		}
	}
	mustRun(t, "render helm -c catalog * --out chart")
	helm("install", "cloud", "./chart")
	for _, crd := range c.crds(t) {
		mustRun(t, "wait "+crd.Spec.Group+"/"+crd.Status.StoredVersions[0]+"/"+crd.Spec.Names.Kind)
	}
	c.create(t, "sql.example.com", "Database", "{}")
	c.create(t, "storage.example.com", "Bucket", "{}")
	c.create(t, "messaging.example.com", "Topic", "{}")
	objects := func() (all []string) {
		for _, name := range []string{"databases.v1.sql.example.com", "buckets.v1.storage.example.com", "topics.v1.messaging.example.com"} {
			resource, _ := schema.ParseResourceArg(name)
			object, err := dynamic.NewForConfigOrDie(c.direct).Resource(*resource).Namespace("default").Get(t.Context(), "one", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, string(object.GetUID())+" at "+object.GetResourceVersion())
		}
		return all
	}
	before := objects()

	runSteps(t, []step{
		{name: "status shows the waste", args: "status -c catalog",
			want: ok("CRD …\nbuckets.storage.example.com  … 1 …Helm…cloud\n⋮16 CRDs in … KiB: 13 empty, with …% of the bytes\n")},
		{name: "prune says that nothing is adopted", args: "prune -c catalog --in-use --yes", want: outcome{0, "⋮", "⋮hint: …`crdset install --adopt …\n"}},
		{name: "install adopts", args: "install -c catalog * --adopt", want: outcome{0, "⋮16 CRDs: 16 update; 16 done in …\n", "⋮"}},
		{name: "prune keeps what is in use", args: "prune -c catalog --in-use --yes", want: outcome{0, "⋮8 CRDs: 8 delete; 8 done in …\n", "⋮"}},
	})
	helm("uninstall", "cloud")
	c.wantCRDs(t, "buckets", "databases", "keyrings", "keys", "projects", "servers", "topics", "virtualnetworks")
	if diff := cmp.Diff(before, objects()); diff != "" {
		t.Errorf("the objects (-before +after):\n%s", diff)
	}
}

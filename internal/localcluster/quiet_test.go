package localcluster_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/internal/localcluster"
)

// The server's loggers hold the process's own standard error, so only a parent can watch it.
func TestPrintsNothingWhenRequestsAreCutShort(t *testing.T) {
	const asChild = "CRDSET_TEST_AS_CHILD"
	if os.Getenv(asChild) != "" {
		cutRequestsShort(t)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(os.Environ(), asChild+"=1"), &stderr
	if stdout, err := child.Output(); err != nil {
		t.Errorf("%v:\n%s", err, stdout)
	}
	if diff := cmp.Diff("", stderr.String()); diff != "" {
		t.Errorf("standard error (-want +got):\n%s", diff)
	}
}

// cutRequestsShort gives up on requests at every stage, so that some end while etcd has them.
func cutRequestsShort(t *testing.T) {
	cluster, err := localcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Stop()
	cluster.Config.QPS = -1
	crds := clientset.NewForConfigOrDie(cluster.Config).ApiextensionsV1().CustomResourceDefinitions()
	for i := range 300 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(300-i)*10*time.Microsecond)
		_, _ = crds.Get(ctx, "widgets.example.com", metav1.GetOptions{}) // absent or cut short
		cancel()
	}
}

package localcluster_test

import (
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/crdset/go-crdset/internal/localcluster"
)

func TestServesCRDsOnLoopbackUntilStopped(t *testing.T) {
	cluster, err := localcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Stop()
	if !strings.HasPrefix(cluster.Config.Host, "https://127.0.0.1:") {
		t.Errorf("host = %q, want loopback", cluster.Config.Host)
	}
	client := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config)
	groups, err := client.ServerGroups()
	if err != nil || len(groups.Groups) != 1 || groups.Groups[0].Name != "apiextensions.k8s.io" {
		t.Fatalf("groups = %v, %v; want apiextensions.k8s.io alone", groups, err)
	}
	cluster.Stop()
	if _, err := client.ServerGroups(); err == nil {
		t.Error("the server still answers after Stop")
	}
}

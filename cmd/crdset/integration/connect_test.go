package integration_test

import (
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// clusterCommands returns a valid use of each command that needs a cluster.
func clusterCommands() []string {
	return []string{
		"plan -c catalog -o json", "install -c catalog", "verify -c catalog -o json", "migrate -c catalog", "export -c catalog",
		"remove -c catalog sql --yes", "prune -c catalog --yes", "lint -c catalog --cluster", "wait sql.example.com/v1/Server",
		"status", "check -c catalog", "prune -c catalog --in-use --yes",
	}
}

func TestUnreachableClusterIsAPlainError(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	scratch(t, nil)
	t.Setenv("KUBECONFIG", testcluster.Kubeconfig(t, &rest.Config{Host: "https://" + address}))
	// A command that sat out its timeout would give another message.
	want := outcome{Code: 1, Stderr: "⋮error: …: the API server does not answer; check the kubeconfig and its context: …" + address + "…\n"}
	var all sync.WaitGroup
	for _, args := range clusterCommands() {
		all.Go(func() { check(t, args, want, run(t, args, "")) })
	}
	all.Wait()
}

func TestEveryClusterCommandExplainsABadConnection(t *testing.T) {
	scratch(t, files{"damaged": "clusters: ["})
	refusing := testproxy.New(t, testcluster.Shared(t))
	refusing.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		testproxy.Fail(w, http.StatusUnauthorized, "Unauthorized")
	})
	kubeconfig := " --kubeconfig " + testcluster.Kubeconfig(t, refusing.Config)
	for _, args := range clusterCommands() {
		t.Run(strings.Fields(args)[0], func(t *testing.T) {
			runSteps(t, []step{
				{name: "no cluster", args: args, want: refusedInput("no cluster is configured; give --kubeconfig, or set KUBECONFIG")},
				{name: "missing kubeconfig", args: args + " --kubeconfig missing", want: refusedInput("reading the kubeconfig: … missing: …")},
				{name: "damaged kubeconfig", args: args + " --kubeconfig damaged", want: refusedInput(`reading the kubeconfig: …"damaged"…`)},
				{name: "unknown context", args: args + kubeconfig + " --context prod", want: refusedInput(`reading the kubeconfig: context "prod" does not exist`)},
				{name: "no time", args: args + kubeconfig + " --timeout 0", want: refusedInput("--timeout is 0s; give a time above zero, such as 30s")},
				{name: "refused credentials", args: args + kubeconfig, want: failed("…; log in again, or check the kubeconfig's user")},
			})
		})
	}
}

func TestFlagsChooseTheClusterAsKubectlsDo(t *testing.T) {
	scratch(t, nil)
	current, other := testproxy.New(t, testcluster.Shared(t)), testproxy.New(t, testcluster.Shared(t))
	currentFile, otherFile := testcluster.Kubeconfig(t, current.Config), testcluster.Kubeconfig(t, other.Config)
	write(t, files{"second": strings.ReplaceAll(read(t, otherFile), ": local\n", ": other\n")})
	t.Setenv("KUBECONFIG", currentFile+string(filepath.ListSeparator)+"second")
	type asked struct{ Current, Other bool }
	for flags, want := range map[string]asked{
		"":                          {Current: true},
		"--context other":           {Other: true},
		"--kubeconfig " + otherFile: {Other: true},
	} {
		mustRun(t, "export -c catalog "+flags)
		if diff := cmp.Diff(want, asked{len(current.Take()) > 0, len(other.Take()) > 0}); diff != "" {
			t.Errorf("servers asked with %q (-want +got):\n%s", flags, diff)
		}
	}
}

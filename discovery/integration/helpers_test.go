package integration_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

var (
	widget = schema.GroupVersionKind{Group: "toys.example.com", Version: "v1", Kind: "Widget"}
	gadget = schema.GroupVersionKind{Group: "tools.example.com", Version: "v1", Kind: "Gadget"}
	gizmo  = schema.GroupVersionKind{Group: "parts.example.com", Version: "v1", Kind: "Gizmo"}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func clientFor(config *rest.Config) *clientdiscovery.DiscoveryClient {
	return clientdiscovery.NewDiscoveryClientForConfigOrDie(testcluster.Unthrottled(config))
}

func states(results []discovery.Result) []discovery.State {
	var all []discovery.State
	for _, result := range results {
		all = append(all, result.State)
	}
	return all
}

// unaggregated makes the server behind a proxy answer as one without aggregated discovery.
func unaggregated(w http.ResponseWriter, r *http.Request, next http.Handler) {
	r.Header.Set("Accept", "application/json")
	next.ServeHTTP(w, r)
}

func newGate(t testing.TB, client discovery.Client, opts ...discovery.GateOption) *discovery.Gate {
	t.Helper()
	gate, err := discovery.NewGate(client, opts...)
	must(t, err)
	return gate
}

// run runs the gate until the test ends or stop is called.
func run(t testing.TB, gate *discovery.Gate) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := gate.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func block(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func statusOf(gate *discovery.Gate, name string) discovery.Status {
	for _, status := range gate.Statuses() {
		if status.Name == name {
			return status
		}
	}
	return discovery.Status{Phase: -1}
}

func wantStatus(t *testing.T, gate *discovery.Gate, name string, phase discovery.Phase, starts int) {
	t.Helper()
	if got := statusOf(gate, name); got.Phase != phase || got.Starts != starts {
		t.Fatalf("got %q after %d starts, want %s %s after %d", got, got.Starts, name, phase, starts)
	}
}

func awaitPhase(t testing.TB, gate *discovery.Gate, name string, phase discovery.Phase) {
	t.Helper()
	testcluster.Eventually(t, name+" to be "+phase.String(), func() bool { return statusOf(gate, name).Phase == phase })
}

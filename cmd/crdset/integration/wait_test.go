package integration_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestWait(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	mustRun(t, "install -c catalog Topic")
	c.Take()
	runSteps(t, []step{
		{name: "returns for kinds that are served", args: "wait messaging.example.com/v1/Topic core.example.com/v1/Project",
			want: ok("messaging.example.com/v1/Topic is served\ncore.example.com/v1/Project is served\n")},
		// The first look must fit in the timeout, on a busy machine too.
		{name: "names only what is missing when time is up", args: "wait core.example.com/v1/Project messaging.example.com/v2/Topic --timeout 15s", want: outcome{1, "", `
waiting: messaging.example.com/v2/Topic is absent: it is served only as v1
error: stopped waiting (context deadline exceeded): messaging.example.com/v2/Topic is absent: it is served only as v1
`}},
	})
	for _, request := range c.Take() {
		if request.Method != http.MethodGet || request.Path != "/apis" {
			t.Errorf("%s %s needs more than discovery", request.Method, request.Path)
		}
	}
}

func TestWaitOutlastsAFailingServerUntilTheKindComes(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	install := "install -c catalog --kubeconfig " + testcluster.Kubeconfig(t, c.direct)
	var looks atomic.Int32
	c.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch looks.Add(1) {
		case 1:
			testproxy.Fail(w, http.StatusServiceUnavailable, "starting")
			return
		case 3:
			check(t, install, outcome{0, "⋮", "⋮"}, run(t, install, ""))
		}
		next.ServeHTTP(w, r)
	})
	want := outcome{0, "core.example.com/v1/Project is served\n", "waiting: core.example.com/v1/Project is absent: …\n"}
	check(t, "wait", want, run(t, "wait core.example.com/v1/Project", ""))
}

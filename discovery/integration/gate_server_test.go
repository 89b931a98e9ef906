package integration_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// eager makes a gate act on any Absent, soon: a test that it does not act can then be short.
func eager() []discovery.GateOption {
	return []discovery.GateOption{discovery.WithPollInterval(10 * time.Millisecond), discovery.WithGracePeriod(0)}
}

// awaitChecks returns once a gate has made, and acted on, several more checks through the proxy.
func awaitChecks(t *testing.T, proxy *testproxy.Proxy) {
	t.Helper()
	proxy.Take()
	checks := 0
	testcluster.Eventually(t, "more checks", func() bool {
		for _, request := range proxy.Take() {
			if request.Path == "/apis" {
				checks++
			}
		}
		return checks >= 5
	})
}

func TestAFailedProbeStartsAndStopsNothing(t *testing.T) {
	config := testcluster.Shared(t)
	admin := crdadmin.New(t, config)
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			old, fresh := testcrd.New(testcluster.Group(), "Old"), testcrd.New(testcluster.Group(), "Fresh")
			admin.Install(old)
			proxy := testproxy.New(t, config)
			gate := newGate(t, clientFor(proxy.Config), eager()...)
			must(t, gate.Add("old", block, crdadmin.Kind(old)))
			must(t, gate.Add("fresh", block, crdadmin.Kind(fresh)))
			run(t, gate)
			awaitPhase(t, gate, "old", discovery.Running)

			proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fault.answer(w) })
			awaitChecks(t, proxy)
			admin.Install(fresh)
			awaitChecks(t, proxy)
			wantStatus(t, gate, "old", discovery.Running, 1)
			wantStatus(t, gate, "fresh", discovery.Waiting, 0)
			if missing := statusOf(gate, "old").Missing; len(missing) != 1 || missing[0].State != discovery.Unknown {
				t.Errorf("got %v", missing)
			}

			proxy.Intercept(nil)
			awaitPhase(t, gate, "fresh", discovery.Running)
			wantStatus(t, gate, "old", discovery.Running, 1)
		})
	}
}

func TestAnAggregatedAPIThatIsDownAffectsOnlyItself(t *testing.T) {
	config, group := testcluster.SharedKube(t), testcluster.Group()
	crdadmin.New(t, config).BreakAPI(schema.GroupVersion{Group: group, Version: "v1"})
	down := schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Metric"}

	for name, intercept := range map[string]testproxy.Interceptor{"aggregated": nil, "unaggregated": unaggregated} {
		t.Run(name, func(t *testing.T) {
			proxy := testproxy.New(t, config)
			proxy.Intercept(intercept)
			crd := testcrd.New(testcluster.Group(), "Widget")
			gate := newGate(t, clientFor(proxy.Config), eager()...)
			must(t, gate.Add("down", block, down))
			must(t, gate.Add("w", block, crdadmin.Kind(crd)))
			run(t, gate)
			admin := crdadmin.New(t, config)
			admin.Install(crd)
			awaitPhase(t, gate, "w", discovery.Running)
			admin.Delete(crd)
			awaitPhase(t, gate, "w", discovery.Waiting)

			wantStatus(t, gate, "down", discovery.Waiting, 0)
			if got := statusOf(gate, "down").Missing[0]; got.State != discovery.Unknown || !apierrors.IsServiceUnavailable(got.Err) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestARunningFunctionOutlastsServersThatDisagree(t *testing.T) {
	config := testcluster.Shared(t)
	crd := testcrd.New(testcluster.Group(), "Widget")
	crdadmin.New(t, config).Install(crd)
	behind := testproxy.New(t, testcluster.Fresh(t)) // a second server, which lacks the CRD
	toBehind := clientFor(behind.Config).RESTClient()

	balancer := testproxy.New(t, config)
	gate := newGate(t, clientFor(balancer.Config), discovery.WithPollInterval(10*time.Millisecond), discovery.WithGracePeriod(time.Hour))
	must(t, gate.Add("w", block, crdadmin.Kind(crd)))
	run(t, gate)
	awaitPhase(t, gate, "w", discovery.Running)

	var turn atomic.Int64
	balancer.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/apis" || turn.Add(1)%3 == 0 {
			next.ServeHTTP(w, r)
			return
		}
		body, _ := toBehind.Get().AbsPath("/apis").SetHeader("Accept", r.Header.Get("Accept")).DoRaw(r.Context())
		_, _ = w.Write(body)
	})
	testcluster.Eventually(t, "an answer from the other server", func() bool {
		missing := statusOf(gate, "w").Missing
		return len(missing) == 1 && missing[0].State == discovery.Absent
	})
	awaitChecks(t, balancer)
	wantStatus(t, gate, "w", discovery.Running, 1)
}

func TestATerminatingCRDIsPresentUntilItsFinalizersFinish(t *testing.T) {
	config := testcluster.Shared(t)
	crd := testcrd.New(testcluster.Group(), "Widget")
	kind, admin := crdadmin.Kind(crd), crdadmin.New(t, config)
	admin.Install(crd)
	widgets := dynamic.NewForConfigOrDie(config).Resource(kind.GroupVersion().WithResource("widgets")).Namespace("default")
	held := &unstructured.Unstructured{}
	held.SetGroupVersionKind(kind)
	held.SetName("held")
	held.SetFinalizers([]string{"example.com/hold"})
	_, err := widgets.Apply(t.Context(), "held", held, metav1.ApplyOptions{FieldManager: "test"})
	must(t, err)

	proxy := testproxy.New(t, config)
	gate := newGate(t, clientFor(proxy.Config), eager()...)
	must(t, gate.Add("w", block, kind))
	run(t, gate)
	awaitPhase(t, gate, "w", discovery.Running)
	must(t, admin.CRDs.Delete(t.Context(), crd.Name, metav1.DeleteOptions{}))
	testcluster.Eventually(t, "the CRD to lose its create verb", func() bool {
		return !strings.Contains(discovery.NewChecker(clientFor(config)).Check(t.Context(), kind)[0].Resource.Verbs.String(), "create")
	})
	awaitChecks(t, proxy)
	wantStatus(t, gate, "w", discovery.Running, 1)

	_, err = widgets.Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	must(t, err)
	awaitPhase(t, gate, "w", discovery.Waiting)
}

func awaitCRDWatch(t *testing.T, proxy *testproxy.Proxy) {
	t.Helper()
	testcluster.Eventually(t, "the watch on CRDs", func() bool {
		return slices.ContainsFunc(proxy.Take(), func(r testproxy.Request) bool { return r.Query.Get("watch") == "true" })
	})
}

// teeWriter shows a response's bytes to a function.
type teeWriter struct {
	http.ResponseWriter
	seen func([]byte)
}

func (w teeWriter) Write(p []byte) (int, error) { w.seen(p); return w.ResponseWriter.Write(p) }
func (w teeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestTheWatchHurriesTheGateAndDownloadsNoSchema(t *testing.T) {
	const marker = "SCHEMA-TEXT "
	config := testcluster.Fresh(t)
	admin := crdadmin.New(t, config)
	large := func(group, kind string) *crdadmin.CRD {
		crd := testcrd.New(group, kind)
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = strings.Repeat(marker, 2000)
		return crd
	}
	var unrelated []schema.GroupVersionKind
	for _, kind := range manyKinds(3, 2) {
		crd := large(kind.Group, kind.Kind)
		crd.Annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": marker}
		admin.Create(crd)
		unrelated = append(unrelated, kind)
	}
	must(t, discovery.NewChecker(clientFor(config)).Wait(t.Context(), unrelated...))

	proxy := testproxy.New(t, config)
	var mu sync.Mutex
	var downloaded strings.Builder
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Accept-Encoding")
		next.ServeHTTP(teeWriter{w, func(p []byte) {
			mu.Lock()
			defer mu.Unlock()
			downloaded.Write(p)
		}}, r)
	})
	crd := large(testcluster.Group(), "Widget")
	// No poll will come: only the watch can make the gate look.
	gate := newGate(t, clientFor(proxy.Config), discovery.WithPollInterval(time.Hour), discovery.WithGracePeriod(0))
	must(t, gate.Add("w", block, crdadmin.Kind(crd)))
	run(t, gate)
	awaitCRDWatch(t, proxy)
	admin.Install(crd)
	awaitPhase(t, gate, "w", discovery.Running)
	wantStatus(t, gate, "w", discovery.Running, 1)
	admin.Delete(crd)
	awaitPhase(t, gate, "w", discovery.Waiting)

	hasDownloaded := func(text string) bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(downloaded.String(), text)
	}
	testcluster.Eventually(t, "an event for the CRD", func() bool { return hasDownloaded(crd.Name) })
	if hasDownloaded(marker) {
		t.Error("schema text was downloaded")
	}
}

func TestTheGateNeedsNoRightsOnCRDs(t *testing.T) {
	config := testcluster.SharedKube(t)
	proxy := testproxy.New(t, testcluster.Identity(t, config))
	var refused atomic.Int64
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/customresourcedefinitions") {
			refused.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	crd, admin := testcrd.New(testcluster.Group(), "Widget"), crdadmin.New(t, config)
	gate := newGate(t, clientFor(proxy.Config), eager()...)
	must(t, gate.Add("w", block, crdadmin.Kind(crd)))
	run(t, gate)
	testcluster.Eventually(t, "a request for CRDs", func() bool { return refused.Load() > 0 })
	admin.Install(crd)
	awaitPhase(t, gate, "w", discovery.Running)
	admin.Delete(crd)
	awaitPhase(t, gate, "w", discovery.Waiting)
	if got := refused.Load(); got != 1 {
		t.Errorf("%d requests for CRDs, want the one that is refused", got)
	}
}

func TestWithoutCRDWatchOnlyDiscoveryIsRead(t *testing.T) {
	proxy := testproxy.New(t, testcluster.Shared(t))
	gate := newGate(t, clientFor(proxy.Config), append(eager(), discovery.WithoutCRDWatch())...)
	must(t, gate.Add("w", func(context.Context) error { return nil }, widget))
	run(t, gate)
	var requests []testproxy.Request
	testcluster.Eventually(t, "ten requests", func() bool { requests = append(requests, proxy.Take()...); return len(requests) >= 10 })
	for _, request := range requests {
		if request.Path != "/apis" {
			t.Errorf("requested %s", request.Path)
		}
	}
}

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

var (
	_ discovery.Client = clientdiscovery.DiscoveryInterface(nil)
	_ discovery.Client = clientdiscovery.CachedDiscoveryInterface(nil)
)

func TestCheckAnswersAlikeWithAndWithoutAggregatedDiscovery(t *testing.T) {
	config, group := testcluster.Shared(t), testcluster.Group()
	crd := testcrd.New(group, "Widget", "v1", "v2", "v3")
	crd.Spec.Names.ShortNames, crd.Spec.Names.Categories = []string{"wd"}, []string{"toys"}
	crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{
		Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
		Scale:  &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"},
	}
	crd.Spec.Versions[2].Served = false
	admin := crdadmin.New(t, config)
	admin.Install(crd)
	kind := func(version, kind string) schema.GroupVersionKind {
		return schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
	}
	testcluster.Eventually(t, "v2", func() bool { return admin.Listed(kind("v2", "Widget")) })

	want := []discovery.Result{
		{Kind: kind("v3", "Widget"), State: discovery.Absent, Reason: "it is served only as v1, v2"},
		{Kind: kind("v1", "Widget"), State: discovery.Present, Resource: metav1.APIResource{
			Name: "widgets", SingularName: "widget", Kind: "Widget", Namespaced: true, ShortNames: []string{"wd"}, Categories: []string{"toys"},
			Verbs: []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"},
		}},
		{Kind: kind("v1", "Scale"), State: discovery.Absent, Reason: "no CRD or API serves it"},
		{Kind: kind("v1", "widgets"), State: discovery.Absent, Reason: `the kind is spelled "Widget"`},
		{Kind: gadget, State: discovery.Absent, Reason: "no CRD or API serves it"},
		{Kind: schema.GroupVersionKind{Version: "v1", Kind: "Nothing"}, State: discovery.Absent, Reason: "no CRD or API serves it"},
	}
	var kinds []schema.GroupVersionKind
	for _, result := range want {
		kinds = append(kinds, result.Kind)
	}
	oldServer := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/apis" {
			unaggregated(w, r, next)
			return
		}
		// Without an aggregator, the in-process server leaves CRDs out of its plain list of groups.
		fmt.Fprintf(w, `{"kind":"APIGroupList","groups":[{"name":%q,"versions":[{"version":"v2"},{"version":"v1"}]}]}`, group)
	}
	for name, intercept := range map[string]testproxy.Interceptor{"aggregated": nil, "unaggregated": oldServer} {
		t.Run(name, func(t *testing.T) {
			proxy := testproxy.New(t, config)
			proxy.Intercept(intercept)
			checker := discovery.NewChecker(clientFor(proxy.Config))
			for range 2 {
				got := checker.Check(t.Context(), kinds...)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Fatalf("(-want +got):\n%s", diff)
				}
				got[1].Resource.Verbs[0] = "must not reach the next answer"
			}
		})
	}
}

func TestCheckFindsCoreKinds(t *testing.T) {
	proxy := testproxy.New(t, testcluster.SharedKube(t))
	for _, intercept := range []testproxy.Interceptor{nil, unaggregated} {
		proxy.Intercept(intercept)
		got := discovery.NewChecker(clientFor(proxy.Config)).Check(t.Context(),
			schema.GroupVersionKind{Version: "v1", Kind: "Node"}, schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"})
		if got[0].Resource.Name != "nodes" || got[0].Resource.Namespaced || got[1].Resource.Name != "deployments" {
			t.Errorf("got %+v", got)
		}
	}
}

func manyKinds(groups, each int) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for i := range groups * each {
		kinds = append(kinds, schema.GroupVersionKind{Group: fmt.Sprintf("g%d.example.com", i%groups), Version: "v1", Kind: fmt.Sprintf("Kind%d", i)})
	}
	return kinds
}

func TestCheckOfAThousandKindsIsOneConditionalRequest(t *testing.T) {
	config := testcluster.Shared(t)
	crd := testcrd.New(testcluster.Group(), "Widget")
	kinds := manyKinds(50, 20)
	kinds[999] = crdadmin.Kind(crd)
	proxy := testproxy.New(t, config)
	var unchanged atomic.Int64
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		if reply.Code == http.StatusNotModified {
			unchanged.Add(1)
		}
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = io.Copy(w, reply.Body)
	})
	checker := discovery.NewChecker(clientFor(proxy.Config))
	check := func(want discovery.State) {
		t.Helper()
		if got := checker.Check(t.Context(), kinds...)[999]; got.State != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		if requests := proxy.Take(); len(requests) != 1 || requests[0].Path != "/apis" {
			t.Fatalf("got requests %v, want one for /apis", requests)
		}
	}
	testcluster.Eventually(t, "a 304", func() bool { check(discovery.Absent); return unchanged.Load() > 0 })
	crdadmin.New(t, config).Install(crd)
	check(discovery.Present)
}

func TestCheckAsksAnOldServerOnceForEachGroupVersion(t *testing.T) {
	proxy := testproxy.New(t, testcluster.Shared(t))
	proxy.Intercept(unaggregated)
	discovery.NewChecker(clientFor(proxy.Config)).Check(t.Context(), manyKinds(3, 20)...)
	var paths []string
	for _, request := range proxy.Take() {
		paths = append(paths, request.Path)
	}
	slices.Sort(paths)
	if diff := cmp.Diff([]string{"/apis", "/apis/g0.example.com/v1", "/apis/g1.example.com/v1", "/apis/g2.example.com/v1"}, paths); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// slowClient has no REST client and no methods with a context. Each answer takes a second.
type slowClient struct{}

func (slowClient) RESTClient() rest.Interface                  { return nil }
func (slowClient) ServerGroups() (*metav1.APIGroupList, error) { return nil, nil }
func (slowClient) ServerResourcesForGroupVersion(string) (*metav1.APIResourceList, error) {
	time.Sleep(time.Second)
	return &metav1.APIResourceList{}, nil
}

func TestCheckAsksSixteenGroupVersionsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		discovery.NewChecker(slowClient{}).Check(t.Context(), manyKinds(48, 2)...)
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("48 requests of a second took %v", took)
		}
	})
}

func TestCheckEndsWithItsContextEvenIfTheClientDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		began := time.Now()
		got := discovery.NewChecker(slowClient{}).Check(ctx, widget)[0]
		if took := time.Since(began); took != time.Millisecond || !errors.Is(got.Err, context.DeadlineExceeded) {
			t.Errorf("got %v after %v", got, took)
		}
		time.Sleep(time.Second) // for the abandoned call
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory returns a real discovery client whose requests go to a function.
func inMemory(t *testing.T, transport roundTripper) discovery.Client {
	t.Helper()
	client, err := clientdiscovery.NewDiscoveryClientForConfigAndClient(&rest.Config{Host: "http://test.invalid", QPS: -1}, &http.Client{Transport: transport})
	must(t, err)
	return client
}

func TestCheckGivesUpOnAServerThatNeverAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := inMemory(t, func(r *http.Request) (*http.Response, error) { return nil, block(r.Context()) })
		if got := discovery.NewChecker(client).Check(t.Context(), widget)[0]; !errors.Is(got.Err, context.DeadlineExceeded) {
			t.Errorf("got %v", got)
		}
	})
}

// faults are answers that say nothing about a kind, with a test for the error that each gives.
var faults = map[string]struct {
	answer func(http.ResponseWriter)
	is     func(error) bool
}{
	"500":   {func(w http.ResponseWriter) { testproxy.Fail(w, 500, "broken") }, apierrors.IsInternalError},
	"403":   {func(w http.ResponseWriter) { testproxy.Fail(w, 403, "no") }, apierrors.IsForbidden},
	"429":   {func(w http.ResponseWriter) { testproxy.Fail(w, 429, "slow down") }, apierrors.IsTooManyRequests},
	"reset": {func(http.ResponseWriter) { testproxy.Reset() }, isError},
	"HTML":  {func(w http.ResponseWriter) { fmt.Fprint(w, "<html>Sign in</html>") }, isError},
	"JSON":  {func(w http.ResponseWriter) { fmt.Fprint(w, `{"message":"hello"}`) }, isError},
}

func isError(err error) bool { return err != nil }

func TestAFailedProbeIsUnknownAndNeverCached(t *testing.T) {
	config := testcluster.Shared(t)
	crd := testcrd.New(testcluster.Group(), "Widget")
	crdadmin.New(t, config).Install(crd)
	for name, fault := range faults {
		for _, onlyGroups := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/onlyGroups=%t", name, onlyGroups), func(t *testing.T) {
				proxy := testproxy.New(t, config)
				checker := discovery.NewChecker(clientFor(proxy.Config))
				healthy := func() {
					t.Helper()
					proxy.Intercept(nil)
					if got := states(checker.Check(t.Context(), crdadmin.Kind(crd), gadget)); !slices.Equal(got, []discovery.State{discovery.Present, discovery.Absent}) {
						t.Errorf("without the fault: got %v", got)
					}
				}
				healthy()
				proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if onlyGroups && r.URL.Path == "/apis" {
						unaggregated(w, r, next)
						return
					}
					fault.answer(w)
				})
				for _, got := range checker.Check(t.Context(), crdadmin.Kind(crd), gadget) {
					if got.State != discovery.Unknown || !fault.is(got.Err) || got.Reason == "" {
						t.Errorf("with the fault: got %v (%#v)", got, got.Err)
					}
				}
				healthy()
			})
		}
	}
}

func TestCheckSeesPastACachedClient(t *testing.T) {
	config := testcluster.Shared(t)
	client := memory.NewMemCacheClient(clientFor(config))
	_, err := client.ServerGroups()
	must(t, err)
	crd, checker := testcrd.New(testcluster.Group(), "Widget"), discovery.NewChecker(client)
	before := checker.Check(t.Context(), crdadmin.Kind(crd))[0]
	crdadmin.New(t, config).Install(crd)
	if after := checker.Check(t.Context(), crdadmin.Kind(crd))[0]; before.State != discovery.Absent || after.State != discovery.Present {
		t.Errorf("got %v, then %v", before, after)
	}
}

func TestCheckWorksWithClientGosFake(t *testing.T) {
	wraps := map[string]func(*fakediscovery.FakeDiscovery) discovery.Client{
		"bare":   func(f *fakediscovery.FakeDiscovery) discovery.Client { return f },
		"cached": func(f *fakediscovery.FakeDiscovery) discovery.Client { return memory.NewMemCacheClient(f) },
	}
	for name, wrap := range wraps {
		t.Run(name, func(t *testing.T) {
			fake := &fakediscovery.FakeDiscovery{Fake: &clienttesting.Fake{}}
			serve := func(gv string) {
				fake.Resources = append(fake.Resources, &metav1.APIResourceList{GroupVersion: gv, APIResources: []metav1.APIResource{{Name: "widgets", Kind: "Widget"}}})
			}
			checker := discovery.NewChecker(wrap(fake))
			serve("toys.example.com/v2")
			if got := checker.Check(t.Context(), widget)[0]; got.State != discovery.Absent || got.Reason != "it is served only as v2" {
				t.Errorf("got %v", got)
			}
			serve("toys.example.com/v1")
			if got := checker.Check(t.Context(), widget)[0]; got.State != discovery.Present {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestAMalformedKindIsRefusedWithoutARequest(t *testing.T) {
	for _, kind := range []schema.GroupVersionKind{
		{}, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Version: "v1"},
		{Version: "apps/v1", Kind: "Deployment"}, {Group: "..", Version: "v1", Kind: "Pod"},
	} {
		fake := discoverytest.New()
		checker := discovery.NewChecker(fake)
		wantError(t, checker.Check(t.Context(), kind)[0].Err, "malformed")
		wantError(t, checker.Wait(t.Context(), kind), "malformed")
		if fake.Requests() != 0 {
			t.Errorf("%v: %d requests", kind, fake.Requests())
		}
	}
}

func TestWaitOutlastsLagAndFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(gadget)
		fake.Lag(widget, time.Minute)
		fake.Add(widget)
		fake.Fail(gadget.Group, http.StatusServiceUnavailable)
		time.AfterFunc(30*time.Second, func() { fake.Recover(gadget.Group) })
		began := time.Now()
		must(t, discovery.NewChecker(fake).Wait(t.Context(), widget, gadget))
		if took := time.Since(began); took < time.Minute || took > time.Minute+time.Second || fake.Requests() > 80 {
			t.Errorf("took %v and %d requests", took, fake.Requests())
		}
	})
}

func TestWaitNamesEveryKindThatIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(gadget, gizmo)
		fake.Fail(gadget.Group, http.StatusForbidden)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := discovery.NewChecker(fake).Wait(ctx, widget, gizmo, gadget, widget)
		var notServed *discovery.NotServedError
		ok := errors.As(err, &notServed)
		if !ok || !errors.Is(err, context.DeadlineExceeded) || !apierrors.IsForbidden(err) {
			t.Fatalf("got %v", err)
		}
		if got := states(notServed.Results); !slices.Equal(got, []discovery.State{discovery.Absent, discovery.Unknown}) {
			t.Errorf("got %v", notServed.Results)
		}
		wantError(t, err, "toys.example.com/v1/Widget is absent", "tools.example.com/v1/Gadget is unknown", "403")
	})
}

func TestWaitKeepsItsReasonsWhenTheLastCheckIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		wantError(t, discovery.NewChecker(slowClient{}).Wait(ctx, widget), "Widget is absent")
		time.Sleep(time.Second) // for the abandoned call
	})
}

func BenchmarkCheckThousandKinds(b *testing.B) {
	config := testcluster.Fresh(b)
	kinds := manyKinds(50, 20)
	admin := crdadmin.New(b, config)
	for _, kind := range kinds[:100] {
		admin.Create(testcrd.New(kind.Group, kind.Kind))
	}
	checker := discovery.NewChecker(clientFor(config))
	must(b, checker.Wait(b.Context(), kinds[:100]...))
	for b.Loop() {
		if got := checker.Check(b.Context(), kinds...); got[0].State != discovery.Present || got[999].State != discovery.Absent {
			b.Fatal(got[0], got[999])
		}
	}
}

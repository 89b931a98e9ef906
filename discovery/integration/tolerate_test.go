package integration_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/toys"
	"github.com/crdset/go-crdset/internal/gateseam"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// shop is a kind of a test's own, as its administrator and a tolerant program see it.
type shop struct {
	*crdadmin.Admin
	t        testing.TB
	crd      *crdadmin.CRD
	resource schema.GroupVersionResource
	admin    dynamic.ResourceInterface
	config   *rest.Config // the program's
	objects  dynamic.ResourceInterface
}

func newShop(t testing.TB, admin, program *rest.Config, versions ...string) *shop {
	s := &shop{Admin: crdadmin.New(t, admin), t: t, crd: testcrd.New(testcluster.Group(), "Widget", versions...)}
	s.resource = crdadmin.Kind(s.crd).GroupVersion().WithResource("widgets")
	var err error
	s.config, err = discovery.Tolerate(testcluster.Unthrottled(program), crdadmin.Kind(s.crd))
	must(t, err)
	s.admin = dynamic.NewForConfigOrDie(testcluster.Unthrottled(admin)).Resource(s.resource).Namespace("default")
	s.objects = dynamic.NewForConfigOrDie(s.config).Resource(s.resource).Namespace("default")
	return s
}

func (s *shop) object(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(crdadmin.Kind(s.crd))
	object.SetName(name)
	return object
}

func (s *shop) put(names ...string) {
	s.t.Helper()
	for _, name := range names {
		_, err := s.admin.Apply(s.t.Context(), name, s.object(name), metav1.ApplyOptions{FieldManager: "test"})
		must(s.t, err)
	}
}

// typed is what a generated clientset lists and watches through.
func (s *shop) typed() *cache.ListWatch {
	config, gv := rest.CopyConfig(s.config), s.resource.GroupVersion()
	config.APIPath, config.GroupVersion = "/apis", &gv
	config.NegotiatedSerializer = serializer.NewCodecFactory(toys.NewScheme(gv.Group)).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	must(s.t, err)
	return cache.NewFilteredListWatchFromClient(client, "widgets", "default", func(*metav1.ListOptions) {})
}

func (s *shop) run(informer cache.SharedIndexInformer) {
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(s.t.Context()) })
	s.t.Cleanup(running.Wait)
	testcluster.Eventually(s.t, "the informer to sync", informer.HasSynced)
}

func namesIn(informer cache.SharedIndexInformer) string {
	return strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(informer.GetStore().ListKeys())), " "), "default/", "")
}

func (s *shop) await(informer cache.SharedIndexInformer, want string) {
	s.t.Helper()
	testcluster.Eventually(s.t, fmt.Sprintf("the informer to have %q", want), func() bool { return namesIn(informer) == want })
}

func withoutRightsOnCRDs(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.Contains(r.URL.Path, "/customresourcedefinitions") {
		testproxy.Fail(w, http.StatusForbidden, "no rights on CRDs")
		return
	}
	next.ServeHTTP(w, r)
}

func TestEachRequestForAnAbsentKindGetsWhatAnEmptyOneWould(t *testing.T) {
	t.Parallel()
	config := testcluster.Shared(t)
	s, ctx := newShop(t, config, config), t.Context()
	outcome := func(result runtime.Object, err error) string {
		switch {
		case apierrors.IsNotFound(err):
			return "NotFound"
		case meta.IsNoMatchError(err):
			_, what, _ := strings.Cut(err.Error(), "cannot")
			return "cannot" + what
		case err != nil:
			return err.Error()
		}
		return fmt.Sprintf("%T of %d", result, meta.LenList(result))
	}
	partial := metadata.NewForConfigOrDie(s.config).Resource(s.resource).Namespace("default")
	other := dynamic.NewForConfigOrDie(s.config).Resource(s.resource.GroupVersion().WithResource("gadgets"))
	refused := "cannot create an object of " + s.resource.Group + "/v1/Widget, because the cluster lacks that kind: install its CRD"
	for name, test := range map[string][2]string{
		"typed list":    {outcome(s.typed().ListWithContext(ctx, metav1.ListOptions{})), "*toys.WidgetList of 0"},
		"dynamic list":  {outcome(s.objects.List(ctx, metav1.ListOptions{LabelSelector: "a=b", Limit: 5})), "*unstructured.UnstructuredList of 0"},
		"metadata list": {outcome(partial.List(ctx, metav1.ListOptions{})), "*v1.PartialObjectMetadataList of 0"},
		"get":           {outcome(s.objects.Get(ctx, "w", metav1.GetOptions{})), "NotFound"},
		"update":        {outcome(s.objects.Update(ctx, s.object("w"), metav1.UpdateOptions{})), "NotFound"},
		"patch":         {outcome(partial.Patch(ctx, "w", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})), "NotFound"},
		"delete":        {outcome(nil, s.objects.Delete(ctx, "w", metav1.DeleteOptions{})), "NotFound"},
		"apply status":  {outcome(s.objects.ApplyStatus(ctx, "w", s.object("w"), metav1.ApplyOptions{FieldManager: "test"})), "NotFound"},
		"create":        {outcome(s.objects.Create(ctx, s.object("w"), metav1.CreateOptions{})), refused},
		"apply":         {outcome(s.objects.Apply(ctx, "w", s.object("w"), metav1.ApplyOptions{FieldManager: "test"})), refused},
		"not tolerated": {outcome(other.List(ctx, metav1.ListOptions{})), "NotFound"},
	} {
		if test[0] != test[1] {
			t.Errorf("%s: got %s, want %s", name, test[0], test[1])
		}
	}
	if got := discovery.NewChecker(clientFor(s.config)).Check(ctx, crdadmin.Kind(s.crd))[0]; got.State != discovery.Absent {
		t.Errorf("discovery says %v", got)
	}
	if gateseam.ClientsOf(config) != nil || gateseam.ClientsOf(s.config) == nil {
		t.Error("it is not the copy alone that is tolerant")
	}
}

func TestAWatchOutlastsItsCRDAndNeverListsAgain(t *testing.T) {
	t.Parallel()
	config := testcluster.Shared(t)
	s := newShop(t, config, config)
	// A reflector backs off before each list but its first.
	var lists atomic.Int64
	source := s.typed()
	counted := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			lists.Add(1)
			return source.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				lists.Add(1)
			}
			return source.WatchWithContext(ctx, options)
		},
	}, &toys.Widget{}, 0, nil)
	informers := []cache.SharedIndexInformer{
		counted,
		dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(s.config), 0).ForResource(s.resource).Informer(),
		metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(s.config), 0).ForResource(s.resource).Informer(),
	}
	for _, informer := range informers {
		s.run(informer)
	}
	for round := range 4 {
		s.Install(s.crd)
		s.put("a", "b")
		for _, informer := range informers {
			s.await(informer, "a b")
		}
		s.Delete(s.crd)
		for _, informer := range informers {
			s.await(informer, "")
		}
		if round%2 == 0 { // otherwise it returns before its watches have ended
			testcluster.Eventually(t, "an empty list", func() bool { _, err := s.objects.List(t.Context(), metav1.ListOptions{}); return err == nil })
		}
	}
	if lists.Load() != 1 {
		t.Errorf("the reflector listed %d times", lists.Load())
	}
}

func TestAWatchFromAnEmptyListGetsWhatCameBeforeItOpened(t *testing.T) {
	t.Parallel()
	config := testcluster.Shared(t)
	s := newShop(t, config, config)
	empty, err := s.objects.List(t.Context(), metav1.ListOptions{})
	must(t, err)
	s.Install(s.crd)
	s.put("b", "a", "other")
	events, err := s.objects.Watch(t.Context(), metav1.ListOptions{ResourceVersion: empty.GetResourceVersion(), FieldSelector: "metadata.name!=other"})
	must(t, err)
	defer events.Stop()
	var got []string
	for event := range events.ResultChan() {
		if got = append(got, fmt.Sprint(event.Type, " ", event.Object.(metav1.Object).GetName())); len(got) == 2 {
			must(t, s.admin.Delete(t.Context(), "a", metav1.DeleteOptions{}))
		}
		if len(got) == 3 {
			break
		}
	}
	if diff := cmp.Diff([]string{"ADDED b", "ADDED a", "DELETED a"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func relayTo(t *testing.T, config *rest.Config) http.Handler {
	target, err := url.Parse(config.Host)
	must(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.Transport, err = rest.TransportFor(config)
	must(t, err)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization") // it is the first server's
		relay.ServeHTTP(w, r)
	})
}

func TestEmptyIsNeverALie(t *testing.T) {
	config := testcluster.Shared(t)
	elsewhere := relayTo(t, testcluster.Fresh(t)) // a server that has not heard of the CRD
	failWith := func(code int32, part string) testproxy.Interceptor {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.Contains(r.URL.Path, part) {
				testproxy.Fail(w, code, "refused by the test")
				return
			}
			next.ServeHTTP(w, r)
		}
	}
	lagging := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/customresourcedefinitions") { // which every server reads from etcd
			next.ServeHTTP(w, r)
			return
		}
		elsewhere.ServeHTTP(w, r)
	}
	unserve := func(versions ...int) func(*shop) {
		return func(s *shop) {
			for _, i := range versions {
				patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/versions/%d/served", "value": false}]`, i)
				_, err := s.CRDs.Patch(s.t.Context(), s.crd.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
				must(s.t, err)
			}
			testcluster.Eventually(s.t, "v1 to go", func() bool { return !s.Listed(crdadmin.Kind(s.crd)) })
		}
	}
	for name, fault := range map[string]struct {
		change    func(*shop)
		intercept testproxy.Interceptor
	}{
		"its version is not served": {change: unserve(0)},
		"no version is served":      {change: unserve(0, 1)},
		"it is forbidden":           {intercept: failWith(http.StatusForbidden, "/widgets")},
		"the server is starting":    {intercept: failWith(http.StatusServiceUnavailable, "/")},
		"RBAC is starting":          {intercept: failWith(http.StatusForbidden, "/")},
		"only the handler lags":     {intercept: failWith(http.StatusNotFound, "/widgets")},
		"the server lags":           {intercept: lagging},
		"discovery fails": {intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path != "/apis" {
				lagging(w, r, next)
				return
			}
			testproxy.Fail(w, http.StatusServiceUnavailable, "refused by the test")
		}},
	} {
		for _, mayGetCRDs := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/may get CRDs ", mayGetCRDs), func(t *testing.T) {
				t.Parallel()
				proxy := testproxy.New(t, config)
				var broken atomic.Bool
				watches, endWatches := context.WithCancel(t.Context())
				defer endWatches()
				proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					switch {
					case !mayGetCRDs && strings.Contains(r.URL.Path, "/customresourcedefinitions"):
						withoutRightsOnCRDs(w, r, next)
					case broken.Load() && fault.intercept != nil:
						fault.intercept(w, r, next)
					case broken.Load():
						next.ServeHTTP(w, r)
					default:
						ctx, cancel := context.WithCancel(r.Context())
						defer cancel()
						defer context.AfterFunc(watches, cancel)()
						next.ServeHTTP(w, r.WithContext(ctx))
					}
				})
				s := newShop(t, config, proxy.Config, "v1", "v2")
				s.Install(s.crd)
				s.put("w")
				informer := cache.NewSharedIndexInformer(s.typed(), &toys.Widget{}, 0, nil)
				var failures atomic.Int64
				must(t, informer.SetWatchErrorHandler(func(*cache.Reflector, error) { failures.Add(1) }))
				s.run(informer)
				s.await(informer, "w")

				broken.Store(true)
				if fault.change != nil {
					fault.change(s)
				}
				endWatches()
				var reads sync.WaitGroup
				for name, read := range map[string]func() error{
					"list": func() error { _, err := s.objects.List(t.Context(), metav1.ListOptions{}); return err },
					"get":  func() error { _, err := s.objects.Get(t.Context(), "w", metav1.GetOptions{}); return err },
				} {
					reads.Go(func() {
						if err := read(); err == nil || apierrors.IsNotFound(err) {
							t.Errorf("a %s gave %v", name, err)
						}
					})
				}
				reads.Wait()
				testcluster.Eventually(t, "the informer to fail or to empty", func() bool { return failures.Load() > 0 || namesIn(informer) != "w" })
				if got := namesIn(informer); got != "w" {
					t.Errorf("the informer has %q", got)
				}
			})
		}
	}
}

func TestDeletesThatAWatchMissedAreDelivered(t *testing.T) {
	t.Parallel()
	config := testcluster.Shared(t)
	proxy, deleted := testproxy.New(t, config), make(chan struct{})
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"):
			testproxy.Fail(w, http.StatusUnprocessableEntity, "no streaming lists")
			return
		case query.Has("watch"):
			select {
			case <-deleted:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	s := newShop(t, config, proxy.Config)
	s.Install(s.crd)
	s.put("w")
	// The informer's list comes from the server's cache, and with its watch held back nothing else brings the object.
	testcluster.Eventually(t, "the server's cache to have the object", func() bool {
		list, err := s.admin.List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		return err == nil && len(list.Items) == 1
	})
	informer := cache.NewSharedIndexInformer(s.typed(), &toys.Widget{}, 0, nil)
	s.run(informer)
	s.await(informer, "w")
	s.Delete(s.crd)
	close(deleted)
	s.await(informer, "")
}

func TestWithNoRightsOnCRDsAKindIsEmptyOnceItsDeletesHaveArrived(t *testing.T) {
	t.Parallel()
	config := testcluster.Shared(t)
	proxy := testproxy.New(t, config)
	proxy.Intercept(withoutRightsOnCRDs)
	s := newShop(t, config, proxy.Config)
	s.Install(s.crd)
	s.put("a", "b", "c")
	informer := cache.NewSharedIndexInformer(s.typed(), &toys.Widget{}, 0, nil)
	s.run(informer)
	_, err := s.objects.Get(t.Context(), "a", metav1.GetOptions{})
	must(t, err)
	s.Delete(s.crd)
	s.await(informer, "")
	_, err = s.objects.List(t.Context(), metav1.ListOptions{})
	must(t, err)
}

func TestAtRestAnyNumberOfAbsentKindsCostOneRequestAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		requests := map[string]int{}
		server := roundTripper(func(r *http.Request) (*http.Response, error) {
			code, body := http.StatusNotFound, "404 page not found"
			switch {
			case r.URL.Path == "/apis":
				code, body = http.StatusOK, `{"kind": "APIGroupDiscoveryList"}`
			case strings.Contains(r.URL.Path, "/customresourcedefinitions"):
				code = http.StatusForbidden
			}
			mu.Lock()
			defer mu.Unlock()
			requests[r.URL.Path]++
			return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		kinds := manyKinds(5, 10)
		config, err := discovery.Tolerate(&rest.Config{Host: "http://test.invalid", Transport: server, QPS: -1}, kinds...)
		must(t, err)
		factory := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
		for _, kind := range kinds {
			factory.ForResource(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s"))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer factory.Shutdown()
		defer cancel()
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
		pass(time.Second)
		mu.Lock()
		clear(requests)
		mu.Unlock()
		pass(time.Hour) // in which each watch times out several times
		mu.Lock()
		defer mu.Unlock()
		want := map[string]int{"/apis": int(time.Hour / poll), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions": 12}
		if diff := cmp.Diff(want, requests); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestPluralsAreDerivedOrStated(t *testing.T) {
	t.Parallel()
	gv := schema.GroupVersion{Group: testcluster.Group(), Version: "v1"}
	config, err := discovery.Tolerate(testcluster.Unthrottled(testcluster.Shared(t)),
		gv.WithKind("Policy"), gv.WithKind("Gateway"), gv.WithKind("Class"), gv.WithKind("Settings"), gv.WithKind("Mailbox"))
	must(t, err)
	config, err = discovery.TolerateAs(config, map[schema.GroupVersionKind]string{gv.WithKind("Mouse"): "mice"})
	must(t, err)
	for plural, kind := range map[string]string{"policies": "Policy", "gateways": "Gateway", "classes": "Class", "settings": "Settings", "mailboxes": "Mailbox", "mice": "Mouse"} {
		list, err := dynamic.NewForConfigOrDie(config).Resource(gv.WithResource(plural)).List(t.Context(), metav1.ListOptions{})
		if err != nil || list.GetKind() != kind+"List" {
			t.Errorf("%s: got %v, %v", plural, list, err)
		}
	}

	_, err = discovery.Tolerate(nil)
	wantError(t, err, "config is nil")
	_, err = discovery.Tolerate(config, schema.GroupVersionKind{Group: gv.Group, Kind: "Widget"})
	wantError(t, err, "malformed")
	_, err = discovery.Tolerate(config, schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	wantError(t, err, "cannot be the API group of a CRD")
	_, err = discovery.TolerateAs(config, map[schema.GroupVersionKind]string{gv.WithKind("Mouse"): "mice." + gv.Group})
	wantError(t, err, "spec.names.plural")
}

// BenchmarkPresentKind makes each request with and without Tolerate, in turns, and gives the ratio of the medians.
func BenchmarkPresentKind(b *testing.B) {
	config := testcluster.SharedKube(b)
	s := newShop(b, config, config)
	s.Install(s.crd)
	for i := range 200 {
		s.put(fmt.Sprint("w", i))
	}
	for name, request := range map[string]func(dynamic.ResourceInterface) error{
		"get": func(c dynamic.ResourceInterface) error {
			_, err := c.Get(b.Context(), "w0", metav1.GetOptions{})
			return err
		},
		"list": func(c dynamic.ResourceInterface) error {
			_, err := c.List(b.Context(), metav1.ListOptions{})
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			var times [2][]float64
			for first := 0; b.Loop(); first = 1 - first {
				for _, i := range []int{first, 1 - first} {
					began := time.Now()
					must(b, request([]dynamic.ResourceInterface{s.admin, s.objects}[i]))
					times[i] = append(times[i], time.Since(began).Seconds()*1e6)
				}
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(0), "plain-µs")
			b.ReportMetric(median(1), "tolerant-µs")
			b.ReportMetric(median(1)/median(0), "ratio")
		})
	}
}

func TestAWatchAccountsForTheListThatItFollows(t *testing.T) {
	for name, pageSize := range map[string]int64{"plain": 0, "in pages": 7} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := testcluster.Shared(t)
			proxy := testproxy.New(t, config)
			proxy.Intercept(withoutRightsOnCRDs)
			s := newShop(t, config, proxy.Config)
			s.Install(s.crd)
			const objects = 30
			for i := range objects {
				s.put(fmt.Sprint("w", i))
			}
			options := metav1.ListOptions{Limit: pageSize}
			list, err := s.objects.List(t.Context(), options)
			for ; err == nil && list.GetContinue() != ""; list, err = s.objects.List(t.Context(), options) {
				options.Continue = list.GetContinue()
			}
			must(t, err)
			events, err := s.objects.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
			must(t, err)
			defer events.Stop()
			s.Delete(s.crd)
			for range objects {
				if event := <-events.ResultChan(); event.Type != watch.Deleted {
					t.Fatalf("got %v", event)
				}
			}
			_, err = s.objects.List(t.Context(), metav1.ListOptions{})
			must(t, err)
		})
	}
}

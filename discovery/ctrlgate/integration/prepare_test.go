package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func (c *cluster) prepared(options manager.Options, opts ...ctrlgate.Option) *operator {
	c.t.Helper()
	return c.operator(c.config, options, append([]ctrlgate.Option{eager()}, opts...)...)
}

// put writes a red object with the label shard. The namespace is ignored if the CRD has none.
func (c *cluster) put(crd *crdadmin.CRD, namespace, name, shard string) {
	c.t.Helper()
	object := blank(crd)
	object.SetName(name)
	object.SetLabels(map[string]string{"shard": shard})
	must(c.t, unstructured.SetNestedField(object.Object, "red", "spec", "color"))
	if crd.Spec.Scope == apiextensionsv1.ClusterScoped {
		namespace = ""
	}
	resource := crdadmin.Kind(crd).GroupVersion().WithResource(crd.Spec.Names.Plural)
	_, err := dynamic.NewForConfigOrDie(c.config).Resource(resource).Namespace(namespace).
		Apply(c.t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test"})
	must(c.t, err)
}

func inShardA() labels.Selector { return labels.SelectorFromSet(labels.Set{"shard": "a"}) }

func byColor(object client.Object) []string { return []string{object.(*Widget).Spec.Color} }

func widgetNames(ctx context.Context, reader client.Reader, opts ...client.ListOption) (string, error) {
	var list WidgetList
	err := reader.List(ctx, &list, opts...)
	var names []string
	for _, widget := range list.Items {
		names = append(names, widget.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " "), err
}

func (o *operator) awaitWidgets(want string, opts ...client.ListOption) {
	o.t.Helper()
	testcluster.Eventually(o.t, "the cache to have "+want, func() bool {
		got, err := widgetNames(o.t.Context(), o.GetClient(), opts...)
		return err == nil && got == want
	})
}

func (o *operator) awaitMissingWidgets() {
	o.t.Helper()
	testcluster.Eventually(o.t, "a read to fail", func() bool {
		_, err := widgetNames(o.t.Context(), o.GetClient())
		notServed := errors.As(err, new(*discovery.NotServedError))
		return notServed && meta.IsNoMatchError(err) && !apierrors.IsNotFound(err)
	})
}

func TestByObjectHoldsWheneverItsKindIsThere(t *testing.T) {
	defaultOnly := map[string]cache.Config{"default": {}}
	paintBlue := func(object any) (any, error) { object.(*Widget).Spec.Color = "blue"; return object, nil }
	tests := map[string]struct {
		scope               apiextensionsv1.ResourceScope
		defaults, ownSpaces map[string]cache.Config
		inNewCache          bool
		want                string
	}{
		"namespaced":                         {scope: apiextensionsv1.NamespaceScoped, want: "elsewhere here"},
		"in its own namespaces":              {scope: apiextensionsv1.NamespaceScoped, ownSpaces: defaultOnly, want: "here"},
		"in the default namespaces":          {scope: apiextensionsv1.NamespaceScoped, defaults: defaultOnly, want: "here"},
		"cluster-scoped":                     {scope: apiextensionsv1.ClusterScoped, want: "elsewhere here"},
		"cluster-scoped, default namespaces": {scope: apiextensionsv1.ClusterScoped, defaults: defaultOnly, want: "elsewhere here"},
		"set by the operator's own NewCache": {scope: apiextensionsv1.ClusterScoped, defaults: defaultOnly, inNewCache: true, want: "elsewhere here"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			c.widget.Spec.Scope = test.scope
			byObject := map[client.Object]cache.ByObject{&Widget{}: {Label: inShardA(), Namespaces: test.ownSpaces, Transform: paintBlue}}
			options := manager.Options{Cache: cache.Options{DefaultNamespaces: test.defaults, ByObject: byObject}}
			if test.inNewCache {
				options.Cache.ByObject = nil
				options.NewCache = func(config *rest.Config, options cache.Options) (cache.Cache, error) {
					options.ByObject = byObject
					return cache.New(config, options)
				}
			}
			o := c.prepared(options)
			must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
			var seen recorder
			must(t, o.gate.Add("widget", seen.setup("widget", &Widget{})))
			o.run()

			o.awaitMissingWidgets()
			for range 2 {
				before := seen.count("here")
				c.Install(c.widget)
				c.put(c.widget, "default", "other-shard", "b")
				c.put(c.widget, "kube-public", "elsewhere", "a")
				c.put(c.widget, "default", "here", "a")
				o.awaitWidgets(test.want, client.MatchingFields{"color": "blue"})
				testcluster.Eventually(t, "a reconcile", func() bool { return seen.count("here") > before })
				c.Delete(c.widget)
				o.awaitWidgets("")
			}
		})
	}
}

func TestNamespacesForAKindThatTurnsOutToHaveNoneAreReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.widget.Spec.Scope = apiextensionsv1.ClusterScoped
	o := c.prepared(manager.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&Widget{}: {Namespaces: map[string]cache.Config{"default": {}}}}}})
	must(t, o.gate.Add("widget", new(recorder).setup("widget", &Widget{})))
	o.run()
	c.Install(c.widget)
	wantError(t, o.await("widget", discovery.Failing).Err, "cache options do not suit", "not namespaced")
}

func TestAReadOfAMissingKindThatIsNotToleratedFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.gadget) // keeps the group-version served, so that a miss reloads it
	o := c.prepared(manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{"default": {}}}},
		ctrlgate.WithGateOptions(discovery.WithGracePeriod(200*time.Millisecond)))
	o.run()
	<-o.Elected()
	for range 2 {
		o.awaitMissingWidgets()
		c.Install(c.widget)
		c.apply(c.widget, "w")
		must(t, client.IgnoreNotFound(o.GetClient().Get(t.Context(), inDefault("w"), &Widget{}))) // the object can reach the cache later
		o.awaitWidgets("w")
		c.Delete(c.widget)
		if _, err := o.GetRESTMapper().RESTMapping(blank(c.gizmo).GroupVersionKind().GroupKind(), "v1"); !meta.IsNoMatchError(err) {
			t.Fatalf("the miss that makes the mapper forget widgets gave %v", err)
		}
	}
}

// The gate of these tests never learns that the kind went, as during a long grace period.
func unaware() ctrlgate.Option {
	return ctrlgate.WithGateOptions(discovery.WithGracePeriod(time.Hour))
}

func TestAFirstReadOfAKindThatHasJustGoneFailsAndLaterWorks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.prepared(manager.Options{}, unaware())
	o.run()
	<-o.Elected()
	_, err := o.GetRESTMapper().RESTMapping(blank(c.widget).GroupVersionKind().GroupKind(), "v1")
	must(t, err)
	c.Delete(c.widget)
	o.awaitMissingWidgets()
	c.Install(c.widget)
	c.apply(c.widget, "w")
	o.awaitWidgets("w")
}

func TestAKindThatGoesBeforeTheManagerStartsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget, c.gadget)
	c.apply(c.gadget, "g")
	o := c.prepared(manager.Options{})
	must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
	var seen recorder
	must(t, seen.setup(c.group, &Gadget{})(o))
	c.Delete(c.widget)
	o.run()
	seen.await(t, "g")
}

func TestAControllerOutsideTheGateOutlivesItsCRD(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.prepared(manager.Options{})
	var seen recorder
	must(t, seen.setup(c.group, &Widget{})(o))
	o.run()
	c.apply(c.widget, "before")
	seen.await(t, "before")
	c.Delete(c.widget)
	o.awaitMissingWidgets()
	c.Install(c.widget)
	c.apply(c.widget, "after")
	seen.await(t, "after")
}

func TestACRDMayReturnWithAnotherPluralOrScope(t *testing.T) {
	for name, grace := range map[string]time.Duration{"after it was gone": 0, "within the grace period": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			o := c.prepared(manager.Options{Cache: cache.Options{
				DefaultNamespaces: map[string]cache.Config{"default": {}},
				ByObject:          map[client.Object]cache.ByObject{&Widget{}: {Label: inShardA()}},
			}}, ctrlgate.WithGateOptions(discovery.WithGracePeriod(grace)))
			must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
			var seen recorder
			readers := make(chan client.Reader, 1)
			must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
				select {
				case readers <- mgr.GetAPIReader():
				default:
				}
				return seen.setup("widget", &Widget{})(mgr)
			}))
			o.run()
			apiReader := <-readers

			for i, next := range []struct {
				plural string
				scope  apiextensionsv1.ResourceScope
			}{
				{"widgets", apiextensionsv1.NamespaceScoped},
				{"widgetry", apiextensionsv1.NamespaceScoped},
				{"widgetry", apiextensionsv1.ClusterScoped},
				{"widgets", apiextensionsv1.NamespaceScoped},
			} {
				crd, name := c.widget.DeepCopy(), fmt.Sprint("w", i)
				crd.Name, crd.Spec.Names.Plural, crd.Spec.Scope = next.plural+"."+c.group, next.plural, next.scope
				c.Install(crd)
				c.put(crd, "default", "other-shard", "b")
				c.put(crd, "default", name, "a")
				seen.await(t, name)
				o.awaitWidgets(name, client.MatchingFields{"color": "red"})
				testcluster.Eventually(t, "the client to write", func() bool {
					var list WidgetList
					return o.GetClient().List(t.Context(), &list) == nil && len(list.Items) == 1 && o.GetClient().Delete(t.Context(), &list.Items[0]) == nil
				})
				if got, err := widgetNames(t.Context(), apiReader); err != nil || got != "other-shard" {
					t.Errorf("%v: the API reader gives %q, %v", next, got, err)
				}
				c.Delete(crd)
			}
		})
	}
}

func TestReadYourWritesOutlivesTheCRD(t *testing.T) {
	t.Parallel()
	options := &client.CacheOptions{}
	field := reflect.ValueOf(options).Elem().FieldByName("EnableReadYourWritesConsistency")
	if !field.IsValid() {
		t.Skip("this release of controller-runtime has no such option")
	}
	field.Set(reflect.ValueOf(ptr.To(true)))
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{Client: client.Options{Cache: options}})
	o.run()
	<-o.Elected()
	for _, name := range []string{"first", "second"} {
		c.Install(c.widget)
		widget := &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
		testcluster.Eventually(t, "a create", func() bool { return o.GetClient().Create(t.Context(), widget) == nil })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		must(t, o.GetClient().Get(ctx, client.ObjectKeyFromObject(widget), &Widget{}))
		cancel()
		c.Delete(c.widget)
	}
}

// refuse answers requests for a resource with the code, while it is not zero. Each watch
// that it lets through ends within two seconds.
func refuse(proxy *testproxy.Proxy, plural string, code *atomic.Int64) {
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/"+plural) {
			if code := code.Load(); code != 0 {
				testproxy.Fail(w, int32(code), "refused by the test")
				return
			}
			query := r.URL.Query()
			query.Set("timeoutSeconds", "2")
			r.URL.RawQuery = query.Encode()
		}
		next.ServeHTTP(w, r)
	})
}

func TestTheStatusSaysWhyACacheIsNotUpToDate(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	proxy := testproxy.New(t, c.config)
	var code atomic.Int64
	code.Store(http.StatusInternalServerError)
	refuse(proxy, "widgets", &code)
	o := c.operator(proxy.Config, manager.Options{}, eager())
	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{})))
	o.run()
	awaitText := func(parts ...string) {
		t.Helper()
		testcluster.Eventually(t, fmt.Sprint("a status with ", parts), func() bool {
			text := o.status("widget").String()
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		})
	}
	awaitText("Syncing", "Widget has not synced", "refused by the test")
	must(t, o.gate.Healthy(nil)) // its own conversion webhook may be what the server cannot reach
	code.Store(0)
	o.await("widget", discovery.Running)
	seen.await(t, "w")

	// An API server that is starting also answers 403, so that stops nothing.
	code.Store(http.StatusForbidden)
	awaitText("Syncing", "are forbidden")
	wantError(t, o.gate.Healthy(nil), "are forbidden")
	code.Store(0)
	o.await("widget", discovery.Running)
	o.wantRuns("widget", 1)
}

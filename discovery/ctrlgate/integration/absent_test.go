package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/discovery/internal/toys"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

type form struct {
	object client.Object
	list   client.ObjectList
}

func formsOf(kind schema.GroupVersionKind, key client.ObjectKey) map[string]form {
	forms := map[string]form{
		"typed":        {&Widget{}, &WidgetList{}},
		"unstructured": {&unstructured.Unstructured{}, &unstructured.UnstructuredList{}},
		"metadata":     {&metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}},
	}
	for _, f := range forms {
		f.object.GetObjectKind().SetGroupVersionKind(kind)
		f.list.GetObjectKind().SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		f.object.SetNamespace(key.Namespace)
		f.object.SetName(key.Name)
	}
	return forms
}

func outcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case apierrors.IsNotFound(err):
		return "NotFound"
	case meta.IsNoMatchError(err) && strings.Contains(err.Error(), "/v1/Widget") && strings.Contains(err.Error(), "install its CRD"):
		return "refused"
	}
	return err.Error()
}

// wantReads gets the key, and lists its namespace, in each form.
func wantReads(t *testing.T, reader client.Reader, kind schema.GroupVersionKind, key client.ObjectKey, want string) {
	t.Helper()
	for name, f := range formsOf(kind, key) {
		awaitEqual(t, name+" reads", want, func() string {
			listed := reader.List(t.Context(), f.list, client.InNamespace(key.Namespace))
			return fmt.Sprintf("list %s %d, get %s", outcome(listed), meta.LenList(f.list), outcome(reader.Get(t.Context(), key, f.object)))
		})
	}
}

const noObjects = "list ok 0, get NotFound"

// wantAbsentWrites makes three that are refused.
func wantAbsentWrites(t *testing.T, writer client.Client, kind schema.GroupVersionKind, key client.ObjectKey) {
	t.Helper()
	ctx, forms, patch := t.Context(), formsOf(kind, key), client.RawPatch(types.MergePatchType, []byte("{}"))
	whole, _ := forms["unstructured"].object.(*unstructured.Unstructured)
	got := map[string]string{
		"create": outcome(writer.Create(ctx, forms["typed"].object)), "create unstructured": outcome(writer.Create(ctx, whole)),
		"apply":  outcome(writer.Apply(ctx, client.ApplyConfigurationFromUnstructured(whole), client.FieldOwner("test"))),
		"update": outcome(writer.Update(ctx, forms["typed"].object)), "status": outcome(writer.Status().Update(ctx, forms["typed"].object)),
		"patch": outcome(writer.Patch(ctx, forms["metadata"].object, patch)), "delete": outcome(writer.Delete(ctx, whole)),
		"delete all": outcome(writer.DeleteAllOf(ctx, forms["typed"].object, client.InNamespace(key.Namespace))),
	}
	want := map[string]string{
		"create": "refused", "create unstructured": "refused", "apply": "refused",
		"update": "NotFound", "status": "NotFound", "patch": "NotFound", "delete": "NotFound", "delete all": "ok",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func absentWrites(t *testing.T, group string) (count float64) {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			if family.GetName() == "crdset_absent_writes_total" && sample.GetLabel()[0].GetValue() == group {
				count += sample.GetCounter().GetValue()
			}
		}
	}
	return count
}

func TestAnAbsentKindIsEmptyBeforeItsCRDAndAfter(t *testing.T) {
	limited := cache.Options{
		DefaultNamespaces: map[string]cache.Config{"default": {}, "other": {}},
		ByObject:          map[client.Object]cache.ByObject{&Widget{}: {Label: inShardA()}},
	}
	for name, test := range map[string]struct {
		plural string
		scope  apiextensionsv1.ResourceScope
		cache  cache.Options
	}{
		"regular":                            {"widgets", apiextensionsv1.NamespaceScoped, cache.Options{}},
		"irregular, limited":                 {"widgetry", apiextensionsv1.NamespaceScoped, limited},
		"cluster-scoped":                     {"widgets", apiextensionsv1.ClusterScoped, cache.Options{}},
		"irregular, cluster-scoped, limited": {"widgetry", apiextensionsv1.ClusterScoped, limited},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			c.widget.Name, c.widget.Spec.Names.Plural, c.widget.Spec.Scope = test.plural+"."+c.group, test.plural, test.scope
			kind, key := crdadmin.Kind(c.widget), inDefault("w")
			if test.scope == apiextensionsv1.ClusterScoped {
				key.Namespace = ""
			}
			var logged atomic.Int64
			logger := funcr.New(func(_, line string) {
				if strings.Contains(line, "install its CRD") {
					logged.Add(1)
				}
			}, funcr.Options{})
			o := c.plain(c.config, c.tolerant(manager.Options{Cache: test.cache, Logger: logger}))
			must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
			var seen recorder
			must(t, seen.setup(c.group, &Widget{}, &Gadget{})(o))
			o.run()
			<-o.Elected()

			for round := 1; round <= 2; round++ {
				wantReads(t, o.GetCache(), kind, key, noObjects)
				wantReads(t, o.GetAPIReader(), kind, key, noObjects)
				wantAbsentWrites(t, o.GetClient(), kind, key)
				before := seen.count("w")
				c.Install(c.widget)
				c.put(c.widget, "default", "w", "a")
				if key.Namespace != "" {
					c.put(c.widget, "kube-public", "elsewhere", "a")
				}
				must(t, o.GetAPIReader().Get(t.Context(), key, &Widget{})) // with no wait
				wantReads(t, o.GetAPIReader(), kind, key, "list ok 1, get ok")
				wantReads(t, o.GetCache(), kind, key, "list ok 1, get ok")
				o.awaitWidgets("w", client.MatchingFields{"color": "red"}, client.InNamespace(key.Namespace))
				testcluster.Eventually(t, "a reconcile", func() bool { return seen.count("w") > before })
				must(t, o.GetClient().Delete(t.Context(), formsOf(kind, key)["typed"].object))
				c.Delete(c.widget)
			}
			if got := absentWrites(t, c.group); got != 6 || logged.Load() != 1 {
				t.Errorf("six refused writes were counted as %v, and logged %d times", got, logged.Load())
			}
		})
	}
}

func TestTheFakeClientTreatsAnAbsentKindAsAServerDoes(t *testing.T) {
	kind, key, served := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, inDefault("w"), discoverytest.New()
	objects := ctrlgate.PrepareFake(fake.NewClientBuilder().WithScheme(toys.NewScheme(kind.Group)).Build(), served, kind.Group)
	wantAbsentWrites(t, objects, kind, key)
	served.Add(kind)
	must(t, objects.Create(t.Context(), formsOf(kind, key)["typed"].object))
	wantReads(t, objects, kind, key, "list ok 1, get ok")
	served.Remove(kind)
	wantReads(t, objects, kind, key, noObjects)
	served.Add(kind.GroupKind().WithVersion("v2"))
	wantError(t, objects.List(t.Context(), &WidgetList{}), "served only as v2")
	served.Fail(kind.Group, http.StatusServiceUnavailable)
	wantError(t, objects.List(t.Context(), &WidgetList{}), "stale")
}

func TestAnIrregularKindNeedsNoRightButItsOwn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.widget.Name, c.widget.Spec.Names.Plural = "widgetry."+c.group, "widgetry"
	o := c.operator(testcluster.Identity(t, c.config, c.rule("widgetry", "get", "list", "watch"), c.rule("gadgets", "list", "watch")), c.tolerant(manager.Options{}), eager())
	// A controller that starts without the kind must not make the guess of its plural a fact.
	c.Install(c.gadget)
	must(t, o.gate.Add("gadget", new(recorder).setup("gadget", &Gadget{}, &Widget{})))
	o.run()
	o.await("gadget", discovery.Running)
	for range 2 {
		wantReads(t, o.GetCache(), crdadmin.Kind(c.widget), inDefault("w"), noObjects)
		wantReads(t, o.GetAPIReader(), crdadmin.Kind(c.widget), inDefault("w"), noObjects)
		c.Install(c.widget)
		c.apply(c.widget, "w")
		wantReads(t, o.GetCache(), crdadmin.Kind(c.widget), inDefault("w"), "list ok 1, get ok")
		wantReads(t, o.GetAPIReader(), crdadmin.Kind(c.widget), inDefault("w"), "list ok 1, get ok")
		c.Delete(c.widget)
	}
}

func TestAKindThatMayHaveObjectsIsAnErrorAtAColdStart(t *testing.T) {
	for name, test := range map[string]struct {
		hide func(*cluster)
		want string
	}{
		"another version": {func(c *cluster) {
			c.widget.Spec.Versions[0].Name = "v2"
			c.Install(c.widget)
		}, "served only as v2"},
		"an irregular CRD that serves no version": {func(c *cluster) {
			c.widget.Name, c.widget.Spec.Names.Plural, c.widget.Spec.Versions[0].Served = "widgetry."+c.group, "widgetry", false
			c.Create(c.widget)
		}, "serves no version"},
		"an aggregated API that is down": {func(c *cluster) { c.BreakAPI(crdadmin.Kind(c.widget).GroupVersion()) }, "stale"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.SharedKube(t))
			test.hide(c)
			o := c.plain(c.config, c.tolerant(manager.Options{}))
			o.run()
			<-o.Elected()
			wantError(t, o.GetClient().List(t.Context(), &WidgetList{}), test.want)
			if err := o.GetAPIReader().Get(t.Context(), inDefault("w"), &Widget{}); err == nil || apierrors.IsNotFound(err) {
				t.Errorf("a live get gave %v", err)
			}
		})
	}
}

func TestWithNoRightsOnCRDsAnIncompleteDiscoveryIsNotBelieved(t *testing.T) {
	for _, plural := range []string{"widgets", "widgetry"} {
		t.Run(plural, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.Shared(t))
			c.widget.Name, c.widget.Spec.Names.Plural = plural+"."+c.group, plural
			c.Install(c.widget)
			c.apply(c.widget, "w")
			proxy := testproxy.New(t, c.config)
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch {
				case r.URL.Path == "/apis":
					fmt.Fprint(w, `{"kind": "APIGroupDiscoveryList"}`)
				case r.URL.Path == "/apis/"+c.group+"/v1" && plural == "widgets": // so that only the handler can tell
					http.NotFound(w, r)
				case strings.Contains(r.URL.Path, "/customresourcedefinitions"):
					testproxy.Fail(w, http.StatusForbidden, "no rights on CRDs")
				default:
					next.ServeHTTP(w, r)
				}
			})
			wantError(t, c.plain(proxy.Config, c.tolerant(manager.Options{})).GetAPIReader().List(t.Context(), &WidgetList{}), "may have objects")
		})
	}
}

func TestAnEmptyCacheFailsOnceItsKindArrivesInAnotherVersion(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.plain(c.config, c.tolerant(manager.Options{}))
	o.run()
	<-o.Elected()
	o.awaitWidgets("")
	c.widget.Spec.Versions[0].Name = "v2"
	c.Install(c.widget)
	testcluster.Eventually(t, "the read to fail", func() bool {
		return strings.Contains(fmt.Sprint(o.GetClient().List(t.Context(), &WidgetList{})), "served only as v2")
	})
}

func TestOfTwoResourcesWithOneKindTheOneWithObjectsIsRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	proxy := testproxy.New(t, c.config)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch r.URL.Path {
		case "/apis":
			r.Header.Set("Accept", "application/json")
		case "/apis/" + c.group + "/v1":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: c.group + "/v1", APIResources: []metav1.APIResource{
				{Name: "renderedwidgets", Kind: "Widget", Namespaced: true, Verbs: []string{"create"}},
				{Name: "widgets", Kind: "Widget", Namespaced: true, Verbs: []string{"get", "list", "watch"}},
			}})
			return
		}
		next.ServeHTTP(w, r)
	})
	for _, options := range []manager.Options{{}, c.tolerant(manager.Options{})} {
		o := c.operator(proxy.Config, options, eager())
		stop := o.run()
		o.awaitServed(&Widget{}, true)
		o.awaitWidgets("w")
		must(t, errors.Join(o.GetAPIReader().Get(t.Context(), inDefault("w"), &Widget{}), o.GetClient().Patch(t.Context(),
			&Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}}, client.RawPatch(types.MergePatchType, []byte("{}")))))
		stop()
	}
}

func TestARealServerThatLagsOrRestartsNeverSaysEmpty(t *testing.T) {
	t.Parallel()
	pair := testcluster.NewPair(t)
	c := newCluster(t, pair.A)
	user := testcluster.Identity(t, pair.A, c.rule("widgets", "list", "watch"))
	// Each reader is new, and so has seen nothing that would make it doubt.
	readsOnB := func(identity rest.ImpersonationConfig) (string, error) {
		config := rest.CopyConfig(pair.B)
		config.Impersonate = identity
		return widgetNames(t.Context(), c.plain(config, c.tolerant(manager.Options{})).GetAPIReader())
	}
	pair.SetLag(time.Hour)
	c.Install(c.widget)
	c.apply(c.widget, "w")
	_, err := readsOnB(rest.ImpersonationConfig{})
	wantError(t, err, "has not reached this API server")
	pair.SetLag(0)
	testcluster.Eventually(t, "B to catch up", func() bool { got, _ := readsOnB(rest.ImpersonationConfig{}); return got == "w" })

	var restarted atomic.Bool
	go func() { pair.RestartB(); restarted.Store(true) }()
	failures := 0
	testcluster.Eventually(t, "B to restart", func() bool {
		for _, identity := range []rest.ImpersonationConfig{{}, user.Impersonate} {
			if got, err := readsOnB(identity); err != nil {
				failures++
			} else if got != "w" {
				t.Errorf("%q read %q", identity.UserName, got)
			}
		}
		return restarted.Load()
	})
	if failures == 0 {
		t.Error("no read met the restart")
	}
}

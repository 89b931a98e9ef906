package integration_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// accounts is what a handler knows from its events alone, as a scheduler that keeps quota in memory does.
type accounts struct {
	mu     sync.Mutex
	shards map[types.UID]string
}

func (a *accounts) OnAdd(object any, _ bool) { a.OnUpdate(object, object) }

func (a *accounts) OnUpdate(old, current any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.shards, old.(client.Object).GetUID())
	a.shards[current.(client.Object).GetUID()] = current.(client.Object).GetLabels()["shard"]
}

func (a *accounts) OnDelete(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.shards, object.(client.Object).GetUID())
}

func (a *accounts) known() map[types.UID]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.shards)
}

func TestNoEventIsLost(t *testing.T) {
	for seed := range uint64(soak(4, 24)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, c := rand.New(rand.NewPCG(seed, 0)), newCluster(t, testcluster.Shared(t))
			// Without the right to get CRDs, a kind whose deletes were missed stays an error until it returns.
			mayGetCRDs, streams := seed%2 == 0, seed%4 < 2
			proxy := testproxy.New(t, c.config)
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch {
				case !mayGetCRDs && strings.Contains(r.URL.Path, "/customresourcedefinitions"):
					testproxy.Fail(w, http.StatusForbidden, "no rights on CRDs")
				case !streams && r.URL.Query().Has("sendInitialEvents"):
					testproxy.Fail(w, http.StatusUnprocessableEntity, "no streaming lists")
				default:
					next.ServeHTTP(w, r)
				}
			})
			o := c.operator(proxy.Config, c.tolerant(manager.Options{}), eager())
			handlers := map[string]*accounts{}
			for name, f := range formsOf(crdadmin.Kind(c.widget), client.ObjectKey{}) {
				informer, err := o.GetCache().GetInformer(t.Context(), f.object)
				must(t, err)
				handlers[name] = &accounts{shards: map[types.UID]string{}}
				_, err = informer.AddEventHandler(handlers[name])
				must(t, err)
			}
			stop := o.run()

			var crd *crdadmin.CRD // nil while it is absent
			install := func() {
				crd = c.widget.DeepCopy()
				crd.Spec.Names.Plural = []string{"widgets", "widgets", "widgetry"}[random.IntN(3)]
				crd.Name = crd.Spec.Names.Plural + "." + c.group
				if random.IntN(4) == 0 {
					crd.Spec.Scope = apiextensionsv1.ClusterScoped
				}
				c.Install(crd)
			}
			objects := func() dynamic.NamespaceableResourceInterface {
				return dynamic.NewForConfigOrDie(c.config).Resource(crdadmin.Kind(crd).GroupVersion().WithResource(crd.Spec.Names.Plural))
			}
			agree := func() {
				want := map[types.UID]string{}
				if crd != nil {
					list, err := objects().List(t.Context(), metav1.ListOptions{})
					must(t, err)
					for _, object := range list.Items {
						want[object.GetUID()] = object.GetLabels()["shard"]
					}
				}
				for name, handler := range handlers {
					awaitEqual(t, "the "+name+" handler", want, handler.known)
				}
			}
			for step := range soak(30, 100) {
				name := fmt.Sprint("w", random.IntN(4))
				switch choice := random.IntN(10); {
				case choice == 0 && (mayGetCRDs || crd != nil):
					agree()
				case crd == nil:
					install()
				case choice <= 2:
					c.Delete(crd)
					crd = nil
				case choice <= 4:
					namespace := map[apiextensionsv1.ResourceScope]string{apiextensionsv1.NamespaceScoped: "default"}[crd.Spec.Scope]
					must(t, client.IgnoreNotFound(objects().Namespace(namespace).Delete(t.Context(), name, metav1.DeleteOptions{})))
				default:
					c.put(crd, "default", name, fmt.Sprint("s", step))
				}
			}
			if crd == nil && !mayGetCRDs {
				install()
			}
			agree()

			stop()
			awaitEqual(t, "the goroutines that are left", "", func() (left string) {
				_, stacks := o.goroutines()
				for stack := range strings.SplitSeq(stacks, "\n\n") {
					if strings.Contains(stack, "go-crdset/discovery") || strings.Contains(stack, "client-go/tools/cache") || strings.Contains(stack, "StreamWatcher") {
						left += stack
					}
				}
				return left
			})
		})
	}
}

func TestACRDThatReturnsWithAnotherScopeIsFollowedWithNoPoll(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.widget.Spec.Scope = apiextensionsv1.ClusterScoped
	c.Install(c.widget)
	c.put(c.widget, "", "before", "a")
	o := c.plain(c.config, c.tolerant(manager.Options{}))
	o.run()
	<-o.Elected()
	o.awaitWidgets("before")
	c.Delete(c.widget)
	c.widget.Spec.Scope = apiextensionsv1.NamespaceScoped
	c.Install(c.widget) // before the old watch has ended, unless the machine is slow
	c.put(c.widget, "default", "after", "a")
	testcluster.Eventually(t, "a get by namespace", func() bool { return o.GetClient().Get(t.Context(), inDefault("after"), &Widget{}) == nil })
}

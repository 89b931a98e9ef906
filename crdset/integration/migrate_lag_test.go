package integration_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// through returns the fixture with crdset's requests, and its own, going to another server.
func (f *fixture) through(config *rest.Config) *fixture {
	other := *f
	other.admin, other.proxy = testcluster.Unthrottled(config), testproxy.New(f, config)
	return &other
}

func (f *fixture) awaitObjects(kind, version string) {
	f.Helper()
	testcluster.Eventually(f, version+" to be served", func() bool {
		_, err := f.objects(kind, version).List(f.Context(), metav1.ListOptions{Limit: 1})
		return err == nil
	})
}

func (f *fixture) applyAs(manager, kind, version, name string, spec fields) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{Object: fields{"apiVersion": f.group + "/" + version, "kind": kind, "metadata": fields{"name": name}, "spec": spec}}
	return f.objects(kind, version).Apply(f.Context(), name, object, metav1.ApplyOptions{FieldManager: manager})
}

func TestBesideALaggingServer(t *testing.T) {
	t.Parallel()
	pair := testcluster.NewPair(t)

	t.Run("a removal waits for every server, and rides out a restart", func(t *testing.T) { removalBesideASecondServer(t, pair) })

	t.Run("the data-loss check waits for the current schema", func(t *testing.T) {
		a := fixtureOn(t, pair.A)
		b := a.through(pair.B)
		a.install(a.all("1.0.0", without(a.crd("Widget"), "color")))
		b.awaitObjects("Widget", "v1")
		pair.SetLag(time.Hour)
		defer pair.SetLag(0)
		a.install(a.all("1.1.0", a.crd("Widget")))
		a.put("Widget", "object", fields{"color": "red"})
		b.wantSpec("Widget", "v1", "object", fields{}) // B prunes the field from its answers

		lossy := a.all("1.2.0", without(a.crd("Widget"), "color"))
		_, err := crdset.Install(t.Context(), b.proxy.Config, lossy, crdset.WithTimeout(5*time.Second))
		wantError(t, err, crdset.ErrBlocked, "an API server still uses an earlier revision of the CRD")
		a.wantSpec("Widget", "v1", "object", fields{"color": "red"})
		catchUp := crdset.WithProgress(func(e crdset.Event) {
			if e.Type == crdset.EventRetry {
				pair.SetLag(0)
			}
		})
		_, err = crdset.Install(t.Context(), pair.Both, lossy, shortPauses, catchUp)
		wantError(t, err, crdset.ErrBlocked, "Widget default/object would lose data")
	})

	t.Run("no new field is pruned", func(t *testing.T) { upgradesBehindABalancer(t, pair) })

	t.Run("an install waits for it, and sees through its cache", func(t *testing.T) { installOnALaggingServer(t, pair) })

	t.Run("a version is dropped while one server is behind, and restarts", func(t *testing.T) {
		objects := rounds(20, 100)
		a := fixtureOn(t, pair.A)
		b, both := a.through(pair.B), a.through(pair.Both)
		a.install(a.all("1.0.0", a.crd("Widget", "v1", "v2")))
		b.awaitObjects("Widget", "v2")
		for i := range objects {
			a.put("Widget", fmt.Sprint("w", i), fields{"size": fmt.Sprint(i)})
		}
		pair.SetLag(3 * time.Second)
		second := a.all("2.0.0", a.crd("Widget", "v2", "v1"))
		a.install(second) // its record speaks of A alone

		var patches atomic.Int32
		var restart sync.WaitGroup
		both.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.Contains(r.URL.Path, "/widgets/") && int(patches.Add(1)) == objects {
				restart.Go(pair.RestartB)
			}
			next.ServeHTTP(w, r)
		})
		// No short pauses: a starting server asks for 5 s, which is more than they allow a list.
		report, err := crdset.Migrate(t.Context(), both.proxy.Config, second, crdset.WithTimeout(5*time.Minute))
		restart.Wait()
		if err != nil {
			t.Fatalf("%v\n%+v", err, report)
		}
		stored := pair.Stored(a.group)
		for _, object := range stored {
			if object.GetAPIVersion() != a.group+"/v2" {
				t.Errorf("%s is stored as %s", object.GetName(), object.GetAPIVersion())
			}
		}
		if len(stored) != objects {
			t.Errorf("etcd has %d objects, want %d", len(stored), objects)
		}

		must(crdset.Install(t.Context(), pair.Both, a.all("3.0.0", a.crd("Widget", "v2")), shortPauses, crdset.WithTimeout(5*time.Minute)))(t)
		pair.SetLag(0)
		for _, server := range []*fixture{a, b} {
			server.awaitDropped("Widget", "v1")
			for i := range objects {
				name, size := fmt.Sprint("w", i), fmt.Sprint(i)
				if server == b {
					size = pair.A.Host
				}
				server.wantSpec("Widget", "v2", name, fields{"size": size})
				must(server.applyAs("user", "Widget", "v2", name, fields{"size": server.admin.Host}))(t)
			}
		}
	})
}

func (f *fixture) awaitDropped(kind, version string) {
	f.Helper()
	testcluster.Eventually(f, version+" to go", func() bool {
		_, err := f.objects(kind, version).List(f.Context(), metav1.ListOptions{Limit: 1})
		return apierrors.IsNotFound(err)
	})
}

package integration_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

var newestVersions = ctrlinstall.Options{Pattern: "Bucket", Overrides: catalog.Overrides{Versions: catalog.NewestVersions}}

func (o *operator) awaitVersions(kind string, want ...string) {
	o.Helper()
	testcluster.Eventually(o, "exactly the versions that are wanted", func() bool {
		var got []string
		if live := o.live(kind); live != nil {
			for _, version := range live.Spec.Versions {
				got = append(got, version.Name)
			}
		}
		return slices.Equal(got, want)
	})
}

func TestNewestKeepsTheVersionsThatTheOperatorsClientsUse(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	r := o.release(1, []*crd{o.crd("Bucket", 1, "v4", "v3", "v2", "v1"), o.crd("Queue", 1, "v3", "v2", "v1")})
	o.deploy(r, newestVersions)
	o.awaitVersions("Bucket", "v4")
	o.resync()

	// The leader knows nothing of this client.
	follower, list := o.follower(), &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(o.object("v2", "BucketList", "").GroupVersionKind())
	testcluster.Eventually(t, "the version to be served", func() bool { return follower.mgr.GetAPIReader().List(t.Context(), list) == nil })
	same(t, "writes at rest", nil, o.writesAtRest())
	o.awaitVersions("Bucket", "v4", "v2")

	check(t, follower.apply(t.Context(), o.object("v1", "Queue", "q")))
	o.awaitVersions("Queue", "v3", "v1")
}

func TestNewestNarrowsALiveCRDOnlyOnceTheControllersHaveRun(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	r := o.release(1, []*crd{o.crd("Bucket", 1, "v3", "v2", "v1")})
	o.install(r, ctrlinstall.Options{}, "Bucket")
	r.addControllers = o.controllers(o.release(1, []*crd{o.crd("Bucket", 1, "v1")}))

	o.startOne(r, newestVersions)
	o.wantController(1, "Bucket")
	same(t, "the generation of the CRD", 1, o.live("Bucket").Generation)
	o.resync()
	o.awaitVersions("Bucket", "v3", "v1")

	// A restart changes nothing, and all the versions can come back.
	narrowed := o.live("Bucket").Generation
	o.stopAll()
	o.startOne(r, newestVersions)
	o.put("v1", "Bucket", "later", nil)
	o.awaitReconciled(1, "v1", "Bucket", "later")
	o.resync()
	same(t, "the generation after a restart", narrowed, o.live("Bucket").Generation)
	o.stopAll()
	o.startOne(r, ctrlinstall.Options{Pattern: "Bucket", Overrides: catalog.Overrides{Versions: catalog.AllVersions}})
	o.awaitVersions("Bucket", "v3", "v2", "v1")
}

package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// apply is a write of the operator's own.
func (r *replica) apply(ctx context.Context, object *unstructured.Unstructured) error {
	return r.mgr.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("operator"))
}

func (o *operator) follower() *replica {
	leader, pods := o.leader(), o.running()
	return pods[slices.IndexFunc(pods, func(pod *replica) bool { return pod != leader })]
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !meta.IsNoMatchError(err) {
		t.Fatalf("got %v, want an error that the kind is absent", err)
	}
	wantText(t, err.Error(), parts...)
}

func TestAWriteBringsItsKindOnce(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket", Overrides: catalog.Overrides{Labels: map[string]string{"team": "platform"}}}
	o.deploy(o.sample(1), options)
	o.resync()
	pod := o.follower()
	pod.awaitHealthy(t)
	pod.proxy.Take()

	var writers errgroup.Group
	for i := range 8 {
		writers.Go(func() error {
			return pod.mgr.GetClient().Create(t.Context(), o.object("v1", "Server", fmt.Sprint("s", i)))
		})
	}
	check(t, writers.Wait())
	same(t, "CRDs", o.crdNames("Bucket", "Server", "Network"), o.installed())
	same(t, "the operator's label", "platform", o.live("Server").Labels["team"])
	same(t, "writes of CRDs", 2, len(slices.DeleteFunc(testproxy.Writes(pod.proxy.Take()), func(r testproxy.Request) bool {
		return !strings.Contains(r.Path, "/customresourcedefinitions")
	})))
	same(t, "Events", []string{"it was installed because the program creates a Server." + o.group}, o.awaitEvent(o.crdName("Network"), "InstalledOnDemand"))
	o.awaitReconciled(1, "v1", "Server", "s0")

	// From here on it is a CRD like any other.
	o.recreate(o.sample(2), options)
	o.awaitReconciled(2, "v1", "Server", "s0")
	exported, _, err := crdset.Export(t.Context(), o.config, o.sample(2).catalog)
	check(t, err)
	set, err := o.sample(2).catalog.Resolve(exported)
	check(t, err)
	same(t, "the export", o.installed(), set.Names())
}

func TestAKindThatMayNotComeGivesAClearError(t *testing.T) {
	t.Parallel()
	excluding := func(kind string) string {
		path := filepath.Join(t.TempDir(), "selection.yaml")
		mount(t, path, "exclude: ["+kind+"]")
		return path
	}
	for want, options := range map[string]ctrlinstall.Options{
		"drop that exclusion":  {SelectionFile: excluding("Server")},
		"networks.":            {SelectionFile: excluding("Network")},
		"no CRD on demand":     {OnDemand: ptr.To(false)},
		"management is verify": {Management: ctrlinstall.Verify},
		"management is none":   {Management: ctrlinstall.None},
	} {
		t.Run(want, func(t *testing.T) {
			o := newOperator(t)
			pod := o.startOne(o.sample(1), options)
			for range 3 {
				wantRefusal(t, pod.mgr.GetClient().Create(t.Context(), o.object("v1", "Server", "s")), "Server", want)
			}
			notes := o.awaitEvent(o.crdName("Server"), "NotInstalled")
			same(t, "Events", 1, len(notes))
			wantText(t, notes[0], want)
			same(t, "refused writes", 3, refusedWrites(t, o.group))
			same(t, "CRDs", nil, o.installed())
		})
	}
}

func TestNoKindComesForADryRunOrARead(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	c, queue := o.startOne(o.sample(1), ctrlinstall.Options{}).mgr.GetClient(), o.object("v1", "Queue", "q")
	wantRefusal(t, c.Create(t.Context(), queue, client.DryRunAll), "Queue")
	check(t, client.IgnoreNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(queue), queue)))
	check(t, client.IgnoreNotFound(c.Delete(t.Context(), queue)))
	same(t, "CRDs", nil, o.installed())
}

func TestAnUninstallIsNotUndone(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	pod := o.startOne(o.sample(1), pruning)
	check(t, pod.apply(t.Context(), o.object("v1", "Network", "n")))
	check(t, o.admin.Delete(t.Context(), o.live("Network")))
	o.awaitInstalled()
	for _, kind := range []string{"Network", "Server"} { // the second requires the first
		testcluster.Eventually(t, "a refusal", func() bool {
			err := pod.apply(t.Context(), o.object("v1", kind, "again"))
			return err != nil && strings.Contains(err.Error(), "someone deleted the CRD "+o.crdName("Network"))
		})
	}
	same(t, "CRDs", nil, o.installed())

	o.selects("team", "include: [Network]")
	o.awaitStatus("team", "Served")
	check(t, pod.apply(t.Context(), o.object("v1", "Server", "again")))
}

func TestAKindThatCameIsPrunedButNotDuringItsFirstWrite(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.deploy(o.sample(1), ctrlinstall.Options{PruneAfter: time.Millisecond})
	leader, follower, queue := o.leader(), o.follower(), o.object("v1", "Queue", "q")
	o.resync()

	// The leader sees a CRD that is unclaimed and empty.
	held, letThrough := holdBack(follower.proxy, func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/queues/q") && o.live("Queue") != nil
	})
	looks := leader.finished("Prune")
	var writer errgroup.Group
	writer.Go(func() error { return follower.apply(t.Context(), queue.DeepCopy()) })
	testcluster.Eventually(t, "the write, and the leader's look", func() bool { return held.Load() > 0 && leader.finished("Prune") > looks })
	letThrough()
	check(t, writer.Wait())
	same(t, "the generation of the CRD, which a fence would raise", 1, o.live("Queue").Generation)

	check(t, o.admin.Delete(t.Context(), queue))
	o.prunesTo()
	// Neither replica takes the prune for an uninstall.
	for _, pod := range []*replica{follower, leader} {
		testcluster.Eventually(t, "the kind to come again", func() bool { return pod.apply(t.Context(), queue.DeepCopy()) == nil })
		check(t, o.admin.Delete(t.Context(), queue))
		o.prunesTo()
	}
}

// BenchmarkFirstWrite times the first write of a kind that comes on demand, with two replicas. The
// API server itself sleeps for two seconds in a create, but not in an apply, under a new CRD.
func BenchmarkFirstWrite(b *testing.B) {
	for name, write := range map[string]func(*replica, context.Context, *unstructured.Unstructured) error{
		"apply": (*replica).apply,
		"create": func(r *replica, ctx context.Context, object *unstructured.Unstructured) error {
			return r.mgr.GetClient().Create(ctx, object)
		},
	} {
		b.Run(name, func(b *testing.B) {
			o := newOperator(b)
			var crds []*crd
			for round := range b.N {
				crds = append(crds, o.crd(fmt.Sprintf("Kind%dA", round), 1))
			}
			o.deploy(o.release(1, crds), ctrlinstall.Options{})
			o.resync()
			pod := o.leader()
			b.ResetTimer()
			for _, c := range crds {
				check(b, write(pod, b.Context(), o.object("v1", c.Spec.Names.Kind, "first")))
			}
			b.StopTimer()
		})
	}
}

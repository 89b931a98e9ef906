package integration_test

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestWithNoRightsOnCRDsControllersRunOnThoseThatAreCurrent(t *testing.T) {
	t.Parallel()
	for _, mode := range []ctrlinstall.Management{ctrlinstall.Install, ctrlinstall.Verify} {
		t.Run(string(mode), func(t *testing.T) {
			o := newOperator(t)
			options := ctrlinstall.Options{Pattern: "Bucket", Management: mode}
			o.install(o.release(1, []*crd{o.crd("Bucket", 2), o.crd("Queue", 1)}), options, "*")
			pod := o.startWith(o.sample(2), options)
			o.wantController(2, "Bucket")
			pod.awaitHealthy(t)
			o.awaitHeld("Queue", "is behind this release")
			check(t, o.admin.Create(t.Context(), o.crd("Topic", 2)))
			o.wantController(2, "Topic")
		})
	}
}

func TestAPodThatCanDoNothingIsNotHealthy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options ctrlinstall.Options
		want    string
	}{
		"it may not create its CRD":      {ctrlinstall.Options{Pattern: "Queue;Topic"}, "topics."},
		"it may not upgrade its CRD":     {ctrlinstall.Options{Pattern: "Bucket"}, "buckets."},
		"it may not read its selections": {ctrlinstall.Options{Pattern: "Queue", Selections: true}, "listing CRDSelections"},
		"it only verifies, and is ahead": {ctrlinstall.Options{Pattern: "Bucket", Management: ctrlinstall.Verify}, "is behind this release"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(t)
			o.install(o.release(1, []*crd{o.crd("Bucket", 1)}), c.options, "Bucket")
			if strings.Contains(c.options.Pattern, "Queue") {
				o.install(o.release(2, []*crd{o.crd("Queue", 2)}), c.options, "Queue")
			}
			pod := o.startWith(o.sample(2), c.options)
			testcluster.Eventually(t, "a verdict", func() bool {
				err := pod.gate.Healthy(nil)
				return err != nil && !strings.Contains(err.Error(), " yet")
			})
			o.resync()
			pod.awaitUnhealthy(t, c.want)
			if !c.options.Selections {
				o.install(o.sample(2), c.options, "*")
				o.resync()
				pod.awaitHealthy(t)
			}
		})
	}
}

// A Service sends a pod nothing until it is ready.
func TestAPodIsHealthyWhileItsUpgradeWaitsForItsOwnWebhook(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := o.withService(ctrlinstall.Options{Pattern: "Widget", Selections: true})
	first, _, _ := o.threeReleases()
	o.install(first, options, "Widget")
	o.putWidgets()
	withSpare := withWebhook(o.widgetCRD(2, "v2", "v1"))
	testcrd.SpecFields(withSpare, 0)["spare"] = testcrd.SpecFields(withSpare, 0)["color"]
	o.install(o.release(2, []*crd{withSpare}), options, "Widget")

	// Dropping the field takes a look at objects that are stored as v1.
	o.service.down.Store(true)
	pod := o.startOne(o.release(3, []*crd{withWebhook(o.widgetCRD(3, "v2", "v1"))}), options)
	o.selects("team", "include: [Widget]")
	o.awaitStatus("team", "Blocked")
	pod.awaitHealthy(t)
	o.resync()
	check(t, pod.gate.Healthy(nil))

	o.service.down.Store(false)
	o.resync()
	o.wantWholeWidgets(3)
	o.awaitStatus("team", "Served")
}

func (o *operator) indexing(object client.Object) func(ctrl.Manager, *ctrlgate.Gate) error {
	return func(mgr ctrl.Manager, _ *ctrlgate.Gate) error {
		return mgr.GetFieldIndexer().IndexField(context.Background(), object, "name", func(o client.Object) []string { return []string{o.GetName()} })
	}
}

func TestACRDIsWrittenAlthoughAnInformerOfMainNeedsThatToSync(t *testing.T) {
	t.Parallel()
	t.Run("a new selectable field", func(t *testing.T) {
		o := newOperator(t)
		options, bucket := ctrlinstall.Options{Pattern: "Bucket"}, o.crd("Bucket", 2)
		o.install(o.sample(1), options, "Bucket")
		bucket.Spec.Versions[0].SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".spec.color"}}
		if !o.hasSelectableFields(bucket) {
			t.Skip("this server has no selectable fields")
		}
		r := o.release(2, []*crd{bucket})
		r.addControllers = o.indexing(o.v1("Bucket"))
		r.cache.ByObject = map[client.Object]cache.ByObject{o.v1("Bucket"): {Field: fields.OneTermEqualSelector("spec.color", "red")}}
		o.startOne(r, options)
		o.leader() // which it becomes only once its caches have synced
	})
	t.Run("a new CA", func(t *testing.T) {
		o := newOperator(t)
		options := o.withService(ctrlinstall.Options{Pattern: "Widget"})
		first, second, _ := o.threeReleases()
		o.install(first, options, "Widget")
		o.putWidgets()
		expired := ctrlinstall.Options{Overrides: options.Overrides}
		expired.Overrides.CABundle, _ = newCertificate(t)
		o.install(second, expired, "Widget")

		second.addControllers = o.indexing(o.object("v2", "Widget", ""))
		o.startOne(second, options)
		o.leader()
		ca, err := os.ReadFile(options.CAFile)
		check(t, err)
		same(t, "the CA is the new one", true, bytes.Equal(ca, definition.CABundle(o.live("Widget"))))
	})
}

func (o *operator) hasSelectableFields(c *crd) bool {
	stored := c.DeepCopy()
	check(o, o.admin.Patch(o.Context(), stored, client.Merge, client.DryRunAll))
	return len(stored.Spec.Versions[0].SelectableFields) > 0
}

func TestOnlyAWriteThatAnOlderCRDWouldPruneFails(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket", Management: ctrlinstall.Verify}
	older := o.crd("Bucket", 1)
	delete(testcrd.SpecFields(older, 0), "color")
	o.install(o.release(1, []*crd{older}), options, "Bucket")
	pod := o.startOne(o.sample(2), options)
	o.awaitHeld("Bucket", "is behind this release")

	with := func(value any, path ...string) *unstructured.Unstructured {
		object := o.object("v1", "Bucket", "b")
		check(t, unstructured.SetNestedField(object.Object, value, path...))
		return object
	}
	writeStatus := func(object *unstructured.Unstructured) error {
		object.SetResourceVersion(o.get(object).GetResourceVersion())
		return pod.mgr.GetClient().Status().Update(t.Context(), object)
	}
	check(t, pod.mgr.GetClient().Create(t.Context(), with("", "spec", "color")))
	check(t, writeStatus(with(true, "status", seenBy(1))))
	pod.proxy.Take()
	for path, err := range map[string]error{
		"spec.color":          pod.apply(t.Context(), with("red", "spec", "color")),
		"status." + seenBy(2): writeStatus(with(true, "status", seenBy(2))),
	} {
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want a refusal that names %s", err, path)
		}
	}
	for _, request := range pod.proxy.Take() {
		if request.Method != http.MethodGet && strings.Contains(request.Path, "/buckets/") {
			t.Errorf("%s %s reached the server", request.Method, request.Path)
		}
	}

	o.install(o.sample(2), options, "Bucket")
	testcluster.Eventually(t, "the write to pass", func() bool { return pod.apply(t.Context(), with("red", "spec", "color")) == nil })
}

func (o *operator) get(like *unstructured.Unstructured) *unstructured.Unstructured {
	live := like.DeepCopy()
	check(o, o.admin.Get(o.Context(), client.ObjectKeyFromObject(like), live))
	return live
}

package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

const widgets = 8

// widgetCRD stores its first version. In v2, spec.size is spec.capacity.
func (o *operator) widgetCRD(release int, versions ...string) *crd {
	c := o.crd("Widget", release, versions...)
	if i := slices.Index(versions, "v2"); i >= 0 {
		fields := testcrd.SpecFields(c, i)
		fields["capacity"] = fields["size"]
		delete(fields, "size")
	}
	return c
}

// threeReleases has Widget at v1; at v2, with a webhook; and without v1. Gadget only gains fields.
func (o *operator) threeReleases() (first, second, third release) {
	return o.release(1, []*crd{o.widgetCRD(1, "v1"), o.crd("Gadget", 1)}),
		o.release(2, []*crd{withWebhook(o.widgetCRD(2, "v2", "v1")), o.crd("Gadget", 2)}),
		o.release(3, []*crd{o.widgetCRD(3, "v2"), o.crd("Gadget", 3)})
}

func (o *operator) putWidgets() {
	o.Helper()
	for i := range widgets {
		o.put("v1", "Widget", fmt.Sprint("w", i), map[string]any{"size": fmt.Sprint(i), "color": "red"})
	}
}

func (o *operator) wantWholeWidgets(release int) {
	o.Helper()
	for i := range widgets {
		widget := o.awaitReconciled(release, "v2", "Widget", fmt.Sprint("w", i))
		same(o, widget.GetName(), map[string]any{"capacity": fmt.Sprint(i), "color": "red"}, widget.Object["spec"].(map[string]any))
	}
}

func (o *operator) awaitMigrated() {
	o.Helper()
	testcluster.Eventually(o, "the migration", func() bool { return slices.Equal(o.live("Widget").Status.StoredVersions, []string{"v2"}) })
}

// install is what someone else does with the command.
func (o *operator) install(r release, options ctrlinstall.Options, terms ...string) {
	o.Helper()
	overrides := options.Overrides
	if options.CAFile != "" {
		var err error
		overrides.CABundle, err = os.ReadFile(options.CAFile)
		check(o, err)
	}
	set, err := r.catalog.Resolve(catalog.Selection{Include: terms, Overrides: overrides})
	check(o, err)
	_, err = crdset.Install(o.Context(), o.config, set)
	check(o, err)
}

// roll replaces the replicas one by one, as a Deployment does: an old one goes once a new one is ready.
func (o *operator) roll(r release, options ctrlinstall.Options) {
	o.Helper()
	identity := o.identity(r, options)
	for _, old := range o.running() {
		pod := o.start(testproxy.New(o, identity), r, options)
		testcluster.Eventually(o, "the new pod to be ready", func() bool {
			return (!r.webhook || pod.mgr.GetWebhookServer().StartedChecker()(nil) == nil) && pod.gate.Healthy(nil) == nil && pod.gate.Ready(nil) == nil
		})
		old.stop()
	}
}

func (o *operator) recreate(r release, options ctrlinstall.Options) {
	o.Helper()
	o.stopAll()
	o.deploy(r, options)
}

func TestThreeReleasesRollOutUnattended(t *testing.T) {
	t.Parallel()
	const rolling = "by rolling update"
	for name, upgrade := range map[string]func(*operator, release, ctrlinstall.Options){
		rolling: (*operator).roll, "by stopping every replica first": (*operator).recreate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			options := o.withService(ctrlinstall.Options{Pattern: "*"})
			first, second, third := o.threeReleases()
			o.deploy(first, options)
			o.wantController(1, "Widget")
			o.wantController(1, "Gadget")
			o.putWidgets()

			upgrade(o, second, options)
			o.wantWholeWidgets(2)
			o.awaitReconciled(2, "v1", "Gadget", "for-release-1")
			o.awaitMigrated()
			if name != rolling { // there an old replica can lead, migrate, and be stopped before it writes the Event
				o.awaitEvent(o.crdName("Widget"), "Migrated")
			}

			upgrade(o, third, options)
			o.wantWholeWidgets(3)
			o.awaitReconciled(3, "v1", "Gadget", "for-release-1")
			widget := o.live("Widget")
			same(t, "versions", 1, len(widget.Spec.Versions))
			same(t, "conversion", "None", string(widget.Spec.Conversion.Strategy))
			o.put("v2", "Widget", "w0", map[string]any{"capacity": "more"}) // an apply fails if managedFields still name v1
		})
	}
}

func TestSkippingAReleaseBlocksOnlyItsCRD(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := o.withService(ctrlinstall.Options{Pattern: "Gadget", Selections: true})
	first, second, third := o.threeReleases()
	o.install(first, options, "*")
	o.putWidgets()

	o.deploy(third, options)
	o.selects("widgets", "include: [Widget]")
	status := o.awaitStatus("widgets", "Blocked")
	wantText(t, status.ready().Message, o.crdName("Widget"), "v1", "release")
	same(t, "conditions", "map[Ready:False Reconciling:True]", fmt.Sprint(status.summary()))
	wantText(t, strings.Join(o.awaitEvent(o.crdName("Widget"), "Blocked"), "\n"), "v1", "release")
	o.wantController(3, "Gadget")
	o.awaitHeld("Widget", "is blocked")
	o.resync()
	same(t, "the blocked gauge", 1, o.gauge("crdset_install_crds", "blocked"))
	for _, pod := range o.running() {
		pod.awaitHealthy(t)
	}
	logged := o.leader().logged(`"reason"="Blocked"`)
	same(t, "writes while blocked", nil, o.writesAtRest())
	same(t, "times that the block was logged", logged, o.leader().logged(`"reason"="Blocked"`))

	// The remedy works.
	o.recreate(second, options)
	o.awaitMigrated()
	o.recreate(third, options)
	o.wantWholeWidgets(3)
	o.awaitStatus("widgets", "Served")
}

func TestAMigrationIsResumedAfterARestart(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := o.withService(ctrlinstall.Options{Pattern: "*"})
	first, second, _ := o.threeReleases()
	o.install(first, options, "*")
	o.putWidgets()

	var rewrites atomic.Int64
	proxy := testproxy.New(t, o.identity(second, options))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/widgets/") && rewrites.Add(1) > widgets/2 {
			testproxy.Fail(w, http.StatusServiceUnavailable, "not now")
			return
		}
		next.ServeHTTP(w, r)
	})
	o.start(proxy, second, options)
	testcluster.Eventually(t, "half of the migration", func() bool { return rewrites.Load() > widgets/2 })
	o.stopAll()
	same(t, "stored versions", []string{"v1", "v2"}, o.live("Widget").Status.StoredVersions)

	o.deploy(second, options)
	o.awaitMigrated()
	o.wantWholeWidgets(2)
}

func TestOneRefusedObjectDoesNotHaveEveryObjectRewrittenAgain(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := o.withService(ctrlinstall.Options{Pattern: "Widget"})
	first, second, _ := o.threeReleases()
	second.addControllers = addNoControllers
	o.install(first, options, "Widget")
	o.putWidgets()

	var refusals, rewrites atomic.Int64
	proxy := testproxy.New(t, o.identity(second, options))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "/widgets/"):
		case strings.HasSuffix(r.URL.Path, "/w0"):
			refusals.Add(1)
			testproxy.Fail(w, http.StatusUnprocessableEntity, "denied by a policy")
			return
		default:
			rewrites.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	pod := o.start(proxy, second, options)
	awaitTry := func() {
		t.Helper()
		before := refusals.Load()
		testcluster.Eventually(t, "a try", func() bool { return refusals.Load() > before })
		ended := pod.finished("Migrate")
		testcluster.Eventually(t, "its end", func() bool { return pod.finished("Migrate") > ended })
	}
	awaitTry()
	once := rewrites.Load()
	awaitTry()
	awaitTry()
	same(t, "rewrites after two more tries", once, rewrites.Load())

	proxy.Intercept(nil)
	o.pass(time.Hour)
	o.awaitMigrated()
}

func isCRDWrite(r *http.Request, name string) bool {
	return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/customresourcedefinitions/"+name)
}

func TestASlowUpgradeHoldsBackOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket", Selections: true, InstallOptions: patient}
	o.install(o.sample(1), options, "Bucket")
	o.put("v1", "Bucket", "early", nil)

	proxy := testproxy.New(t, o.identity(o.sample(2), options))
	held, letThrough := holdBack(proxy, func(r *http.Request) bool { return isCRDWrite(r, o.crdName("Bucket")) })
	pod := o.start(proxy, o.sample(2), options)
	testcluster.Eventually(t, "the write", func() bool { return held.Load() > 0 })
	o.awaitHeld("Bucket", "has not been checked yet")
	pod.awaitUnhealthy(t, "has not been checked yet")

	o.selects("team", "include: [Queue]")
	o.awaitStatus("team", "Served")
	o.wantController(2, "Queue")
	check(t, pod.apply(t.Context(), o.object("v1", "Topic", "on-demand")))

	letThrough()
	o.awaitReconciled(2, "v1", "Bucket", "early")
	pod.awaitHealthy(t)
}

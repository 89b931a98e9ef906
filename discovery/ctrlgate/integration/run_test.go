package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/watches"
)

func (o *operator) awaitMissing(name string, want ...string) {
	o.t.Helper()
	testcluster.Eventually(o.t, fmt.Sprint(name, " to wait for ", want), func() bool {
		status := o.status(name)
		var got []string
		for _, result := range status.Missing {
			if result.State == discovery.Absent {
				got = append(got, result.Kind.Kind)
			}
		}
		slices.Sort(got)
		return status.Phase == discovery.Waiting && slices.Equal(got, want)
	})
}

type wrappedSource struct{ source.SyncingSource }

// This pins the fields of controller-runtime that package watches reads: without them the plain
// runnable would start at once.
func TestASetupWithNoObjectsIsGatedOnWhatItWatches(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	metadata, wrapped, optional := testcrd.New(c.group, "Label"), testcrd.New(c.group, "Wrap"), testcrd.New(c.group, "Option")
	var errorsLogged, calls, plainStarts atomic.Int64
	logger := funcr.New(func(_, line string) {
		if strings.Contains(line, `"error"=`) {
			errorsLogged.Add(1)
		}
	}, funcr.Options{})
	o := c.operator(c.config, manager.Options{Logger: logger}, eager())
	var seen recorder
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		calls.Add(1)
		return errors.Join(
			mgr.GetFieldIndexer().IndexField(context.Background(), &Widget{}, "color", byColor),
			mgr.Add(manager.RunnableFunc(func(context.Context) error { plainStarts.Add(1); return nil })),
			ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Owns(&Gadget{}).
				Watches(blank(c.gizmo), handler.Funcs{}).
				Watches(blank(metadata), handler.Funcs{}, builder.OnlyMetadata).
				WatchesRawSource(wrappedSource{source.Kind[client.Object](mgr.GetCache(), blank(wrapped), handler.Funcs{})}).
				WatchesRawSource(o.gate.Source(blank(optional), handler.Funcs{})).
				Complete(&seen))
	}))
	// Had its timeout begun, this one would have failed long before the test ends.
	must(t, o.gate.Add("impatient", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(blank(optional)).
			WithOptions(controller.Options{CacheSyncTimeout: time.Nanosecond}).Complete(&seen)
	}))
	o.run()

	o.awaitMissing("widget", "Gadget", "Gizmo", "Label", "Widget", "Wrap")
	c.Install(c.widget, c.gadget, c.gizmo, metadata)
	o.awaitMissing("widget", "Wrap")
	if plainStarts.Load() != 0 || o.informers.Load() != 0 {
		t.Errorf("while waiting: %d starts of a runnable, %d informers", plainStarts.Load(), o.informers.Load())
	}
	c.Install(wrapped)
	c.apply(c.widget, "w")
	seen.await(t, "w")
	o.awaitWidgets("w", client.MatchingFields{"color": "red"})
	testcluster.Eventually(t, "the runnable", func() bool { return plainStarts.Load() > 0 })
	if diff := cmp.Diff([]int64{1, 1}, []int64{calls.Load(), plainStarts.Load()}); diff != "" {
		t.Errorf("calls of the set-up, starts of its runnable (-want +got):\n%s", diff)
	}
	o.awaitMissing("impatient", "Option")
	o.wantRuns("impatient", 1)
	if errorsLogged.Load() != 0 {
		t.Errorf("%d errors were logged", errorsLogged.Load())
	}
}

func TestAnotherClustersKindsAreNotAwaited(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{})
	other, err := cache.New(c.config, cache.Options{Scheme: o.GetScheme()})
	must(t, err)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).
			WatchesRawSource(source.Kind[client.Object](other, &Gadget{}, handler.Funcs{})).Complete(&recorder{})
	}))
	o.run()
	o.awaitMissing("widget", "Widget")
}

func TestTwoSetupsMayShareAnIndexOnlyWithOneFunction(t *testing.T) {
	constant := func(value string) client.IndexerFunc { return func(client.Object) []string { return []string{value} } }
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	o := c.operator(c.config, manager.Options{}, eager())
	must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "main", byColor))
	o.run()
	var functions []client.IndexerFunc // closures that share their code
	for _, value := range []string{"one", "two"} {
		functions = append(functions, constant(value))
	}
	add := func(name, field string, extract client.IndexerFunc) *recorder {
		var seen recorder
		must(t, o.gate.Add(name, func(mgr ctrl.Manager) error {
			return errors.Join(mgr.GetFieldIndexer().IndexField(t.Context(), &Widget{}, field, extract), seen.setup(name, &Widget{})(mgr))
		}, &Widget{}))
		return &seen
	}
	add("first", "field", functions[0]).await(t, "w")
	add("same", "field", functions[0]).await(t, "w")
	add("different", "field", functions[1])
	add("like main", "main", byColor)
	wantError(t, o.await("different", discovery.Failing).Err, "indexer conflict", `by "first"`)
	wantError(t, o.await("like main", discovery.Failing).Err, "indexer conflict")
	o.awaitWidgets("w", client.MatchingFields{"field": "one"})
}

func TestHealthyFailsUntilAFailingSetupHasRecovered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{})
	var mended atomic.Bool
	must(t, o.gate.Add("widget", func(ctrl.Manager) error {
		if mended.Load() {
			return nil
		}
		return errors.New("boom")
	}, &Widget{}))
	o.run()
	o.awaitMissing("widget", "Widget")
	must(t, o.gate.Healthy(nil))

	c.Install(c.widget)
	o.await("widget", discovery.Failing)
	var err error // a retry that stalls for a second counts as recovered, until it fails too
	testcluster.Eventually(t, "ill health", func() bool { err = o.gate.Healthy(nil); return err != nil })
	wantError(t, err, "widget is failing", "boom")
	response := httptest.NewRecorder()
	o.gate.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	if body := response.Body.String(); response.Code != http.StatusOK || !strings.HasPrefix(body, "ready\nwidget: ") {
		t.Errorf("got %d %q", response.Code, body)
	}
	mended.Store(true)
	testcluster.Eventually(t, "health", func() bool { return o.gate.Healthy(nil) == nil })
}

func TestAControllerWaitsForAFieldWithNoRightsOnCRDs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	user := testcluster.Identity(t, c.config, c.rule("widgets", "list", "watch"))
	o := c.operator(user, manager.Options{}, eager(), ctrlgate.WithFields(&Widget{}, "spec.color", "spec.shape"))
	var seen recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{})))
	o.run()
	testcluster.Eventually(t, "the field to be named", func() bool {
		return strings.HasSuffix(o.status("widget").String(), "its schema lacks spec.shape: upgrade its CRD")
	})
	o.awaitWidgets("w")
	if seen.count("w") != 0 {
		t.Error("the controller ran against the old schema")
	}
	addShape := `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shape", "value": {"type": "string"}}]`
	_, err := c.CRDs.Patch(t.Context(), c.widget.Name, types.JSONPatchType, []byte(addShape), metav1.PatchOptions{})
	must(t, err)
	seen.await(t, "w")
}

func TestContextEndsWithTheManagerEvenBehindAWrappedManager(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	o := c.prepared(manager.Options{})
	contexts := make(chan context.Context, 1)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		contexts <- ctrlgate.Context(struct{ ctrl.Manager }{mgr})
		return nil
	}, &Widget{}))
	stop := o.run()
	ctx := <-contexts
	must(t, ctx.Err())
	stop()
	testcluster.Eventually(t, "the context to end", func() bool { return ctx.Err() != nil })
	if ctrlgate.Context(o).Done() != nil {
		t.Error("the context outside the gate can end")
	}
}

func TestAWatchThatShowsOnlyOnceItStartsIsEmptyUntilItsKindComes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	o := c.prepared(manager.Options{})
	var seen recorder
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			hidden, err := controller.NewUnmanaged("hidden", controller.Options{Reconciler: &seen, SkipNameValidation: ptr.To(true)})
			if err != nil {
				return err
			}
			return errors.Join(hidden.Watch(source.Kind[client.Object](mgr.GetCache(), &Widget{}, &handler.EnqueueRequestForObject{})), hidden.Start(ctx))
		}))
	}))
	o.run()
	testcluster.Eventually(t, "a handler", func() bool { return o.handlers.Load() == 1 })
	c.Install(c.widget)
	c.apply(c.widget, "w")
	seen.await(t, "w")
	o.wantRuns("widget", 1)
}

func TestOnlyItsOwnKindHoldsAControllerBackInAToleratedGroup(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	var mu sync.Mutex
	var logged []string
	logger := funcr.New(func(prefix, line string) {
		mu.Lock()
		defer mu.Unlock()
		if message := regexp.MustCompile(`"msg"="([^"]*)" "gate"="widget"`).FindStringSubmatch(line); message != nil && prefix == "ctrlgate" {
			logged = append(logged, message[1])
		}
	}, funcr.Options{})
	o := c.prepared(c.tolerant(manager.Options{Logger: logger}))
	o.gate.Hold(crdadmin.Kind(c.gadget).GroupKind(), "it has not been checked")
	var seen, named recorder
	must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}, &Gadget{})))
	must(t, o.gate.Add("named", named.setup("named", &Widget{}), blank(c.gizmo)))
	o.run()
	o.awaitMissing("widget", "Widget")
	wantLog := func(want ...string) {
		awaitEqual(t, "the log", want, func() []string { mu.Lock(); defer mu.Unlock(); return slices.Clone(logged) })
	}
	wantLog("Waiting for kinds")
	c.Install(c.widget)
	c.apply(c.widget, "w")
	seen.await(t, "w")
	wantLog("Waiting for kinds", "Starting")
	o.awaitMissing("named", "Gizmo")
	o.wantRuns("named", 0)
}

func TestTheReaderOfWatchesTellsTheirRoles(t *testing.T) {
	c := newCluster(t, testcluster.Shared(t))
	o := c.plain(c.config, manager.Options{Controller: config.Controller{SkipNameValidation: ptr.To(true)}})
	ownLogger := controller.Options{LogConstructor: func(*ctrl.Request) logr.Logger { return logr.Discard() }, EnableWarmup: ptr.To(true)}
	mapped := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return nil })
	roles := map[watches.Role]string{watches.For: "For", watches.Owns: "Owns", watches.Other: "Watches"}
	for want, built := range map[string]*builder.Builder{
		"widget false: For Widget, Owns Gadget, Watches Gizmo, Watches Gadget": ctrl.NewControllerManagedBy(o).For(&Widget{}).Owns(&Gadget{}, builder.OnlyMetadata).
			Watches(blank(c.gizmo), mapped).Watches(&Gadget{}, &handler.EnqueueRequestForObject{}),
		"raw true: Watches Gizmo, For Widget": ctrl.NewControllerManagedBy(o).Named("raw").WithOptions(ownLogger).Watches(blank(c.gizmo), handler.Funcs{}).
			WatchesRawSource(source.Kind(o.GetCache(), &Widget{}, &handler.TypedEnqueueRequestForObject[*Widget]{})),
	} {
		runnable, err := built.Build(&recorder{})
		must(t, err)
		found, _ := watches.Read(runnable, o.GetCache(), o.GetScheme())
		var each []string
		for _, watch := range found.Watches {
			each = append(each, roles[watch.Role]+" "+watch.Kind.Kind)
		}
		if got := fmt.Sprintf("%s %t: %s", found.Name, found.WarmsUp, strings.Join(each, ", ")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/gateseam"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func (c *cluster) patchCRD(crd *crdadmin.CRD, operation, path, value string) {
	c.t.Helper()
	patch := fmt.Sprintf(`[{"op": %q, "path": %q, "value": %s}]`, operation, path, value)
	_, err := c.CRDs.Patch(c.t.Context(), crd.Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	must(c.t, err)
}

const specFields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/"

func TestAHoldKeepsControllersFromStartingAndStopsNone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget, c.gadget)
	c.apply(c.widget, "w")
	o := c.prepared(manager.Options{})
	kind, seam := crdadmin.Kind(c.widget).GroupKind(), gateseam.GateOf(o.GetHTTPClient())
	o.gate.Hold(kind, "it is being upgraded")
	seen := map[string]*recorder{"named": {}, "watched": {}, "not named": {}}
	must(t, o.gate.Add("not named", seen["not named"].setup("a", &Widget{}), &Gadget{}))
	must(t, o.gate.Add("named", seen["named"].setup("b", &Widget{}), &Widget{}))
	must(t, o.gate.Add("watched", seen["watched"].setup("c", &Widget{})))
	o.run()
	for name, seen := range seen {
		testcluster.Eventually(t, name+" to be held", func() bool {
			status := o.status(name)
			return status.Phase == discovery.Waiting && strings.Contains(status.String(), "served, but held back: it is being upgraded")
		})
		if seen.count("w") != 0 {
			t.Errorf("%s has reconciled", name)
		}
	}
	o.awaitWidgets("w")
	must(t, o.gate.Healthy(nil))
	seam.Hold(kind, gateseam.Hold{Reason: "it is blocked", Stuck: true})
	wantError(t, o.gate.Healthy(nil), "no controller can run", "it is blocked")

	o.gate.Release(kind)
	for _, seen := range seen {
		seen.await(t, "w")
	}
	seam.Hold(kind, gateseam.Hold{Reason: "it is blocked", Stuck: true})
	c.apply(c.widget, "later")
	for name, seen := range seen {
		seen.await(t, "later")
		o.wantRuns(name, 1)
	}
	must(t, o.gate.Healthy(nil))
	seam.AddHealthCheck(func() error { return errors.New("no rights on CRDs") })
	wantError(t, o.gate.Healthy(nil), "no rights on CRDs")
}

func TestTheFirstReconcileAfterAHoldSeesTheNewDefaults(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.Install(c.widget)
	c.apply(c.widget, "w")
	o := c.prepared(manager.Options{Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}}})
	kind := crdadmin.Kind(c.widget).GroupKind()
	o.gate.Hold(kind, "it is being upgraded")
	must(t, o.GetFieldIndexer().IndexField(t.Context(), blank(c.widget), "any", func(client.Object) []string { return nil }))
	sizeIn := func(from client.Reader) string {
		object := blank(c.widget)
		_ = from.Get(t.Context(), inDefault("w"), object) // then it has no size
		size, _, _ := unstructured.NestedString(object.Object, "spec", "size")
		return size
	}
	sizes := make(chan string, 10)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(blank(c.widget)).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
			sizes <- sizeIn(mgr.GetClient())
			return ctrl.Result{}, nil
		}))
	}))
	o.run()
	<-o.Elected()
	c.patchCRD(c.widget, "add", specFields+"size/default", `"large"`)
	awaitEqual(t, "the server's default", "large", func() string { return sizeIn(o.GetAPIReader()) })
	o.gate.Release(kind)
	if got := <-sizes; got != "large" {
		t.Errorf("the first reconcile read the size %q", got)
	}
}

func TestUnderARunningControllerOnlyAWriteThatWouldLoseDataFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	testcrd.SpecFields(c.widget, 0)["shape"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	c.Install(c.widget)
	o := c.prepared(manager.Options{}, ctrlgate.WithFields(&Widget{}, "spec.shape"))
	must(t, o.gate.Add("widget", new(recorder).setup("widget", &Widget{})))
	o.run()
	o.await("widget", discovery.Running)
	c.patchCRD(c.widget, "remove", specFields+"shape", "null")
	o.awaitServed(&Widget{}, false)

	const finalizer = `"example.com/a"`
	apply := func(finalizers, spec string) client.Patch {
		const body = `{"apiVersion": "%s/v1", "kind": "Widget", "metadata": {"name": "w", "finalizers": [%s]}, "spec": {%s}}`
		return client.RawPatch(types.ApplyPatchType, fmt.Appendf(nil, body, c.group, finalizers, spec))
	}
	merge := func(body string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(body)) }
	operations := func(body string) client.Patch { return client.RawPatch(types.JSONPatchType, []byte(body)) }
	const addShape = `{"op": "add", "path": "/spec/shape", "value": "round"}`
	for i, test := range []struct {
		patch   client.Patch // nil for an update
		keep    bool         // the finalizer, in an update
		refused bool
	}{
		{patch: merge(`{"spec": {"color": "blue", "shape": ""}}`)},
		{patch: merge(`{"spec": {"shape": "round"}}`), refused: true},
		{patch: merge(`{"metadata": {"finalizers": [` + finalizer + `]}, "spec": {"shape": "round"}}`), refused: true},
		{patch: merge(`{"metadata": {"finalizers": null}, "spec": {"shape": "round"}}`)},
		{patch: operations(`[` + addShape + `]`), refused: true},
		{patch: operations(`[` + addShape + `, {"op": "remove", "path": "/metadata/finalizers/0"}]`)},
		{patch: apply(finalizer, `"shape": "round"`), refused: true},
		{patch: apply("", `"shape": "round"`)},
		{keep: true, refused: true},
		{},
	} {
		object := blank(c.widget)
		object.SetNamespace("default")
		object.SetName("w")
		must(t, o.GetClient().Patch(t.Context(), object, apply(finalizer, `"color": "red"`), client.FieldOwner("operator")))
		var err error
		if test.patch != nil {
			err = o.GetClient().Patch(t.Context(), object, test.patch, client.FieldOwner("operator"))
		} else {
			must(t, unstructured.SetNestedField(object.Object, "round", "spec", "shape"))
			if !test.keep {
				object.SetFinalizers(nil)
			}
			err = o.GetClient().Update(t.Context(), object)
		}
		if refused := strings.Contains(fmt.Sprint(err), "would lose data: its schema lacks spec.shape"); refused != test.refused {
			t.Errorf("write %d: got %v", i, err)
		}
		must(t, errors.Join(o.GetClient().Patch(t.Context(), object, merge(`{"metadata": {"finalizers": null}}`)), o.GetClient().Delete(t.Context(), object)))
	}
	o.wantRuns("widget", 1)
}

func TestAnInstallerCanBringTheKindOfAWrite(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.Shared(t))
	c.widget.Name, c.widget.Spec.Names.Plural, c.widget.Spec.Scope = "widgetry."+c.group, "widgetry", apiextensionsv1.ClusterScoped
	o := c.prepared(manager.Options{})
	must(t, o.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
	seam := gateseam.GateOf(o.GetHTTPClient())
	seam.Tolerate(gateseam.Kind{GroupKind: crdadmin.Kind(c.widget).GroupKind(), Plural: "widgetry"})
	var calls atomic.Int64
	seam.OnAbsentWrite(func(context.Context, schema.GroupVersionKind, bool) error { return gateseam.ErrNotMine })
	seam.OnAbsentWrite(func(_ context.Context, _ schema.GroupVersionKind, wasServed bool) error {
		if calls.Add(1); wasServed {
			return errors.New("someone deleted it")
		}
		c.Create(c.widget)
		return nil
	})
	o.run()
	<-o.Elected()
	apply := func(opts ...client.PatchOption) error {
		body := fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"color": "red"}}`, c.group)
		return o.GetClient().Patch(t.Context(), &Widget{ObjectMeta: metav1.ObjectMeta{Name: "w"}}, client.RawPatch(types.ApplyPatchType, body), append(opts, client.FieldOwner("test"))...)
	}
	if err := apply(client.DryRunAll); !meta.IsNoMatchError(err) || calls.Load() != 0 {
		t.Errorf("a dry run gave %v after %d calls", err, calls.Load())
	}
	must(t, apply())
	o.awaitWidgets("w", client.MatchingFields{"color": "red"})
	c.Delete(c.widget)
	o.awaitServed(&Widget{}, false)
	wantError(t, apply(), "/v1/Widget", "someone deleted it")
	var used []schema.GroupVersionKind
	seam.OnUse(func(kind schema.GroupVersionKind) { used = append(used, kind) })
	if len(used) != 1 || used[0] != crdadmin.Kind(c.widget) {
		t.Errorf("the versions in use are %v", used)
	}
}

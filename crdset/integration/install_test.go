package integration_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestInstallsTheClosureAndNothingElse(t *testing.T) {
	f := newFixture(t)
	cat := f.catalog("1.0.0", []*crd{f.crd("Server"), f.crd("Network"), f.crd("Key"), f.crd("Queue")}, requires("Server", "Network"), recommends("Server", "Key"))
	var events []string
	report := f.install(f.resolve(cat, "Server"), crdset.WithProgress(func(e crdset.Event) {
		if e.Type != crdset.EventWaiting && e.Type != crdset.EventRetry {
			events = append(events, fmt.Sprintf("%s %d/%d", e.Type, e.Done, e.Total))
		}
	}))

	f.wantActions(report, actions{"servers": crdset.Create, "networks": crdset.Create, "keys": crdset.Create})
	for _, kind := range []string{"Server", "Network", "Key"} {
		f.put(kind, "usable-at-once", fields{})
		if result := f.result(report, kind); result.Status != crdset.Done || !result.Selected || result.Timings.Server == 0 {
			t.Errorf("%s: %+v", kind, result)
		}
	}
	if f.exists("Queue") {
		t.Error("a CRD outside the closure was installed")
	}
	wantEvents := []string{"stage 0/3", "written 1/3", "written 2/3", "written 3/3", "stage 0/3", "done 1/3", "done 2/3", "done 3/3"}
	if diff := cmp.Diff(wantEvents, events); diff != "" {
		t.Error(diff)
	}
	live := f.live("Server")
	wantMarks := []map[string]string{
		{"crdset.io/owner": f.group},
		{"crdset.io/version": "1.0.0", "crdset.io/digest": must(f.resolve(cat, "Server").Manifest(live.Name))(t).Digest()},
	}
	if diff := cmp.Diff(wantMarks, []map[string]string{live.Labels, live.Annotations}); diff != "" {
		t.Error(diff)
	}
}

func TestSecondInstallReadsOnlyMetadataAndKeepsWatchesOpen(t *testing.T) {
	f := newFixture(t)
	widget := withWebhook(with(f.crd("Widget"), "ratio", props{Type: "number", Default: &apiextensionsv1.JSON{Raw: []byte("1.0")}}))
	widget.Spec.Names.ShortNames = []string{"w"}
	set := f.all("1.0.0", widget, f.crd("Gadget"))
	f.install(set)
	watcher := must(f.objects("Gadget", "v1").Watch(t.Context(), metav1.ListOptions{}))(t)
	defer watcher.Stop()
	f.proxy.Take()

	f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged, "gadgets": crdset.Unchanged})
	requests := f.proxy.Take()
	for _, r := range requests {
		if r.Method != http.MethodGet || strings.Contains(r.Path, "customresourcedefinitions") && !strings.Contains(r.Accept, "PartialObjectMetadata") {
			t.Errorf("a write or a schema download: %+v", r)
		}
	}
	if len(requests) > 5 {
		t.Errorf("%d requests, want at most 5", len(requests))
	}

	// A new version restamps, which changes no spec either.
	f.wantActions(f.install(f.all("1.1.0", widget, f.crd("Gadget"))), actions{"widgets": crdset.Update, "gadgets": crdset.Update})
	if live := f.live("Gadget"); live.Generation != 1 || live.Annotations["crdset.io/version"] != "1.1.0" {
		t.Errorf("after a restamp: %+v", live.ObjectMeta)
	}
	f.put("Gadget", "after", fields{})
	if event := <-watcher.ResultChan(); event.Type != watch.Added {
		t.Errorf("the watch gave %+v, want the new object", event)
	}
}

func TestEditsAreFoundAndRepaired(t *testing.T) {
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"
	for name, patch := range map[string]string{
		"a field is removed":      `[{"op":"remove","path":"` + spec + `/color"}]`,
		"a field is added":        `[{"op":"add","path":"` + spec + `/extra","value":{"type":"string"}}]`,
		"a short name is removed": `{"spec":{"names":{"shortNames":null}}}`,
		"a category is added":     `{"spec":{"names":{"categories":["all"]}}}`,
		"a singular is changed":   `{"spec":{"names":{"singular":"gizmo"}}}`,
		"a label is removed":      `{"metadata":{"labels":{"team":null}}}`,
		"managedFields are wiped": `{"metadata":{"managedFields":[{}]},"spec":{"names":{"categories":["all"]}}}`,
		"a webhook is added": `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],
			"clientConfig":{"service":{"namespace":"a","name":"b"}}}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			widget := f.crd("Widget")
			widget.Spec.Names.ShortNames, widget.Labels = []string{"w"}, map[string]string{"team": "a"}
			set := f.all("1.0.0", widget)
			f.install(set)
			must(f.try(crdset.Verify, set))(t)
			before := f.live("Widget")

			f.edit("Widget", patch)
			f.awaitNames("Widget")
			f.proxy.Take()
			_, err := f.try(crdset.Verify, set)
			wantError(t, err, crdset.ErrDrift, "install would update it")
			f.wantNoWrites()

			f.wantActions(f.install(set), actions{"widgets": crdset.Update})
			after := f.live("Widget")
			if diff := cmp.Diff(before.Spec, after.Spec) + cmp.Diff(before.Labels, after.Labels); diff != "" {
				t.Error(diff)
			}
			must(f.try(crdset.Verify, set))(t)
		})
	}
}

func TestAnEditThatWasUndoneNeedsNoWrite(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", with(f.crd("Widget"), "ratio", props{Type: "number", Default: &apiextensionsv1.JSON{Raw: []byte("1.50")}}))
	f.install(set)
	f.edit("Widget", `[{"op":"add","path":"/spec/versions/0/deprecated","value":true}]`)
	f.edit("Widget", `[{"op":"remove","path":"/spec/versions/0/deprecated"}]`)
	f.proxy.Take()
	f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})
	f.wantNoWrites()
}

func TestPlanAndDryRunChangeNothing(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.wantActions(must(f.try(crdset.Plan, set))(t), actions{"widgets": crdset.Create})
	f.wantActions(f.install(set, crdset.WithDryRun()), actions{"widgets": crdset.Create})
	f.wantNoWrites()
	must(f.try(crdset.Plan, set, crdset.WithServerDryRun()))(t)
	f.install(set, crdset.WithServerDryRun())
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 2 || f.exists("Widget") {
		t.Errorf("two server dry runs made the requests %+v, and created: %v", writes, f.exists("Widget"))
	}
}

func TestServerDryRunFindsWhatOnlyAServerCan(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", with(f.crd("Widget"), "size", props{Type: "string", XValidations: apiextensionsv1.ValidationRules{{Rule: "self +"}}}))
	must(f.try(crdset.Plan, set))(t)
	_, err := f.try(crdset.Plan, set, crdset.WithServerDryRun())
	wantError(t, err, crdset.ErrBlocked, "compilation failed")
}

// The guard on a create rests on this.
func TestServerIgnoresResourceVersionOnlyWhenAnApplyCreates(t *testing.T) {
	f := newFixture(t)
	widget := f.crd("Widget")
	widget.ResourceVersion = "1"
	apply := func() error {
		_, err := f.crds.Patch(t.Context(), widget.Name, types.ApplyPatchType, must(json.Marshal(widget))(t), metav1.PatchOptions{FieldManager: "test"})
		return err
	}
	if err := apply(); err != nil {
		t.Fatal(err)
	}
	if err := apply(); !apierrors.IsConflict(err) {
		t.Errorf("the second apply gave %v, want a conflict", err)
	}
}

func TestWhatIsSentIsWhatTheFileSays(t *testing.T) {
	f := newFixture(t)
	const odd = "NEL\u0085 DEL\u007f LS\u2028 BOM\ufeff \U0001F600 <a> \\/ {{ x }}\n---\n"
	const big = "9007199254740993"
	f.install(f.all("1.0.0", with(f.crd("Widget"), "y", props{Type: "integer", Description: odd, Default: &apiextensionsv1.JSON{Raw: []byte(big)}})))
	if got := testcrd.SpecFields(f.live("Widget"), 0)["y"]; got.Description != odd || string(got.Default.Raw) != big {
		t.Errorf("got description %q and default %s", got.Description, got.Default.Raw)
	}
}

func sized(c *crd, kib int) *crd {
	return with(c, "size", props{Type: "string", Description: strings.Repeat("a", kib<<10)})
}

func TestA300KBCRDInstallsAndUpgrades(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", sized(f.crd("Widget"), 300)))
	f.wantActions(f.install(f.all("2.0.0", sized(f.crd("Widget"), 310))), actions{"widgets": crdset.Update})
	if annotations := f.live("Widget").Annotations; len(annotations) > 4 {
		t.Errorf("annotations = %.300v, want only our marks", annotations)
	}
}

func TestACRDAboveTheLimitIsNotRetried(t *testing.T) {
	for name, kib := range map[string]int{"etcd's": 1700, "gRPC's": 2400, "the request's": 3300} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			_, err := f.try(crdset.Install, f.all("1.0.0", sized(f.crd("Widget"), kib)))
			wantError(t, err, nil, fmt.Sprintf("at %d KiB it is too large for the server; pack the catalog without descriptions", kib))
			if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 1 {
				t.Errorf("%d writes, want 1", len(writes))
			}
		})
	}
}

func TestInstallOutwaitsDiscovery(t *testing.T) {
	f := newFixture(t)
	var established sync.Once
	var until time.Time
	var shown atomic.Bool
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/apis" {
			next.ServeHTTP(w, r)
			return
		}
		// Hide the group for two seconds from when the server first lists it.
		r.Header.Del("Accept-Encoding")
		r.Header.Del("If-None-Match")
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		body, name := reply.Body.Bytes(), []byte(`"`+f.group+`"`)
		if bytes.Contains(body, name) {
			established.Do(func() { until = time.Now().Add(2 * time.Second) })
			if time.Now().Before(until) {
				body = bytes.ReplaceAll(body, name, []byte(`"hidden.example.com"`))
			} else {
				shown.Store(true)
			}
		}
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		_, _ = w.Write(body)
	})
	f.install(f.all("1.0.0", f.crd("Widget")))
	if !shown.Load() {
		t.Error("Install returned before discovery listed the kind")
	}
}

func TestACRDThatServesNothingIsReadyByItsStatus(t *testing.T) {
	f := newFixture(t)
	widget := f.crd("Widget")
	widget.Spec.Versions[0].Served = false
	f.install(f.all("1.0.0", widget))
	if !apihelpers.IsCRDConditionTrue(f.live("Widget"), apiextensionsv1.Established) {
		t.Error("Install returned before the CRD was established")
	}
}

func TestTerminatingCRD(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	old := f.live("Widget").UID
	f.put("Widget", "held", fields{}, "example.com/hold")
	if err := f.crds.Delete(t.Context(), f.name("Widget"), metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	f.proxy.Take()

	_, err := f.try(crdset.Install, set, crdset.WithTimeout(shortTimeout))
	wantError(t, err, crdset.ErrNotReady, "being deleted, and waits for its objects, which finalizers may hold")
	wantError(t, err, crdset.ErrNotReady, "the server says InstanceDeletion")
	f.wantNoWrites()

	release := sync.OnceFunc(func() {
		if _, err := f.objects("Widget", "v1").Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			t.Error(err)
		}
	})
	report := f.install(set, crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventWaiting {
			release()
		}
	}))
	f.wantActions(report, actions{"widgets": crdset.Create})
	if live := f.live("Widget"); live.UID == old || live.DeletionTimestamp != nil {
		t.Errorf("the CRD was not created anew: %+v", live.ObjectMeta)
	}
}

func TestACRDDeletedAfterTheReadIsCreatedAgain(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	report := f.install(f.all("1.0.0", f.crd("Widget"), f.crd("Gadget")), crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventWritten && e.Name == f.name("Gadget") {
			if err := f.crds.Delete(t.Context(), f.name("Widget"), metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
			f.awaitWidgetUnserved()
		}
	}))
	f.wantActions(report, actions{"widgets": crdset.Create, "gadgets": crdset.Create})
	f.put("Widget", "usable", fields{})
}

func TestBadCallsMakeNoRequest(t *testing.T) {
	f := newFixture(t)
	set := f.all("", f.crd("Widget"))
	unnamed := f.resolve(must(catalog.New([]*crd{f.crd("Widget")}))(t), "*")
	for words, call := range map[string]func() (*crdset.Report, error){
		"has no name":                func() (*crdset.Report, error) { return f.try(crdset.Install, unnamed) },
		"must not be nil":            func() (*crdset.Report, error) { return f.try(crdset.Install, nil) },
		"WithConfirm has no bearing": func() (*crdset.Report, error) { return f.try(crdset.Install, set, crdset.WithConfirm(nil)) },
		"WithAdopt has no bearing":   func() (*crdset.Report, error) { return f.try(crdset.Prune, set, crdset.WithAdopt()) },
		"concurrency (0)":            func() (*crdset.Report, error) { return f.try(crdset.Install, set, crdset.WithConcurrency(0)) },
		"rate limit (-1)":            func() (*crdset.Report, error) { return f.try(crdset.Install, set, crdset.WithRateLimit(-1)) },
	} {
		if report, err := call(); report == nil || !errors.Is(err, crdset.ErrUsage) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, %v; want a report, and a usage error with %q", report, err, words)
		}
	}
	if requests := f.proxy.Take(); len(requests) > 0 {
		t.Errorf("requests were made: %+v", requests)
	}
}

package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// wantOwners compares an object's managedFields, each as "manager operation version paths".
func (f *fixture) wantOwners(kind, version, name string, want ...string) {
	f.Helper()
	var got []string
	for _, e := range must(f.objects(kind, version).Get(f.Context(), name, metav1.GetOptions{}))(f).GetManagedFields() {
		paths := strings.NewReplacer(`"`, "", "f:", "", ":{}", "").Replace(string(must(json.Marshal(e.FieldsV1))(f)))
		got = append(got, fmt.Sprint(e.Manager, " ", e.Operation, " ", strings.TrimPrefix(e.APIVersion, f.group+"/"), " ", paths))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("the managedFields of %s (-want +got):\n%s", name, diff)
	}
}

func (f *fixture) trimByHand(kind, version string) {
	f.Helper()
	patch := fmt.Appendf(nil, `{"status":{"storedVersions":[%q]}}`, version)
	must(f.crds.Patch(f.Context(), f.name(kind), types.MergePatchType, patch, metav1.PatchOptions{}, "status"))(f)
}

func TestADroppedVersionLeavesObjectsAppliableAndOwnedAsBefore(t *testing.T) {
	f := newFixture(t)
	widget := func(versions ...string) *crd {
		return with(f.crd("Widget", versions...), "shape", props{Type: "string"})
	}
	f.install(f.all("1.0.0", widget("v1")))
	f.put("Widget", "object", fields{"size": "small"})
	f.patchObject("Widget", "v1", "object", `{"spec":{"color":"red"}}`)
	second, third := f.all("2.0.0", widget("v2", "v1")), f.all("3.0.0", widget("v2"))
	f.install(second)
	f.patchObject("Widget", "v2", "object", `{"spec":{"shape":"round"}}`)
	must(f.try(crdset.Migrate, second))(t)
	f.wantOwners("Widget", "v2", "object", "editor Update v2 {spec:{color,shape}}", "user Apply v2 {spec:{size}}")

	// A client that still writes v1 brings the block back.
	f.put("Widget", "late", fields{"size": "small"})
	_, err := f.try(crdset.Install, third)
	wantError(t, err, crdset.CodeNeedsMigration, "default/late")
	f.forbidLists("widgets")
	f.refused(crdset.Plan, third, "not allowed to list")
	f.refused(crdset.Migrate, third, "not allowed to list")
	f.proxy.Intercept(nil)

	f.proxy.Take()
	must(f.try(crdset.Migrate, third))(t)
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 2 {
		t.Errorf("want a dry run and a write, of the late object; got %+v", writes)
	}
	wantFinding(t, f.install(third).CRDs[0].Findings, crdset.Warning, "editor, user wrote this version")
	f.awaitDropped("Widget", "v1")
	must(f.applyAs("user", "Widget", "v2", "late", fields{"size": "large"}))(t)
	if _, err := f.applyAs("user", "Widget", "v2", "object", fields{"color": "blue"}); !apierrors.IsConflict(err) {
		t.Errorf("taking the editor's field gave %v", err)
	}
	must(f.applyAs("user", "Widget", "v2", "object", fields{}))(t)
	f.wantSpec("Widget", "v2", "object", fields{"color": "red", "shape": "round"})
}

func TestANewerVersionKeepsItsOwnersUntilTheCatalogDropsIt(t *testing.T) {
	f := newFixture(t)
	first, next := f.all("1.0.0", f.crd("Widget", "v1", "v2")), f.all("2.0.0", f.crd("Widget"))
	f.install(first)
	must(f.applyAs("user", "Widget", "v2", "object", fields{"size": "small"}))(t)
	f.proxy.Take()
	f.wantActions(must(f.try(crdset.Migrate, first))(t), actions{"widgets": crdset.Unchanged})
	f.wantNoWrites()

	f.refused(crdset.Install, next, "then migrate with this catalog")
	must(f.try(crdset.Migrate, next))(t)
	f.install(next)
	f.wantOwners("Widget", "v1", "object", "user Apply v1 {spec:{size}}")
}

func TestMigrateMendsObjectsWhoseVersionWasDroppedAlready(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"size": "small"})

	// These are the steps of a migration that knows nothing of managedFields.
	f.install(f.all("2.0.0", f.crd("Widget", "v2", "v1")))
	f.patchObject("Widget", "v2", "object", `{}`)
	f.trimByHand("Widget", "v2")
	last := f.all("3.0.0", f.crd("Widget", "v2"))
	f.install(last, crdset.WithAllowDataLoss())
	f.awaitDropped("Widget", "v1")
	if _, err := f.applyAs("user", "Widget", "v2", "object", fields{"size": "large"}); err == nil {
		t.Skip("this server applies objects whose managedFields name a dropped version")
	}

	f.wantActions(must(f.try(crdset.Migrate, last))(t), actions{"widgets": crdset.Rewrite})
	f.wantOwners("Widget", "v2", "object", "user Apply v2 {spec:{size}}")
	must(f.applyAs("user", "Widget", "v2", "object", fields{"size": "large"}))(t)
}

func TestAFieldThatAWebhookRenamesCanStillBeApplied(t *testing.T) {
	f := newFixture(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
	defer webhook.Close()
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"size": "small"})
	must(f.applyAs("painter", "Widget", "v1", "object", fields{"color": "red"}))(t)

	both := f.crd("Widget", "v2", "v1")
	delete(testcrd.SpecFields(both, 0), "size")
	testcrd.SpecFields(both, 0)["capacity"] = props{Type: "string"}
	set := f.converted("2.0.0", both, webhook)
	f.install(set)
	must(f.try(crdset.Migrate, set))(t)
	f.wantOwners("Widget", "v2", "object", "painter Apply v2 {spec:{color}}", "user Apply v2 {spec:{size}}")

	// Nobody owns the renamed field, so its client takes it again, in either version.
	must(f.applyAs("user", "Widget", "v1", "object", fields{"size": "large"}))(t)
	f.wantSpec("Widget", "v2", "object", fields{"capacity": "large", "color": "red"})
	must(f.applyAs("user", "Widget", "v2", "object", fields{"capacity": "huge"}))(t)
}

func TestMigrateJudgesAFieldThatNoServedVersionShowsByItsOwners(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "plain", fields{"size": "small"})
	f.put("Widget", "colored", fields{"color": "red"})
	widget := f.crd("Widget", "v2", "v1")
	delete(testcrd.SpecFields(widget, 0), "color")
	widget.Spec.Versions[1].Served = false
	set := f.all("2.0.0", widget)
	f.install(set, crdset.WithAllowDataLoss())

	f.refused(crdset.Migrate, set, "Widget default/colored would lose data; serve v1 again")
	widget.Spec.Versions[1].Served = true
	f.install(f.all("2.1.0", widget))
	f.wantSpec("Widget", "v1", "colored", fields{"color": "red"})
	f.patchObject("Widget", "v1", "colored", `{"spec":{"color":null,"size":"large"}}`)

	// Nobody owns the field now, so it does not matter that it cannot be seen.
	widget.Spec.Versions[1].Served = false
	set = f.all("2.2.0", widget)
	f.install(set)
	must(f.try(crdset.Migrate, set))(t)
	f.wantStored("Widget", "v2")
}

func TestMigrateNamesEveryObjectThatItCannotRewriteAndGoesOn(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Gadget"), f.crd("Widget")))
	const objects = 24
	for i := range objects {
		f.put("Gadget", fmt.Sprintf("%s-%d", []string{"good", "bad"}[i%2], i), fields{"size": "small"})
	}
	set := f.all("2.0.0", f.crd("Gadget", "v2", "v1"), f.crd("Widget", "v2", "v1"))
	f.install(set)
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/bad-") {
			testproxy.Fail(w, http.StatusForbidden, "admission webhook denied the request")
		} else {
			next.ServeHTTP(w, r)
		}
	})
	report, err := f.try(crdset.Migrate, set)
	wantError(t, err, nil, "12 of the objects could not be rewritten")
	gadgets := f.result(report, "Gadget")
	for i := 1; i < objects; i += 2 {
		wantFinding(t, gadgets.Findings, crdset.Warning, fmt.Sprintf("rewriting default/bad-%d: ", i))
		f.wantOwners("Gadget", "v2", fmt.Sprint("good-", i-1), "user Apply v2 {spec:{size}}")
	}
	f.wantStored("Gadget", "v1", "v2")
	f.wantStored("Widget", "v2")

	f.proxy.Intercept(nil)
	f.proxy.Take()
	must(f.try(crdset.Migrate, set))(t)
	f.wantStored("Gadget", "v2")
	for _, write := range testproxy.Writes(f.proxy.Take()) {
		if strings.Contains(write.Path, "/good-") {
			t.Errorf("%s was patched again", write.Path)
		}
	}
}

func TestMigrateReportsTheTimeOfItsRewrites(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{"size": "small"})
	set := f.all("2.0.0", f.crd("Widget", "v2", "v1"))
	f.install(set)
	const slow = 300 * time.Millisecond
	var refused atomic.Bool
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/object") || refused.Swap(true) {
			next.ServeHTTP(w, r)
			return
		}
		time.Sleep(slow)
		w.Header().Set("Retry-After", "1")
		testproxy.Fail(w, http.StatusServiceUnavailable, "busy")
	})
	if timings := must(f.try(crdset.Migrate, set))(t).CRDs[0].Timings; timings.Server < slow || timings.Backoff < time.Second {
		t.Errorf("timings = %+v", timings)
	}
}

func TestMigrateWithNothingToDoIsCheap(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", append(f.many(10), f.crd("Widget", "v2", "v1"))...)
	f.install(set)
	f.proxy.Take()
	report := must(f.try(crdset.Migrate, set))(t)
	// The list of CRDs, and the CRD and the objects of the one kind that has an old version.
	if requests := f.proxy.Take(); len(requests) != 3 || report.Count(crdset.Unchanged) != 11 || f.result(report, "Widget").Timings.Waited != 0 {
		t.Errorf("got %+v after the requests %+v", report, requests)
	}
}

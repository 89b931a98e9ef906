package integration_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// renameSize is a conversion webhook: v1's spec.size is v2's spec.capacity.
func renameSize(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		from, to := "size", "capacity"
		if object.SetAPIVersion(review.Request.DesiredAPIVersion); object.GroupVersionKind().Version == "v1" {
			from, to = to, from
		}
		if spec, ok := object.Object["spec"].(fields); ok && spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: object})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func (f *fixture) wantStored(kind string, want ...string) {
	f.Helper()
	if got := f.live(kind).Status.StoredVersions; !slices.Equal(got, want) {
		f.Errorf("storedVersions = %v, want %v", got, want)
	}
}

func TestMigrateThroughAConversionWebhook(t *testing.T) {
	f := newFixture(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(renameSize))
	defer webhook.Close()
	const objects = 50 // more than a first page
	f.install(f.all("1.0.0", f.crd("Widget")))
	for i := range objects {
		f.put("Widget", fmt.Sprint("w", i), fields{"size": fmt.Sprint(i)})
	}

	both := withWebhook(f.crd("Widget", "v2", "v1"))
	both.Spec.Conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: &webhook.URL}
	delete(testcrd.SpecFields(both, 0), "size")
	testcrd.SpecFields(both, 0)["capacity"] = props{Type: "string"}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	set := must(f.catalog("2.0.0", []*crd{both}).Resolve(catalog.Selection{Include: []string{"*"}, Overrides: catalog.Overrides{CABundle: ca}}))(t)
	f.install(set)
	onlyV2 := f.all("3.0.0", with(without(f.crd("Widget", "v2"), "size"), "capacity", props{Type: "string"}))
	f.refused(crdset.Install, onlyV2, "migrate")

	f.wantActions(must(f.try(crdset.Migrate, set, crdset.WithDryRun()))(t), actions{"widgets": crdset.Rewrite})
	f.wantNoWrites()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var writes atomic.Int32
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if writes.Add(1) == 20 {
			cancel()
		}
		next.ServeHTTP(w, r)
	})
	_, err := crdset.Migrate(ctx, f.proxy.Config, set, shortPauses)
	wantError(t, err, context.Canceled, "")
	f.wantStored("Widget", "v1", "v2")

	// Other writers change one object and delete another after the page was listed.
	f.beforeFirstWrite(func() {
		f.put("Widget", "w1", fields{"size": "changed"})
		if err := f.objects("Widget", "v1").Delete(t.Context(), "w0", metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
	})
	must(f.try(crdset.Migrate, set, crdset.WithRateLimit(1000)))(t)
	f.wantStored("Widget", "v2")
	f.wantActions(must(f.try(crdset.Migrate, set))(t), actions{"widgets": crdset.Unchanged})

	// With v1 and the webhook gone, an object still stored as v1 could not be read.
	f.install(onlyV2)
	webhook.Close()
	f.wantSpec("Widget", "v2", "w1", fields{"capacity": "changed"})
	for i := 2; i < objects; i++ {
		f.wantSpec("Widget", "v2", fmt.Sprint("w", i), fields{"capacity": fmt.Sprint(i)})
	}
}

func TestMigrateTrimsOnlyWhenItIsSafe(t *testing.T) {
	start := func(t *testing.T, next func(*crd)) (*fixture, *catalog.Set) {
		f := newFixture(t)
		f.install(f.all("1.0.0", f.crd("Widget")))
		f.put("Widget", "object", fields{"size": "large"})
		widget := f.crd("Widget", "v2", "v1")
		next(widget)
		set := f.all("2.0.0", widget)
		f.install(set, crdset.WithAllowDataLoss())
		t.Cleanup(func() {
			if live := must(f.crds.Get(context.WithoutCancel(t.Context()), widget.Name, metav1.GetOptions{}))(t); len(live.Status.StoredVersions) != 2 {
				t.Errorf("storedVersions was trimmed to %v", live.Status.StoredVersions)
			}
		})
		return f, set
	}
	for _, code := range []int32{http.StatusUnprocessableEntity, http.StatusNotFound} {
		t.Run(fmt.Sprint("an object gets ", code), func(t *testing.T) {
			f, set := start(t, func(*crd) {})
			f.onWrites(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { testproxy.Fail(w, code, "refused") })
			_, err := f.try(crdset.Migrate, set)
			wantError(t, err, nil, "rewriting default/object: refused")
		})
	}
	t.Run("the storage version moves meanwhile", func(t *testing.T) {
		f, set := start(t, func(*crd) {})
		f.beforeFirstWrite(func() {
			f.edit("Widget", `[{"op":"replace","path":"/spec/versions/0/storage","value":false},{"op":"replace","path":"/spec/versions/1/storage","value":true}]`)
		})
		_, err := f.try(crdset.Migrate, set)
		wantError(t, err, nil, "the CRD changed while its objects were rewritten")
	})
	t.Run("the rewrite would prune a field", func(t *testing.T) {
		f, set := start(t, func(c *crd) { delete(testcrd.SpecFields(c, 0), "size") })
		f.refused(crdset.Migrate, set, "would lose data")
	})
}

func TestMigrateStopsBeforeAMutatingWebhookChangesAnObject(t *testing.T) {
	f := newKubeFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "plain", fields{"size": "small"})
	f.put("Widget", "red", fields{"size": "small", "color": "red"})
	widget := f.crd("Widget", "v2", "v1")
	testcrd.SpecFields(widget, 0)["mode"] = props{Type: "string", Default: literal(`"auto"`)} // the server's own default is no webhook's doing
	set := f.all("2.0.0", widget)
	f.install(set, crdset.WithAllowDataLoss())

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			if review.Request.Name == "red" {
				review.Response.PatchType, review.Response.Patch = ptr.To(admissionv1.PatchTypeJSONPatch), []byte(`[{"op": "remove", "path": "/spec/color"}]`)
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	defer server.Close()
	must(kubernetes.NewForConfigOrDie(f.admin).AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.group},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: f.group, AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone), TimeoutSeconds: ptr.To(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{f.group}, APIVersions: []string{"*"}, Resources: []string{"*"}},
			}},
		}},
	}, metav1.CreateOptions{}))(t)
	testcluster.Eventually(t, "a dry run to meet the webhook", func() bool {
		object, err := f.objects("Widget", "v2").Patch(t.Context(), "red", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && !strings.Contains(fmt.Sprint(object.Object["spec"]), "red")
	})

	_, err := f.try(crdset.Migrate, set)
	wantError(t, err, crdset.CodeDataLoss, "1 of the objects could not be rewritten")
	wantError(t, err, nil, "default/red: a mutating webhook or policy would change its spec.color")
	f.wantSpec("Widget", "v1", "red", fields{"size": "small", "color": "red"})
	f.wantStored("Widget", "v1", "v2")
}

func TestMigrateWaitsWhileKubernetesOwnMigratorHasTheCRD(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{})
	set := f.all("2.0.0", f.crd("Widget", "v2", "v1"))
	f.install(set)
	migrating := func(status apiextensionsv1.ConditionStatus) {
		live := f.live("Widget")
		apihelpers.SetCRDCondition(live, apiextensionsv1.CustomResourceDefinitionCondition{Type: "StorageMigrating", Status: status})
		must(f.crds.UpdateStatus(t.Context(), live, metav1.UpdateOptions{}))(t)
	}
	migrating(apiextensionsv1.ConditionTrue)
	f.proxy.Take()
	waited := false
	must(f.try(crdset.Migrate, set, crdset.WithProgress(func(e crdset.Event) {
		if strings.Contains(e.Message, "own storage version migrator") {
			f.wantNoWrites()
			waited = true
			migrating(apiextensionsv1.ConditionFalse)
		}
	})))(t)
	if f.wantStored("Widget", "v2"); !waited {
		t.Error("it did not wait")
	}
}

func TestADropWaitsForTheOwnerReferencesAndHelmReleasesThatNameTheVersion(t *testing.T) {
	f := newKubeFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	chart := func(version string) map[string][]byte {
		return map[string][]byte{"templates/widget.yaml": fmt.Appendf(nil, "{apiVersion: %s/%s, kind: Widget, metadata: {name: owner}, spec: {size: %[2]s}}", f.group, version)}
	}
	f.helm(chart("v1"), "install", f.group)
	owner := must(f.objects("Widget", "v1").Get(t.Context(), "owner", metav1.GetOptions{}))(t)
	secrets := kubernetes.NewForConfigOrDie(f.admin).CoreV1().Secrets("default")
	must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: f.group, OwnerReferences: []metav1.OwnerReference{{APIVersion: f.group + "/v1", Kind: "Widget", Name: "owner", UID: owner.GetUID()}},
	}}, metav1.CreateOptions{}))(t)
	second, third := f.all("2.0.0", f.crd("Widget", "v2", "v1")), f.all("3.0.0", f.crd("Widget", "v2"))
	f.install(second)
	wantFinding(t, must(f.try(crdset.Migrate, second))(t).CRDs[0].Findings, crdset.Info, "written by helm")

	findings := f.refused(crdset.Install, third, "the ownerReferences of Secret default/"+f.group).CRDs[0].Findings
	wantFinding(t, findings, crdset.Blocking, "the Helm release default/"+f.group)
	f.helm(chart("v2"), "upgrade", f.group)
	must(f.try(crdset.Migrate, third))(t)
	f.install(third)
	if got := must(secrets.Get(t.Context(), f.group, metav1.GetOptions{}))(t).OwnerReferences[0].APIVersion; got != f.group+"/v2" {
		t.Errorf("the owner is named as %s", got)
	}
}

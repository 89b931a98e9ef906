package integration_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func (f *fixture) onCRDs(verbs string, kinds ...string) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: strings.Fields(verbs)}
	for _, kind := range kinds {
		rule.ResourceNames = append(rule.ResourceNames, f.name(kind))
	}
	return rule
}

func (f *fixture) onObjects(verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{f.group}, Resources: []string{"*"}, Verbs: strings.Fields(verbs)}
}

// become makes crdset run as a new user with these rights.
func (f *fixture) become(rules ...rbacv1.PolicyRule) {
	f.proxy = testproxy.New(f, testcluster.Identity(f, f.admin, rules...))
}

func TestEverythingWorksUnderResourceNames(t *testing.T) {
	f := newKubeFixture(t)
	write := f.onCRDs("get create patch", "Widget", "Gadget")
	f.become(write)
	report := f.install(f.all("1.0.0", f.crd("Widget"), f.crd("Gadget")))
	wantFinding(t, report.Findings, crdset.Info, "not allowed to list CRDs")
	f.put("Widget", "object", fields{"size": "large"})

	set := f.all("2.0.0", f.crd("Widget", "v2", "v1"), f.crd("Gadget"))
	f.become(write, f.onObjects("watch"))
	f.install(set)
	lossy := f.all("3.0.0", f.crd("Widget", "v2", "v1"), without(f.crd("Gadget"), "color"))
	f.refused(crdset.Install, lossy, "not allowed to list gadgets."+f.group)

	status := f.onCRDs("patch", "Widget")
	status.Resources = []string{"customresourcedefinitions/status"}
	f.become(write, status, f.onCRDs("delete", "Gadget"), f.onObjects("list watch patch"), mayListUsers())
	f.install(lossy)
	must(f.try(crdset.Migrate, f.resolve(lossy.Catalog())))(t) // with nothing selected, too
	f.wantStored("Widget", "v2")

	cat := f.catalog("3.0.0", []*crd{f.crd("Widget"), f.crd("Gadget"), f.crd("Secret")}, requires("Secret", "Gadget"))
	if selection, report, err := crdset.Export(t.Context(), f.proxy.Config, cat); err != nil || len(selection.Include) != 2 || len(report.Findings) != 0 {
		t.Errorf("Export gave %+v, %+v, %v", selection, report, err)
	}
	f.foreign(f.crd("Secret")) // only discovery shows it
	f.refused(crdset.Prune, f.resolve(cat, "Widget"), f.name("Secret")+" stays and requires it")
	report = must(f.try(crdset.Prune, f.all("3.0.0", f.crd("Widget"))))(t)
	f.wantActions(report, actions{"gadgets": crdset.Delete})
}

func TestA403NamesTheVerbAndTheCRDAndIsNotRetried(t *testing.T) {
	f := newKubeFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.become(f.onCRDs("get create patch", "Other"))
	f.refused(crdset.Install, set, "not allowed to get the CRD "+f.name("Widget"))

	f.become(f.onCRDs("get patch", "Widget"))
	_, err := f.try(crdset.Install, set)
	wantError(t, err, nil, "not allowed to create and patch the CRD "+f.name("Widget"))
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 1 || !apierrors.IsForbidden(err) {
		t.Errorf("%d writes, and the error %v", len(writes), err)
	}
}

func TestVerifyNeedsOnlyReadAccess(t *testing.T) {
	f := newKubeFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	f.become(f.onCRDs("get", "Widget"))
	must(f.try(crdset.Verify, set))(t)
	_, err := f.try(crdset.Verify, f.all("2.0.0", without(f.crd("Widget"), "color")))
	wantError(t, err, crdset.ErrDrift, "spec.color")
}

func TestAdmissionsMessageReachesTheUserWithNoRetry(t *testing.T) {
	f := newKubeFixture(t)
	const message = "CRDs need a ticket"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Code: http.StatusForbidden, Message: message}}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	defer server.Close()
	must(kubernetes.NewForConfigOrDie(f.admin).AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.group},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: f.group, AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone), TimeoutSeconds: ptr.To(int32(30)),
			ClientConfig:   registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"crdset.io/owner": f.group}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{"apiextensions.k8s.io"}, APIVersions: []string{"*"}, Resources: []string{"*"}},
			}},
		}},
	}, metav1.CreateOptions{}))(t)
	set := f.all("1.0.0", f.crd("Widget"))
	testcluster.Eventually(t, "a dry run to meet the webhook", func() bool {
		_, err := f.try(crdset.Plan, set, crdset.WithServerDryRun())
		return err != nil && strings.Contains(err.Error(), message)
	})
	f.proxy.Take()
	_, err := f.try(crdset.Install, set)
	wantError(t, err, nil, message)
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) != 1 || strings.Contains(err.Error(), "render rbac") {
		t.Errorf("%d writes, and the error %v", len(writes), err)
	}
}

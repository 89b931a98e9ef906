package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestARequiredVersionMustBeServed(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.crd("Widget", "v1beta1"))
	set := f.all("1.0.0", f.crd("Widget", "v1beta1", "v1"))
	using := func(version string) crdset.Option {
		return crdset.WithRequiredKinds(schema.GroupVersionKind{Group: f.group, Version: version, Kind: "Widget"}, corev1.SchemeGroupVersion.WithKind("Pod"))
	}
	_, err := f.try(crdset.Install, set, using("v1"))
	wantError(t, err, crdset.CodeExternal, "does not serve this version); upgrade it there, or adopt it")

	f.install(set, using("v1"), crdset.WithAdopt())
	f.put("Widget", "usable", fields{})
	f.refused(crdset.Install, set, "Widget v2 is to be used, and the catalog does not serve that version", using("v2"))
}

// aggregate puts an aggregated API on loopback in charge of the fixture's group, with one kind.
func (f *fixture) aggregate(kind string) (remove func()) {
	f.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/"+f.group+"/v1" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: f.group + "/v1",
			APIResources: []metav1.APIResource{{
				Name: "widgets", SingularName: "widget", Namespaced: true, Kind: kind,
				Verbs: []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
			}},
		})
	}))
	f.Cleanup(server.Close)
	service := must(kubernetes.NewForConfigOrDie(f.admin).CoreV1().Services("default").Create(f.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "aggregated-"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{}))(f)
	address, _ := server.Listener.Addr().(*net.TCPAddr)
	apiServices := dynamic.NewForConfigOrDie(f.admin).Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	must(apiServices.Create(f.Context(), &unstructured.Unstructured{Object: fields{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": fields{"name": "v1." + f.group},
		"spec": fields{
			"group": f.group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100, "insecureSkipTLSVerify": true,
			"service": fields{"namespace": "default", "name": service.Name, "port": address.Port},
		},
	}}, metav1.CreateOptions{}))(f)
	remove = func() {
		_ = apiServices.Delete(context.WithoutCancel(f.Context()), "v1."+f.group, metav1.DeleteOptions{})
	}
	f.Cleanup(remove)
	checker := discovery.NewChecker(clientdiscovery.NewDiscoveryClientForConfigOrDie(f.admin))
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	if err := checker.Wait(ctx, schema.GroupVersionKind{Group: f.group, Version: "v1", Kind: kind}); err != nil {
		f.Fatal(err)
	}
	return remove
}

func TestAnAPIServiceThatHidesACRDIsNamed(t *testing.T) {
	t.Parallel()
	// The shared server routes to a Service's endpoints, which cannot be on loopback.
	f := fixtureOn(t, testcluster.FreshKube(t, "--enable-aggregator-routing=false"))
	remove := f.aggregate("Widget")
	// Discovery lists the aggregated API's Widget, and no Gadget.
	set := f.all("1.0.0", f.crd("Widget"), f.crd("Gadget"))
	report, _ := f.try(crdset.Install, set)
	for _, kind := range []string{"Widget", "Gadget"} {
		wantError(t, f.result(report, kind).Err, crdset.ErrNotReady, "run `kubectl delete apiservice v1."+f.group+"`")
	}
	_, err := f.try(crdset.Verify, set)
	wantError(t, err, crdset.ErrDrift, "aggregated API")

	admin := f.proxy
	f.become(f.onCRDs("get create patch", "Widget"))
	_, err = f.try(crdset.Install, f.all("1.0.0", f.crd("Widget")))
	wantError(t, err, crdset.ErrNotReady, "an APIService may send its requests")

	f.proxy = admin
	remove()
	testcluster.Eventually(t, "the CRDs to be served", func() bool {
		_, err := f.try(crdset.Install, set)
		return err == nil
	})
	f.put("Widget", "usable", fields{})
}

func TestAFieldThatTheServerDropsIsNamedAndRestored(t *testing.T) {
	f := newFixture(t)
	f.skipBefore(31, "selectableFields")
	widget := f.crd("Widget")
	widget.Spec.Versions[0].SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".spec.size"}}
	// The field never reaches storage, as on a server whose feature gate is off.
	drop := func(text string) {
		f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			body, _ := io.ReadAll(r.Body)
			body = bytes.ReplaceAll(body, []byte(text), nil)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			next.ServeHTTP(w, r)
		})
	}
	drop(`"selectableFields":[{"jsonPath":".spec.size"}],`)
	set := f.all("1.0.0", widget)
	for range 2 { // objects lose nothing by it, so the kind can be used
		wantFinding(t, f.install(set).CRDs[0].Findings, crdset.Warning, "the server did not store selectableFields as sent")
	}
	_, err := f.try(crdset.Verify, set)
	wantError(t, err, crdset.ErrDrift, "the server did not store selectableFields as sent")

	f.proxy.Intercept(nil)
	if report := f.install(set); len(report.CRDs[0].Findings) > 0 || len(f.live("Widget").Spec.Versions[0].SelectableFields) != 1 {
		t.Errorf("it was not restored: %+v", report.CRDs)
	}
	f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})

	drop(`"added":{"type":"string"},`)
	set = f.all("2.0.0", with(widget, "added", props{Type: "string"}))
	for _, op := range []operation{crdset.Install, crdset.Install, crdset.Verify} {
		_, err := f.try(op, set)
		wantError(t, err, crdset.CodeLacks, "spec.added")
	}
}

func TestAFirstInstallWarnsOfVersionsThatLoseEachOthersFields(t *testing.T) {
	f := newFixture(t)
	widget := f.crd("Widget", "v2", "v1")
	delete(testcrd.SpecFields(widget, 1), "color")
	wantFinding(t, f.install(f.all("1.0.0", widget)).CRDs[0].Findings, crdset.Warning, "spec.color")
}

func TestAPartialInstallWritesAllThatIsNotBlocked(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Base"), f.crd("Other")))
	f.put("Base", "object", fields{"color": "red"})
	f.foreign(without(f.crd("Theirs"), "color"))
	crds := []*crd{without(f.crd("Base"), "color"), f.crd("App"), with(f.crd("Other"), "added", props{Type: "string"}), f.crd("Theirs")}
	set := f.resolve(f.catalog("2.0.0", crds, requires("App", "Base")), "*")
	f.refused(crdset.Install, set, "would lose data")

	report, err := f.try(crdset.Install, set, crdset.WithPartialInstall())
	wantError(t, err, crdset.ErrBlocked, "would lose data")
	for kind, want := range map[string]string{
		"Base": "blocked skipped true", "App": "blocked skipped false", "Other": "update done true", "Theirs": "blocked skipped false",
	} {
		result := f.result(report, kind)
		if got := fmt.Sprint(result.Action, " ", result.Status, " ", result.Ready); got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
	if f.exists("App") {
		t.Error("a CRD was installed without the one that it requires")
	}
}

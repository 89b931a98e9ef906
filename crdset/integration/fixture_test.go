package integration_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// shortTimeout is for a run that must reach its timeout. That also bounds each request, so it has
// to outlast a busy machine's stalls.
const shortTimeout = 10 * time.Second

// shortPauses keeps tests of retries quick.
func shortPauses(o *run.Options) { o.Limits.MaxBackoff = 200 * time.Millisecond }

// longPauses gives a server that forbids everything 20 seconds to start, and not 4.
func longPauses(o *run.Options) { o.Limits.MaxBackoff = 10 * time.Second }

type (
	crd     = apiextensionsv1.CustomResourceDefinition
	props   = apiextensionsv1.JSONSchemaProps
	actions = map[string]crdset.Action
	fields  = map[string]any
)

// fixture is one test's corner of a server: an API group, and a catalog of the same name.
type fixture struct {
	*testing.T
	group string
	admin *rest.Config
	crds  apiextensionsclient.CustomResourceDefinitionInterface
	// proxy carries what crdset sends. The fixture's own requests go past it.
	proxy *testproxy.Proxy
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, testcluster.Shared(t))
}

func newKubeFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, testcluster.SharedKube(t))
}

func fixtureOn(t *testing.T, config *rest.Config) *fixture {
	t.Helper()
	admin := testcluster.Unthrottled(config)
	admin.WarningHandler = rest.NoWarnings{}
	return &fixture{t, testcluster.Group(), admin, apiextensionsclient.NewForConfigOrDie(admin).CustomResourceDefinitions(), testproxy.New(t, config)}
}

// must returns a function that fails the test on an error, as in must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (f *fixture) crd(kind string, versions ...string) *crd {
	return testcrd.New(f.group, kind, versions...)
}

func (f *fixture) name(kind string) string { return f.crd(kind).Name }

// many returns CRDs of the kinds K0, K1 and so on.
func (f *fixture) many(n int) (crds []*crd) {
	for i := range n {
		crds = append(crds, f.crd(fmt.Sprint("K", i)))
	}
	return crds
}

func (f *fixture) catalog(version string, crds []*crd, opts ...catalog.Option) *catalog.Catalog {
	f.Helper()
	return must(catalog.New(crds, append([]catalog.Option{catalog.WithName(f.group), catalog.WithVersion(version)}, opts...)...))(f)
}

func (f *fixture) resolve(cat *catalog.Catalog, terms ...string) *catalog.Set {
	f.Helper()
	return must(cat.Resolve(catalog.Selection{Include: terms}))(f)
}

// all selects every one of these CRDs.
func (f *fixture) all(version string, crds ...*crd) *catalog.Set {
	f.Helper()
	return f.resolve(f.catalog(version, crds), "*")
}

func requires(from, to string) catalog.Option {
	return catalog.WithDependencies(catalog.Dependency{From: []string{from}, Requires: []string{to}})
}

func recommends(from, to string) catalog.Option {
	return catalog.WithDependencies(catalog.Dependency{From: []string{from}, Recommends: []string{to}})
}

type operation func(context.Context, *rest.Config, *catalog.Set, ...crdset.Option) (*crdset.Report, error)

func (f *fixture) try(op operation, set *catalog.Set, opts ...crdset.Option) (*crdset.Report, error) {
	f.Helper()
	f.awaitCache()
	return op(f.Context(), f.proxy.Config, set, append([]crdset.Option{shortPauses}, opts...)...)
}

func (f *fixture) install(set *catalog.Set, opts ...crdset.Option) *crdset.Report {
	f.Helper()
	return must(f.try(crdset.Install, set, opts...))(f)
}

// refused runs an operation that must be blocked with these words, and write nothing.
func (f *fixture) refused(op operation, set *catalog.Set, words string, opts ...crdset.Option) *crdset.Report {
	f.Helper()
	f.proxy.Take()
	report, err := f.try(op, set, opts...)
	wantError(f, err, crdset.ErrBlocked, words)
	f.wantNoWrites()
	return report
}

// awaitCache waits for the server's cache to have what the test has written. Install reads that cache.
func (f *fixture) awaitCache() {
	f.Helper()
	revisions := func(resourceVersion string) map[string]string {
		client := metadata.NewForConfigOrDie(f.admin).Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
		found := map[string]string{}
		for _, item := range must(client.List(f.Context(), metav1.ListOptions{ResourceVersion: resourceVersion}))(f).Items {
			if strings.HasSuffix(item.Name, "."+f.group) {
				found[item.Name] = item.ResourceVersion
			}
		}
		return found
	}
	testcluster.Eventually(f, "the cache", func() bool { return cmp.Equal(revisions(""), revisions("0")) })
}

func (f *fixture) wantNoWrites() {
	f.Helper()
	if writes := testproxy.Writes(f.proxy.Take()); len(writes) > 0 {
		f.Errorf("want no write, got %+v", writes)
	}
}

// short is a CRD's name without its group, or a request's path without all but that.
func (f *fixture) short(name string) string { return strings.TrimSuffix(path.Base(name), "."+f.group) }

func (f *fixture) wantActions(report *crdset.Report, want actions) {
	f.Helper()
	got := actions{}
	for _, result := range report.CRDs {
		got[f.short(result.Name)] = result.Action
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("actions (-want +got):\n%s\n%s", diff, must(json.MarshalIndent(report, "", " "))(f))
	}
}

func (f *fixture) result(report *crdset.Report, kind string) crdset.Result {
	f.Helper()
	for _, result := range report.CRDs {
		if result.Name == f.name(kind) {
			return result
		}
	}
	f.Fatalf("the report has no %s: %+v", kind, report)
	return crdset.Result{}
}

func wantFinding(t testing.TB, findings []crdset.Finding, severity crdset.Severity, words string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f crdset.Finding) bool { return f.Severity == severity && strings.Contains(f.String(), words) }) {
		t.Errorf("want a %s finding with %q, got %+v", severity, words, findings)
	}
}

func wantQuiet(t testing.TB, findings []crdset.Finding) {
	t.Helper()
	if slices.ContainsFunc(findings, func(f crdset.Finding) bool { return f.Severity != crdset.Info }) {
		t.Errorf("want no warning, got %+v", findings)
	}
}

// wantError checks the error's words and, unless it is nil, its target.
func wantError(t testing.TB, err, target error, words string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v; want %v with %q", err, target, words)
	}
}

func (f *fixture) live(kind string) *crd {
	f.Helper()
	return must(f.crds.Get(f.Context(), f.name(kind), metav1.GetOptions{}))(f)
}

func (f *fixture) exists(kind string) bool {
	f.Helper()
	_, err := f.crds.Get(f.Context(), f.name(kind), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		f.Fatal(err)
	}
	return err == nil
}

// foreign creates a CRD as another tool would, and waits until it can be used.
func (f *fixture) foreign(c *crd) {
	f.Helper()
	must(f.crds.Create(f.Context(), c, metav1.CreateOptions{FieldManager: "other-tool"}))(f)
	checker := discovery.NewChecker(clientdiscovery.NewDiscoveryClientForConfigOrDie(f.admin))
	if err := checker.Wait(f.Context(), schema.GroupVersionKind{Group: c.Spec.Group, Version: c.Spec.Versions[0].Name, Kind: c.Spec.Names.Kind}); err != nil {
		f.Fatal(err)
	}
}

// edit changes a live CRD as a person would, with a JSON patch if it starts with "[" and else a merge patch.
func (f *fixture) edit(kind, patch string) {
	f.Helper()
	patchType := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		patchType = types.JSONPatchType
	}
	must(f.crds.Patch(f.Context(), f.name(kind), patchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-edit"}))(f)
}

func (f *fixture) objects(kind, version string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: f.group, Version: version, Resource: f.short(f.name(kind))}
	return dynamic.NewForConfigOrDie(f.admin).Resource(resource).Namespace("default")
}

func (f *fixture) put(kind, name string, spec fields, finalizers ...string) {
	f.Helper()
	object := &unstructured.Unstructured{Object: fields{"apiVersion": f.group + "/v1", "kind": kind, "spec": spec}}
	object.SetName(name)
	object.SetFinalizers(finalizers)
	must(f.objects(kind, "v1").Apply(f.Context(), name, object, metav1.ApplyOptions{FieldManager: "user", Force: true}))(f)
}

func (f *fixture) wantSpec(kind, version, name string, want fields) {
	f.Helper()
	got := must(f.objects(kind, version).Get(f.Context(), name, metav1.GetOptions{}))(f)
	if diff := cmp.Diff(want, got.Object["spec"]); diff != "" {
		f.Errorf("the spec of %s (-want +got):\n%s", name, diff)
	}
}

// onWrites intercepts the requests that are not reads.
func (f *fixture) onWrites(intercept testproxy.Interceptor) {
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") {
			next.ServeHTTP(w, r)
		} else {
			intercept(w, r, next)
		}
	})
}

// relay sends on a reply that an interceptor held back.
func relay(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// beforeFirstWrite lets the test slip a change in between the plan and the write.
func (f *fixture) beforeFirstWrite(change func()) {
	change = sync.OnceFunc(change)
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		change()
		next.ServeHTTP(w, r)
	})
}

// withWebhook gives a CRD a conversion webhook whose Service does not exist.
func withWebhook(c *crd) *crd {
	c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "webhook"}},
		},
	}
	return c
}

func without(c *crd, field string) *crd {
	for version := range c.Spec.Versions {
		delete(testcrd.SpecFields(c, version), field)
	}
	return c
}

func with(c *crd, field string, schema props) *crd {
	for version := range c.Spec.Versions {
		testcrd.SpecFields(c, version)[field] = schema
	}
	return c
}

func newCA(t testing.TB) []byte {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	return must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{CommonName: "test"}, key))(t)))(t)
}

// injectCA does what cert-manager's injector does.
func injectCA(t *testing.T, crds apiextensionsclient.CustomResourceDefinitionInterface, name string, ca []byte) {
	t.Helper()
	patch := fmt.Sprintf(`{"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":%s}}}}}`, must(json.Marshal(ca))(t))
	must(crds.Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "cainjector"}))(t)
}

// awaitNames waits for discovery to list a kind under the names that its CRD has now.
func (f *fixture) awaitNames(kind string) {
	f.Helper()
	names := f.live(kind).Spec.Names
	checker := discovery.NewChecker(clientdiscovery.NewDiscoveryClientForConfigOrDie(f.admin))
	testcluster.Eventually(f, "discovery to have the names of "+kind, func() bool {
		got := checker.Check(f.Context(), schema.GroupVersionKind{Group: f.group, Version: "v1", Kind: kind})[0]
		return got.State == discovery.Present && got.Resource.SingularName == names.Singular &&
			slices.Equal(got.Resource.ShortNames, names.ShortNames) && slices.Equal(got.Resource.Categories, names.Categories)
	})
}

func (f *fixture) awaitWidgetUnserved() {
	f.Helper()
	checker := discovery.NewChecker(clientdiscovery.NewDiscoveryClientForConfigOrDie(f.admin))
	testcluster.Eventually(f, "Widget to leave discovery", func() bool {
		return checker.Check(f.Context(), schema.GroupVersionKind{Group: f.group, Version: "v1", Kind: "Widget"})[0].State == discovery.Absent
	})
}

func validations(rule string) apiextensionsv1.ValidationRules {
	return apiextensionsv1.ValidationRules{{Rule: rule}}
}

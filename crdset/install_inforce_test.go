package crdset_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/published"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// padded returns the CRD with about 400 KB of fields, which takes a server a while to take up.
func padded(c *crd) *crd {
	for i := range 50 {
		pad := props{Type: "object", Properties: map[string]props{}}
		for j := range 42 {
			pad.Properties[fmt.Sprint("p", j)] = props{Type: "string", Description: strings.Repeat("x", 150)}
		}
		with(c, fmt.Sprint("pad", i), pad)
	}
	return c
}

// keeps writes a field of the Widget "object", and reports whether the server kept it.
func (f *fixture) keeps(field string) bool {
	f.Helper()
	patch := fmt.Appendf(nil, `{"spec": {%q: "kept"}}`, field)
	object := must(f.objects("Widget", "v1").Patch(f.Context(), "object", types.MergePatchType, patch, metav1.PatchOptions{}))(f)
	_, found, _ := unstructured.NestedString(object.Object, "spec", field)
	return found
}

func TestANewFieldThatIsWrittenAtOnceIsKept(t *testing.T) {
	f := newKubeFixture(t)
	rounds := 4
	if os.Getenv("CRDSET_TEST_SOAK") != "" {
		rounds = 200
	}
	widget := padded(f.crd("Widget"))
	f.install(f.all("1.0.0", widget))
	f.put("Widget", "object", fields{})
	for round := 1; round <= rounds; round++ {
		field := fmt.Sprint("new", round)
		report := must(crdset.Install(t.Context(), f.admin, f.all(fmt.Sprintf("1.%d.0", round), with(widget, field, props{Type: "string"}))))(t)
		if !f.keeps(field) {
			t.Errorf("round %d: the new field was pruned", round)
		}
		if findings := report.CRDs[0].Findings; findings[0].Severity != crdset.Info {
			t.Fatalf("round %d: %+v", round, findings)
		}
	}
}

func TestInstallAndVerifyOutwaitThePublishedSchema(t *testing.T) {
	f := newKubeFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	old := f.awaitPublished(f.live("Widget"))
	set := f.all("2.0.0", with(f.crd("Widget"), "added", props{Type: "string"}))
	for i, op := range []operation{crdset.Install, crdset.Install, crdset.Verify} {
		f.awaitCache()
		const staleAnswers = 3
		var asked atomic.Int32
		// To the later runs, another replica has written it just as they start.
		applied := metav1.NewTime(time.Now().Add(2 * time.Second))
		f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch {
			case strings.HasPrefix(r.URL.Path, "/openapi/") && asked.Add(1) <= staleAnswers:
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(old)
			case i > 0 && strings.HasSuffix(r.URL.Path, "/customresourcedefinitions"):
				listAsWrittenAt(applied, w, r, next)
			default:
				next.ServeHTTP(w, r)
			}
		})
		must(op(t.Context(), f.proxy.Config, set))(t)
		if asked.Load() <= staleAnswers {
			t.Errorf("run %d returned while the server published the old schema", i)
		}
	}
}

// listAsWrittenAt answers a list of metadata with this time in every entry of managedFields.
func listAsWrittenAt(at metav1.Time, w http.ResponseWriter, r *http.Request, next http.Handler) {
	r.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	r.Header.Del("Accept-Encoding")
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, r)
	var list metav1.PartialObjectMetadataList
	if reply.Code != http.StatusOK || json.Unmarshal(reply.Body.Bytes(), &list) != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	for _, item := range list.Items {
		for i := range item.ManagedFields {
			item.ManagedFields[i].Time = &at
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(list)
}

// awaitPublished returns the OpenAPI document of the CRD's first version, once it has the CRD.
func (f *fixture) awaitPublished(c *crd) (document []byte) {
	f.Helper()
	version := c.Spec.Versions[0].Name
	client := discovery.NewDiscoveryClientForConfigOrDie(f.admin).RESTClient()
	testcluster.Eventually(f, c.Name+" to be published", func() bool {
		var err error
		document, err = client.Get().AbsPath("/openapi/v3/apis", c.Spec.Group, version).DoRaw(f.Context())
		return err == nil && must(published.Has(document, c, version))(f)
	})
	return document
}

func TestWhatAServerRewritesInASchemaStillMatches(t *testing.T) {
	f := newKubeFixture(t)
	widget := f.crd("Widget")
	widget.Spec.Scope = apiextensionsv1.ClusterScoped
	widget.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	widget.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["metadata"] = props{Type: "object"}
	with(widget, "port", props{XIntOrString: true})
	with(widget, "template", props{Type: "object", XEmbeddedResource: true, XPreserveUnknownFields: ptr.To(true)})
	with(widget, "ratio", props{Type: "number", Nullable: true, Maximum: ptr.To(1.5), Default: &apiextensionsv1.JSON{Raw: []byte("1.0")}})
	with(widget, "labels", props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &props{Type: "string", Format: "odd"}}})
	with(widget, "tags", props{
		Type: "array", XListType: ptr.To("set"), MaxItems: ptr.To(int64(3)), XValidations: apiextensionsv1.ValidationRules{{Rule: "size(self) > 0"}},
		Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &props{Type: "string"}},
	})
	f.install(f.all("1.0.0", widget))
	live := f.live("Widget")
	document := f.awaitPublished(live)
	withoutStatus := live.DeepCopy()
	withoutStatus.Spec.Versions[0].Subresources = nil
	for _, other := range []*crd{without(live.DeepCopy(), "color"), withoutStatus} {
		if must(published.Has(document, other, "v1"))(t) {
			t.Error("the document also matches another CRD")
		}
	}
}

// installOnALaggingServer has crdset talk to the server that lags.
func installOnALaggingServer(t *testing.T, pair *testcluster.Pair) {
	a := fixtureOn(t, pair.A)
	b := a.through(pair.B)
	defer pair.SetLag(0)
	catchUp := crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventRetry {
			pair.SetLag(0)
		}
	})
	a.install(a.all("1.0.0", a.crd("Widget"), a.crd("Gadget")))
	a.put("Widget", "object", fields{})
	b.awaitObjects("Widget", "v1")
	b.install(a.all("1.0.0", a.crd("Widget"), a.crd("Gadget")))

	pair.SetLag(time.Hour)
	set := a.all("2.0.0", with(a.crd("Widget"), "added", props{Type: "string"}), a.crd("Gadget"))
	_, err := crdset.Install(t.Context(), b.proxy.Config, set, crdset.WithTimeout(shortTimeout))
	wantError(t, err, crdset.ErrNotReady, "the API server was not seen to take it up")
	if b.keeps("added") {
		t.Fatal("the server does not lag")
	}
	must(crdset.Install(t.Context(), b.proxy.Config, set, catchUp))(t)
	if !b.keeps("added") {
		t.Error("the new field was pruned")
	}

	pair.SetLag(time.Hour)
	if err := a.crds.Delete(t.Context(), a.name("Gadget"), metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, "the CRD to go", func() bool { return !a.exists("Gadget") })
	report := must(crdset.Install(t.Context(), b.proxy.Config, set, catchUp))(t)
	a.wantActions(report, actions{"widgets": crdset.Unchanged, "gadgets": crdset.Create})
	b.put("Gadget", "usable-at-once", fields{})
}

func TestObjectsAreLookedAtAgainBeforeAWriteIsRetried(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Widget")))
	f.put("Widget", "object", fields{})
	f.onWrites(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		f.put("Widget", "object", fields{"color": "red"})
		f.proxy.Intercept(nil)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	report, err := f.try(crdset.Install, f.all("2.0.0", without(f.crd("Widget"), "color")))
	wantError(t, err, crdset.CodeDataLoss, "Widget default/object would lose data")
	if findings := report.CRDs[0].Findings; len(findings) != 1 {
		t.Errorf("the earlier verdict is still there: %+v", findings)
	}
	f.wantSpec("Widget", "v1", "object", fields{"color": "red"})
}

func TestA503LateInALongWaitIsRetried(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	var waiting, failed atomic.Bool
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case !waiting.Load() || failed.Load():
			next.ServeHTTP(w, r)
		case f.short(r.URL.Path) == "widgets":
			failed.Store(true)
			fallthrough
		default: // discovery fails until the run asks for the CRD, to learn why it is late
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	// No request succeeds between the read and the 503, and that is longer than the timeout.
	f.install(set, crdset.WithTimeout(shortTimeout), crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventStage && e.Stage == crdset.StageWaiting {
			waiting.Store(true)
			time.Sleep(shortTimeout)
		}
	}))
	if !failed.Load() {
		t.Error("no request for the CRD was failed")
	}
}

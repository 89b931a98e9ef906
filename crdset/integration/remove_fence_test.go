package integration_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// tryCreate creates an object by POST, which the server holds for 2 s on a new CRD, or by apply.
func (f *fixture) tryCreate(kind, version, name string, post bool) (err error) {
	object := &unstructured.Unstructured{Object: fields{"apiVersion": f.group + "/" + version, "kind": kind, "metadata": fields{"name": name}}}
	if post {
		_, err = f.objects(kind, version).Create(f.Context(), object, metav1.CreateOptions{})
	} else {
		_, err = f.objects(kind, version).Apply(f.Context(), name, object, metav1.ApplyOptions{FieldManager: "user"})
	}
	return err
}

// wantUnfenced checks that a CRD has no trace of a fence, and comes to take objects.
func (f *fixture) wantUnfenced(kind string, spec apiextensionsv1.CustomResourceDefinitionSpec) {
	f.Helper()
	live := f.live(kind)
	if diff := cmp.Diff(spec, live.Spec); diff != "" || live.Annotations["crdset.io/fence"] != "" {
		f.Errorf("%s has annotations %v, and its spec (-want +got):\n%s", kind, live.Annotations, diff)
	}
	testcluster.Eventually(f, kind+" to take objects", func() bool { return f.tryCreate(kind, "v1", "afterwards", false) == nil })
}

// crashAtDelete leaves Widget as a removal does that dies just before its delete.
func (f *fixture) crashAtDelete(set *catalog.Set) {
	f.Helper()
	const kind = "Widget"
	var dead atomic.Bool
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodDelete || dead.Load() {
			dead.Store(true)
			testproxy.Fail(w, http.StatusBadRequest, "the process is dead")
		} else {
			next.ServeHTTP(w, r)
		}
	})
	_, err := f.try(remove(kind), set)
	wantError(f, err, nil, "the process is dead")
	wantError(f, err, nil, "its fence could not be lifted")
	f.proxy.Intercept(nil)
	wantError(f, f.tryCreate(kind, "v1", "refused", false), nil, "crdset is removing this kind")
}

// ageFence makes Widget's fence an hour old. The server ignores a patch that changes only times.
func (f *fixture) ageFence() {
	f.Helper()
	const kind = "Widget"
	entries := f.live(kind).ManagedFields
	for i := range entries {
		entries[i].Time = ptr.To(metav1.NewTime(time.Now().Add(-time.Hour)))
	}
	f.edit(kind, fmt.Sprintf(`{"metadata": {"labels": {"aged": "yes"}, "managedFields": %s}}`, must(json.Marshal(entries))(f)))
}

func TestOthersLiftAFenceOnlyOnceItHasExpired(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	spec := f.live("Widget").Spec
	f.crashAtDelete(set)
	f.proxy.Take()
	_, err := f.try(crdset.Install, set, crdset.WithPartialInstall())
	wantError(t, err, crdset.CodeFenced, "another run has fenced it")
	f.wantNoWrites()

	f.install(set, crdset.WithProgress(func(e crdset.Event) {
		if e.Message == "another run has fenced it" {
			f.ageFence()
		}
	}))
	f.wantUnfenced("Widget", spec)
}

func TestNoAcknowledgedObjectIsLostToARacingRemoval(t *testing.T) {
	races := rounds(8, 200)
	f := newFixture(t)
	random := rand.New(rand.NewPCG(12, 3))
	var kept, deleted atomic.Int32
	for batch := range slices.Chunk(f.many(races), 8) {
		set := f.all("1.0.0", batch...)
		f.install(set)
		var all sync.WaitGroup
		for _, c := range batch {
			// The creator starts at one of the removal's requests: before the fence, at it, or as late as the delete.
			kind, post, startAt := c.Spec.Names.Kind, random.IntN(2) == 0, int32(3+random.IntN(12))
			proxy, start := testproxy.New(t, f.admin), make(chan struct{})
			begin := sync.OnceFunc(func() { close(start) })
			var requests atomic.Int32
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.Contains(r.URL.Path, "/"+c.Spec.Names.Plural) && requests.Add(1) == 4*startAt && startAt < 13 || r.Method == http.MethodDelete {
					begin()
				}
				next.ServeHTTP(w, r)
			})
			all.Go(func() {
				created := make(chan error)
				go func() {
					<-start
					created <- f.tryCreate(kind, "v1", "racer", post)
				}()
				_, err := crdset.Remove(t.Context(), proxy.Config, set.Catalog(), []string{kind}, shortPauses)
				begin()
				acknowledged := <-created == nil
				_, readErr := f.objects(kind, "v1").Get(t.Context(), "racer", metav1.GetOptions{})
				switch {
				case acknowledged && (readErr != nil || !errors.Is(err, crdset.CodeHasObjects)):
					t.Errorf("%s: the create was acknowledged; the removal gave %v, and reading the object %v", kind, err, readErr)
				case acknowledged:
					kept.Add(1)
				case err != nil:
					t.Errorf("%s: the create was refused, and the removal gave %v", kind, err)
				default:
					deleted.Add(1)
				}
			})
		}
		all.Wait()
	}
	t.Logf("%d races: %d creates were acknowledged and their CRDs kept, %d were refused and their CRDs deleted", races, kept.Load(), deleted.Load())
}

func TestEveryServedVersionRefusesCreatesByTheTimeOfTheDelete(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget", "v1", "v2"))
	f.install(set)
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		for _, version := range []string{"v1", "v2"} {
			if r.Method != http.MethodDelete {
				break
			}
			if err := f.tryCreate("Widget", version, "late", false); !apierrors.IsInvalid(err) {
				t.Errorf("a create in %s gave %v", version, err)
			}
		}
		next.ServeHTTP(w, r)
	})
	if report := must(f.try(remove("Widget"), set))(t); f.exists("Widget") || len(report.CRDs[0].Findings) > 0 {
		t.Errorf("got %+v", report.CRDs)
	}
}

func TestAFenceIsLiftedFromACRDThatStays(t *testing.T) {
	for name, tc := range map[string]struct {
		before string // the method
		happen func(f *fixture, cancel func())
		want   error
	}{
		"an object slips in":   {http.MethodPatch, func(f *fixture, _ func()) { f.put("Widget", "late", fields{}) }, crdset.CodeHasObjects},
		"the run is cancelled": {http.MethodDelete, func(_ *fixture, cancel func()) { cancel(); testproxy.Reset() }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			widget := f.crd("Widget", "v1", "v2")
			widget.Spec.Versions[0].Schema.OpenAPIV3Schema.XValidations = apiextensionsv1.ValidationRules{{Rule: "true"}}
			widget.Spec.Versions[0].AdditionalPrinterColumns = []apiextensionsv1.CustomResourceColumnDefinition{{Name: "Size", Type: "string", JSONPath: ".spec.size"}}
			set := f.all("1.0.0", widget)
			f.install(set)
			spec := f.live("Widget").Spec
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == tc.before {
					f.proxy.Intercept(nil)
					tc.happen(f, cancel)
				}
				next.ServeHTTP(w, r)
			})
			_, err := crdset.Remove(ctx, f.proxy.Config, set.Catalog(), []string{"Widget"})
			wantError(t, err, tc.want, "")
			f.wantUnfenced("Widget", spec)
			must(f.try(crdset.Verify, set))(t)
		})
	}
}

func TestTheFenceOfACrashedRemovalIsLifted(t *testing.T) {
	for name, next := range map[string]func(f *fixture){
		"by an install":                     func(f *fixture) { f.install(f.all("2.0.0", f.crd("Widget"), f.crd("Other"))) },
		"by an older release's install":     func(f *fixture) { f.install(f.all("1.0.0", f.crd("Widget"), f.crd("Other"))) },
		"by an install that orphans it":     func(f *fixture) { f.install(f.all("3.0.0", f.crd("Other"))) },
		"by the removal of another CRD":     func(f *fixture) { must(f.try(remove("Other"), f.all("2.0.0", f.crd("Other"))))(f) },
		"by a prune that has nothing to do": func(f *fixture) { must(f.try(crdset.Prune, f.all("2.0.0", f.crd("Widget"), f.crd("Other"))))(f) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			set := f.all("2.0.0", f.crd("Widget"), f.crd("Other"))
			f.install(set)
			spec := f.live("Widget").Spec
			f.crashAtDelete(set)
			_, err := f.try(crdset.Verify, set)
			wantError(t, err, crdset.ErrDrift, "")
			f.proxy.Take()
			must(f.try(remove("Widget"), set, crdset.WithDryRun()))(t)
			f.wantNoWrites()

			f.ageFence()
			next(f)
			f.wantUnfenced("Widget", spec)
		})
	}
}

// The fence is written out here, since a later release must lift what this one leaves.
func TestAFenceInItsFirstFormIsLifted(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"), f.crd("Other"))
	f.install(set)
	spec := f.live("Widget").Spec
	f.edit("Widget", `[
		{"op": "add", "path": "/metadata/annotations/crdset.io~1fence", "value": "TOKEN"},
		{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations", "value": [{"rule": "false",
			"message": "crdset is removing this kind; if that removal has died, the catalog's next install or removal lifts this rule"}]},
		{"op": "add", "path": "/spec/versions/0/additionalPrinterColumns", "value": [
			{"name": "crdset-fence", "type": "string", "description": "TOKEN", "priority": 1, "jsonPath": ".metadata.name"}]}]`)
	must(f.try(remove("Other"), set))(t)
	f.wantUnfenced("Widget", spec)
}

// An installer that knows nothing of fences sees an edit, and applies the CRD again.
func TestARemovalStartsOverIfAnApplyUndoesItsFence(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	spec := f.live("Widget").Spec
	manifest := f.crd("Widget")
	manifest.Labels = map[string]string{"crdset.io/owner": f.group}
	body := must(json.Marshal(manifest))(t)
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodDelete {
			f.proxy.Intercept(nil)
			must(f.crds.Patch(t.Context(), manifest.Name, types.ApplyYAMLPatchType, body, metav1.PatchOptions{FieldManager: "crdset", Force: ptr.To(true)}))(t)
			testcluster.Eventually(t, "an object to get in", func() bool { return f.tryCreate("Widget", "v1", "late", false) == nil })
		}
		next.ServeHTTP(w, r)
	})
	_, err := f.try(remove("Widget"), set)
	wantError(t, err, crdset.CodeHasObjects, "Widget default/late")
	f.wantUnfenced("Widget", spec)
}

func TestARemovalThatLosesTheRaceToLiftAnOldFenceStillRaisesItsOwn(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	f.crashAtDelete(set)
	f.ageFence()
	rival := sync.OnceFunc(func() { must(crdset.Install(t.Context(), f.admin, set))(t) })
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		rival()
		if r.Method == http.MethodDelete && f.live("Widget").Annotations["crdset.io/fence"] == "" {
			t.Error("it was deleted with no fence")
		}
		next.ServeHTTP(w, r)
	})
	report := must(f.try(remove("Widget"), set))(t)
	warned := slices.ContainsFunc(slices.Concat(report.Findings, report.CRDs[0].Findings), func(f crdset.Finding) bool { return f.Severity != crdset.Info })
	if f.exists("Widget") || warned {
		t.Errorf("got %+v", report)
	}
}

func TestTwoRemovalsOfOneCRDBothFinish(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if _, err := crdset.Remove(t.Context(), f.admin, set.Catalog(), []string{"Widget"}); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if f.exists("Widget") {
		t.Error("it is still there")
	}
}

func TestARemovalThatMayNotFenceDeletesNothing(t *testing.T) {
	f := newKubeFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	for _, tc := range []struct{ onCRDs, onObjects, lacking string }{
		{"get patch delete", "list", "not allowed to watch widgets"},
		{"get delete", "list watch", "not allowed to patch the CRD"},
	} {
		f.become(f.onCRDs(tc.onCRDs, "Widget"), f.onObjects(tc.onObjects))
		_, err := f.try(remove("Widget"), set)
		wantError(t, err, crdset.ErrBlocked, tc.lacking)
	}
	f.become(f.onCRDs("get patch delete", "Widget"), f.onObjects("list watch"))
	if f.wantActions(must(f.try(remove("Widget"), set))(t), actions{"widgets": crdset.Delete}); f.exists("Widget") {
		t.Error("it is still there")
	}
}

func TestARemovalWaitsForACreateThatAWebhookHolds(t *testing.T) {
	f := newKubeFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	held, release := f.holdCreates("Widget")
	created := make(chan error, 1)
	go func() { created <- f.tryCreate("Widget", "v1", "held", false) }()
	holdUntil(t, "the create to reach the webhook", held)

	_, err := f.try(remove("Widget"), set, crdset.WithProgress(func(e crdset.Event) {
		if strings.HasPrefix(e.Message, "fenced") {
			time.AfterFunc(3*time.Second, release) // longer than any fixed wait
		}
	}))
	if err := <-created; err != nil {
		t.Fatal(err)
	}
	wantError(t, err, crdset.CodeHasObjects, "Widget default/held")
}

// holdCreates has an admission webhook keep the create of an object named "held" until release is
// called. It refuses all others.
func (f *fixture) holdCreates(kind string) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: review.Request.Name == "held"}
		if review.Response.Allowed {
			close(arrived)
			holdUntil(f.T, "the create's release", released)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	f.Cleanup(server.Close)
	must(kubernetes.NewForConfigOrDie(f.admin).AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(f.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.group},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: f.group, AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone), TimeoutSeconds: ptr.To(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{f.group}, APIVersions: []string{"*"}, Resources: []string{"*"}},
			}},
		}},
	}, metav1.CreateOptions{}))(f)
	probe := &unstructured.Unstructured{Object: fields{"apiVersion": f.group + "/v1", "kind": kind, "metadata": fields{"name": "probe"}}}
	testcluster.Eventually(f, "a dry run to meet the webhook", func() bool {
		_, err := f.objects(kind, "v1").Apply(f.Context(), "probe", probe, metav1.ApplyOptions{FieldManager: "user", DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "denied the request")
	})
	return arrived, sync.OnceFunc(func() { close(released) })
}

// removalBesideASecondServer is a case of TestBesideALaggingServer.
func removalBesideASecondServer(t *testing.T, pair *testcluster.Pair) {
	t.Helper()
	f := fixtureOn(t, pair.A)
	onB := *f
	onB.admin = testcluster.Unthrottled(pair.B)
	set := f.all("1.0.0", f.crd("Widget"), f.crd("Gadget"), f.crd("Gizmo"))
	must(crdset.Install(t.Context(), pair.B, set))(t)

	// B does not see the fence, and takes an object long after A would have refused it.
	pair.SetLag(time.Hour)
	defer pair.SetLag(0)
	created := make(chan error, 1)
	_, err := crdset.Remove(t.Context(), pair.Both, set.Catalog(), []string{"Widget"}, crdset.WithProgress(func(e crdset.Event) {
		if strings.HasPrefix(e.Message, "fenced") {
			time.AfterFunc(3*time.Second, func() {
				created <- onB.tryCreate("Widget", "v1", "behind", false)
				pair.SetLag(0)
			})
		}
	}))
	wantError(t, err, crdset.CodeHasObjects, "Widget default/behind")
	must(0, <-created)(t)

	// B restarts under a user whose rights it must load again.
	user := testcluster.Identity(t, pair.B, f.onCRDs("get list patch delete"), f.onObjects("list watch"))
	var restart sync.WaitGroup
	defer restart.Wait()
	once := sync.OnceFunc(func() { restart.Go(pair.RestartB) })
	must(crdset.Remove(t.Context(), user, set.Catalog(), []string{"Gadget"}, crdset.WithProgress(func(e crdset.Event) {
		if strings.HasPrefix(e.Message, "fenced") {
			once()
		}
	})))(t)
	restart.Wait()
	if f.exists("Gadget") {
		t.Error("it is still there")
	}

	// Both servers have the fence at once, and a webhook holds an earlier create on B alone.
	held, release := onB.holdCreates("Gizmo")
	go func() { created <- onB.tryCreate("Gizmo", "v1", "held", false) }()
	holdUntil(t, "the create to reach the webhook", held)
	_, err = crdset.Remove(t.Context(), pair.Both, set.Catalog(), []string{"Gizmo"}, crdset.WithProgress(func(e crdset.Event) {
		if strings.HasPrefix(e.Message, "fenced") {
			time.AfterFunc(3*time.Second, release)
		}
	}))
	must(0, <-created)(t)
	wantError(t, err, crdset.CodeHasObjects, "Gizmo default/held")
}

func TestAKindWithAnOpenSchemaIsFencedToo(t *testing.T) {
	for _, rootType := range []string{"object", ""} {
		t.Run("type "+rootType, func(t *testing.T) {
			f := newFixture(t)
			widget := f.crd("Widget")
			widget.Spec.Versions[0].Schema.OpenAPIV3Schema = &props{Type: rootType, XPreserveUnknownFields: ptr.To(true)}
			set := f.all("1.0.0", widget)
			f.install(set)
			spec := f.live("Widget").Spec
			f.crashAtDelete(set)
			f.ageFence()
			must(f.try(crdset.Prune, set))(t)
			f.wantUnfenced("Widget", spec)
		})
	}
}

package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func remove(terms ...string) operation {
	return func(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...crdset.Option) (*crdset.Report, error) {
		return crdset.Remove(ctx, config, set.Catalog(), terms, opts...)
	}
}

func (f *fixture) installChain() *catalog.Set {
	f.Helper()
	set := f.resolve(f.catalog("2.0.0", []*crd{f.crd("App"), f.crd("Base"), f.crd("Root"), f.crd("Hint")},
		requires("App", "Base"), requires("Base", "Root"), recommends("App", "Hint")), "*")
	f.install(set)
	f.proxy.Take()
	return set
}

func TestRemoveDeletesDependentsFirstAndNoClosure(t *testing.T) {
	f := newFixture(t)
	set := f.installChain()
	var mu sync.Mutex
	var order []string
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		mu.Lock()
		if reply.Code < http.StatusMultipleChoices {
			order = append(order, r.Method+" "+f.short(r.URL.Path))
		} else { // it changed nothing, and may be sent again
			t.Logf("%s %s was refused: %d %q", r.Method, r.URL.Path, reply.Code, reply.Body)
		}
		mu.Unlock()
		relay(w, reply)
	})
	f.wantActions(must(f.try(remove("Root;Base", "App"), set))(t), actions{"apps": crdset.Delete, "bases": crdset.Delete, "roots": crdset.Delete})
	f.proxy.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	if diff := cmp.Diff([]string{"PATCH apps", "DELETE apps", "PATCH bases", "DELETE bases", "PATCH roots", "DELETE roots"}, order); diff != "" || f.exists("Root") || !f.exists("Hint") {
		t.Error(diff, f.exists("Root"), f.exists("Hint"))
	}
	f.wantActions(must(f.try(remove("App"), set))(t), actions{"apps": crdset.Unchanged})
}

func TestRemoveRefuses(t *testing.T) {
	f := newFixture(t)
	set := f.installChain()
	f.refused(remove("Base"), set, f.name("App")+" stays and requires it")
	f.refused(remove("Root"), set, f.name("App")+", "+f.name("Base")+" stay and require it")
	f.refused(remove("App"), f.all("1.0.0", f.crd("App")), "installed by the newer version 2.0.0")
	f.foreign(f.crd("Theirs"))
	f.refused(remove(f.name("Theirs")), set, "installed by field manager other-tool")

	f.put("App", "precious", fields{"size": "large"})
	report := f.refused(remove("App", "Base"), set, "it has objects, such as App default/precious")
	f.wantActions(report, actions{"apps": crdset.Blocked, "bases": crdset.Blocked})

	if _, err := f.try(remove("Bsae"), set); !errors.As(err, new(*catalog.TermError)) {
		t.Errorf("a mistyped term gave %v", err)
	}

	f.edit("Hint", `{"metadata":{"annotations":{"gateway.networking.k8s.io/bundle-version":"v1.0.0"}}}`)
	f.refused(remove("Hint"), set, "Gateway API's CRDs are shared")
}

func TestRemoveAsksAndThenLooksAgain(t *testing.T) {
	f := newFixture(t)
	set := f.installChain()
	must(f.try(remove("App"), set, crdset.WithDryRun()))(t)
	_, err := f.try(remove("App"), set, crdset.WithConfirm(func(plan *crdset.Report) bool { return plan.Count(crdset.Delete) != 1 }))
	wantError(t, err, crdset.ErrDeclined, "")
	f.wantNoWrites()

	f.refused(remove("App", "Base"), set, "App default/late", crdset.WithConfirm(func(*crdset.Report) bool {
		f.put("App", "late", fields{})
		return true
	}))
}

// onFirst intercepts the first request that has this method.
func (f *fixture) onFirst(method string, intercept testproxy.Interceptor) {
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != method {
			next.ServeHTTP(w, r)
			return
		}
		f.proxy.Intercept(nil)
		intercept(w, r, next)
	})
}

func TestRemoveDeletesOnlyTheRevisionThatItChecked(t *testing.T) {
	for _, method := range []string{http.MethodPatch, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t)
			set := f.installChain()
			spec := f.live("Hint").Spec
			f.onFirst(method, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				f.edit("Hint", `{"metadata":{"labels":{"crdset.io/owner":"rival"}}}`)
				next.ServeHTTP(w, r)
			})
			_, err := f.try(remove("Hint"), set)
			wantError(t, err, crdset.CodeExternal, "catalog rival")
			f.wantUnfenced("Hint", spec)
		})
	}
}

func TestRemoveSurvivesACutReply(t *testing.T) {
	for _, method := range []string{http.MethodPatch, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t)
			set := f.installChain()
			f.onFirst(method, func(_ http.ResponseWriter, r *http.Request, next http.Handler) { testproxy.CutReply(r, next) })
			if report := must(f.try(remove("Hint"), set))(t); report.CRDs[0].Status != crdset.Done || f.exists("Hint") {
				t.Errorf("got %+v", report.CRDs)
			}
		})
	}
}

func TestFailingDeletesEndAtTheTimeout(t *testing.T) {
	f := newFixture(t)
	set := f.installChain()
	spec := f.live("Hint").Spec
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodDelete {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "3600")
		testproxy.Fail(w, http.StatusServiceUnavailable, "not today")
	})
	_, err := f.try(remove("Hint"), set, crdset.WithTimeout(time.Minute))
	wantError(t, err, nil, "not today")
	f.wantUnfenced("Hint", spec)
}

func TestEachDeleteFollowsItsOwnLook(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.many(3)...)
	f.install(set)
	f.proxy.Take()
	must(f.try(remove("*"), set, crdset.WithConcurrency(1)))(t)
	requests := f.proxy.Take()
	for i, r := range requests {
		if r.Method == http.MethodDelete && requests[i-1].Path != "/apis/"+f.group+"/v1/"+f.short(r.Path) {
			t.Errorf("the delete of %s came after %s", r.Path, requests[i-1].Path)
		}
	}
	if deletes := len(testproxy.Writes(requests)); deletes < 3 {
		t.Errorf("%d deletes", deletes)
	}
}

func TestRemoveBesideAnotherRemover(t *testing.T) {
	f := newFixture(t)
	set := f.installChain()
	rival := sync.OnceFunc(func() {
		if _, err := crdset.Remove(t.Context(), f.admin, set.Catalog(), []string{"Hint"}); err != nil {
			t.Error(err)
		}
	})
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if path.Base(r.URL.Path) == "hints" {
			rival()
			testproxy.Fail(w, http.StatusNotFound, "the kind is gone")
		} else {
			next.ServeHTTP(w, r)
		}
	})
	if report := must(f.try(remove("Hint"), set))(t); report.CRDs[0].Status != crdset.Done {
		t.Errorf("got %+v", report.CRDs)
	}
}

func TestPrune(t *testing.T) {
	f := newFixture(t)
	f.install(f.all("1.0.0", f.crd("Orphan"), f.crd("Relic")))
	cat := f.installChain().Catalog()
	f.foreign(f.crd("Theirs"))
	f.refused(crdset.Prune, f.resolve(cat), "the selection is empty")

	f.wantActions(must(f.try(remove(f.name("Relic")), f.resolve(cat)))(t), actions{"relics": crdset.Delete})
	f.put("Hint", "precious", fields{})
	report, err := f.try(crdset.Prune, f.resolve(cat, "Base"))
	wantError(t, err, crdset.ErrBlocked, "precious")
	f.wantActions(report, actions{"apps": crdset.Delete, "orphans": crdset.Delete, "hints": crdset.Blocked})
	for kind, want := range map[string]bool{"App": false, "Orphan": false, "Hint": true, "Base": true, "Root": true, "Theirs": true} {
		if f.exists(kind) != want {
			t.Errorf("%s exists: %v, want %v", kind, !want, want)
		}
	}
}

func TestTheRemedyOfEachRefusalWorks(t *testing.T) {
	for name, tc := range map[string]struct {
		cause  func(f *fixture)
		code   error
		words  string
		remedy func(f *fixture, set *catalog.Set) []crdset.Option
	}{
		"objects": {
			func(f *fixture) { f.put("Widget", "one", fields{}) }, crdset.CodeHasObjects, "delete them first",
			func(f *fixture, _ *catalog.Set) []crdset.Option {
				must(0, f.objects("Widget", "v1").Delete(f.Context(), "one", metav1.DeleteOptions{}))(f)
				return nil
			},
		},
		"another owner": {
			func(f *fixture) { f.edit("Widget", `{"metadata":{"labels":{"crdset.io/owner":null}}}`) }, crdset.CodeExternal, "adopt it in an install first",
			func(f *fixture, set *catalog.Set) []crdset.Option {
				f.install(set, crdset.WithAdopt())
				return nil
			},
		},
		"a newer release": {
			func(f *fixture) { f.install(f.all("2.0.0", f.crd("Widget"))) }, crdset.CodeNewer, "allow a downgrade",
			func(*fixture, *catalog.Set) []crdset.Option { return []crdset.Option{crdset.WithAllowDowngrade()} },
		},
		"no served version": {
			func(f *fixture) {
				f.edit("Widget", `[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`)
				f.awaitWidgetUnserved()
			}, crdset.ErrBlocked, "serve one first",
			func(f *fixture, set *catalog.Set) []crdset.Option {
				f.edit("Widget", `[{"op": "replace", "path": "/spec/versions/0/served", "value": true}]`)
				f.install(set)
				return nil
			},
		},
		"two dependents": {
			func(f *fixture) {
				f.foreign(f.crd("Left"))
				f.foreign(f.crd("Right"))
			}, crdset.CodeStillNeeded, "stay and require it; remove those first",
			func(f *fixture, set *catalog.Set) []crdset.Option {
				f.install(f.resolve(set.Catalog(), "*"), crdset.WithAdopt())
				must(f.try(remove("Left", "Right"), set))(f)
				return nil
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			set := f.resolve(f.catalog("1.0.0", []*crd{f.crd("Widget"), f.crd("Left"), f.crd("Right")}, requires("Left", "Widget"), requires("Right", "Widget")), "Widget")
			f.install(set)
			tc.cause(f)
			_, err := f.try(remove("Widget"), set)
			wantError(t, err, tc.code, tc.words)
			if strings.Contains(err.Error(), " --") {
				t.Errorf("the library names a flag: %v", err)
			}
			must(f.try(remove("Widget"), set, tc.remedy(f, set)...))(t)
			if f.exists("Widget") {
				t.Error("it is still there")
			}
		})
	}
}

func TestACRDAdoptedFromAnotherCatalogStaysWhileThatHasCRDs(t *testing.T) {
	f := newFixture(t)
	earlier := f.resolve(f.catalog("1.0.0", []*crd{f.crd("Shared"), f.crd("Spare"), f.crd("Theirs")}, catalog.WithName("earlier-"+f.group)), "*")
	f.install(earlier)
	crds := []*crd{f.crd("Shared"), f.crd("Spare"), f.crd("Mine")}
	f.install(f.all("1.0.0", crds...), crdset.WithAdopt())
	f.install(f.all("2.0.0", crds...)) // a later write keeps the mark
	set := f.resolve(f.catalog("2.0.0", crds), "Mine")
	f.refused(crdset.Prune, set, "adopted from catalog earlier-"+f.group+", which still has CRDs")

	f.edit("Spare", `{"metadata":{"annotations":{"crdset.io/adopted-from":null}}}`)
	report, err := f.try(crdset.Prune, set)
	wantError(t, err, crdset.CodeStillNeeded, "remove the annotation crdset.io/adopted-from")
	f.wantActions(report, actions{"shareds": crdset.Blocked, "spares": crdset.Delete})

	must(f.try(remove("Theirs"), earlier))(t)
	f.wantActions(must(f.try(crdset.Prune, set))(t), actions{"shareds": crdset.Delete})
}

func TestACRDThatWasNeverEstablishedCanBeRemoved(t *testing.T) {
	f := newFixture(t)
	first, second := f.crd("First"), f.crd("Second")
	first.Spec.Names.ShortNames, second.Spec.Names.ShortNames = []string{"taken"}, []string{"taken"}
	set := f.all("1.0.0", second)
	f.foreign(first)
	second.Labels = map[string]string{"crdset.io/owner": f.group}
	must(f.crds.Create(t.Context(), second, metav1.CreateOptions{}))(t)
	testcluster.Eventually(t, "the clash", func() bool { return apihelpers.IsCRDConditionFalse(f.live("Second"), apiextensionsv1.NamesAccepted) })

	f.wantActions(must(f.try(remove("Second"), set))(t), actions{"seconds": crdset.Delete})
	if f.exists("Second") || !f.exists("First") {
		t.Error(f.exists("Second"), f.exists("First"))
	}
}

func TestPruneSaysThatCRDsAreNotAdoptedYet(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.crd("Used"))
	f.foreign(f.crd("Unused"))
	cat := f.catalog("1.0.0", []*crd{f.crd("Used"), f.crd("Unused")})
	report := must(f.try(crdset.Prune, f.resolve(cat, "Used")))(t)
	wantFinding(t, report.Findings, crdset.Warning, "1 of the catalog's CRDs outside the selection are not adopted yet, and stay: they were installed by field manager other-tool")

	f.install(f.resolve(cat, "*"), crdset.WithAdopt())
	f.wantActions(must(f.try(crdset.Prune, f.resolve(cat, "Used")))(t), actions{"unuseds": crdset.Delete})
}

// planOf returns what a removal shows before it asks.
func (f *fixture) planOf(op operation, set *catalog.Set) (plan *crdset.Report) {
	f.Helper()
	_, err := f.try(op, set, crdset.WithConfirm(func(shown *crdset.Report) bool {
		plan = shown
		return false
	}))
	wantError(f, err, crdset.ErrDeclined, "")
	return plan
}

func TestARemovalWarnsOfACatalogWithoutEdges(t *testing.T) {
	f := newFixture(t)
	crds := []*crd{f.crd("Certificate"), f.crd("Order"), f.crd("Issuer")}
	f.install(f.all("1.0.0", crds...))
	set := f.resolve(f.catalog("1.0.0", crds), "Certificate")
	wantFinding(t, f.planOf(crdset.Prune, set).Findings, crdset.Warning, "the catalog's edges are not known")
	wantFinding(t, f.planOf(remove("Order"), set).Findings, crdset.Warning, "the catalog's edges are not known")

	withEdges := f.resolve(f.catalog("1.0.0", crds, requires("Certificate", "Issuer")), "Certificate")
	if got := slices.Concat(f.planOf(remove("*"), set).Findings, f.planOf(crdset.Prune, withEdges).Findings); len(got) > 0 {
		t.Errorf("got %v, where nothing stays or there are edges", got)
	}
}

func TestPruneKeepsAKindThatARoleWatchesAndRemoveSaysSo(t *testing.T) {
	f := newKubeFixture(t)
	crds := []*crd{f.crd("App"), f.crd("Watched"), f.crd("Local"), f.crd("Listed"), f.crd("Own"), f.crd("Unbound")}
	f.install(f.all("1.0.0", crds...))
	rbac := kubernetes.NewForConfigOrDie(f.admin).RbacV1()
	rule := func(verb, resource string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{f.group}, Resources: []string{resource}, Verbs: []string{verb}}
	}
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "ops", Name: "manager"}}
	meta, create := metav1.ObjectMeta{Name: f.group}, metav1.CreateOptions{}
	must(rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule("watch", "watcheds"), rule("list", "listeds"), rule("watch", "*")}}, create))(t)
	must(rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: account, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: f.group}}, create))(t)
	must(rbac.Roles("default").Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule("*", "locals")}}, create))(t)
	must(rbac.RoleBindings("default").Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: account, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: f.group}}, create))(t)
	must(rbac.Roles("kube-system").Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule("watch", "unbounds")}}, create))(t)
	set := f.resolve(f.catalog("1.0.0", crds), "App")

	f.become(f.onCRDs("get list"), f.onObjects("list"), rule("watch", "owns"), mayListUsers())
	plan := f.planOf(crdset.Prune, set)
	f.wantActions(plan, actions{"watcheds": crdset.Blocked, "locals": crdset.Blocked, "listeds": crdset.Delete, "owns": crdset.Delete, "unbounds": crdset.Delete})
	wantFinding(t, f.result(plan, "Local").Findings, crdset.Blocking, "Role default/"+f.group+" of system:serviceaccount:ops:manager")
	wantFinding(t, f.planOf(remove("Watched"), set).CRDs[0].Findings, crdset.Warning, "named for watch in ClusterRole "+f.group)
	if tolerant := f.resolve(f.tolerant("1.0.0", crds...), "App"); f.planOf(crdset.Prune, tolerant).Count(crdset.Delete) != 5 {
		t.Error("a tolerant catalog's kinds were kept")
	}

	f.become(f.onCRDs("get list"), f.onObjects("list"))
	_, err := f.try(crdset.Prune, set)
	wantError(t, err, crdset.CodeStillNeeded, "not allowed to list")
}

// mayListUsers lets a prune see whether an empty kind is needed.
func mayListUsers() rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName, "admissionregistration.k8s.io"}, Resources: []string{"*"}, Verbs: []string{"list"}}
}

func (f *fixture) tolerant(version string, crds ...*crd) *catalog.Catalog {
	f.Helper()
	files := fstest.MapFS{"catalog.yaml": {Data: []byte("tolerant: true")}}
	for _, c := range crds {
		files[c.Name+".json"] = &fstest.MapFile{Data: must(json.Marshal(c))(f)}
	}
	return must(catalog.Load(files, catalog.WithName(f.group), catalog.WithVersion(version)))(f)
}

func TestPruneKeepsAKindThatAPolicyTakesParametersFrom(t *testing.T) {
	f := newKubeFixture(t)
	f.skipBefore(30, "ValidatingAdmissionPolicy")
	cat := f.tolerant("1.0.0", f.crd("App"), f.crd("Limit"))
	f.install(f.resolve(cat, "*"))
	must(kubernetes.NewForConfigOrDie(f.admin).AdmissionregistrationV1().ValidatingAdmissionPolicies().Create(t.Context(), &registrationv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: f.group},
		Spec: registrationv1.ValidatingAdmissionPolicySpec{
			ParamKind:   &registrationv1.ParamKind{APIVersion: f.group + "/v1", Kind: "Limit"},
			Validations: []registrationv1.Validation{{Expression: "true"}},
			MatchConstraints: &registrationv1.MatchResources{ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{f.group}, APIVersions: []string{"*"}, Resources: []string{"apps"}},
			}}}},
		},
	}, metav1.CreateOptions{}))(t)
	f.refused(crdset.Prune, f.resolve(cat, "App"), "the admission policy "+f.group+" takes its parameters from it")
}

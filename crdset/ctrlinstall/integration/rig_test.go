package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

type crd = apiextensionsv1.CustomResourceDefinition

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	testcluster.Main(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func loadCatalog(t testing.TB, crds []*crd, opts ...catalog.Option) *catalog.Catalog {
	t.Helper()
	files := fstest.MapFS{}
	for _, c := range crds {
		data, err := json.Marshal(c)
		check(t, err)
		files[c.Name+".json"] = &fstest.MapFile{Data: data}
	}
	cat, err := catalog.Load(files, opts...)
	check(t, err)
	return cat
}

// operator is one operator on a kube-apiserver. Its API group is also its catalog's name.
type operator struct {
	testing.TB
	group  string
	lease  string
	config *rest.Config
	admin  client.Client
	// service stands before the replicas' webhook servers, if they have any.
	service *service
	// clock is the replicas' own. It follows real time, and a test can move it further.
	clock *testingclock.FakeClock
	// user is the operator's service account, which gains the rights of each release.
	user *rest.Config

	mu       sync.Mutex
	replicas []*replica
}

func newOperator(t testing.TB) *operator {
	t.Helper()
	o := &operator{TB: t, group: testcluster.Group(), config: testcluster.Unthrottled(testcluster.SharedKube(t))}
	o.lease = o.group
	scheme := runtime.NewScheme()
	check(t, apiextensionsv1.AddToScheme(scheme))
	check(t, eventsv1.AddToScheme(scheme))
	var err error
	o.admin, err = client.New(o.config, client.Options{Scheme: scheme})
	check(t, err)
	o.clock = testingclock.NewFakeClock(time.Now())
	const tick = 10 * time.Millisecond
	go wait.UntilWithContext(t.Context(), func(context.Context) { o.clock.Step(tick) }, tick)
	return o
}

// crd has a field in its status for each release up to this one. A controller writes its own release's.
func (o *operator) crd(kind string, release int, versions ...string) *crd {
	c := testcrd.New(o.group, kind, versions...)
	for i := range c.Spec.Versions {
		status := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for n := 1; n <= release; n++ {
			status.Properties[seenBy(n)] = apiextensionsv1.JSONSchemaProps{Type: "boolean"}
		}
		c.Spec.Versions[i].Schema.OpenAPIV3Schema.Properties["status"] = status
		c.Spec.Versions[i].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return c
}

func seenBy(release int) string { return fmt.Sprintf("seenBy%d", release) }

// release is a build of the operator, with a controller for the storage version of each kind.
type release struct {
	number  int
	catalog *catalog.Catalog
	// webhook is true if it serves conversions.
	webhook bool
	// addControllers, if set, takes the place of those controllers.
	addControllers func(ctrl.Manager, *ctrlgate.Gate) error
	cache          cache.Options
}

func (o *operator) release(number int, crds []*crd, dependencies ...catalog.Dependency) release {
	return release{
		number: number,
		catalog: loadCatalog(o, crds, catalog.WithName(o.group), catalog.WithVersion(fmt.Sprintf("%d.0.0", number)),
			catalog.WithDependencies(dependencies...)),
		webhook: slices.ContainsFunc(crds, func(c *crd) bool { return c.Spec.Conversion != nil }),
	}
}

// sample has a Database that requires a Server that requires a Network, and three kinds that stand alone.
func (o *operator) sample(number int) release {
	var crds []*crd
	for _, kind := range []string{"Database", "Server", "Network", "Bucket", "Queue", "Topic"} {
		crds = append(crds, o.crd(kind, number))
	}
	return o.release(number, crds,
		catalog.Dependency{From: []string{"Database"}, Requires: []string{"Server"}},
		catalog.Dependency{From: []string{"Server"}, Requires: []string{"Network"}})
}

// identity has the rendered role, and what the operator needs with no crdset: its lease, and its controllers' rights.
func (o *operator) identity(r release, options ctrlinstall.Options) *rest.Config {
	o.Helper()
	data, err := render.OperatorRBAC(r.catalog, render.Role{
		VerifyOnly: options.Management == ctrlinstall.Verify, Selections: options.Selections, Prune: options.PruneAfter > 0,
	})
	check(o, err)
	var role rbacv1.ClusterRole
	check(o, yaml.UnmarshalStrict(data, &role))
	if o.user == nil {
		o.user = testcluster.Identity(o, o.config, o.ownRules()...)
	}
	testcluster.Grant(o, o.config, o.user, role.Rules...)
	return o.user
}

func (o *operator) ownRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}},
		{APIGroups: []string{o.group}, Resources: []string{"*"}, Verbs: []string{"list", "watch", "create", "patch", "delete"}},
		{APIGroups: []string{o.group}, Resources: []string{"*/status"}, Verbs: []string{"update"}},
	}
}

type clockedManager struct {
	ctrl.Manager
	clock clock.WithTicker
}

func (m clockedManager) Clock() clock.WithTicker { return m.clock }

// replica is one pod.
type replica struct {
	mgr   ctrl.Manager
	gate  *ctrlgate.Gate
	proxy *testproxy.Proxy
	stop  func()

	mu  sync.Mutex
	log []string
}

func (r *replica) logged(words string) (lines int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.log {
		if strings.Contains(line, words) {
			lines++
		}
	}
	return lines
}

func (r *replica) finished(task string) (times int) {
	return r.logged(`"task"="` + task + `"`)
}

func (r *replica) awaitHealthy(t testing.TB) {
	t.Helper()
	testcluster.Eventually(t, "the pod to be healthy", func() bool { return r.gate.Healthy(nil) == nil })
}

func (r *replica) awaitUnhealthy(t testing.TB, words string) {
	t.Helper()
	testcluster.Eventually(t, "the pod to be unhealthy with "+words, func() bool {
		err := r.gate.Healthy(nil)
		return err != nil && strings.Contains(err.Error(), words)
	})
}

func (r *replica) leads() bool {
	select {
	case <-r.mgr.Elected():
		return true
	default:
		return false
	}
}

func (r *replica) status(name string) discovery.Status {
	statuses := r.gate.Statuses()
	return statuses[slices.IndexFunc(statuses, func(s discovery.Status) bool { return s.Name == name })]
}

// deploy starts two replicas, and returns once one of them leads.
func (o *operator) deploy(r release, options ctrlinstall.Options) {
	o.Helper()
	identity := o.identity(r, options)
	o.start(testproxy.New(o, identity), r, options)
	o.start(testproxy.New(o, identity), r, options)
	o.leader()
}

// startWith starts one replica whose only rights on CRDs are these.
func (o *operator) startWith(r release, options ctrlinstall.Options, rules ...rbacv1.PolicyRule) *replica {
	o.Helper()
	return o.start(testproxy.New(o, testcluster.Identity(o, o.config, append(rules, o.ownRules()...)...)), r, options)
}

// startOne starts one replica that has the rendered role.
func (o *operator) startOne(r release, options ctrlinstall.Options) *replica {
	o.Helper()
	return o.start(testproxy.New(o, o.identity(r, options)), r, options)
}

func (o *operator) start(proxy *testproxy.Proxy, r release, options ctrlinstall.Options) *replica {
	o.Helper()
	pod := &replica{proxy: proxy}
	managerOptions := ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Cache: r.cache,
		Logger: funcr.New(func(prefix, args string) {
			pod.mu.Lock()
			defer pod.mu.Unlock()
			pod.log = append(pod.log, prefix+" "+args)
		}, funcr.Options{Verbosity: 2}),
		LeaderElection: true, LeaderElectionNamespace: "default", LeaderElectionID: o.lease, LeaderElectionReleaseOnCancel: true,
		// The lease ends within a test's wait, since its release can lose a race with a cancelled renewal.
		LeaseDuration: ptr.To(time.Minute), RenewDeadline: ptr.To(45 * time.Second), RetryPeriod: ptr.To(250 * time.Millisecond),
	}
	leave := func() {}
	if o.service != nil {
		managerOptions.WebhookServer, leave = o.service.join(o)
	}
	var err error
	pod.mgr, err = ctrl.NewManager(testcluster.Unthrottled(proxy.Config), ctrlgate.Prepare(managerOptions))
	check(o, err)
	pod.gate, err = ctrlgate.New(pod.mgr)
	check(o, err)
	check(o, ctrlinstall.Add(clockedManager{pod.mgr, o.clock}, pod.gate, r.catalog, options))
	if r.webhook && o.service != nil {
		pod.mgr.GetWebhookServer().Register("/convert", converter{})
	}
	if r.addControllers == nil {
		r.addControllers = o.controllers(r)
	}
	check(o, r.addControllers(pod.mgr, pod.gate))

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := pod.mgr.Start(ctx); ctx.Err() == nil {
			o.Errorf("release %d stopped by itself: %v", r.number, err)
		}
	})
	pod.stop = sync.OnceFunc(func() {
		leave()
		cancel()
		running.Wait()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.replicas = slices.DeleteFunc(o.replicas, func(other *replica) bool { return other == pod })
	})
	o.Cleanup(func() {
		pod.stop()
		if o.Failed() {
			pod.mu.Lock()
			defer pod.mu.Unlock()
			o.Logf("release %d, %v:\n%s", r.number, pod.gate.Statuses(), strings.Join(slices.DeleteFunc(pod.log, func(line string) bool {
				return !strings.HasPrefix(line, "ctrl") || !strings.Contains(line, `"level"=0`) && !strings.Contains(line, `"error"=`)
			}), "\n"))
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.replicas = append(o.replicas, pod)
	return pod
}

func (o *operator) running() []*replica {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.replicas)
}

func (o *operator) stopAll() {
	for _, pod := range o.running() {
		pod.stop()
	}
}

func (o *operator) leader() *replica {
	o.Helper()
	testcluster.Eventually(o, "a leader", func() bool { return slices.ContainsFunc(o.running(), (*replica).leads) })
	pods := o.running()
	return pods[slices.IndexFunc(pods, (*replica).leads)]
}

func (o *operator) controllers(r release) func(ctrl.Manager, *ctrlgate.Gate) error {
	return func(_ ctrl.Manager, gate *ctrlgate.Gate) error {
		for _, name := range r.catalog.Names() {
			c, _ := r.catalog.CRD(name)
			stored := c.Versions[slices.IndexFunc(c.Versions, func(v catalog.Version) bool { return v.Storage })].Name
			err := gate.Add(c.Names.Kind, func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).For(o.object(stored, c.Names.Kind, "")).Complete(o.reconciler(mgr, r.number, stored, c.Names.Kind))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// reconciler fails the test if the server drops the field that its release added.
func (o *operator) reconciler(mgr ctrl.Manager, release int, version, kind string) reconcile.Func {
	return func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		object := o.object(version, kind, "")
		if err := mgr.GetCache().Get(ctx, request.NamespacedName, object); err != nil || isSeenBy(object, release) {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if err := unstructured.SetNestedField(object.Object, true, "status", seenBy(release)); err != nil {
			return ctrl.Result{}, err
		}
		err := mgr.GetClient().Status().Update(ctx, object)
		if err == nil && !isSeenBy(object, release) {
			o.Errorf("release %d reconciled the %s %s against an older schema", release, kind, request.Name)
		}
		return ctrl.Result{}, err
	}
}

func isSeenBy(object *unstructured.Unstructured, release int) bool {
	seen, _, _ := unstructured.NestedBool(object.Object, "status", seenBy(release))
	return seen
}

func (o *operator) object(version, kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: o.group, Version: version, Kind: kind})
	if name != "" {
		object.SetNamespace("default")
		object.SetName(name)
	}
	return object
}

func (o *operator) tryApply(object *unstructured.Unstructured) error {
	return o.admin.Apply(o.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("user"))
}

// put applies an object, since a create would be held for two seconds under a new CRD.
func (o *operator) put(version, kind, name string, spec map[string]any) {
	o.Helper()
	object := o.object(version, kind, name)
	if spec != nil {
		object.Object["spec"] = spec
	}
	check(o, o.tryApply(object))
}

func (o *operator) awaitReconciled(release int, version, kind, name string) *unstructured.Unstructured {
	o.Helper()
	object := o.object(version, kind, name)
	testcluster.Eventually(o, fmt.Sprintf("release %d to reconcile the %s %s", release, kind, name), func() bool {
		return o.admin.Get(o.Context(), client.ObjectKeyFromObject(object), object) == nil && isSeenBy(object, release)
	})
	return object
}

// wantController shows that a kind's controller runs.
func (o *operator) wantController(release int, kind string) {
	o.Helper()
	name := fmt.Sprintf("for-release-%d", release)
	testcluster.Eventually(o, kind+" to be served", func() bool { return o.tryApply(o.object("v1", kind, name)) == nil })
	o.awaitReconciled(release, "v1", kind, name)
}

// awaitHeld returns once the leader holds a controller back for that reason.
func (o *operator) awaitHeld(kind, reason string) {
	o.Helper()
	testcluster.Eventually(o, kind+" to wait since it "+reason, func() bool {
		status := o.leader().status(kind)
		return status.Phase == discovery.Waiting && strings.Contains(status.String(), reason)
	})
}

func (o *operator) crdName(kind string) string { return strings.ToLower(kind) + "s." + o.group }

func (o *operator) crdNames(kinds ...string) (names []string) {
	for _, kind := range kinds {
		names = append(names, o.crdName(kind))
	}
	return slices.Sorted(slices.Values(names))
}

// live returns nil for a CRD that is not there.
func (o *operator) live(kind string) *crd { return o.liveByName(o.crdName(kind)) }

func (o *operator) liveByName(name string) *crd {
	var c crd
	if err := o.admin.Get(o.Context(), client.ObjectKey{Name: name}, &c); err != nil {
		check(o, client.IgnoreNotFound(err))
		return nil
	}
	return &c
}

func (o *operator) installed() (names []string) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	check(o, o.admin.List(o.Context(), list))
	for _, item := range list.Items {
		if strings.HasSuffix(item.Name, "."+o.group) {
			names = append(names, item.Name)
		}
	}
	return names
}

func (o *operator) awaitInstalled(kinds ...string) {
	o.Helper()
	testcluster.Eventually(o, fmt.Sprint("exactly ", kinds), func() bool { return slices.Equal(o.installed(), o.crdNames(kinds...)) })
}

func (o *operator) selection(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "crdset.io", Version: "v1", Kind: "CRDSelection"})
	object.SetName(name + "." + o.group)
	return object
}

// trySelect applies a CRDSelection whose spec is given as YAML.
func (o *operator) trySelect(name, specYAML string) error {
	object, spec := o.selection(name), map[string]any{"catalog": o.group}
	check(o, yaml.Unmarshal([]byte(specYAML), &spec))
	object.Object["spec"] = spec
	return o.tryApply(object)
}

func (o *operator) selects(name, specYAML string) {
	o.Helper()
	testcluster.Eventually(o, "the CRDSelection kind", func() bool {
		err := o.trySelect(name, specYAML)
		if meta.IsNoMatchError(err) {
			return false
		}
		check(o, err)
		return true
	})
}

type selectionStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	CRDs               []string           `json:"crds"`
	Conditions         []metav1.Condition `json:"conditions"`
}

func (s selectionStatus) ready() metav1.Condition {
	return *meta.FindStatusCondition(s.Conditions, "Ready")
}

func (s selectionStatus) summary() map[string]metav1.ConditionStatus {
	summary := map[string]metav1.ConditionStatus{}
	for _, c := range s.Conditions {
		summary[c.Type] = c.Status
	}
	return summary
}

// awaitStatus returns the status once it is about the present generation, and Ready has that reason.
func (o *operator) awaitStatus(name, reason string) (status selectionStatus) {
	o.Helper()
	object := o.selection(name)
	testcluster.Eventually(o, name+" to be "+reason, func() bool {
		check(o, o.admin.Get(o.Context(), client.ObjectKeyFromObject(object), object))
		status = selectionStatus{}
		check(o, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object["status"].(map[string]any), &status))
		ready := status.ready()
		return status.ObservedGeneration == object.GetGeneration() && ready.ObservedGeneration == object.GetGeneration() && ready.Reason == reason
	})
	return status
}

// awaitEvent returns the notes of the Events on an object that have that reason, once there is one.
func (o *operator) awaitEvent(name, reason string) (notes []string) {
	o.Helper()
	testcluster.Eventually(o, "a "+reason+" Event on "+name, func() bool {
		var events eventsv1.EventList
		check(o, o.admin.List(o.Context(), &events, client.MatchingFields{"regarding.name": name, "reason": reason}))
		for _, event := range events.Items {
			notes = append(notes, event.Note)
		}
		return len(notes) > 0
	})
	return notes
}

// pass moves the replicas' clock on.
func (o *operator) pass(d time.Duration) { o.clock.Step(d) }

// resync returns once every replica has looked at its CRDs again from the start, which takes
// twenty minutes or more of their time.
func (o *operator) resync() {
	o.Helper()
	for range 2 { // the first may only end a look that was under way
		before := map[*replica]int{}
		for _, pod := range o.running() {
			before[pod] = pod.finished("Upgrade")
		}
		o.pass(10 * time.Minute)
		for pod, times := range before {
			testcluster.Eventually(o, "a resync", func() bool { return pod.finished("Upgrade") > times })
		}
	}
}

// isInstallersWrite leaves out leases, Events, and the statuses that the test's own controllers
// write, which they repeat while their cache lags.
func (o *operator) isInstallersWrite(request testproxy.Request) bool {
	byController := strings.HasPrefix(request.Path, "/apis/"+o.group+"/") && strings.HasSuffix(request.Path, "/status")
	return request.Method != http.MethodGet && !byController && !strings.Contains(request.Path, "/leases") &&
		!strings.HasSuffix(request.Path, "/events") && !strings.HasSuffix(request.Path, "reviews")
}

// writesAtRest returns the installers' writes during a resync that follows another. Until the first
// ends, a replica can still send a write that another has already made.
func (o *operator) writesAtRest() (writes []string) {
	o.Helper()
	o.resync()
	for _, pod := range o.running() {
		pod.proxy.Take()
	}
	o.resync()
	for _, pod := range o.running() {
		for _, request := range pod.proxy.Take() {
			if o.isInstallersWrite(request) {
				writes = append(writes, request.Method+" "+request.Path)
			}
		}
	}
	return writes
}

// holdBack makes the proxy keep the requests that match until the result is called.
func holdBack(proxy *testproxy.Proxy, matches func(*http.Request) bool) (held *atomic.Int64, letThrough func()) {
	held, released := new(atomic.Int64), make(chan struct{})
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) {
			held.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	return held, sync.OnceFunc(func() { close(released) })
}

// patient is for a test that holds a request back, which must not time out meanwhile.
var patient = []crdset.Option{crdset.WithTimeout(5 * time.Minute)}

// gauge returns the value of the catalog's series with these further labels, or -1.
func (o *operator) gauge(name string, labels ...string) float64 {
	families, err := metrics.Registry.Gather()
	check(o, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && slices.Equal(values, append([]string{o.group}, labels...)) {
				return metric.GetGauge().GetValue()
			}
		}
	}
	return -1
}

// refusedWrites returns the gate's count of writes to absent kinds of an API group.
func refusedWrites(t testing.TB, group string) (count float64) {
	families, err := metrics.Registry.Gather()
	check(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if strings.Contains(family.GetName(), "absent") && (label.GetValue() == group || strings.HasSuffix(label.GetValue(), "."+group)) {
					count += metric.GetCounter().GetValue()
				}
			}
		}
	}
	return count
}

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	testcluster.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs the operator until the test ends. It must not end by itself.
func start(t *testing.T, config *rest.Config, args ...string) {
	args = append(args, "--kubeconfig", testcluster.Kubeconfig(t, config), "--crd-poll-interval=100ms", "--crd-grace-period=200ms")
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context(), args); err != nil || t.Context().Err() == nil {
			t.Errorf("the operator stopped: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

// sample returns the value of the gate's metric with these label values, or -1.
func sample(t *testing.T, name string, labels ...string) float64 {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && slices.Equal(values, labels) {
				return metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
	}
	return -1
}

func awaitGate(t *testing.T, name, phase string) {
	t.Helper()
	testcluster.Eventually(t, name+" to be "+phase, func() bool { return sample(t, "crdset_gate_phase", name, phase) == 1 })
}

// user works on the cluster as an administrator.
type user struct {
	client.Client
	t    *testing.T
	crds *crdadmin.Admin
}

func newUser(t *testing.T, config *rest.Config) user {
	scheme := newScheme()
	must(t, apiextensionsv1.AddToScheme(scheme))
	c, err := client.New(testcluster.Unthrottled(config), client.Options{Scheme: scheme})
	must(t, err)
	return user{c, t, crdadmin.New(t, config)}
}

// apply writes an object. A create would be held for two seconds under a new CRD.
func (u user) apply(group, kind, name, spec string) {
	u.t.Helper()
	object := &unstructured.Unstructured{}
	must(u.t, object.UnmarshalJSON(fmt.Appendf(nil,
		`{"apiVersion": "%s.example.com/v1", "kind": %q, "metadata": {"namespace": "default", "name": %q}%s}`, group, kind, name, spec)))
	must(u.t, u.Apply(u.t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test")))
}

// deployServer makes a server and then its network, and waits for the operator at each step.
func (u user) deployServer(name string) {
	u.t.Helper()
	await := func(phase string) {
		u.t.Helper()
		testcluster.Eventually(u.t, name+" to be "+phase, func() bool {
			var server Server
			return u.Get(u.t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &server) == nil && server.Status.Phase == phase
		})
	}
	u.apply("sql", "Server", name, fmt.Sprintf(`, "spec": {"network": %q}`, name))
	await(phaseWaitingForNetwork)
	u.apply("network", "VirtualNetwork", name, "")
	await(phaseReady)
}

func (u user) crdNames() []string {
	var crds apiextensionsv1.CustomResourceDefinitionList
	must(u.t, u.List(u.t.Context(), &crds))
	var names []string
	for _, crd := range crds.Items {
		names = append(names, crd.Name)
	}
	return names
}

// deleteCRD waits for discovery too, or the next operator could start a controller for the kind.
func (u user) deleteCRD(name string) {
	u.t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	must(u.t, u.Get(u.t.Context(), client.ObjectKey{Name: name}, &crd))
	u.crds.Delete(&crd)
}

func TestTheOperatorFollowsCRDsWithoutARestart(t *testing.T) {
	admin := testcluster.SharedKube(t)
	cat, err := catalog.Load(crdFiles)
	must(t, err)
	sql, err := cat.Resolve(catalog.Selection{Include: []string{"sql"}})
	must(t, err)
	noCRDRights := testcluster.Identity(t, admin, rbacv1.PolicyRule{
		APIGroups: []string{"network.example.com", "sql.example.com", "storage.example.com"},
		Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "update"},
	})
	if err := newUser(t, noCRDRights).List(t.Context(), &apiextensionsv1.CustomResourceDefinitionList{}); !apierrors.IsForbidden(err) {
		t.Fatalf("listing CRDs without rights: %v", err)
	}

	for name, identity := range map[string]*rest.Config{"administrator": admin, "no rights on CRDs": noCRDRights} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, admin)
			install := func() {
				t.Helper()
				_, err := crdset.Install(t.Context(), admin, sql)
				must(t, err)
			}
			if got := u.crdNames(); len(got) > 0 {
				t.Fatalf("the cluster already has %v", got)
			}
			start(t, identity, "--crd-management=none")
			awaitGate(t, "sql", "Waiting")

			install()
			u.deployServer("first")

			u.deleteCRD("servers.sql.example.com")
			install()
			u.deployServer("second")
			for _, name := range []string{"sql", "network"} {
				if starts, failures := sample(t, "crdset_gate_starts_total", name), sample(t, "crdset_gate_failures_total", name); starts != 1 || failures != 0 {
					t.Errorf("%s: %v starts and %v failures, want one and none", name, starts, failures)
				}
			}
			u.deleteCRD("servers.sql.example.com")
			u.deleteCRD("virtualnetworks.network.example.com")
		})
	}
}

func TestTheOperatorInstallsItsSelectionBringsBucketsAndPicksUpIstio(t *testing.T) {
	config := testcluster.Fresh(t)
	u := newUser(t, config)
	start(t, config, "--crd-pattern", "sql")
	// The phase alone does not show that the kinds are served: it is also Running during the set-up.
	testcluster.Eventually(t, "the selection to be served", func() bool {
		return u.crds.Listed(schema.GroupVersionKind{Group: "sql.example.com", Version: "v1", Kind: "Server"}) &&
			u.crds.Listed(schema.GroupVersionKind{Group: "network.example.com", Version: "v1", Kind: "VirtualNetwork"})
	})
	awaitGate(t, "sql", "Running")
	if diff := cmp.Diff([]string{"servers.sql.example.com", "virtualnetworks.network.example.com"}, u.crdNames()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	u.deployServer("db")

	u.apply("sql", "Server", "db", `, "spec": {"network": "db", "backups": true}`)
	testcluster.Eventually(t, "the bucket to be ready", func() bool {
		var bucket Bucket
		return u.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "db-backups"}, &bucket) == nil && bucket.Status.Phase == phaseReady
	})

	istio := testcrd.New("networking.istio.io", "VirtualService")
	istio.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}
	must(t, u.Create(t.Context(), istio))
	route := virtualService()
	awaitRoute := func() {
		t.Helper()
		testcluster.Eventually(t, "the VirtualService", func() bool {
			return u.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "db"}, route) == nil
		})
	}
	awaitRoute()
	must(t, u.Delete(t.Context(), route))
	awaitRoute()
	if owner := metav1.GetControllerOf(route); owner == nil || owner.Name != "db" {
		t.Errorf("its owner is %v", owner)
	}
}

func TestBadFlagsAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	proxy := testproxy.New(t, testcluster.Shared(t))
	kubeconfig := testcluster.Kubeconfig(t, proxy.Config)
	t.Setenv("KUBECONFIG", kubeconfig) // to be ignored
	for want, args := range map[string][]string{
		"pass --kubeconfig":       nil,
		"no such file":            {"--kubeconfig", filepath.Join(t.TempDir(), "missing")},
		"install, verify or none": {"--kubeconfig", kubeconfig, "--crd-management=auto"},
		"drop one of them":        {"--kubeconfig", kubeconfig, "--crd-management=none", "--crd-pattern=sql"},
		"storage":                 {"--kubeconfig", kubeconfig, "--crd-pattern=storgae"},
		"unexpected argument":     {"--kubeconfig", kubeconfig, "sql"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel() // so that a run which wrongly starts also ends
		if err := run(ctx, args); !errors.Is(err, errUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want bad usage with %q", args, err, want)
		}
	}
	if got := proxy.Take(); len(got) > 0 {
		t.Errorf("requests: %v", got)
	}
}

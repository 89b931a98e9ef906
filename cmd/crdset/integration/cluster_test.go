package integration_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// cluster is an empty server that KUBECONFIG names, through a proxy. Tests take turns on it.
type cluster struct {
	*testproxy.Proxy
	direct *rest.Config
}

func newCluster(t *testing.T) cluster {
	t.Helper()
	return useCluster(t, testcluster.Shared(t))
}

// newKubeCluster is newCluster for a test that needs the core API or RBAC.
func newKubeCluster(t *testing.T) cluster {
	t.Helper()
	c := useCluster(t, testcluster.SharedKube(t))
	t.Cleanup(func() { c.unbindUsers(t) })
	return c
}

func useCluster(t *testing.T, config *rest.Config) cluster {
	t.Helper()
	c := cluster{testproxy.New(t, config), testcluster.Unthrottled(config)}
	t.Setenv("KUBECONFIG", testcluster.Kubeconfig(t, c.Config))
	t.Cleanup(func() { c.empty(t) })
	return c
}

// empty readies the server for the next test, which is quicker than starting another.
func (c cluster) empty(t *testing.T) {
	t.Helper()
	client := clientset.NewForConfigOrDie(c.direct)
	crds := client.ApiextensionsV1().CustomResourceDefinitions()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute) // the test's own has ended
	defer cancel()
	all, err := crds.List(ctx, metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, crd := range all.Items { // DeleteCollection would leave their objects in etcd
		if err := crds.Delete(ctx, crd.Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		left, err := crds.List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		groups, err := client.Discovery().ServerGroups()
		return err == nil && len(left.Items) == 0 &&
			!slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return strings.HasSuffix(g.Name, ".example.com") }), err
	})
	if err != nil {
		t.Fatalf("emptying the server: %v", err)
	}
}

// unbindUsers takes back what the test has granted, since a prune spares the kinds that a bound role watches.
func (c cluster) unbindUsers(t *testing.T) {
	t.Helper()
	bindings := kubernetes.NewForConfigOrDie(c.direct).RbacV1().ClusterRoleBindings()
	notBuiltIn := metav1.ListOptions{LabelSelector: "!kubernetes.io/bootstrapping"}
	if err := bindings.DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, notBuiltIn); err != nil {
		t.Fatal(err)
	}
}

func (c cluster) client() crdclient.CustomResourceDefinitionInterface {
	return clientset.NewForConfigOrDie(c.direct).ApiextensionsV1().CustomResourceDefinitions()
}

func (c cluster) crds(t *testing.T) []apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	list, err := c.client().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return list.Items
}

// wantCRDs takes the plurals of all that the cluster should have, in order.
func (c cluster) wantCRDs(t *testing.T, plurals ...string) {
	t.Helper()
	var got []string
	for _, crd := range c.crds(t) {
		got = append(got, crd.Spec.Names.Plural)
	}
	if diff := cmp.Diff(plurals, got); diff != "" {
		t.Errorf("the cluster's CRDs (-want +got):\n%s", diff)
	}
}

// awaitUnserved waits for an API group to leave discovery, where it stays for a moment after its last CRD.
func (c cluster) awaitUnserved(t *testing.T, group string) {
	t.Helper()
	client := clientset.NewForConfigOrDie(c.direct).Discovery()
	testcluster.Eventually(t, group+" to leave discovery", func() bool {
		groups, err := client.ServerGroups()
		return err == nil && !slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == group })
	})
}

// wantNoWrite covers the time since the last call of it, or of Take.
func (c cluster) wantNoWrite(t *testing.T) {
	t.Helper()
	if diff := cmp.Diff([]testproxy.Request{}, testproxy.Writes(c.Take()), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

// create makes a v1 object named default/one. Its spec is JSON.
func (c cluster) create(t *testing.T, group, kind, spec string) {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": %q, "metadata": {"name": "one"}, "spec": %s}`, group, kind, spec)); err != nil {
		t.Fatal(err)
	}
	resource := schema.GroupVersionResource{Group: group, Version: "v1", Resource: strings.ToLower(kind) + "s"}
	if _, err := dynamic.NewForConfigOrDie(c.direct).Resource(resource).Namespace("default").Create(t.Context(), object, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
}

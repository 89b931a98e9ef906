package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// observe writes down all that a client can learn of a group, in a fixed order.
func observe(ctx context.Context, client clientdiscovery.DiscoveryInterface, group string) []string {
	var lines []string
	note := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	noteList := func(how string, list *metav1.APIResourceList) {
		for _, r := range list.APIResources {
			r.StorageVersionHash = "" // an alpha field that the fake does not have
			note("%s %s: %+v", how, list.GroupVersion, r)
		}
	}
	for _, version := range []string{"v1", "v2", "v1beta1"} {
		gv := schema.GroupVersion{Group: group, Version: version}
		if list, err := client.ServerResourcesForGroupVersion(gv.String()); err != nil {
			note("get %s: %s", gv, apierrors.ReasonForError(err))
		} else {
			noteList("get", list)
		}
		for _, result := range discovery.NewChecker(client).Check(ctx, gv.WithKind("Widget"), gv.WithKind("Gadget")) {
			note("check %s %+v", result, result.Resource)
		}
	}
	groups, lists, err := client.ServerGroupsAndResources()
	failed, _ := clientdiscovery.GroupDiscoveryFailedErrorGroups(err)
	for gv := range failed {
		if gv.Group == group {
			note("failed %s", gv)
		}
	}
	for _, g := range groups {
		if g.Name == group && failed[schema.GroupVersion{Group: group, Version: "v1"}] == nil {
			note("group %v preferring %v", g.Versions, g.PreferredVersion)
		}
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			if strings.HasPrefix(list.GroupVersion, group+"/") {
				note("all %s: %s %s", list.GroupVersion, r.Name, r.Kind)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// agree waits for the server, which takes a moment over each change, to match the fake.
func agree(t *testing.T, fake *discoverytest.Client, server clientdiscovery.DiscoveryInterface, group string) []string {
	t.Helper()
	faked := observe(t.Context(), fake, group)
	var diff string
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		diff = cmp.Diff(observe(t.Context(), server, group), faked)
		return diff == "", nil
	})
	if err != nil {
		t.Fatalf("(-server +fake):\n%s", diff)
	}
	return faked
}

func TestTheFakeAndARealServerKeepOneContract(t *testing.T) {
	config, group := testcluster.Unthrottled(testcluster.Shared(t)), testcluster.Group()
	server, admin, fake := clientdiscovery.NewDiscoveryClientForConfigOrDie(config), crdadmin.New(t, config), discoverytest.New()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	gadget := testcrd.New(group, "Gadget")
	widget := testcrd.New(group, "Widget", "v1", "v1beta1", "v2")
	widget.Spec.Scope = apiextensionsv1.ClusterScoped
	widget.Spec.Names.ShortNames, widget.Spec.Names.Categories = []string{"wd"}, []string{"toys"}
	widget.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{
		Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
		Scale:  &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"},
	}
	widgets := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"})

	steps := []struct {
		name         string
		server, fake func()
	}{
		{"nothing", func() {}, func() {}},
		{"a kind is added", func() { admin.Install(gadget) }, func() { fake.Add(crdadmin.Kind(gadget)) }},
		{"a CRD is added", func() { admin.Install(widget) }, func() { fake.AddCRDs(widget) }},
		{"a version is no longer served", func() {
			widget.Spec.Versions[2].Served = false
			must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				live, err := admin.CRDs.Get(t.Context(), widget.Name, metav1.GetOptions{})
				must(err)
				live.Spec.Versions = widget.Spec.Versions
				_, err = admin.CRDs.Update(t.Context(), live, metav1.UpdateOptions{})
				return err
			}))
		}, func() { fake.AddCRDs(widget) }},
		{"the CRD is terminating", func() {
			held := &unstructured.Unstructured{}
			held.SetGroupVersionKind(crdadmin.Kind(widget))
			held.SetName("held")
			held.SetFinalizers([]string{"example.com/hold"})
			_, err := widgets.Apply(t.Context(), "held", held, metav1.ApplyOptions{FieldManager: "test"})
			must(err)
			must(admin.CRDs.Delete(t.Context(), widget.Name, metav1.DeleteOptions{}))
		}, func() { widget.DeletionTimestamp = ptr.To(metav1.Now()); fake.AddCRDs(widget) }},
		{"the CRD is removed", func() {
			_, err := widgets.Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			must(err)
		}, func() { fake.RemoveCRDs(widget) }},
		{"the kind is removed", func() { admin.Delete(gadget) }, func() { fake.Remove(crdadmin.Kind(gadget)) }},
	}
	var previous []string
	for _, step := range steps {
		t.Log(step.name)
		step.server()
		step.fake()
		now := agree(t, fake, server, group)
		if slices.Equal(now, previous) {
			t.Fatal("the step changed nothing that the contract observes")
		}
		previous = now
	}
}

func TestFailWith503MatchesAnAggregatedAPIThatIsDown(t *testing.T) {
	config, group := testcluster.Unthrottled(testcluster.SharedKube(t)), testcluster.Group()
	gv := schema.GroupVersion{Group: group, Version: "v1"}
	crdadmin.New(t, config).BreakAPI(gv)
	fake := discoverytest.New(gv.WithKind("Widget"), schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	fake.Fail(group, http.StatusServiceUnavailable)
	if got := agree(t, fake, clientdiscovery.NewDiscoveryClientForConfigOrDie(config), group); !slices.Contains(got, "failed "+gv.String()) {
		t.Errorf("the group did not fail: %q", got)
	}
}

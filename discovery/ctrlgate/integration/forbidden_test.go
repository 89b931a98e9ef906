package integration_test

import (
	"context"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func (c *cluster) rule(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{c.group}, Resources: []string{resource}, Verbs: verbs}
}

func TestForbiddenObjectsAreReportedAndOtherControllersRun(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget, c.gadget)
	c.apply(c.widget, "w")
	user := testcluster.Identity(t, c.config, c.rule("widgets", "list", "watch"))
	o := c.operator(user, manager.Options{}, eager())
	var denied, gated, ungated recorder
	must(t, o.gate.Add("denied", denied.setup("denied", &Widget{}, &Gadget{}), &Widget{}, &Gadget{}))
	must(t, o.gate.Add("allowed", gated.setup("allowed", &Widget{}), &Widget{}))
	o.run()

	err := o.await("denied", discovery.Failing).Err
	wantError(t, err, "/v1/Gadget are forbidden", "grant list and watch")
	wantError(t, o.gate.Healthy(nil), "/v1/Gadget are forbidden")
	must(t, ungated.setup(c.group, &Widget{})(o))
	gated.await(t, "w")
	ungated.await(t, "w")
	if !apierrors.IsForbidden(err) || denied.count("w") != 0 {
		t.Errorf("%d reconciles, error %#v", denied.count("w"), err)
	}

	testcluster.Grant(t, c.config, user, c.rule("gadgets", "list", "watch"))
	denied.await(t, "w")
	must(t, o.gate.Healthy(nil))
	o.wantRuns("allowed", 1)
	o.wantRuns("denied", 1)
}

func TestAReadOfAForbiddenKindFailsAndShowsInTheStatus(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget, c.gadget)
	c.apply(c.widget, "w")
	o := c.operator(testcluster.Identity(t, c.config, c.rule("widgets", "list", "watch")), manager.Options{}, eager())
	reads := make(chan error, 1)
	must(t, o.gate.Add("widget", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Complete(reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			reads <- o.GetClient().Get(ctx, request.NamespacedName, &Gadget{})
			return ctrl.Result{}, nil
		}))
	}))
	o.run()
	if err := <-reads; !apierrors.IsForbidden(err) {
		t.Errorf("the read gave %v", err)
	}
	if got := o.status("widget"); got.Phase != discovery.Syncing || !strings.Contains(got.String(), "Gadget are forbidden") {
		t.Errorf("the status is %q", got)
	}
	wantError(t, o.gate.Healthy(nil), "Gadget are forbidden")
}

// namespacedUser may read widgets in the default namespace, and nothing else.
func (c *cluster) namespacedUser() *rest.Config {
	t, user := c.t, testcluster.Identity(c.t, c.config)
	rbac, meta := kubernetes.NewForConfigOrDie(c.config).RbacV1(), metav1.ObjectMeta{Name: c.group}
	_, err := rbac.Roles("default").Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{c.rule("widgets", "list", "watch")}}, metav1.CreateOptions{})
	must(t, err)
	_, err = rbac.RoleBindings("default").Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Impersonate.UserName}},
	}, metav1.CreateOptions{})
	must(t, err)
	widgets := dynamic.NewForConfigOrDie(user).Resource(crdadmin.Kind(c.widget).GroupVersion().WithResource("widgets")).Namespace("default")
	testcluster.Eventually(t, "the role", func() bool { _, err := widgets.List(t.Context(), metav1.ListOptions{}); return err == nil })
	return user
}

func TestACacheAsNarrowAsItsRoleIsNotTakenForForbidden(t *testing.T) {
	inDefault := map[string]cache.Config{"default": {}}
	tests := map[string]cache.Options{
		"default namespaces": {DefaultNamespaces: inDefault},
		"by object":          {ByObject: map[client.Object]cache.ByObject{&Widget{}: {Namespaces: inDefault}}},
		"field selector":     {DefaultFieldSelector: fields.OneTermEqualSelector("metadata.namespace", "default")},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.SharedKube(t))
			c.Install(c.widget)
			c.apply(c.widget, "w")
			o := c.operator(c.namespacedUser(), manager.Options{Cache: test}, eager())
			var seen recorder
			must(t, o.gate.Add("widget", seen.setup("widget", &Widget{}), &Widget{}))
			o.run()
			seen.await(t, "w")
			o.wantRuns("widget", 1)
		})
	}
}

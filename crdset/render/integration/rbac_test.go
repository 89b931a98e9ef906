package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func role(t *testing.T, set *catalog.Set) (rbacv1.ClusterRole, string) {
	t.Helper()
	data, err := render.RBAC(set)
	check(t, err)
	return decode[rbacv1.ClusterRole](t, string(data))[0], string(data)
}

// releases returns two releases of a server that requires a network. The second drops a field.
func releases(t *testing.T, group string) (first, second *catalog.Set) {
	t.Helper()
	crds := []*crd{testcrd.New(group, "Server"), testcrd.New("net."+group, "Network"), testcrd.New(group, "Other")}
	selection := catalog.Selection{Include: []string{"Server"}}
	edge := catalog.WithDependencies(catalog.Dependency{From: []string{"Server"}, Requires: []string{"Network"}})
	first = setOf(t, selection, crds, edge)
	delete(testcrd.SpecFields(crds[0], 0), "color")
	return first, setOf(t, selection, crds, edge)
}

func TestRoleInstallsTheClosureAndNothingElse(t *testing.T) {
	admin, group := testshell.New(t, testcluster.SharedKube(t)), testcluster.Group()
	first, second := releases(t, group)
	user := testshell.New(t, testcluster.Identity(t, admin.Config))
	_, text := role(t, first)
	admin.Write("role.yaml", text)
	admin.Run("kubectl apply -f role.yaml; kubectl create clusterrolebinding test --clusterrole=test --user=" + user.Config.Impersonate.UserName)
	testcluster.Eventually(t, "the role to take effect", func() bool {
		_, _, err := user.Try("kubectl auth can-i patch crd/servers." + group)
		return err == nil
	})

	_, err := crdset.Install(t.Context(), user.Config, first)
	check(t, err)
	admin.Run(fmt.Sprintf(`echo '{"apiVersion": "%s/v1", "kind": "Server", "metadata": {"name": "a"}, "spec": {"size": "big"}}' | kubectl create -f -`, group))
	_, err = crdset.Install(t.Context(), user.Config, second)
	check(t, err)
	live := liveCRDs(admin, "."+group)
	upgraded := live["servers."+group]
	same(t, "CRDs and fields", []int{2, 1}, []int{len(live), len(testcrd.SpecFields(&upgraded, 0))})

	other, err := first.Manifest("others." + group)
	check(t, err)
	data, err := other.JSON()
	check(t, err)
	user.Write("other.json", string(data))
	admin.Write("other.json", string(data))
	user.Fails("kubectl apply --server-side --validate=false -f other.json", "forbidden")
	user.Fails("kubectl create --validate=false -f other.json", "forbidden")
	admin.Run("kubectl create -f other.json")
	user.Fails(`kubectl patch crd others.`+group+` --type merge -p '{"metadata": {"labels": {"a": "b"}}}'`, "forbidden")
	user.Fails("kubectl delete crd servers."+group, "forbidden")
}

func TestAnInstallNamesTheVerbThatItLacks(t *testing.T) {
	admin := testcluster.SharedKube(t)
	for _, verb := range []string{"get", "create", "patch", "list"} {
		t.Run(verb, func(t *testing.T) {
			first, second := releases(t, testcluster.Group())
			whole, _ := role(t, first)
			var rules []rbacv1.PolicyRule
			for _, rule := range whole.Rules {
				if rule.Verbs = slices.DeleteFunc(rule.Verbs, func(v string) bool { return v == verb }); len(rule.Verbs) > 0 {
					rules = append(rules, rule)
				}
			}
			user := testcluster.Identity(t, admin, rules...)
			_, err := crdset.Install(t.Context(), user, first)
			if verb == "list" {
				check(t, err)
				if _, err = crdset.Install(t.Context(), user, second); !errors.Is(err, crdset.ErrBlocked) {
					t.Errorf("got %v, want the upgrade blocked", err)
				}
			} else if err == nil || !strings.Contains(err.Error(), verb) {
				t.Errorf("got %v, want a refusal that names the verb", err)
			}
		})
	}
}

func TestRoleOfAnEmptySetGrantsNothing(t *testing.T) {
	empty, _ := role(t, resolve(t, sampleCatalog, catalog.Selection{NoDefaults: true}))
	same(t, "rules", []rbacv1.PolicyRule{}, empty.Rules)
}

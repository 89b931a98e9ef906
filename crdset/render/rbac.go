package render

import (
	"errors"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

const crdResource = "customresourcedefinitions"

// RBAC returns, as YAML, the smallest ClusterRole with which crdset installs and upgrades the
// set. It has the catalog's name, from catalog.yaml or [catalog.WithName], and grants
//
//   - get, create and patch on the set's CRDs, by name;
//   - get, list and watch on their objects, to see that an upgrade harms none of them, and that
//     the server has taken it up.
//
// It cannot list CRDs, so an installer with this role does not see those that an earlier
// selection left behind. Nor can it migrate or remove. The role of an empty set has no rules.
// For an operator that runs package ctrlinstall, see [OperatorRBAC].
func RBAC(set *catalog.Set) ([]byte, error) {
	if set == nil {
		return nil, errNoSet
	}
	rules := namedCRDRules(set.Names(), crdResource, "get", "create", "patch")
	return clusterRole(set.Catalog(), append(rules, objectRules(set.Catalog(), set.Names(), "get", "list", "watch")...))
}

func clusterRole(cat *catalog.Catalog, rules []rbacv1.PolicyRule) ([]byte, error) {
	if cat.Name() == "" {
		return nil, errors.New("the role takes the catalog's name, and it has none; set `name` in catalog.yaml")
	}
	return generated(rbacv1.ClusterRole{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		// The label tells a prune that this role's watches are not a controller's.
		ObjectMeta: metav1.ObjectMeta{Name: cat.Name(), Labels: map[string]string{definition.OwnerLabel: cat.Name()}},
		Rules:      append([]rbacv1.PolicyRule{}, rules...),
	})
}

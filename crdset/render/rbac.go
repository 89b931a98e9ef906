package render

import (
	"errors"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
)

// RBAC returns, as YAML, the smallest ClusterRole with which crdset installs and upgrades the
// set. It has the catalog's name, and grants
//
//   - get, create and patch on the set's CRDs, by name;
//   - list on their objects, since an upgrade that removes a field is blocked unless the
//     installer can see that no object uses it.
//
// It cannot list CRDs, so an installer with this role does not see those that an earlier
// selection left behind. Nor can it migrate or remove. The role of an empty set has no rules.
func RBAC(set *catalog.Set, _ ...Option) ([]byte, error) {
	if set == nil {
		return nil, errNoSet
	}
	role := rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: set.Catalog().Name()},
		Rules:      []rbacv1.PolicyRule{},
	}
	if role.Name == "" {
		return nil, errors.New("the role takes the catalog's name, and it has none; set `name` in catalog.yaml, or use --name or catalog.WithName")
	}
	// A rule without resourceNames would mean every CRD.
	if names := set.Names(); len(names) > 0 {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			Verbs: []string{"get", "create", "patch"}, APIGroups: []string{apiextensionsv1.GroupName},
			Resources: []string{"customresourcedefinitions"}, ResourceNames: names,
		})
	}
	// A rule grants the product of its groups and resources, so each group has its own.
	plurals := map[string][]string{}
	for _, name := range set.Names() {
		crd, _ := set.Catalog().CRD(name)
		plurals[crd.Group] = append(plurals[crd.Group], crd.Names.Plural)
	}
	for _, group := range slices.Sorted(maps.Keys(plurals)) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{group}, Resources: plurals[group]})
	}
	return generated(role)
}

package render

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
)

// Role says how an operator runs package ctrlinstall, and in which form [OperatorRBAC] writes
// its rights. The zero value is an operator that installs its own selection.
type Role struct {
	// VerifyOnly is for an operator that checks its CRDs and never writes them.
	VerifyOnly bool
	// Selections is for one that follows CRDSelection objects.
	Selections bool
	// Prune is for one that removes unclaimed CRDs.
	Prune bool
	// Markers writes kubebuilder's RBAC markers, as Go comments, in place of YAML.
	Markers bool
}

// OperatorRBAC returns every right that package ctrlinstall needs, as a ClusterRole with the
// catalog's name. It covers the whole catalog, since the selection may change while the operator
// runs. It can read any CRD, and write only the catalog's.
//
// It leaves out what the operator needs without crdset: its lease, and its controllers' rights.
func OperatorRBAC(cat *catalog.Catalog, role Role) ([]byte, error) {
	switch {
	case cat == nil:
		return nil, errors.New("the catalog is nil")
	case role.VerifyOnly && role.Prune:
		return nil, errors.New("an operator that only verifies CRDs cannot prune them; ask for one of the two")
	case role.Markers:
		return markers(operatorRules(cat, role)), nil
	}
	return clusterRole(cat, operatorRules(cat, role))
}

func operatorRules(cat *catalog.Catalog, role Role) []rbacv1.PolicyRule {
	names := cat.Names()
	rules := []rbacv1.PolicyRule{rule(apiextensionsv1.GroupName, crdResource, "get", "list", "watch")}
	objectVerbs := []string{"get", "list", "watch"}
	if !role.VerifyOnly {
		verbs := []string{"create", "patch"}
		if role.Prune {
			verbs = append(verbs, "delete")
		}
		rules = append(rules, namedCRDRules(names, crdResource, verbs...)...)
		rules = append(rules, namedCRDRules(names, crdResource+"/status", "patch")...)
		objectVerbs = append(objectVerbs, "patch")
	}
	rules = append(rules, objectRules(cat, names, objectVerbs...)...)
	if role.Selections {
		if !role.VerifyOnly {
			rules = append(rules, namedCRDRules([]string{"crdselections.crdset.io"}, crdResource, "create", "patch")...)
		}
		rules = append(rules, rule("crdset.io", "crdselections", "list", "watch"), rule("crdset.io", "crdselections/status", "update"))
	}
	if role.Prune {
		// A prune keeps the kinds that a role watches, or that a policy takes parameters from.
		rules = append(rules,
			listRule(rbacv1.GroupName, "clusterrolebindings", "clusterroles", "rolebindings", "roles"),
			listRule("admissionregistration.k8s.io", "mutatingadmissionpolicies", "validatingadmissionpolicies"))
	}
	// An APIService can hide a CRD, and only its own object says so.
	return append(rules, rule("apiregistration.k8s.io", "apiservices", "get"), rule("events.k8s.io", "events", "create"))
}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: []string{resource}}
}

func listRule(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{group}, Resources: resources}
}

// namedCRDRules returns no rule for no names, since a rule without names means every CRD.
func namedCRDRules(names []string, resource string, verbs ...string) []rbacv1.PolicyRule {
	if len(names) == 0 {
		return nil
	}
	named := rule(apiextensionsv1.GroupName, resource, verbs...)
	named.ResourceNames = names
	return []rbacv1.PolicyRule{named}
}

// objectRules has a rule for each API group, since a rule grants the product of its groups and resources.
func objectRules(cat *catalog.Catalog, names []string, verbs ...string) (rules []rbacv1.PolicyRule) {
	plurals := map[string][]string{}
	for _, name := range names {
		crd, _ := cat.CRD(name)
		plurals[crd.Group] = append(plurals[crd.Group], crd.Names.Plural)
	}
	for _, group := range slices.Sorted(maps.Keys(plurals)) {
		rules = append(rules, rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: plurals[group]})
	}
	return rules
}

// markers needs no quoting: a catalog's names are DNS names.
func markers(rules []rbacv1.PolicyRule) []byte {
	var text bytes.Buffer
	for _, r := range rules {
		fmt.Fprintf(&text, "// +kubebuilder:rbac:groups=%s,resources=%s", r.APIGroups[0], strings.Join(r.Resources, ";"))
		if len(r.ResourceNames) > 0 {
			fmt.Fprintf(&text, ",resourceNames=%s", strings.Join(r.ResourceNames, ";"))
		}
		fmt.Fprintf(&text, ",verbs=%s\n", strings.Join(r.Verbs, ";"))
	}
	return text.Bytes()
}

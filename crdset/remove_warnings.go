package crdset

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// warnOfUnadopted says why Prune leaves CRDs that the set does not need.
func (r *remover) warnOfUnadopted(set *catalog.Set) {
	var owners []string
	for _, name := range r.catalog.Names() {
		if crd := r.live.crds[name]; crd != nil && !r.owns(crd) && !set.Has(name) {
			owners = append(owners, ownership.Of(crd).Name)
		}
	}
	if len(owners) > 0 {
		r.findings = append(r.findings, Finding{Severity: Warning, Code: CodeExternal, Message: fmt.Sprintf(
			"%d of the catalog's CRDs outside the selection are not adopted yet, and stay: they were installed by %s; "+
				"adopt them in an install that selects them, and then prune", len(owners), someOf(slices.Compact(slices.Sorted(slices.Values(owners)))))})
	}
}

func (r *remover) warnOfUnknownDependents(doomed []string) {
	unknown := slices.DeleteFunc(r.catalog.Graph().Dependents(doomed...), func(name string) bool { return r.live.forbidden[name] == nil })
	if len(unknown) > 0 {
		r.warnf("not allowed to see whether these are installed, and they require what is being removed: %s", strings.Join(unknown, ", "))
	}
}

// warnOfMissingEdges repeats what a selection of the CRDs that stay would be warned of.
func (r *remover) warnOfMissingEdges() {
	staying := r.survivors()
	if !r.live.listed {
		staying = slices.DeleteFunc(r.catalog.Names(), func(name string) bool { return r.byName[name] != nil && r.byName[name].Action != Blocked })
	}
	if len(staying) == 0 {
		return
	}
	set, err := r.catalog.Resolve(catalog.Selection{Include: staying[:1]}) // any part of the catalog gets the warning
	if err != nil {
		return
	}
	for _, note := range set.Notes() {
		if note.Code == catalog.RuleNoEdges {
			r.warnf("the CRDs that stay may need those that go: %s", note.Message)
		}
	}
}

// warnOfWatchers warns of each doomed kind that a service account's role names for watch, which
// is the trace that a controller leaves. It is silent about roles that it may not read.
func (r *remover) warnOfWatchers(ctx context.Context, doomed []string) {
	each := func(resource string, visit func(kubeapi.RBACObject)) {
		err := r.api.EachRBACObject(ctx, resource, visit)
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			r.warnf("the %s could not be read, to see whether a controller watches what is being removed: %v", resource, err)
		}
	}
	watched := map[string][]string{} // the doomed CRDs of each role
	for kind, resource := range map[string]string{"ClusterRole": "clusterroles", "Role": "roles"} {
		each(resource, func(role kubeapi.RBACObject) {
			if names := watchedBy(role.Rules, doomed); len(names) > 0 {
				watched[kind+" "+path.Join(role.Metadata.Namespace, role.Metadata.Name)] = names
			}
		})
	}
	if len(watched) == 0 {
		return
	}
	watchers := map[string][]string{} // of each doomed CRD
	for _, resource := range []string{"clusterrolebindings", "rolebindings"} {
		each(resource, func(binding kubeapi.RBACObject) {
			role := "ClusterRole " + binding.RoleRef.Name
			if binding.RoleRef.Kind == "Role" {
				role = "Role " + path.Join(binding.Metadata.Namespace, binding.RoleRef.Name)
			}
			for _, name := range watched[role] {
				for _, account := range serviceAccounts(binding) {
					watchers[name] = append(watchers[name], fmt.Sprintf("%s (%s)", account, role))
				}
			}
		})
	}
	for name, accounts := range watchers {
		r.byName[name].warnf("a controller may watch it, and fail without it: it is named for watch in a role of service account %s",
			someOf(slices.Compact(slices.Sorted(slices.Values(accounts)))))
	}
}

// watchedBy returns the CRDs, of these sorted ones, that the rules name for watch. A wildcard
// for the group or the resource names none.
func watchedBy(rules []rbacv1.PolicyRule, crds []string) (names []string) {
	for _, rule := range rules {
		if !slices.Contains(rule.Verbs, "watch") && !slices.Contains(rule.Verbs, rbacv1.VerbAll) {
			continue
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				if i, found := slices.BinarySearch(crds, resource+"."+group); found {
					names = append(names, crds[i])
				}
			}
		}
	}
	return names
}

// serviceAccounts returns those of a binding, as NAMESPACE/NAME.
func serviceAccounts(binding kubeapi.RBACObject) (accounts []string) {
	for _, subject := range binding.Subjects {
		user, isAccount := strings.CutPrefix(subject.Name, "system:serviceaccount:")
		switch {
		case subject.Kind == rbacv1.ServiceAccountKind:
			accounts = append(accounts, cmp.Or(subject.Namespace, binding.Metadata.Namespace)+"/"+subject.Name)
		case subject.Kind == rbacv1.UserKind && isAccount:
			accounts = append(accounts, strings.Replace(user, ":", "/", 1))
		}
	}
	return accounts
}

package remove

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// keepUsed says of each CRD that is to go what may still use it, although it is empty. A prune keeps
// such a CRD, and also one of which that cannot be told.
func (r remover) keepUsed(ctx context.Context, results []report.Result) []report.Result {
	severity, remedy := catalog.Blocking, "; select it, or remove it by name"
	if r.byName {
		severity, remedy = catalog.Warning, ""
	}
	served, _, err := r.run.Resources(ctx)
	var watchers, policies map[string][]string
	if err == nil {
		var watchersErr error
		if !r.run.Catalog.Tolerant() {
			watchers, watchersErr = r.watchers(ctx, served)
		}
		policies, err = r.policies(ctx, served)
		err = cmp.Or(watchersErr, err)
	}
	results = slices.Clone(results)
	for i, result := range results {
		if result.Action != report.Delete {
			continue
		}
		add := func(format, names string) {
			results[i] = report.With(results[i], report.Findingf(severity, report.CodeStillNeeded, format+remedy, names))
		}
		if names := watchers[result.Name]; len(names) > 0 {
			add("a controller may watch it, and fail without it: it is named for watch in %s", report.SomeOf(slices.Compact(slices.Sorted(slices.Values(names)))))
		}
		if names := policies[result.Name]; len(names) > 0 {
			add("the admission policy %s takes its parameters from it, and would deny all that it matches", report.SomeOf(names))
		}
		if err != nil {
			add("whether a controller or an admission policy needs it is unknown: %s", err.Error())
			results[i] = report.Because(results[i], err)
		}
	}
	return results
}

// each lists a resource in the version that the server prefers, if it serves it at all.
func each[T any](ctx context.Context, r remover, served map[string]run.Resource, name string, visit func(T)) error {
	resource, found := served[name]
	if !found {
		return nil
	}
	return kubeapi.Each(ctx, r.run.API, resource.GVR(), "", visit)
}

// watchers returns, for each resource, the bound roles that name it for watch, which is the trace
// that a controller leaves. A wildcard names none. It passes over the caller's own roles, and those
// that were rendered for the catalog's installer.
func (r remover) watchers(ctx context.Context, served map[string]run.Resource) (map[string][]string, error) {
	watched := map[string][]string{} // the resources of each role
	var errs []error
	for kind, resource := range map[string]string{"ClusterRole": "clusterroles", "Role": "roles"} {
		errs = append(errs, each(ctx, r, served, resource+"."+rbacv1.GroupName, func(role rbacv1.Role) {
			if role.Labels[definition.OwnerLabel] != r.run.Catalog.Name() {
				watched[kind+" "+run.NameOf(&role)] = watchedBy(role.Rules)
			}
		}))
	}
	if len(watched) == 0 {
		return nil, errors.Join(errs...)
	}
	self, watchers := r.run.API.User(ctx).Username, map[string][]string{}
	for _, resource := range []string{"clusterrolebindings", "rolebindings"} {
		errs = append(errs, each(ctx, r, served, resource+"."+rbacv1.GroupName, func(binding rbacv1.RoleBinding) {
			role := "ClusterRole " + binding.RoleRef.Name
			if binding.RoleRef.Kind == "Role" {
				role = "Role " + path.Join(binding.Namespace, binding.RoleRef.Name)
			}
			for _, subject := range binding.Subjects {
				user := subject.Name
				if subject.Kind == rbacv1.ServiceAccountKind {
					user = "system:serviceaccount:" + cmp.Or(subject.Namespace, binding.Namespace) + ":" + subject.Name
				}
				for _, name := range watched[role] {
					if user != self || subject.Kind == rbacv1.GroupKind {
						watchers[name] = append(watchers[name], role+" of "+user)
					}
				}
			}
		}))
	}
	return watchers, errors.Join(errs...)
}

func watchedBy(rules []rbacv1.PolicyRule) (names []string) {
	for _, rule := range rules {
		if !slices.Contains(rule.Verbs, "watch") && !slices.Contains(rule.Verbs, rbacv1.VerbAll) {
			continue
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				names = append(names, resource+"."+group)
			}
		}
	}
	return names
}

// policy is a validating or a mutating admission policy, in any version.
type policy struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ParamKind struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
		} `json:"paramKind"`
	} `json:"spec"`
}

// policies returns, for each resource, the admission policies that take their parameters from it.
func (r remover) policies(ctx context.Context, served map[string]run.Resource) (map[string][]string, error) {
	names, policies := map[schema.GroupKind]string{}, map[string][]string{}
	for name, resource := range served {
		names[schema.GroupKind{Group: resource.Group, Kind: resource.Names.Kind}] = name
	}
	var errs []error
	for _, resource := range []string{"validatingadmissionpolicies", "mutatingadmissionpolicies"} {
		errs = append(errs, each(ctx, r, served, resource+".admissionregistration.k8s.io", func(p policy) {
			name := names[schema.FromAPIVersionAndKind(p.Spec.ParamKind.APIVersion, p.Spec.ParamKind.Kind).GroupKind()]
			policies[name] = append(policies[name], p.Metadata.Name)
		}))
	}
	return policies, errors.Join(errs...)
}

package discoverytest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"
)

// cluster is the served resources at one moment, by group and version, and gives the
// discovery documents for them.
type cluster struct {
	groups   map[string]map[string][]*resource
	failures map[string]int
}

func (c cluster) add(gv schema.GroupVersion, r *resource) {
	if c.groups[gv.Group] == nil {
		c.groups[gv.Group] = map[string][]*resource{}
	}
	c.groups[gv.Group][gv.Version] = append(c.groups[gv.Group][gv.Version], r)
}

// groupNames returns the core group, or all the others.
func (c cluster) groupNames(core bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.groups)), func(name string) bool { return (name == "") != core })
}

// versions returns a group's versions, the preferred one first.
func (c cluster) versions(group string) []string {
	return slices.SortedFunc(maps.Keys(c.groups[group]), func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
}

func (c cluster) resources(gv schema.GroupVersion) []*resource {
	return slices.SortedFunc(slices.Values(c.groups[gv.Group][gv.Version]), func(a, b *resource) int { return cmp.Compare(a.names.Plural, b.names.Plural) })
}

func (c cluster) canAggregate() bool {
	for group := range c.failures {
		if !c.isStale(group) {
			return false
		}
	}
	return true
}

func (c cluster) isStale(group string) bool {
	return c.failures[group] == http.StatusServiceUnavailable && len(c.groups[group]) > 0
}

func (c cluster) aggregated(core bool) *apidiscoveryv2.APIGroupDiscoveryList {
	list := &apidiscoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}}
	for _, name := range c.groupNames(core) {
		group := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: name}}
		for _, v := range c.versions(name) {
			entry := apidiscoveryv2.APIVersionDiscovery{Version: v, Freshness: apidiscoveryv2.DiscoveryFreshnessStale}
			if c.failures[name] == 0 {
				entry.Freshness = apidiscoveryv2.DiscoveryFreshnessCurrent
				gv := schema.GroupVersion{Group: name, Version: v}
				for _, r := range c.resources(gv) {
					entry.Resources = append(entry.Resources, r.aggregated(gv))
				}
			}
			group.Versions = append(group.Versions, entry)
		}
		list.Items = append(list.Items, group)
	}
	return list
}

func (c cluster) coreVersions() *metav1.APIVersions {
	return &metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
}

func (c cluster) groupList() *metav1.APIGroupList {
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, name := range c.groupNames(false) {
		group := metav1.APIGroup{Name: name}
		for _, v := range c.versions(name) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
		}
		group.PreferredVersion = group.Versions[0]
		list.Groups = append(list.Groups, group)
	}
	return list
}

func (c cluster) resourceList(gv schema.GroupVersion) *metav1.APIResourceList {
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for _, r := range c.resources(gv) {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: r.names.Plural, SingularName: r.names.Singular, Kind: r.names.Kind, Namespaced: r.namespaced,
			ShortNames: r.names.ShortNames, Categories: r.names.Categories, Verbs: r.verbs(),
		})
		for _, sub := range r.subresources(gv) {
			entry := metav1.APIResource{Name: r.names.Plural + "/" + sub.Subresource, Kind: sub.ResponseKind.Kind, Namespaced: r.namespaced, Verbs: sub.Verbs}
			if sub.ResponseKind.Group != gv.Group {
				entry.Group, entry.Version = sub.ResponseKind.Group, sub.ResponseKind.Version
			}
			list.APIResources = append(list.APIResources, entry)
		}
	}
	return list
}

func (r *resource) aggregated(gv schema.GroupVersion) apidiscoveryv2.APIResourceDiscovery {
	scope := apidiscoveryv2.ScopeCluster
	if r.namespaced {
		scope = apidiscoveryv2.ScopeNamespace
	}
	return apidiscoveryv2.APIResourceDiscovery{
		Resource: r.names.Plural, SingularResource: r.names.Singular, ResponseKind: ptr.To(metav1.GroupVersionKind(gv.WithKind(r.names.Kind))),
		Scope: scope, ShortNames: r.names.ShortNames, Categories: r.names.Categories, Verbs: r.verbs(), Subresources: r.subresources(gv),
	}
}

func (r *resource) verbs() []string {
	if r.terminating {
		return []string{"delete", "deletecollection", "get", "list", "watch"}
	}
	return []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}
}

func (r *resource) subresources(gv schema.GroupVersion) []apidiscoveryv2.APISubresourceDiscovery {
	var all []apidiscoveryv2.APISubresourceDiscovery
	add := func(name string, kind metav1.GroupVersionKind) {
		all = append(all, apidiscoveryv2.APISubresourceDiscovery{Subresource: name, ResponseKind: &kind, Verbs: []string{"get", "patch", "update"}})
	}
	if r.status {
		add("status", metav1.GroupVersionKind(gv.WithKind(r.names.Kind)))
	}
	if r.scale {
		add("scale", metav1.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"})
	}
	return all
}

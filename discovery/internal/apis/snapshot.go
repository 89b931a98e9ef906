package apis

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// snapshot is what /api or /apis said. It does not change once it is built.
type snapshot struct {
	err       error                         // set if nothing could be read
	asked     sets.Set[schema.GroupVersion] // nil if the answer covers them all
	failed    map[schema.GroupVersion]error
	resources map[schema.GroupVersionKind][]metav1.APIResource // those that can be listed come first
	versions  map[schema.GroupKind][]string
	kinds     map[schema.GroupResource]string
	spellings map[schema.GroupKind]string // lower-case kind or plural to kind
}

func newSnapshot() *snapshot {
	return &snapshot{
		failed:    map[schema.GroupVersion]error{},
		resources: map[schema.GroupVersionKind][]metav1.APIResource{},
		versions:  map[schema.GroupKind][]string{},
		kinds:     map[schema.GroupResource]string{},
		spellings: map[schema.GroupKind]string{},
	}
}

func (s *snapshot) add(gv schema.GroupVersion, resource metav1.APIResource) {
	// A subresource repeats its parent's kind, or names one such as Scale that is not served here.
	if strings.Contains(resource.Name, "/") {
		return
	}
	// The two forms of discovery differ in these, and a caller should not come to rely on one.
	resource.Group, resource.Version, resource.StorageVersionHash = "", "", ""
	kind := gv.WithKind(resource.Kind)
	others, place := s.resources[kind], len(s.resources[kind])
	if place == 0 {
		s.versions[kind.GroupKind()] = append(s.versions[kind.GroupKind()], gv.Version)
	} else if !slices.Contains(others[0].Verbs, "list") && slices.Contains(resource.Verbs, "list") {
		place = 0
	}
	s.resources[kind] = slices.Insert(others, place, resource)
	s.kinds[schema.GroupResource{Group: gv.Group, Resource: resource.Name}] = resource.Kind
	s.spellings[schema.GroupKind{Group: gv.Group, Kind: strings.ToLower(resource.Kind)}] = resource.Kind
	s.spellings[schema.GroupKind{Group: gv.Group, Kind: resource.Name}] = resource.Kind
}

// Reading is discovery at one moment. It does not change. A nil Reading has checked nothing.
type Reading struct{ core, groups *snapshot }

var nothing = &snapshot{err: ErrNotChecked}

func (r *Reading) of(group string) *snapshot {
	switch {
	case r != nil && group == "" && r.core != nil:
		return r.core
	case r != nil && group != "" && r.groups != nil:
		return r.groups
	}
	return nothing
}

// Resource returns the kind's resource, or nil if it is not served. An error says that this is not
// known. Of two resources with one kind, it is the one that holds objects.
func (r *Reading) Resource(kind schema.GroupVersionKind) (*metav1.APIResource, error) {
	s := r.of(kind.Group)
	switch {
	case s.err != nil:
		return nil, s.err
	case s.asked != nil && !s.asked.Has(kind.GroupVersion()):
		return nil, ErrNotChecked
	case len(s.resources[kind]) == 0:
		return nil, s.failed[kind.GroupVersion()]
	}
	return &s.resources[kind][0], nil
}

// Resources returns the kind's resources in all its versions. An error says that the list may be incomplete.
func (r *Reading) Resources(kind schema.GroupKind) (all []metav1.APIResource, err error) {
	s := r.of(kind.Group)
	for _, version := range s.versions[kind] {
		all = append(all, s.resources[kind.WithVersion(version)]...)
	}
	for gv, err := range s.failed {
		if gv.Group == kind.Group {
			return all, err
		}
	}
	return all, s.err
}

// KindOf returns the kind that a resource is served as, in any version, or "".
func (r *Reading) KindOf(resource schema.GroupResource) string {
	return r.of(resource.Group).kinds[resource]
}

// WhyAbsent tells a person why a kind is not served.
func (r *Reading) WhyAbsent(kind schema.GroupVersionKind) string {
	s := r.of(kind.Group)
	if versions := s.versions[kind.GroupKind()]; len(versions) > 0 {
		return "it is served only as " + strings.Join(slices.Sorted(slices.Values(versions)), ", ")
	}
	if spelling, ok := s.spellings[schema.GroupKind{Group: kind.Group, Kind: strings.ToLower(kind.Kind)}]; ok {
		return fmt.Sprintf("the kind is spelled %q", spelling)
	}
	return "no CRD or API serves it"
}

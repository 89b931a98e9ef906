package discovery

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// snapshot is one reading of discovery. It does not change once it is built.
type snapshot struct {
	err       error // set if nothing could be read
	failed    map[schema.GroupVersion]error
	resources map[schema.GroupVersionKind]metav1.APIResource
	versions  map[schema.GroupKind][]string
	spellings map[schema.GroupKind]string // lower-case kind or plural to kind
}

func newSnapshot() *snapshot {
	return &snapshot{
		failed:    map[schema.GroupVersion]error{},
		resources: map[schema.GroupVersionKind]metav1.APIResource{},
		versions:  map[schema.GroupKind][]string{},
		spellings: map[schema.GroupKind]string{},
	}
}

func (s *snapshot) add(gv schema.GroupVersion, resource metav1.APIResource) {
	kind := gv.WithKind(resource.Kind)
	// A subresource repeats its parent's kind, or names one such as Scale that is not served here.
	if _, seen := s.resources[kind]; seen || strings.Contains(resource.Name, "/") {
		return
	}
	// The two forms of discovery differ in these, and a caller should not come to rely on one.
	resource.Group, resource.Version, resource.StorageVersionHash = "", "", ""
	s.resources[kind] = resource
	s.versions[kind.GroupKind()] = append(s.versions[kind.GroupKind()], gv.Version)
	s.spellings[schema.GroupKind{Group: gv.Group, Kind: strings.ToLower(resource.Kind)}] = resource.Kind
	s.spellings[schema.GroupKind{Group: gv.Group, Kind: resource.Name}] = resource.Kind
}

func (s *snapshot) result(kind schema.GroupVersionKind) Result {
	if s.err != nil {
		return unknown(kind, s.err)
	}
	if err := s.failed[kind.GroupVersion()]; err != nil {
		return unknown(kind, err)
	}
	if resource, ok := s.resources[kind]; ok {
		return Result{Kind: kind, State: Present, Resource: *resource.DeepCopy()}
	}
	return Result{Kind: kind, State: Absent, Reason: s.whyAbsent(kind)}
}

func (s *snapshot) whyAbsent(kind schema.GroupVersionKind) string {
	if versions := s.versions[kind.GroupKind()]; len(versions) > 0 {
		return "it is served only as " + strings.Join(slices.Sorted(slices.Values(versions)), ", ")
	}
	if spelling, ok := s.spellings[schema.GroupKind{Group: kind.Group, Kind: strings.ToLower(kind.Kind)}]; ok {
		return fmt.Sprintf("the kind is spelled %q", spelling)
	}
	return "no CRD or API serves it"
}

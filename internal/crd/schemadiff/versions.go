package schemadiff

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

func (r *report) version(live, next *crd, name string) {
	was, is := Version(live, name), Version(next, name)
	wasServed, isServed := was != nil && was.Served, is != nil && is.Served
	switch {
	case wasServed && !isServed:
		r.add(VersionWithdrawn, Breaks, nil, "served version withdrawn")
	case was == nil && isServed:
		r.add(VersionsChanged, Loosens, nil, "version added")
	case was == nil:
		r.add(VersionsChanged, Loosens, nil, "unserved version added")
	case is == nil:
		r.add(VersionsChanged, Loosens, nil, "unserved version removed")
	case !wasServed && isServed:
		r.add(VersionsChanged, Loosens, nil, "version now served")
	}
	switch {
	case was == nil || is == nil:
	case wasServed && isServed:
		r.endpoints(was, is)
		r.root(rootOf(live, was), rootOf(next, is))
	case slices.Contains(Stored(live), was) || is.Storage && wasServed:
		// Served or not, its schema prunes whatever is stored in it.
		r.root(rootOf(live, was), rootOf(next, is))
	}
}

// endpoints compares what a served version offers besides its schema.
func (r *report) endpoints(live, next *version) {
	if next.Deprecated && !live.Deprecated {
		r.add(VersionsChanged, Loosens, nil, "version deprecated")
	} else if live.Deprecated && !next.Deprecated {
		r.add(VersionsChanged, Loosens, nil, "version no longer deprecated")
	}

	var none apiextensionsv1.CustomResourceSubresources
	was, is := ptr.Deref(live.Subresources, none), ptr.Deref(next.Subresources, none)
	if was.Status == nil && is.Status != nil {
		r.add(StatusChanged, Breaks, nil, "status subresource added, so creates and updates of the object now drop its status")
	} else if was.Status != nil && is.Status == nil {
		r.add(StatusChanged, Breaks, nil, "status subresource withdrawn")
	}
	r.flag(ScaleChanged, Breaks, nil, was.Scale == nil, is.Scale == nil, "scale subresource withdrawn", "scale subresource added")
	if was.Scale != nil && is.Scale != nil {
		r.renamed(ScaleChanged, "scale's spec path", was.Scale.SpecReplicasPath, is.Scale.SpecReplicasPath)
		r.renamed(ScaleChanged, "scale's status path", was.Scale.StatusReplicasPath, is.Scale.StatusReplicasPath)
		r.offered(ScaleChanged, "scale's selector path", selectorPaths(was.Scale), selectorPaths(is.Scale))
	}

	r.offered(SelectorsChanged, "selectable field", selectablePaths(live), selectablePaths(next))
	if !slices.EqualFunc(live.AdditionalPrinterColumns, next.AdditionalPrinterColumns, sameColumn) {
		r.add(ColumnsChanged, Loosens, nil, "printer columns changed")
	}
}

func sameColumn(a, b apiextensionsv1.CustomResourceColumnDefinition) bool {
	a.Description, b.Description = "", ""
	return a == b
}

func selectorPaths(scale *apiextensionsv1.CustomResourceSubresourceScale) []string {
	if ptr.Deref(scale.LabelSelectorPath, "") == "" {
		return nil
	}
	return []string{*scale.LabelSelectorPath}
}

func selectablePaths(v *version) []string {
	var paths []string
	for _, field := range v.SelectableFields {
		paths = append(paths, field.JSONPath)
	}
	return paths
}

func versionNames(c *crd) (names []string) {
	for _, v := range c.Spec.Versions {
		names = append(names, v.Name)
	}
	return names
}

func versionsWhere(c *crd, matches func(*version) bool) (versions []*version) {
	for i := range c.Spec.Versions {
		if matches(&c.Spec.Versions[i]) {
			versions = append(versions, &c.Spec.Versions[i])
		}
	}
	return versions
}

// Version returns the version with that name, or nil.
func Version(c *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	return cmp.Or(versionsWhere(c, func(v *version) bool { return v.Name == name })...)
}

// Storage returns the storage version, or nil.
func Storage(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinitionVersion {
	return cmp.Or(versionsWhere(c, func(v *version) bool { return v.Storage })...)
}

// Served returns the served versions.
func Served(c *apiextensionsv1.CustomResourceDefinition) []*apiextensionsv1.CustomResourceDefinitionVersion {
	return versionsWhere(c, func(v *version) bool { return v.Served })
}

// Stored returns the versions in which etcd may hold objects of a live CRD.
func Stored(c *apiextensionsv1.CustomResourceDefinition) []*apiextensionsv1.CustomResourceDefinitionVersion {
	return versionsWhere(c, func(v *version) bool { return v.Storage || slices.Contains(c.Status.StoredVersions, v.Name) })
}

// ReadableVersion returns a served version, or "" if there is none. It prefers the storage
// version, which most objects need no webhook to be read in.
func ReadableVersion(crd *apiextensionsv1.CustomResourceDefinition) (name string) {
	for _, v := range crd.Spec.Versions {
		if v.Served && (name == "" || v.Storage) {
			name = v.Name
		}
	}
	return name
}

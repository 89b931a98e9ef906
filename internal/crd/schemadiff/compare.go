package schemadiff

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	crd     = apiextensionsv1.CustomResourceDefinition
	version = apiextensionsv1.CustomResourceDefinitionVersion
	schema  = apiextensionsv1.JSONSchemaProps
)

// Compare returns what changes when next replaces live, sorted by version, path and message. Each
// version is compared with its namesake. Descriptions and what the server fills in make no
// difference. It reads live's stored versions, and changes neither CRD.
func Compare(live, next *apiextensionsv1.CustomResourceDefinition) []Change {
	var whole report
	whole.names(&live.Spec, &next.Spec)
	whole.conversion(live.Spec.Conversion, next.Spec.Conversion)
	if was, is := Storage(live), Storage(next); was != nil && is != nil && was.Name != is.Name {
		whole.add(VersionsChanged, Loosens, nil, "storage version changed from %s to %s", was.Name, is.Name)
	}
	changes, liveNames := whole.changes, versionNames(live)
	for _, name := range slices.Concat(liveNames, missing(versionNames(next), liveNames)) {
		var r report
		r.version(live, next, name)
		changes = append(changes, r.of(name)...)
	}
	return sorted(changes)
}

// Between compares the schema of a version of one CRD with that of any version of the same or
// another CRD. The changes carry the name of the first version, and are sorted as Compare sorts.
func Between(a *apiextensionsv1.CustomResourceDefinition, from *apiextensionsv1.CustomResourceDefinitionVersion,
	b *apiextensionsv1.CustomResourceDefinition, to *apiextensionsv1.CustomResourceDefinitionVersion,
) []Change {
	var r report
	if from != to {
		r.root(rootOf(a, from), rootOf(b, to))
	}
	return sorted(r.of(from.Name))
}

// OnlyAdds reports whether next has live's versions, and could make no difference to any object of
// live's, whichever version it is stored in, nor take anything from a client.
func OnlyAdds(live, next *apiextensionsv1.CustomResourceDefinition) bool {
	sameRole := func(a, b version) bool { return a.Name == b.Name && a.Served == b.Served && a.Storage == b.Storage }
	matters := func(c Change) bool { return c.Effect > Loosens || c.ConcernsObjects() }
	if !slices.EqualFunc(live.Spec.Versions, next.Spec.Versions, sameRole) || slices.ContainsFunc(Compare(live, next), matters) {
		return false
	}
	// Compare leaves out a version that is neither served nor, on this cluster, stored.
	for i := range live.Spec.Versions {
		if slices.ContainsFunc(Between(live, &live.Spec.Versions[i], next, &next.Spec.Versions[i]), matters) {
			return false
		}
	}
	return !VersionsDiffer(next)
}

// VersionsDiffer reports whether a CRD has versions that treat an object differently, and no webhook between them.
func VersionsDiffer(c *apiextensionsv1.CustomResourceDefinition) bool {
	for i := 1; i < len(c.Spec.Versions) && !HasWebhook(c); i++ {
		first, other := &c.Spec.Versions[0], &c.Spec.Versions[i]
		if slices.ContainsFunc(slices.Concat(Between(c, first, c, other), Between(c, other, c, first)), Change.ConcernsObjects) {
			return true
		}
	}
	return false
}

// Check returns the fields that a CRD loses as it stands, because its versions differ and no webhook
// converts between them. The server then converts an object by pruning it, and any write counts, even
// that of a label.
//
// It compares the storage version with each served one. That covers every pair, since what the
// storage version lacks is lost whichever way it comes.
func Check(c *apiextensionsv1.CustomResourceDefinition) (changes []Change) {
	storage := Storage(c)
	if storage == nil || HasWebhook(c) {
		return nil
	}
	add := func(from, to *version) {
		for _, change := range Between(c, from, c, to) {
			switch {
			case change.Effect < Alters || change.Kind == DefaultChanged || change.Kind == FormatChanged:
				continue
			case change.Kind != FieldRemoved:
				change.Message = to.Name + " defines it differently (" + change.Message + "), and there is no conversion webhook"
			case to.Storage:
				change.Message = "the storage version " + to.Name + " lacks it and there is no conversion webhook, so every write drops it"
			default:
				change.Message = to.Name + " lacks it and there is no conversion webhook, so a write through " + to.Name + " erases it"
			}
			changes = append(changes, change)
		}
	}
	for _, v := range Served(c) {
		add(storage, v)
		add(v, storage)
	}
	return sorted(changes)
}

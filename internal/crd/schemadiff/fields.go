package schemadiff

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"
)

// root compares the schemas of whole objects.
func (r *report) root(live, next node) {
	if live.unpruned && !next.unpruned {
		// Unknown fields may be anywhere, so one change stands for them all.
		r.add(UnknownPruned, Alters, nil, "spec.preserveUnknownFields withdrawn: fields outside the schema are pruned")
		live.unpruned = false
		live.keepsUnknown = live.below(live.schema).keepsUnknown
	}
	r.value(nil, live, next)
}

// value compares a place that both schemas keep.
func (r *report) value(at Path, live, next node) {
	if live.schema == nil || next.schema == nil {
		r.unspecified(at, live, next)
		return
	}
	was, wasName := accepted(live.schema)
	is, isName := accepted(next.schema)
	if was&^is != 0 {
		r.add(TypeChanged, Alters, at, "type changed from %s to %s", wasName, isName)
	} else if was != is {
		r.add(TypeChanged, Loosens, at, "type changed from %s to %s", wasName, isName)
	}
	r.nulls(at, live, next)
	r.defaults(at, live.schema, next.schema)

	// Whatever else is said of a type that only one side accepts is covered by the type change.
	shared, first := was&is, len(r.changes)
	if shared != 0 {
		r.constraints(at, live.schema, next.schema, shared)
	}
	if len(r.changes) > first && !next.ratchets() {
		r.freeze(first)
	}
	if shared.overlaps(objects) {
		r.object(at, live, next)
	}
	if shared.overlaps(arrays) {
		r.value(at.items(), live.items(), next.items())
	}
}

// freeze says of the tightenings from an index on that ratcheting does not excuse them. Duplicates
// in a list are excused by another test.
func (r *report) freeze(first int) {
	for i := first; i < len(r.changes); i++ {
		if r.changes[i].Effect == Tightens && r.changes[i].Kind != MergingChanged {
			r.changes[i].Effect = Freezes
		}
	}
}

// unspecified compares a place for which one side or both have no schema. It gives one change for
// all that lies below, since a list of every field of a new schema would tell a reader nothing.
func (r *report) unspecified(at Path, live, next node) {
	switch {
	case next.schema != nil:
		r.add(SchemaAdded, Alters, at, "free-form value given a schema")
		r.defaults(at, &schema{}, next.schema)
	case live.schema == nil:
		if live.keepsUnknown && !next.keepsUnknown {
			r.add(UnknownPruned, Alters, at, "unknown fields no longer preserved")
		} else if next.keepsUnknown && !live.keepsUnknown {
			r.add(UnknownKept, Loosens, at, "unknown fields now preserved")
		}
	default:
		if hasDefaults(live.schema) {
			r.add(DefaultChanged, Alters, at, "schema removed, with its defaults")
		}
		if was, _ := accepted(live.schema); was.overlaps(objects|arrays) && !next.keepsUnknown {
			r.add(SchemaRemoved, Alters, at, "schema removed: nested fields are pruned")
		} else {
			r.add(SchemaRemoved, Loosens, at, "schema removed, but the value is kept")
		}
	}
}

func hasDefaults(s *schema) bool {
	if s == nil {
		return false
	}
	for _, property := range s.Properties {
		if hasDefaults(&property) {
			return true
		}
	}
	return defaultOf(s) != "" || hasDefaults(itemsOf(s)) || hasDefaults(entriesOf(s))
}

func (r *report) nulls(at Path, live, next node) {
	const withdrawn = "nullable withdrawn"
	was, _ := accepted(live.schema)
	// Validation lets a null pass where there is no type, though only in a list does it get so far.
	stored := (live.schema.Nullable || was == allTypes) && !live.dropsNull(at.inList())
	if stored && next.dropsNull(at.inList()) {
		r.add(NullableChanged, Alters, at, withdrawn)
		return
	}
	r.flag(NullableChanged, Tightens, at, !live.schema.Nullable, !next.schema.Nullable, withdrawn, "now nullable")
}

func (r *report) object(at Path, live, next node) {
	r.flag(EmbeddingChanged, Freezes, at, live.resource, next.resource, "now an embedded resource", "no longer an embedded resource")
	names := propertyNames(live.schema, next.schema)
	if live.resource || next.resource {
		names = append(names, missing(metaFields(), names)...)
		slices.Sort(names)
	}
	for _, name := range names {
		r.field(at.field(name), name, live, next)
	}
	r.others(at.others(names), live, next)
}

func (r *report) field(at Path, name string, liveParent, nextParent node) {
	live, was := liveParent.field(name)
	next, is := nextParent.field(name)
	switch {
	case liveParent.isMeta(name) && nextParent.isMeta(name):
		// These exist, with fixed types, whether or not the schema lists them.
		first := len(r.changes)
		r.restrictions(at, ptr.To(liveParent.schema.Properties[name]), ptr.To(nextParent.schema.Properties[name]))
		if len(at) > 1 || name != "metadata" {
			r.freeze(first)
		}
	case was && nextParent.isMeta(name):
		if name == "metadata" || live.schema == nil || live.schema.Type != "string" || live.schema.Nullable {
			r.add(EmbeddingChanged, Alters, at, "now limited to a resource's %s", name)
		}
	case was && is:
		r.value(at, live, next)
	case was:
		r.add(FieldRemoved, Prunes, at, "field removed")
	case is && next.schema != nil && defaultOf(next.schema) != "":
		r.add(DefaultAdded, Fills, at, "field added, with the default %s", brief(defaultOf(next.schema)))
	case is:
		r.add(FieldAdded, Loosens, at, "field added")
	}
}

// others compares the keys that neither schema names: a map's entries, or unknown fields.
func (r *report) others(at Path, liveParent, nextParent node) {
	live, was := liveParent.others()
	next, is := nextParent.others()
	switch {
	case was && is:
		r.value(at, live, next)
	case was && live.schema == nil:
		r.add(UnknownPruned, Prunes, at, "unknown fields no longer preserved")
	case was:
		r.add(UnknownPruned, Prunes, at, "map entries removed: only declared fields are kept")
	case is && next.schema == nil && next.keepsUnknown:
		r.add(UnknownKept, Loosens, at, "unknown fields now preserved")
	case is:
		r.add(UnknownKept, Loosens, at, "map entries now allowed")
	}
}

// propertyNames returns the properties of either schema, sorted.
func propertyNames(live, next *schema) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(live.Properties)), maps.Keys(next.Properties))
	slices.Sort(names)
	return slices.Compact(names)
}

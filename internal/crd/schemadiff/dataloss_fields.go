package schemadiff

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"
)

const fieldRemoved = "field removed"

func always(any) bool { return true }

// root compares the schemas of whole objects.
func (r *report) root(live, next node) {
	if live.unpruned && !next.unpruned {
		// Unknown fields may be anywhere, so one change stands for them all.
		r.loses(nil, func(object any) bool { return next.damages(object, false) },
			"spec.preserveUnknownFields withdrawn: fields outside the schema are pruned")
		live.unpruned = false
		live.keepsUnknown = live.below(live.schema).keepsUnknown
	}
	r.value(nil, live, next)
	for i, c := range r.changes {
		if c.removes {
			r.changes[i].defaults = defaultsAt(live, c.at)
		}
	}
}

// value compares a place that both schemas keep.
func (r *report) value(at path, live, next node) {
	if live.schema == nil || next.schema == nil {
		r.unspecified(at, live, next)
		return
	}
	was, wasName := accepted(live.schema)
	is, isName := accepted(next.schema)
	if was != is {
		message := "type changed from " + wasName + " to " + isName
		if was&^is != 0 {
			r.loses(at, is.rejects, message)
			r.last().retypes = true
		} else {
			r.add(Loosens, at, "%s", message)
		}
	}
	r.nulls(at, live, next)
	r.defaults(at, live.schema, next.schema)

	// Whatever else is said of a type that only one side accepts is covered by the type change.
	shared := was & is
	if shared != 0 {
		r.constraints(at, live.schema, next.schema, shared)
	}
	if shared.overlaps(objects) {
		r.object(at, live, next)
	}
	if shared.overlaps(arrays) {
		r.value(at.items(), live.items(), next.items())
	}
}

// unspecified compares a place for which one side or both have no schema. It gives one change for
// all that lies below, since a list of every field of a new schema would tell a reader nothing.
func (r *report) unspecified(at path, live, next node) {
	damaged := func(value any) bool { return next.damages(value, at.inList()) }
	switch {
	case next.schema != nil:
		r.loses(at, damaged, "free-form value given a schema")
	case live.schema == nil:
		if live.keepsUnknown && !next.keepsUnknown {
			r.loses(at, damaged, "unknown fields no longer preserved")
		} else if next.keepsUnknown && !live.keepsUnknown {
			r.add(Loosens, at, "unknown fields now preserved")
		}
	default:
		r.defaults(at, live.schema, &schema{})
		if was, _ := accepted(live.schema); was.overlaps(objects|arrays) && !next.keepsUnknown {
			r.loses(at, damaged, "schema removed: nested fields are pruned")
		} else {
			r.add(Loosens, at, "schema removed, but the value is kept")
		}
	}
}

func (r *report) nulls(at path, live, next node) {
	const withdrawn = "nullable withdrawn"
	was, _ := accepted(live.schema)
	// Validation lets a null pass where there is no type, though only in a list does it get so far.
	stored := (live.schema.Nullable || was == allTypes) && !live.dropsNull(at.inList())
	if stored && next.dropsNull(at.inList()) {
		r.loses(at, func(value any) bool { return value == nil }, withdrawn)
		return
	}
	r.flag(at, !live.schema.Nullable, !next.schema.Nullable, withdrawn, "now nullable")
}

func (r *report) object(at path, live, next node) {
	r.flag(at, live.resource, next.resource, "now an embedded resource", "no longer an embedded resource")
	names := propertyNames(live.schema, next.schema)
	if live.resource || next.resource {
		names = append(names, missing(metaFields(), names)...)
		slices.Sort(names)
	}
	for _, name := range names {
		r.field(at.field(name), name, live, next)
	}
	r.others(at, names, live, next)
}

func (r *report) field(at path, name string, liveParent, nextParent node) {
	live, was := liveParent.field(name)
	next, is := nextParent.field(name)
	switch {
	case liveParent.isMeta(name) && nextParent.isMeta(name):
		// These exist, with fixed types, whether or not the schema lists them.
		r.restrictions(at, ptr.To(liveParent.schema.Properties[name]), ptr.To(nextParent.schema.Properties[name]))
	case was && nextParent.isMeta(name):
		if name == "metadata" || live.schema == nil || live.schema.Type != "string" || live.schema.Nullable {
			r.loses(at, func(value any) bool { return !fitsMeta(name, value) }, "now limited to a resource's "+name)
		}
	case was && is:
		r.value(at, live, next)
	case was:
		r.drops(at, fieldRemoved)
	case is:
		r.add(Loosens, at, "field added")
	}
}

// others compares the keys that neither schema names: a map's entries, or unknown fields.
func (r *report) others(at path, names []string, liveParent, nextParent node) {
	live, was := liveParent.others()
	next, is := nextParent.others()
	rest := at.others(names)
	switch {
	case was && is:
		r.value(rest, live, next)
	case was && live.freeForm():
		r.drops(rest, "unknown fields no longer preserved")
		// The setting belongs to the object, so that is where a reader looks for it.
		r.last().Path = at.String()
	case was:
		r.drops(rest, "map entries removed: only declared fields are kept")
	case is && next.freeForm():
		r.add(Loosens, at, "unknown fields now preserved")
	case is:
		r.add(Loosens, rest, "map entries now allowed")
	}
}

// propertyNames returns the properties of either schema, sorted.
func propertyNames(live, next *schema) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(live.Properties)), maps.Keys(next.Properties))
	slices.Sort(names)
	return slices.Compact(names)
}

package schemadiff

import (
	"reflect"
	"slices"
)

// junctors compares allOf, anyOf, oneOf and not. They only validate, so no change in them loses
// data.
func (r *report) junctors(at Path, live, next *schema) {
	r.allOf(at, live.AllOf, next.AllOf)
	r.choice(at, "anyOf", alternatives(live), alternatives(next), unchanged)
	// A looser alternative can make two match where one did.
	r.choice(at, "oneOf", live.OneOf, next.OneOf, func(Effect) Effect { return Tightens })
	r.not(at, live, next)
}

func (r *report) not(at Path, live, next *schema) {
	if live.Not == nil || next.Not == nil {
		r.flag(ConstraintChanged, Tightens, at, live.Not != nil, next.Not != nil, `"not" constraint added`, `"not" constraint removed`)
		return
	}
	r.branch(at, "not", live.Not, next.Not, func(e Effect) Effect {
		if e == Loosens {
			return Tightens
		}
		return Loosens
	})
}

// alternatives leaves out the anyOf that merely spells out int-or-string, which is a type.
func alternatives(s *schema) []schema {
	if reflect.DeepEqual(s.AnyOf, []schema{{Type: "integer"}, {Type: "string"}}) {
		return nil
	}
	return s.AnyOf
}

func (r *report) allOf(at Path, live, next []schema) {
	live, next = unmatched(live, next)
	for i := range max(len(live), len(next)) {
		r.branch(at, "allOf", branchAt(live, i), branchAt(next, i), unchanged)
	}
}

func (r *report) choice(at Path, keyword string, live, next []schema, outward func(Effect) Effect) {
	if len(live) == 0 || len(next) == 0 {
		r.flag(ConstraintChanged, Tightens, at, len(live) > 0, len(next) > 0, keyword+" constraint added", keyword+" constraint removed")
		return
	}
	live, next = unmatched(live, next)
	for i := range min(len(live), len(next)) {
		r.branch(at, keyword, &live[i], &next[i], outward)
	}
	if len(next) < len(live) {
		r.add(ConstraintChanged, Tightens, at, "%s alternative removed", keyword)
	} else if len(next) > len(live) {
		r.add(ConstraintChanged, outward(Loosens), at, "%s alternative added", keyword)
	}
}

// branch compares two branches. outward turns an effect on the branch into that on the whole.
func (r *report) branch(at Path, keyword string, live, next *schema, outward func(Effect) Effect) {
	var inner report
	inner.restrictions(at, live, next)
	for _, c := range inner.changes {
		c.Effect = outward(min(c.Effect, Tightens))
		c.Message += " (under " + keyword + ")"
		r.changes = append(r.changes, c)
	}
}

func unchanged(e Effect) Effect { return e }

func branchAt(branches []schema, i int) *schema {
	if i >= len(branches) {
		return nil
	}
	return &branches[i]
}

// unmatched drops the branches that both sides have, in whatever order.
func unmatched(live, next []schema) (liveOnly, nextOnly []schema) {
	nextOnly = slices.Clone(next)
	for _, branch := range live {
		if i := slices.IndexFunc(nextOnly, func(s schema) bool { return reflect.DeepEqual(s, branch) }); i >= 0 {
			nextOnly = slices.Delete(nextOnly, i, i+1)
		} else {
			liveOnly = append(liveOnly, branch)
		}
	}
	return liveOnly, nextOnly
}

package schemadiff

import (
	"cmp"
	"math"
	"strconv"

	"k8s.io/utils/ptr"
)

// A side is the direction in which a bound moves to tighten.
type side int

const (
	lower side = 1
	upper side = -1
)

// A limit is a numeric bound. Its value is nil if there is none.
type limit struct {
	value     *float64
	exclusive bool
}

func (l limit) String() string {
	if l.exclusive {
		return number(*l.value) + " (exclusive)"
	}
	return number(*l.value)
}

func number(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func (r *report) bound(at Path, name string, side side, live, next limit) {
	switch {
	case live.value == nil && next.value == nil:
	case live.value == nil:
		r.add(LimitChanged, Tightens, at, "%s of %s added", name, next)
	case next.value == nil:
		r.add(LimitChanged, Loosens, at, "%s of %s removed", name, live)
	case *live.value != *next.value || live.exclusive != next.exclusive:
		effect := Loosens
		if moved := cmp.Compare(*next.value, *live.value); moved == int(side) || moved == 0 && next.exclusive {
			effect = Tightens
		}
		r.add(LimitChanged, effect, at, "%s changed from %s to %s", name, live, next)
	}
}

// count compares a bound on a length or a size.
func (r *report) count(at Path, name string, side side, live, next *int64) {
	asLimit := func(n *int64) limit {
		if n == nil || side == lower && *n == 0 {
			return limit{}
		}
		return limit{value: ptr.To(float64(*n))}
	}
	r.bound(at, name, side, asLimit(live), asLimit(next))
}

func (r *report) multipleOf(at Path, live, next *float64) {
	if live == nil || next == nil {
		r.bound(at, "multipleOf", lower, limit{value: live}, limit{value: next})
		return
	}
	if *live == *next {
		return
	}
	effect := Tightens
	if ratio := *live / *next; ratio == math.Trunc(ratio) {
		effect = Loosens
	}
	r.add(LimitChanged, effect, at, "multipleOf changed from %s to %s", number(*live), number(*next))
}

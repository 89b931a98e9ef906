package schemadiff

import (
	"slices"
	"strings"
)

// A Path leads from an object's root to some of its values. It is not a string, because a
// property's name may hold dots or be "*".
type Path []Step

// A Step leads to the field with a name, to a list's items, or to an object's other keys.
type Step struct {
	Name string
	// Items is set for a list's items, and Others for the keys that the schema does not name.
	Items, Others bool
	// Except holds the keys that Others passes over.
	Except []string
}

// then copies, since changes keep their paths.
func (p Path) then(s Step) Path { return append(slices.Clip(p), s) }

func (p Path) field(name string) Path      { return p.then(Step{Name: name}) }
func (p Path) items() Path                 { return p.then(Step{Items: true}) }
func (p Path) others(except []string) Path { return p.then(Step{Others: true, Except: except}) }

func (p Path) inList() bool { return len(p) > 0 && p[len(p)-1].Items }

// String gives the path as findings and catalog.yaml have it, such as spec.disks[].labels.*.
func (p Path) String() string {
	var b strings.Builder
	for _, s := range p {
		switch {
		case s.Items:
			b.WriteString("[]")
		case s.Others:
			b.WriteString(".*")
		default:
			b.WriteString("." + s.Name)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// Contains reports whether all that other leads to lies at or under what p leads to.
func (p Path) Contains(other Path) bool {
	return len(p) <= len(other) && slices.EqualFunc(p, other[:len(p)], func(outer, inner Step) bool {
		switch {
		case !outer.Others || inner.Items:
			return outer.Items == inner.Items && outer.Others == inner.Others && outer.Name == inner.Name
		case inner.Others:
			return len(missing(outer.Except, inner.Except)) == 0
		default:
			return !slices.Contains(outer.Except, inner.Name)
		}
	})
}

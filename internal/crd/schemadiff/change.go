// Package schemadiff says what differs between two CRDs, or between two versions of one, and the
// worst that each difference can do. It sees no object: package judge asks the API server's own
// code what happens to those. Lint uses this package, so it must not link CEL.
//
// It does not judge whether one pattern, format or CEL rule is weaker than another, so any change
// to one counts as tightening. Nor can it see what a conversion webhook does.
package schemadiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Change is one difference.
type Change struct {
	Kind   Kind
	Effect Effect
	// Version is the CRD version that the change is about, or "" if it is about the whole CRD.
	Version string
	// At is the field, and Path is its text. Both are empty if the change is about no one field.
	At   Path
	Path string
	// Message is a short phrase, such as "field removed".
	Message string
	// Rule is the text of a CEL rule that is new or changed.
	Rule string
}

// ConcernsObjects reports whether the change can make a difference to an object.
func (c Change) ConcernsObjects() bool {
	return c.Effect > Breaks || c.Rule != "" || c.Kind == ScaleChanged
}

// Effect is the worst that a change can do. The last three can harm an object.
type Effect int

const (
	// Loosens refuses nothing that was accepted. Added fields and versions are of this kind.
	Loosens Effect = iota
	// Breaks leaves objects as they are, but takes something from clients, such as a version.
	Breaks
	// Fills shows a default in objects that had no value.
	Fills
	// Tightens refuses values that were accepted. A server with ratcheting excuses an unchanged one.
	Tightens
	// Freezes may make the server refuse writes that leave the value alone, even with ratcheting.
	Freezes
	// Alters may change a value that an object shows, or leave it of a type that clients cannot decode.
	Alters
	// Prunes drops every value at the path.
	Prunes
)

// Kind is what changed. With spaces for its dashes, it is a phrase that sums up such changes.
type Kind string

// The kinds of change to a schema.
const (
	FieldAdded        Kind = "field-added"
	FieldRemoved      Kind = "field-removed"
	UnknownKept       Kind = "other-keys-kept"
	UnknownPruned     Kind = "other-keys-pruned"
	SchemaAdded       Kind = "schema-added"
	SchemaRemoved     Kind = "schema-removed"
	TypeChanged       Kind = "type-changed"
	NullableChanged   Kind = "nullable-changed"
	EmbeddingChanged  Kind = "embedded-resource-changed"
	DefaultAdded      Kind = "default-added"
	DefaultChanged    Kind = "default-changed"
	RequiredChanged   Kind = "required-fields-changed"
	EnumChanged       Kind = "enum-changed"
	LimitChanged      Kind = "limit-changed"
	PatternChanged    Kind = "pattern-changed"
	FormatChanged     Kind = "format-changed"
	MergingChanged    Kind = "list-or-map-type-changed"
	ConstraintChanged Kind = "constraint-changed"
	RuleAdded         Kind = "rule-added"
	RuleChanged       Kind = "rule-changed"
	RuleRemoved       Kind = "rule-removed"
)

// The kinds of change to the rest of a CRD.
const (
	NamesChanged      Kind = "names-changed"
	ConversionChanged Kind = "conversion-changed"
	VersionsChanged   Kind = "versions-changed"
	VersionWithdrawn  Kind = "version-withdrawn"
	StatusChanged     Kind = "status-subresource-changed"
	ScaleChanged      Kind = "scale-subresource-changed"
	SelectorsChanged  Kind = "selectable-fields-changed"
	ColumnsChanged    Kind = "printer-columns-changed"
)

// A report collects changes.
type report struct{ changes []Change }

func (r *report) add(kind Kind, effect Effect, at Path, format string, args ...any) {
	r.changes = append(r.changes, Change{Kind: kind, Effect: effect, At: at, Path: at.String(), Message: fmt.Sprintf(format, args...)})
}

// flag reports a restriction that is either on or off. The effect is that of turning it on.
func (r *report) flag(kind Kind, effect Effect, at Path, was, is bool, on, off string) {
	switch {
	case is && !was:
		r.add(kind, effect, at, "%s", on)
	case was && !is:
		r.add(kind, Loosens, at, "%s", off)
	}
}

// of returns the changes as those of a version.
func (r *report) of(version string) []Change {
	for i := range r.changes {
		r.changes[i].Version = version
	}
	return r.changes
}

func sorted(changes []Change) []Change {
	order := func(a, b Change) int {
		return cmp.Or(strings.Compare(a.Version, b.Version), strings.Compare(a.Path, b.Path), strings.Compare(a.Message, b.Message),
			cmp.Compare(a.Effect, b.Effect), strings.Compare(a.Rule, b.Rule))
	}
	slices.SortStableFunc(changes, order)
	// Two branches of a junctor can change alike.
	return slices.CompactFunc(changes, func(a, b Change) bool { return order(a, b) == 0 })
}

// missing returns the members of from that are not in other, each once.
func missing(from, other []string) []string {
	skip := make(map[string]bool, len(other))
	for _, s := range other {
		skip[s] = true
	}
	var out []string
	for _, s := range from {
		if !skip[s] {
			skip[s] = true
			out = append(out, s)
		}
	}
	return out
}

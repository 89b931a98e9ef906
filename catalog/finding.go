package catalog

import "strings"

// Finding is a remark on a catalog, a selection, a CRD or a run on a cluster. Its code says what
// kind of remark it is, and Where, Version, Path and Object say what it is about.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     Code     `json:"code,omitempty"`
	// Where is a file and line, a CRD or a group. It is empty in a finding that a CRD's result holds.
	Where string `json:"where,omitempty"`
	// Version is a version of the CRD.
	Version string `json:"version,omitempty"`
	// Path is a field, with [] after a list and .* for a map's values.
	Path string `json:"path"`
	// Object is the first live object that is affected, as NAME or NAMESPACE/NAME.
	Object string `json:"object,omitempty"`
	// Message is for people, and its wording may change.
	Message string `json:"message"`
}

func newFinding(severity Severity, code Code, where, message string) Finding {
	return Finding{Severity: severity, Code: code, Where: where, Message: message}
}

// String returns the finding without its severity.
func (f Finding) String() string {
	return at(f.Where, at(strings.TrimSpace(f.Version+" "+f.Path), f.Message))
}

// Severity says how much a finding matters.
type Severity string

// The severities, gravest first.
const (
	// Error is a fault of the catalog, which keeps a CRD from being installed, or loses data, on any cluster.
	Error Severity = "error"
	// Blocking is a reason why a run refuses a CRD on this cluster.
	Blocking Severity = "blocking"
	Warning  Severity = "warning"
	Info     Severity = "info"
)

// Code is the kind of a [Finding]. An error that stands for a finding wraps its code. More may be added.
type Code string

// Error lets a code be the target of [errors.Is] and [errors.As].
func (c Code) Error() string { return string(c) }

// The codes of findings on catalogs and selections.
const (
	// RuleAmbiguousName reports a name that several API groups claim.
	RuleAmbiguousName Code = "ambiguous-name"
	// RuleAmbiguousReference reports a reference that could mean several CRDs, and so gave no edge.
	RuleAmbiguousReference Code = "ambiguous-reference"
	// RuleBareWord reports a term in a file that a later catalog could make ambiguous.
	RuleBareWord Code = "bare-word"
	// RuleCondition reports a value that a group's condition ignores.
	RuleCondition Code = "condition"
	// RuleDeadEdge reports a dependency with no effect.
	RuleDeadEdge Code = "dead-edge"
	// RuleDeadGroup reports an empty group, or a stale deprecation.
	RuleDeadGroup Code = "dead-group"
	// RuleDeprecated reports a deprecated group or CRD in a set.
	RuleDeprecated Code = "deprecated"
	// RuleDropped reports a CRD that an edge leads to, and that an exclusion kept out.
	RuleDropped Code = "dropped"
	// RuleEmptySelection reports a selection that names no CRD.
	RuleEmptySelection Code = "empty-selection"
	// RuleInvalid reports something in a CRD that a server would refuse.
	RuleInvalid Code = "invalid"
	// RuleLossyVersions reports a field that one version of a CRD has and another erases, for want of a conversion webhook.
	RuleLossyVersions Code = "lossy-versions"
	// RuleNameCollision reports a name that two CRDs of one API group claim.
	RuleNameCollision Code = "name-collision"
	// RuleNoEdges reports a selection of part of a catalog whose edges are unknown, so that its closure may be incomplete.
	RuleNoEdges Code = "no-edges"
	// RuleRetired reports a retired field that stands for much more than what was removed.
	RuleRetired Code = "retired"
	// RuleSize reports a CRD near or above etcd's limit.
	RuleSize Code = "size"
	// RuleSkipped reports a file, an object, a kind or a part of a CRD that was left out.
	RuleSkipped Code = "skipped"
	// RuleUnappliedPatch reports a kustomization that patches the CRDs, which were read without its patches.
	RuleUnappliedPatch Code = "unapplied-patch"
	// RuleUnknownField reports a field that this release's version of the CRD API lacks.
	RuleUnknownField Code = "unknown-field"
)

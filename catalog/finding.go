package catalog

// Severity says how much a finding matters.
type Severity string

// The severities, gravest first.
const (
	// Error is a fault that keeps a CRD from being installed.
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Finding is a remark on a catalog or a selection.
type Finding struct {
	Severity Severity `json:"severity"`
	// Rule is the kind of remark, such as "ambiguous-name". More may be added.
	Rule string `json:"rule"`
	// Where is a file and line, a CRD or a group. It may be empty.
	Where   string `json:"where"`
	Message string `json:"message"`
}

// String returns the finding without its severity.
func (f Finding) String() string { return at(f.Where, f.Message) }

const (
	ruleAmbiguousName      = "ambiguous-name"
	ruleAmbiguousReference = "ambiguous-reference"
	ruleBareWord           = "bare-word"
	ruleCollision          = "name-collision"
	ruleCondition          = "condition"
	ruleDeadEdge           = "dead-edge"
	ruleDeadGroup          = "dead-group"
	ruleDeprecated         = "deprecated"
	ruleDropped            = "dropped"
	ruleEmpty              = "empty-selection"
	ruleInvalid            = "invalid"
	ruleSize               = "size"
	ruleSkipped            = "skipped"
	ruleUnknownField       = "unknown-field"
)

package discovery

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// State is what discovery says of a kind.
type State int

const (
	// Unknown means that there was no usable answer. Never treat it as Absent.
	Unknown State = iota
	// Absent means a 404, or a good answer that lacks the kind.
	Absent
	// Present means that the kind is served. The kind of a terminating CRD still is.
	Present
)

// String returns "Unknown", "Absent" or "Present".
func (s State) String() string {
	switch s {
	case Unknown:
		return "Unknown"
	case Absent:
		return "Absent"
	case Present:
		return "Present"
	}
	return fmt.Sprintf("State(%d)", int(s))
}

// Result is the answer for one kind.
type Result struct {
	Kind  schema.GroupVersionKind
	State State
	// Reason tells a person why the kind is not Present. Its wording may change.
	Reason string
	// Err is the cause of Unknown. An answer from the server is an API status error.
	Err error
	// Resource is the kind's entry in discovery, when it is Present, and when a gate treats it as
	// Absent only because of [Gate.Hold] or [WithFields].
	Resource metav1.APIResource
}

// String returns the kind, its state and the reason on one line.
func (r Result) String() string {
	text := apis.KindName(r.Kind) + " is " + strings.ToLower(r.State.String())
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}

// NotServedError names kinds that were needed and are not Present.
type NotServedError struct {
	// Results has one element for each such kind.
	Results []Result

	cause error // why the waiting ended, if there was any
}

func (e *NotServedError) Error() string {
	text := describe(e.Results)
	if e.cause != nil {
		return fmt.Sprintf("stopped waiting (%v): %s", e.cause, text)
	}
	return text
}

// Unwrap returns the context's error, if that ended a wait, and the cause of each Unknown.
func (e *NotServedError) Unwrap() []error {
	var errs []error
	if e.cause != nil {
		errs = append(errs, e.cause)
	}
	for _, result := range e.Results {
		if result.Err != nil {
			errs = append(errs, result.Err)
		}
	}
	return errs
}

func unknown(kind schema.GroupVersionKind, err error) Result {
	return Result{Kind: kind, State: Unknown, Reason: err.Error(), Err: err}
}

// notPresent returns the results that are not Present, one for each kind.
func notPresent(results []Result) []Result {
	var missing []Result
	seen := map[schema.GroupVersionKind]bool{}
	for _, result := range results {
		if result.State != Present && !seen[result.Kind] {
			seen[result.Kind] = true
			missing = append(missing, result)
		}
	}
	return missing
}

func describe(results []Result) string {
	lines := make([]string, len(results))
	for i, result := range results {
		lines[i] = result.String()
	}
	return strings.Join(lines, "; ")
}

func resultOf(reading *apis.Reading, kind schema.GroupVersionKind) Result {
	resource, err := reading.Resource(kind)
	switch {
	case err != nil:
		return unknown(kind, err)
	case resource == nil:
		return Result{Kind: kind, State: Absent, Reason: reading.WhyAbsent(kind)}
	}
	return Result{Kind: kind, State: Present, Resource: *resource.DeepCopy()}
}

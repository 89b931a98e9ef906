package report

import (
	"errors"
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/catalog"
)

// The functions of this file return a changed copy of a result. They are not methods, since
// package crdset exports the type.

// Findingf returns a finding about no one field. The code may be empty.
func Findingf(severity catalog.Severity, code catalog.Code, format string, args ...any) catalog.Finding {
	return catalog.Finding{Severity: severity, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Warningf returns a warning with no code.
func Warningf(format string, args ...any) catalog.Finding {
	return Findingf(catalog.Warning, "", format, args...)
}

// Blocks reports whether one of the findings refuses its CRD.
func Blocks(findings []catalog.Finding) bool {
	return slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Severity == catalog.Blocking })
}

// Planned gives a result its action, and says how far that has got.
func Planned(r Result, action Action, status Status, reason string) Result {
	r.Action, r.Status, r.Reason = action, status, reason
	return r
}

// With adds findings. The first that blocks makes the result Blocked, and is its reason.
func With(r Result, findings ...catalog.Finding) Result {
	r.Findings = slices.Concat(r.Findings, findings)
	for _, f := range findings {
		if f.Severity == catalog.Blocking && r.Action != Blocked {
			r = Planned(r, Blocked, Skipped, f.String())
		}
	}
	return r
}

// Because records the failed request behind a block. It may be nil.
func Because(r Result, cause error) Result {
	r.cause = errors.Join(r.cause, cause)
	return r
}

// Unchecked reports whether a result is blocked since a request failed.
func Unchecked(r Result) bool { return r.Action == Blocked && r.cause != nil }

// Block refuses a result. The cause is a failed request or a code, and may be nil.
func Block(r Result, cause error, format string, args ...any) Result {
	var code catalog.Code
	if errors.As(cause, &code) {
		cause = nil
	}
	return Because(With(r, Findingf(catalog.Blocking, code, format, args...)), cause)
}

// Refusal is the error of a blocked result. It wraps the code of every blocking finding.
func Refusal(r Result) error {
	causes := []error{r.cause}
	for _, f := range r.Findings {
		if f.Severity == catalog.Blocking && f.Code != "" {
			causes = append(causes, f.Code)
		}
	}
	return Wrapping(fmt.Errorf("%w: %s", ErrBlocked, r.Reason), causes...)
}

// Errors joins the errors of the results that failed or are blocked.
func Errors(results []Result) error {
	var errs []error
	for _, r := range results {
		if r.Status == Failed {
			errs = append(errs, &CRDError{r.Name, r.Err})
		} else if r.Action == Blocked {
			errs = append(errs, &CRDError{r.Name, Refusal(r)})
		}
	}
	return Join(errs)
}

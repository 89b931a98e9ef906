package report

import (
	"errors"
	"fmt"
	"strings"
)

// The errors to test for. Package crdset documents them.
var (
	ErrBlocked  = errors.New("blocked")
	ErrNotReady = errors.New("not ready")
	ErrDrift    = errors.New("out of date")
	ErrDeclined = errors.New("declined; nothing was deleted")
	ErrUsage    = errors.New("bad usage")
)

// CRDError is the failure of one CRD. [errors.As] finds the first, and the report has them all.
type CRDError struct {
	Name string
	Err  error
}

func (e *CRDError) Error() string { return e.Name + ": " + e.Err.Error() }

func (e *CRDError) Unwrap() error { return e.Err }

// joined is an error with a message of its own, which stands for others.
type joined struct {
	message string
	errs    []error
}

func (j *joined) Error() string { return j.message }

func (j *joined) Unwrap() []error { return j.errs }

// Wrapping returns an error with err's message, which also wraps the others.
func Wrapping(err error, others ...error) error {
	return &joined{err.Error(), []error{errors.Join(append(others, err)...)}}
}

// Join is [errors.Join] with a message that stays short when hundreds of CRDs fail alike.
func Join(errs []error) error {
	if len(errs) == 0 {
		return nil
	}
	var lines []string
	for _, err := range errs {
		lines = append(lines, err.Error())
	}
	return &joined{some(lines, "\n", "\n"), errs}
}

// SomeOf lists the first few names, and counts the rest.
func SomeOf(names []string) string { return some(names, ", ", " ") }

func some(items []string, between, beforeRest string) string {
	const most = 5
	if len(items) <= most {
		return strings.Join(items, between)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], between), beforeRest, len(items)-most)
}

package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// reportedError is the error of a run whose report has been printed. Its message only counts the
// CRDs that the report speaks of, and hints take their names from the report.
type reportedError struct {
	message string
	cause   error
	report  *crdset.Report
}

func (e reportedError) Error() string { return e.message }

func (e reportedError) Unwrap() error { return e.cause }

// foldErrors returns a copy of the report that has each CRD's error among its findings, and an
// error that does not repeat them.
func foldErrors(report *crdset.Report, err error) (*crdset.Report, error) {
	ofCRDs, lines := splitError(err)
	folded := *report
	folded.CRDs = slices.Clone(report.CRDs)
	for _, e := range ofCRDs {
		i := slices.IndexFunc(folded.CRDs, func(crd crdset.Result) bool { return crd.Name == e.Name })
		if i < 0 {
			lines = append(lines, e.Error())
			continue
		}
		crd := &folded.CRDs[i]
		if explainsItself(*crd) {
			continue
		}
		failure := crdset.Finding{Severity: catalog.Error, Message: e.Err.Error()}
		isQuoted := func(f crdset.Finding) bool { return strings.Contains(failure.Message, f.String()) }
		crd.Findings = append([]crdset.Finding{failure}, slices.DeleteFunc(slices.Clone(crd.Findings), isQuoted)...)
	}
	if len(ofCRDs) > 0 {
		lines = append(lines, countTroubles(ofCRDs))
	}
	return &folded, reportedError{strings.Join(lines, "\n"), err, report}
}

// splitError takes a run's error apart, into those of single CRDs and the messages of the others.
func splitError(err error) (ofCRDs []*crdset.CRDError, others []string) {
	var first *crdset.CRDError
	var joined interface{ Unwrap() []error }
	switch {
	case !errors.As(err, &first):
		return nil, []string{err.Error()}
	case err.Error() == first.Error():
		return []*crdset.CRDError{first}, nil
	case !errors.As(err, &joined):
		return nil, []string{err.Error()}
	}
	for _, part := range joined.Unwrap() {
		moreOfCRDs, more := splitError(part)
		ofCRDs, others = append(ofCRDs, moreOfCRDs...), append(others, more...)
	}
	return ofCRDs, others
}

// explainsItself reports whether a result's row and findings already say why it fails its run.
func explainsItself(crd crdset.Result) bool {
	toBeWritten := crd.Status == crdset.Pending && (crd.Action == crdset.Create || crd.Action == crdset.Update)
	return toBeWritten || crd.Status == crdset.Skipped
}

// countTroubles returns a line such as "2 CRDs blocked, 1 CRD failed".
func countTroubles(errs []*crdset.CRDError) string {
	var parts []string
	errs = slices.Clone(errs)
	for _, kind := range []error{crdset.ErrDrift, crdset.ErrBlocked, crdset.ErrNotReady} {
		before := len(errs)
		if errs = slices.DeleteFunc(errs, func(e *crdset.CRDError) bool { return errors.Is(e, kind) }); len(errs) < before {
			parts = append(parts, count(before-len(errs), "CRD")+" "+kind.Error())
		}
	}
	if len(errs) > 0 {
		parts = append(parts, count(len(errs), "CRD")+" failed")
	}
	return strings.Join(parts, ", ")
}

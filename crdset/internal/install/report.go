package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// finalResults adds to each result what its CRD still lacks.
func finalResults(outcomes []outcome) (results []report.Result) {
	for _, o := range outcomes {
		results = append(results, report.With(o.Result, o.lacks...))
	}
	return results
}

// failure returns why an outcome fails its run, or nil. A block does so if the CRD is required, or is not ready.
func (o outcome) failure() error {
	switch {
	case o.Status == report.Failed:
		return o.Err
	case o.Action == report.Blocked && (o.required || !o.Ready):
		return report.Refusal(o.Result)
	case o.Ready || o.gone():
		return nil
	case len(o.lacks) > 0:
		return report.Wrapping(fmt.Errorf("%w: it does not keep all of the catalog's (%s)", report.ErrNotReady, decision.Shortfall(o.lacks)), report.CodeLacks)
	}
	if err := findingError(report.ErrNotReady, o.Findings, report.CodeFenced); err != nil {
		return err
	}
	if o.heldBy != "" {
		return fmt.Errorf("%w: it requires %s, which was not written", report.ErrNotReady, o.heldBy)
	}
	return fmt.Errorf("%w: %s", report.ErrNotReady, o.Reason)
}

// findingError returns an error for the first finding that has one of the codes, or nil.
func findingError(kind error, findings []catalog.Finding, codes ...catalog.Code) error {
	for _, f := range findings {
		if slices.Contains(codes, f.Code) {
			return report.Wrapping(fmt.Errorf("%w: %s", kind, f), f.Code)
		}
	}
	return nil
}

func installError(ctx context.Context, outcomes []outcome) error {
	interrupted := run.Interrupted(ctx, resultsOf(outcomes))
	var causes, effects []error
	for _, o := range outcomes {
		switch err := o.failure(); {
		case err == nil:
		case o.Status == report.Failed || o.Action == report.Blocked:
			causes = append(causes, &report.CRDError{Name: o.name, Err: err})
		case interrupted == nil:
			effects = append(effects, &report.CRDError{Name: o.name, Err: err})
		}
	}
	return errors.Join(interrupted, report.Join(append(causes, effects...)))
}

func verifyError(outcomes []outcome, orphans []report.Result) error {
	var errs []error
	for _, o := range outcomes {
		err := o.failure()
		switch {
		case o.toWrite() && o.decided.Write.CA != nil:
			err = errors.New("install would write the CA of its webhook")
		case o.toWrite():
			err = fmt.Errorf("install would %s it: %s", o.Action, o.Reason)
		case err != nil:
		case report.Unchecked(o.Result):
			err = report.Refusal(o.Result)
		default:
			err = findingError(report.ErrNotReady, o.Findings, report.CodeNoConversion, report.CodeNotStored)
		}
		if err != nil {
			errs = append(errs, &report.CRDError{Name: o.name, Err: fmt.Errorf("%w: %w", report.ErrDrift, err)})
		}
	}
	for _, orphan := range orphans {
		if err := findingError(report.ErrDrift, orphan.Findings, report.CodeFenced); err != nil {
			errs = append(errs, &report.CRDError{Name: orphan.Name, Err: err})
		}
	}
	return report.Join(errs)
}

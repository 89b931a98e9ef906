package ctrlinstall

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// converge installs or verifies the named CRDs, and records the verdicts.
func (r *reconciler) converge(ctx context.Context, names []string, write bool, opts ...crdset.Option) (*crdset.Report, error) {
	report := &crdset.Report{}
	set, err := r.setOf(ctx, names)
	switch {
	case err != nil:
	case write:
		report, err = r.call(ctx, run.Install, set, opts...)
		r.warmUp(ctx, report)
		r.tryConversions(ctx, set, report)
	default:
		report, err = r.call(ctx, run.Verify, set, opts...)
	}
	if ctx.Err() != nil {
		return report, ctx.Err()
	}
	r.record(report, write)
	if err := runError(report, err); err != nil {
		r.verdicts.failUnchecked(names, err)
	}
	return report, err
}

// tryConversions adds a finding to each CRD of a CRDSelection whose objects do not convert. An
// install does not try every webhook, and a selection must not be Ready where Verify would fail.
func (r *reconciler) tryConversions(ctx context.Context, set *catalog.Set, report *crdset.Report) {
	objects, converted := r.claims.Load().objects, map[string]*crdset.Result{}
	for i, result := range report.CRDs {
		if result.Ready && len(set.Versions(result.Name)) > 1 && !hasCode(result, crdset.CodeNoConversion) &&
			slices.ContainsFunc(objects, func(o selectionObject) bool { return slices.Contains(o.crds, result.Name) }) {
			converted[result.Name] = &report.CRDs[i]
		}
	}
	if len(converted) == 0 {
		return
	}
	// If a request fails here, the install's word stands until the next look.
	part, err := r.setOf(ctx, slices.Collect(maps.Keys(converted)))
	if err != nil {
		return
	}
	verified, _ := r.call(ctx, run.Verify, part, crdset.WithSelectedOnly())
	for _, result := range verified.CRDs {
		for _, finding := range result.Findings {
			if installed := converted[result.Name]; installed != nil && finding.Code == crdset.CodeNoConversion {
				installed.Findings = append(installed.Findings, finding)
			}
		}
	}
}

// setOf returns the set of exactly these CRDs, with the operator's overrides and exclusions.
func (r *reconciler) setOf(ctx context.Context, names []string) (*catalog.Set, error) {
	own := r.claims.Load().own
	overrides, err := r.versions.pin(ctx, own.overrides, r.crds)
	if err != nil {
		return nil, err
	}
	excluded := slices.DeleteFunc(r.catalog.Names(), func(name string) bool { return !own.set.Excludes(name) })
	return r.catalog.Exact(names, overrides, excluded...)
}

// record gives each CRD of the report its verdict.
func (r *reconciler) record(report *crdset.Report, wrote bool) {
	defer r.enqueue(taskStatus)
	current, listed := r.claims.Load(), r.crds.listed()
	// One CRD may be blocked only because it requires another, which waits for the pod's readiness.
	hopeless := !slices.ContainsFunc(report.CRDs, func(result crdset.Result) bool {
		v := verdictOf(result)
		return (v.state == stateBlocked || v.state == stateFailed) && !v.stuck
	})
	for _, result := range report.CRDs {
		if result.Status == crdset.Done && (result.Action == crdset.Create || result.Action == crdset.Update) {
			r.log.Info("Wrote a CRD", "name", result.Name, "action", result.Action, "reason", result.Reason)
		}
		v := verdictOf(result)
		if crd := listed[result.Name]; crd != nil && crd.DeletionTimestamp != nil && !result.Ready {
			v = terminating
		}
		// A follower has a leader to wait for.
		v.stuck = v.stuck && !v.ready && hopeless && current.has(result.Name) && (wrote || r.options.Management == Verify)
		r.verdicts.set(result.Name, v)
	}
}

// runError returns the error of a run unless it is only about single CRDs, whose results say so.
func runError(report *crdset.Report, err error) error {
	if errors.As(err, new(*crdset.CRDError)) && len(report.CRDs) > 0 {
		return nil
	}
	return err
}

// retryFor returns an error if it is worth trying again even though no CRD changes.
func retryFor(report *crdset.Report, err error) error {
	if err := runError(report, err); err != nil {
		return err
	}
	if slices.ContainsFunc(report.CRDs, func(result crdset.Result) bool {
		return result.Action == crdset.Blocked || result.Status == crdset.Failed || result.Status == crdset.Skipped && result.Action != crdset.Orphaned ||
			hasCode(result, crdset.CodeNoConversion) || hasCode(result, crdset.CodeFenced)
	}) {
		return errUnfinished
	}
	return nil
}

func hasCode(result crdset.Result, code crdset.Code) bool {
	return slices.ContainsFunc(result.Findings, func(f crdset.Finding) bool { return f.Code == code })
}

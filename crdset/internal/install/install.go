// Package install brings a cluster's CRDs to a set. It flows one way:
//
//	read ──▶ examine ──▶ plan ──▶ apply ──▶ await ──▶ report
//	  ▲                             │         │
//	  └──────────── replan ─────────┴─────────┘
//
// Read gives a snapshot of metadata and discovery. Examine gathers the evidence that metadata lacks:
// schemas, and what the live objects say to a change. Plan is a pure function of those two. Apply
// and await take steps and return outcomes. No phase calls an earlier one: only the loop in this
// file goes back, for the names that conflicted or drifted.
//
// Each write holds for the revision that it was planned on. So replicas of mixed versions need no
// lock, and the newest stands.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// mostDrifts keeps two installers that disagree from taking turns for ever.
const mostDrifts = 3

// Install writes the set, and returns once all of it is ready.
func Install(ctx context.Context, r *run.Run, set *catalog.Set) (*report.Report, error) {
	ctx, closeWatches := context.WithCancel(ctx)
	defer closeWatches()
	fencer := fence.Fencer{Run: r, Servers: await.NewServers(r)}
	examiner, applier, waiter := newExaminer(ctx, r, fencer.Servers, installing), newApplier(fencer), newWaiter(fencer, installing)

	snap, err := read(ctx, r, set, r.QuickInventory)
	var lifted []catalog.Finding
	if err == nil {
		snap.live, lifted, err = fencer.LiftExpired(ctx, snap.live)
	}
	if err != nil {
		return r.Report(nil, nil), err
	}
	first, err := examineAndPlan(ctx, examiner, snap, snap.targets)
	if err != nil {
		return r.Report(nil, lifted), err
	}
	first.findings = append(first.findings, lifted...)
	if refusal := first.refusal(); refusal != nil && !r.Options.Partial {
		return first.report(r, resultsOf(applier.markOnly(ctx, first.steps))), refusal
	}

	outcomes, steps := map[string]outcome{}, first.steps
	var stopped error
	_ = kubeapi.RetryStale(func() error { // outcomes that still want another round fail below
		if len(outcomes) > 0 {
			if snap, steps, stopped = replan(ctx, examiner, snap, outcomes); stopped != nil {
				return stopped
			}
		}
		for _, o := range examiner.examineUnwritten(ctx, applier.apply(ctx, snap, steps, outcomes)) {
			outcomes[o.name] = o.after(outcomes[o.name], r.Account(o.name).Totals().Unsure)
		}
		if applied := sorted(outcomes); !slices.ContainsFunc(applied, outcome.conflicted) {
			for _, o := range waiter.await(ctx, snap, applier.runID, applied) {
				outcomes[o.name] = o
			}
		}
		if len(unsettled(outcomes)) > 0 && ctx.Err() == nil {
			return kubeapi.Stale("", "some CRDs have to be planned again")
		}
		return nil
	})
	for _, name := range unsettled(outcomes) {
		o := outcomes[name]
		o.Result = r.Fail(ctx, o.Result, cmp.Or(stopped, errKeepsChanging))
		outcomes[name] = o
	}
	final := sorted(outcomes)
	return first.report(r, finalResults(final)), errors.Join(first.unmatched, installError(ctx, final))
}

var errKeepsChanging = fmt.Errorf("%w: something keeps changing or deleting it; stop that, or give each catalog its own version", report.ErrNotReady)

func sorted(outcomes map[string]outcome) []outcome {
	all := make([]outcome, 0, len(outcomes))
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		all = append(all, outcomes[name])
	}
	return all
}

// unsettled returns the names that need another round, with those that were held back for them.
func unsettled(outcomes map[string]outcome) (names []string) {
	for name, o := range outcomes {
		if o.again != "" || o.heldBy != "" && outcomes[o.heldBy].again != "" {
			names = append(names, name)
		}
	}
	return names
}

func replan(ctx context.Context, e examiner, snap snapshot, outcomes map[string]outcome) (snapshot, []step, error) {
	names := unsettled(outcomes)
	if slices.ContainsFunc(names, func(name string) bool { return outcomes[name].drifts > mostDrifts }) {
		return snap, nil, errKeepsChanging
	}
	snap, targets, err := reread(ctx, e.run, snap, names)
	if err != nil {
		return snap, nil, err
	}
	p, err := examineAndPlan(ctx, e, snap, targets)
	return snap, p.steps, err
}

func examineAndPlan(ctx context.Context, e examiner, snap snapshot, targets []target) (plan, error) {
	found, err := e.examine(ctx, snap, targets)
	if err != nil {
		return plan{}, err
	}
	return newPlan(e.run.Options, e.mode, snap, found), nil
}

// Plan reports what [Install] would do, and changes nothing.
func Plan(ctx context.Context, r *run.Run, set *catalog.Set) (*report.Report, error) {
	_, p, err := readAndPlan(ctx, r, set, await.NewServers(r), previewing)
	var results []report.Result
	for _, s := range p.steps {
		results = append(results, s.Result)
	}
	return p.report(r, results), cmp.Or(err, p.refusal())
}

// Verify returns nil if [Install] would have nothing to do, and every CRD is ready.
func Verify(ctx context.Context, r *run.Run, set *catalog.Set) (*report.Report, error) {
	fencer := fence.Fencer{Run: r, Servers: await.NewServers(r)}
	snap, p, err := readAndPlan(ctx, r, set, fencer.Servers, verifying)
	if err != nil {
		return p.report(r, nil), err
	}
	var outcomes []outcome
	for _, s := range p.steps {
		outcomes = append(outcomes, untouched(s))
	}
	outcomes = newWaiter(fencer, verifying).await(ctx, snap, "", outcomes)
	return p.report(r, finalResults(outcomes)), cmp.Or(context.Cause(ctx), errors.Join(p.unmatched, verifyError(outcomes, p.orphans)))
}

func readAndPlan(ctx context.Context, r *run.Run, set *catalog.Set, servers *await.Servers, m mode) (snapshot, plan, error) {
	snap, err := read(ctx, r, set, r.Inventory)
	if err != nil {
		return snap, plan{}, err
	}
	p, err := examineAndPlan(ctx, newExaminer(ctx, r, servers, m), snap, snap.targets)
	return snap, p, err
}

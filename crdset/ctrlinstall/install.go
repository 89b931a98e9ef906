package ctrlinstall

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/crdset/go-crdset/crdset"
)

// updateInterval and updateBurst keep a fight with another writer of a CRD from loading the server.
const (
	updateInterval = 5 * time.Second
	updateBurst    = 5
)

// createClaimed is the task that installs the claimed CRDs that the cluster lacks. It is apart from
// upgrade, so that a new claim does not wait while another CRD's objects are checked.
func (r *reconciler) createClaimed(ctx context.Context) (time.Duration, error) {
	present, err := r.crds.present(ctx)
	if present == nil || err != nil {
		return 0, err
	}
	absent := slices.DeleteFunc(slices.Clone(r.claims.Load().names), func(name string) bool { return present[name] != nil })
	report := &crdset.Report{}
	switch {
	case len(absent) == 0:
	case r.writes():
		report, err = r.create(ctx, absent)
	default:
		for _, name := range absent {
			report.CRDs = append(report.CRDs, crdset.Result{Name: name, Action: crdset.Create, Status: crdset.Pending, Reason: "it is selected"})
		}
		r.record(report, false)
		r.enqueue(taskUpgrade) // in case a CRD came, and was judged, since the look above
	}
	if ctx.Err() == nil && (err == nil || len(report.CRDs) > 0) {
		r.notices.Report(ctx, "Install/create", r.installNotices(report)...)
	}
	if !r.writes() {
		return resyncInterval, nil
	}
	return resyncInterval, retryFor(report, err)
}

// create installs CRDs that are absent, and touches no others than those that they require.
func (r *reconciler) create(ctx context.Context, names []string) (*crdset.Report, error) {
	defer r.enqueue(taskUpgrade)
	defer r.crds.whileCreating(names)()
	return r.converge(ctx, names, true, crdset.WithSelectedOnly())
}

// upgrade is the task that upgrades, repairs or only verifies the catalog's CRDs that the cluster has.
func (r *reconciler) upgrade(ctx context.Context) (time.Duration, error) {
	if pause := r.pausedUntil.Sub(r.clock.Now()); pause > 0 {
		return pause, nil
	}
	current, writes := r.claims.Load(), r.writes()
	present, err := r.crds.present(ctx)
	if err != nil {
		r.verdicts.failUnchecked(r.catalog.Names(), err)
	}
	if present == nil || err != nil {
		return 0, err
	}
	claimed, others := r.sortOut(current, present)
	untilNarrowing := r.versions.beginPass(current.own.overrides, r.electedAt.Load(), r.clock.Now())

	// An install also covers what the catalog installed earlier. The rest is someone else's.
	report, err := r.converge(ctx, claimed, writes)
	others = slices.DeleteFunc(others, func(name string) bool {
		return slices.ContainsFunc(report.CRDs, func(result crdset.Result) bool { return result.Name == name })
	})
	if len(others) > 0 {
		verified, verifyErr := r.converge(ctx, others, false, crdset.WithSelectedOnly())
		verified.CRDs = slices.DeleteFunc(verified.CRDs, func(result crdset.Result) bool { return !slices.Contains(others, result.Name) })
		report.CRDs, err = append(report.CRDs, verified.CRDs...), errors.Join(runError(report, err), runError(verified, verifyErr))
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	// After an outage, the findings that were reported before it are not repeated.
	if runError(report, err) == nil {
		r.notices.Report(ctx, "Install/upgrade", r.installNotices(report)...)
		r.afterUpgrade(current, report, writes)
	}
	return sooner(resyncInterval, untilNarrowing), retryFor(report, err)
}

// sortOut returns the catalog's CRDs that need a look, and gives the verdicts that need none.
func (r *reconciler) sortOut(current *claims, present map[string]*crdMetadata) (claimed, others []string) {
	defer r.enqueue(taskStatus)
	for _, name := range r.catalog.Names() {
		switch crd := present[name]; {
		case r.crds.isCreating(name):
		case crd == nil && current.has(name): // createClaimed has it
		case crd == nil:
			r.verdicts.set(name, unselected)
		case crd.DeletionTimestamp != nil:
			r.verdicts.set(name, terminating)
		case current.has(name):
			claimed = append(claimed, name)
		default:
			others = append(others, name)
		}
	}
	return claimed, others
}

// afterUpgrade acts on a pass that ran to its end.
func (r *reconciler) afterUpgrade(current *claims, report *crdset.Report, wrote bool) {
	ready := !slices.ContainsFunc(current.names, func(name string) bool { return !r.verdicts.of(name).ready })
	if ready && current.valid() {
		r.metrics.lastSuccess.Set(float64(r.clock.Now().Unix()))
	}
	if ready && current.readErr == nil && r.cachesSynced.Load() {
		r.settled.Store(true)
	}
	// The leader does not know which versions the clients of this replica use.
	if r.options.Management == Install && !wrote && slices.ContainsFunc(report.CRDs, r.versions.lacksUsed) {
		r.settled.Store(false)
		r.enqueue(taskUpgrade)
	}
	if !wrote {
		return
	}
	r.versions.endPass(slices.ContainsFunc(report.CRDs, awaitsMigration))
	updated := slices.ContainsFunc(report.CRDs, func(result crdset.Result) bool { return result.Action == crdset.Update && result.Status == crdset.Done })
	if now := r.clock.Now(); updated {
		r.pausedUntil = now.Add(r.updates.ReserveN(now, 1).DelayFrom(now))
	}
	// Each leader migrates once, since another replica may have done the upgrade or been stopped
	// while it migrated. A client that writes through an old version makes it necessary again,
	// but one that is failing keeps to its own back-off.
	needed := slices.ContainsFunc(report.CRDs, awaitsMigration) && r.retries.NumRequeues(taskMigrate) == 0
	if r.isLeader() && (updated || needed || !r.askedToMigrate.Load()) {
		r.askedToMigrate.Store(true)
		r.enqueue(taskMigrate)
	}
}

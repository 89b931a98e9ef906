package ctrlinstall

import (
	"context"
	"errors"
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// sync reads the selections, installs or verifies their union, and acts on the result. An error
// means that it is worth trying again even if nothing changes.
func (in *installer) sync(ctx context.Context) error {
	leader := in.isLeader()
	write := in.options.Management == Install && (leader || !in.installed)

	var kindErr error
	if write && in.objects != nil {
		kindErr = in.objects.installKind(ctx, in.config)
	}
	claims := in.readClaims(ctx)
	report, set, live, runErr := in.converge(ctx, claims.names, write)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Join(kindErr, claims.readErr, runErr) == nil && !hasFailure(report) {
		in.installed = true // a blocked CRD is the leader's to try again
	}

	var statusErr, pruneErr error
	if leader {
		statusErr = in.writeStatuses(ctx, claims.objects)
	}
	if leader && write {
		in.requestMigration(set, report)
		pruneErr = in.prune(ctx, claims, live)
	}

	requestErr := errors.Join(kindErr, claims.readErr, runErr, statusErr, pruneErr)
	in.reportSync(ctx, claims, report, live, leader, requestErr)
	in.metrics.record(in.holds.count(), requestErr == nil && claims.valid() && in.holds.allReady(claims.names))
	if write && slices.ContainsFunc(report.CRDs, wasUpdated) {
		_ = in.updates.Wait(ctx) // it fails only when the context ends
	}
	if requestErr == nil && (hasFailure(report) || report.Count(crdset.Blocked) > 0) {
		return errUnfinished
	}
	return requestErr
}

var errUnfinished = errors.New("a CRD is blocked, or has failed")

// converge installs or verifies the named CRDs, checks the catalog's others, and tells the gate.
// After an error, it returns no live CRDs.
func (in *installer) converge(ctx context.Context, names []string, write bool) (*crdset.Report, *catalog.Set, liveCRDs, error) {
	live, listErr := in.listCRDs(ctx)
	in.holds.setAll(slices.DeleteFunc(in.catalog.Names(), func(name string) bool { return !live.isTerminating(name) }), terminating)
	// A CRD that is being deleted is created again by the sync that follows its end.
	report, set, err := in.run(ctx, slices.DeleteFunc(slices.Clone(names), live.isTerminating), write)
	in.warmUp(ctx, report)
	in.holds.update(report.CRDs, live)
	if err != nil {
		return report, set, nil, err
	}
	if listErr != nil || write && report.Count(crdset.Create) > 0 {
		live, listErr = in.listCRDs(ctx)
	}
	if err := in.checkUnselected(ctx, report, live, listErr); err != nil {
		return report, set, nil, err
	}
	return report, set, live, nil
}

// run installs or verifies exactly the named CRDs. Its error leaves out what the report says of single CRDs.
func (in *installer) run(ctx context.Context, names []string, write bool) (*crdset.Report, *catalog.Set, error) {
	set, err := in.resolveUnion(names)
	if err != nil {
		return &crdset.Report{}, nil, err
	}
	call := crdset.Verify
	if write {
		call = crdset.Install
	}
	report, err := call(ctx, in.config, set, in.callOptions(crdset.WithPartialInstall())...)
	return report, set, runError(report, err)
}

// resolveUnion adds to the names only what cannot be excluded. A selection may have excluded an
// inferred requirement, which must not come back here.
func (in *installer) resolveUnion(names []string) (*catalog.Set, error) {
	selection := catalog.Selection{Include: in.terms(names), NoDefaults: true, NoRecommends: true, Overrides: in.own.overrides}
	whole, err := in.catalog.Resolve(selection)
	if err != nil {
		return nil, err
	}
	unclaimed := slices.DeleteFunc(whole.Names(), func(name string) bool { return slices.Contains(names, name) })
	for len(unclaimed) > 0 {
		selection.Exclude = in.terms(unclaimed)
		set, err := in.catalog.Resolve(selection)
		var required *graph.ExcludedError
		refused := errors.As(err, &required)
		if !refused {
			return set, err
		}
		i := slices.Index(unclaimed, required.Chain[len(required.Chain)-1].To)
		if i < 0 {
			return nil, err
		}
		unclaimed = slices.Delete(unclaimed, i, i+1)
	}
	return whole, nil
}

func (in *installer) terms(names []string) []string {
	return terms.OfCRDs(names, func(name string) (group, kind string) {
		crd, _ := in.catalog.CRD(name)
		return crd.Group, crd.Names.Kind
	})
}

// runError returns the error of a run unless it is only about single CRDs, whose results say so.
func runError(report *crdset.Report, err error) error {
	if errors.As(err, new(*crdset.CRDError)) && len(report.CRDs) > 0 {
		return nil
	}
	return err
}

func hasFailure(report *crdset.Report) bool {
	return slices.ContainsFunc(report.CRDs, func(r crdset.Result) bool { return r.Status == crdset.Failed })
}

func wasUpdated(r crdset.Result) bool {
	return r.Action == crdset.Update && r.Status != crdset.Pending && r.Status != crdset.Skipped
}

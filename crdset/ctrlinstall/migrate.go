package ctrlinstall

import (
	"context"
	"slices"
	"time"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// migrate is the task that stores objects in their CRD's storage version. It tries until it
// succeeds, since the webhook gets traffic only some time after the pod has started. A later try
// rewrites only the objects that an earlier one could not.
func (r *reconciler) migrate(ctx context.Context) (time.Duration, error) {
	if !r.askedToMigrate.Load() {
		return 0, nil
	}
	set, err := r.setOf(ctx, r.claims.Load().names)
	if err != nil {
		return 0, err
	}
	report, err := r.call(ctx, run.Migrate, set)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	r.notices.Report(ctx, "Migrate", r.migrationNotices(report)...)
	if slices.ContainsFunc(report.CRDs, wasMigrated) {
		r.enqueue(taskUpgrade) // an upgrade may have been blocked until now
	}
	if err != nil && runError(report, err) == nil {
		return 0, errUnfinished
	}
	return 0, err
}

func wasMigrated(result crdset.Result) bool {
	return result.Action == crdset.Rewrite && result.Status == crdset.Done
}

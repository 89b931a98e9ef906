package ctrlinstall

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/notice"
)

// These are the reasons of Events and of conditions.
const (
	reasonServed    = "Served"
	reasonNotServed = "NotServed"
	reasonInvalid   = "InvalidSelection"
	reasonBlocked   = "Blocked"
	reasonWarning   = "Warning"
	reasonFailed    = "Failed"
	reasonStale     = "Stale"
	reasonMigrated  = "Migrated"
	reasonRemoved   = "Removed"
	reasonKept      = "Kept"
)

func (r *reconciler) aboutCRD(name string) corev1.ObjectReference {
	if crd := r.crds.lastSeen(name); crd != nil {
		return notice.AboutCRD(name, crd.UID)
	}
	return notice.AboutCRD(name, "")
}

// findingNotices returns a report's failures, and its findings but for those of severity Info.
func (r *reconciler) findingNotices(report *crdset.Report) (notices []notice.Notice) {
	add := func(about corev1.ObjectReference, findings []crdset.Finding) {
		for _, finding := range findings {
			switch {
			case finding.Code == crdset.CodeLacks || finding.Code == crdset.CodeFenced:
				// The first is told along with the hold, and the second is over in a moment.
			case finding.Severity == crdset.Blocking:
				notices = append(notices, notice.Warning(about, reasonBlocked, finding.String()))
			case finding.Severity == crdset.Warning:
				notices = append(notices, notice.Warning(about, reasonWarning, finding.String()))
			}
		}
	}
	add(notice.AboutCatalog(r.catalog.Name()), report.Findings)
	for _, result := range report.CRDs {
		add(r.aboutCRD(result.Name), result.Findings)
		// A CRD that someone else has just written is not ready for a moment, which is no failure.
		explained := errors.Is(result.Err, crdset.ErrNotReady) && (!r.writes() || hasCode(result, crdset.CodeLacks))
		if result.Err != nil && !explained && !hasCode(result, crdset.CodeFenced) {
			notices = append(notices, notice.Warning(r.aboutCRD(result.Name), reasonFailed, result.Err.Error()))
		}
	}
	return notices
}

// installNotices also names the CRDs that wait for someone else. A follower's wait for the leader is not worth one.
func (r *reconciler) installNotices(report *crdset.Report) []notice.Notice {
	notices := r.findingNotices(report)
	reasons := map[state]string{stateStale: reasonStale, stateMissing: reasonNotServed}
	for _, result := range report.CRDs {
		v := verdictOf(result)
		if reasons[v.state] != "" && (r.options.Management == Verify || v.state == stateStale && r.writes()) {
			notices = append(notices, notice.Warning(r.aboutCRD(result.Name), reasons[v.state], "its controllers wait, since it "+v.reason))
		}
	}
	return notices
}

func (r *reconciler) migrationNotices(report *crdset.Report) []notice.Notice {
	notices := r.findingNotices(report)
	for _, result := range report.CRDs {
		if wasMigrated(result) {
			notices = append(notices, notice.Normal(r.aboutCRD(result.Name), reasonMigrated, "its objects were migrated: "+result.Reason))
		}
	}
	return notices
}

// reportRemoval takes a refusal as normal: an unclaimed CRD that has objects is meant to stay.
func (r *reconciler) reportRemoval(ctx context.Context, report *crdset.Report, stopped bool) {
	for _, result := range report.CRDs {
		about := r.aboutCRD(result.Name)
		var notices []notice.Notice
		switch {
		case result.Action == crdset.Delete && result.Status == crdset.Done:
			notices = append(r.findingNotices(&crdset.Report{CRDs: []crdset.Result{result}}),
				notice.Normal(about, reasonRemoved, fmt.Sprintf("it had no objects, and no selection claimed it for %s", r.options.PruneAfter)))
		case stopped:
			continue
		case result.Action == crdset.Blocked:
			notices = append(notices, notice.Normal(about, reasonKept, "no selection claims it, and it stays: "+result.Reason))
		case result.Err != nil:
			notices = append(notices, notice.Warning(about, reasonFailed, result.Err.Error()))
		}
		// Each CRD falls due at its own time, so each has its own record of what was said.
		r.notices.Report(ctx, "Prune/"+string(about.UID), notices...)
	}
}

package ctrlinstall

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// An Event's reason is one of these, or a condition's.
const (
	reasonWarning  = "Warning"
	reasonFailed   = "Failed"
	reasonStale    = "Stale"
	reasonMigrated = "Migrated"
	reasonRemoved  = "Removed"
	reasonKept     = "Kept"
)

func warning(about corev1.ObjectReference, reason, message string) notice {
	return notice{about, corev1.EventTypeWarning, reason, message}
}

func normal(about corev1.ObjectReference, reason, message string) notice {
	return notice{about, corev1.EventTypeNormal, reason, message}
}

// aboutCatalog names no object of the cluster, which an Event allows.
func (in *installer) aboutCatalog() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: selectionResource.GroupVersion().String(), Kind: "Catalog", Name: in.catalog.Name()}
}

// about has the CRD's UID if it is known, since kubectl describe finds Events by that.
func (live liveCRDs) about(name string) corev1.ObjectReference {
	reference := corev1.ObjectReference{APIVersion: crdResource.GroupVersion().String(), Kind: "CustomResourceDefinition", Name: name}
	if crd := live[name]; crd != nil {
		reference.UID = crd.UID
	}
	return reference
}

// reportSync keeps three activities apart, so that an outage does not have every finding repeated after it.
func (in *installer) reportSync(ctx context.Context, current claims, report *crdset.Report, live liveCRDs, leader bool, requestErr error) {
	if current.readErr == nil {
		in.reporter.report(ctx, "Select", in.selectionNotices(current, leader))
	}
	if len(report.CRDs) > 0 {
		in.reporter.report(ctx, "Install", append(in.reportNotices(report, live), in.heldNotices(report, live)...))
	}
	in.reporter.report(ctx, "Sync", in.errorNotices(requestErr))
	for _, result := range report.CRDs {
		if result.Status == crdset.Done && (result.Action == crdset.Create || result.Action == crdset.Update) {
			in.log.Info("Wrote a CRD", "name", result.Name, "action", result.Action, "reason", result.Reason)
		}
	}
}

func (in *installer) selectionNotices(current claims, leader bool) (notices []notice) {
	add := func(about corev1.ObjectReference, notes []catalog.Finding, err error) {
		if err != nil {
			notices = append(notices, warning(about, reasonInvalid, err.Error()))
		}
		for _, note := range notes {
			// An operator may well select nothing itself, and leave that to CRDSelections.
			expected := note.Code == catalog.RuleEmptySelection && in.objects != nil && about == in.aboutCatalog()
			if note.Severity != catalog.Info && !expected {
				notices = append(notices, warning(about, reasonWarning, noteText(note)))
			}
		}
	}
	add(in.aboutCatalog(), in.own.set.Notes(), current.ownErr)
	if in.catalog.Version() == "" && in.options.Management == Install {
		notices = append(notices, warning(in.aboutCatalog(), reasonWarning,
			"the catalog has no version, so in a rolling update the old leader undoes the upgrade of a CRD; give each release a higher version"))
	}
	if !leader {
		return notices
	}
	for _, object := range current.objects {
		add(corev1.ObjectReference{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName(), UID: object.GetUID()}, object.notes, object.err)
	}
	return notices
}

func noteText(note catalog.Finding) string {
	if note.Where == "" {
		return note.Message
	}
	return note.Where + ": " + note.Message
}

// reportNotices returns a report's failures, and its findings but for those of severity Info.
func (in *installer) reportNotices(report *crdset.Report, live liveCRDs) (notices []notice) {
	add := func(about corev1.ObjectReference, findings []crdset.Finding) {
		for _, finding := range findings {
			switch finding.Severity {
			case crdset.Blocking:
				notices = append(notices, warning(about, reasonBlocked, finding.String()))
			case crdset.Warning:
				notices = append(notices, warning(about, reasonWarning, finding.String()))
			}
		}
	}
	add(in.aboutCatalog(), report.Findings)
	for _, result := range report.CRDs {
		add(live.about(result.Name), result.Findings)
		// A CRD that someone else has just written is not ready for a moment, which is no failure.
		if result.Err != nil && !errors.Is(result.Err, crdset.ErrDrift) {
			notices = append(notices, warning(live.about(result.Name), reasonFailed, result.Err.Error()))
		}
	}
	return notices
}

// heldNotices names the CRDs that wait for someone else. A follower's wait for the leader is not worth one.
func (in *installer) heldNotices(report *crdset.Report, live liveCRDs) (notices []notice) {
	reasons := map[state]string{stateStale: reasonStale, stateMissing: reasonNotServed}
	for _, result := range report.CRDs {
		crd := in.holds.crds[result.Name]
		if crd != nil && reasons[crd.state] != "" && (in.options.Management == Verify || result.Action == crdset.External) {
			notices = append(notices, warning(live.about(result.Name), reasons[crd.state], fmt.Sprintf("its controllers wait, since it %s", crd.reason)))
		}
	}
	return notices
}

func (in *installer) errorNotices(err error) []notice {
	if err == nil {
		return nil
	}
	return []notice{warning(in.aboutCatalog(), reasonFailed, err.Error())}
}

func (in *installer) reportMigration(ctx context.Context, report *crdset.Report, err error) {
	var live liveCRDs
	if report.Count(crdset.Rewrite)+report.Count(crdset.Blocked) > 0 {
		live, _ = in.listCRDs(ctx) // an Event can do without a UID
	}
	notices := append(in.reportNotices(report, live), in.errorNotices(err)...)
	for _, result := range report.CRDs {
		if wasMigrated(result) {
			notices = append(notices, normal(live.about(result.Name), reasonMigrated, "its objects were migrated: "+result.Reason))
		}
	}
	in.reporter.report(ctx, "Migrate", notices)
}

// reportRemoval takes a refusal as normal: an unclaimed CRD that has objects is meant to stay.
func (in *installer) reportRemoval(ctx context.Context, report *crdset.Report, live liveCRDs) {
	for _, result := range report.CRDs {
		about := live.about(result.Name)
		var notices []notice
		switch {
		case result.Action == crdset.Blocked:
			notices = append(notices, normal(about, reasonKept, "no selection claims it, and it stays: "+result.Reason))
		case result.Action == crdset.Delete && result.Status == crdset.Done:
			notices = append(in.reportNotices(&crdset.Report{CRDs: []crdset.Result{result}}, live),
				normal(about, reasonRemoved, fmt.Sprintf("it had no objects, and no selection claimed it for %s", in.options.PruneAfter)))
		case result.Err != nil:
			notices = append(notices, warning(about, reasonFailed, result.Err.Error()))
		}
		// Each CRD falls due at its own time, so each has its own record of what was said.
		in.reporter.reportPart(ctx, "Prune", string(about.UID), notices)
	}
}

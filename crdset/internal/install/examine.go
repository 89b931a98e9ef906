package install

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/referrers"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// evidence is what a plan needs beyond the snapshot.
type evidence struct {
	crds []examined
	// resources is all that discovery lists. It is read only if a name could be taken.
	resources map[string]run.Resource
	findings  []catalog.Finding
}

// examined is a target, and what its live CRD and objects say. It holds schemas only in upgrade.
type examined struct {
	target
	decided decision.Decision
	// live is the revision that was examined. It is nil if the CRD is absent or unreadable.
	live *metav1.ObjectMeta
	// outline is that revision without its schemas, if it was downloaded or its spec changes.
	outline *kubeapi.CRD
	// unreadable is true if the CRD is served and may not be read, so that only OpenAPI speaks of it.
	unreadable bool
	// lacks is what the live CRD would not keep of the catalog's, for as long as it is not written.
	lacks []catalog.Finding
	// lacksUnknown is true instead if the catalog adds to the CRD, and it was not downloaded.
	lacksUnknown bool
	upgrade      upgrade
	// cause is the failed request behind a block.
	cause error
}

// upgrade is a change of a live CRD's spec.
type upgrade struct {
	changesSpec, changesStorage bool
	verdict                     judge.Verdict
	// lastLook is nil if no object could block the write.
	lastLook *judge.Case
}

func (x examined) writes() bool {
	return (x.decided.Action == report.Create || x.decided.Action == report.Update) && !report.Blocks(x.decided.Findings)
}

// examiner reads schemas and objects, where a decision needs them. It writes nothing.
type examiner struct {
	run       *run.Run
	servers   *await.Servers
	mode      mode
	referrers referrers.Finder
	server    func() judge.Terms
}

func newExaminer(ctx context.Context, r *run.Run, servers *await.Servers, m mode) examiner {
	return examiner{r, servers, m, referrers.NewFinder(ctx, r), sync.OnceValue(func() judge.Terms { return r.ServerTerms(ctx) })}
}

func (e examiner) examine(ctx context.Context, snap snapshot, targets []target) (found evidence, err error) {
	found.crds, err = run.Map(ctx, e.run, targets, func(ctx context.Context, t target) (examined, error) {
		x, err := e.examineOne(e.run.About(ctx, t.name), snap, t)
		if err != nil {
			return x, &report.CRDError{Name: t.name, Err: err}
		}
		return x, nil
	})
	if err == nil && (e.mode == previewing && slices.ContainsFunc(found.crds, examined.writes) || hasNeighbours(snap.live, found.crds)) {
		found.resources, found.findings, err = e.run.Resources(ctx)
	}
	return found, err
}

// hasNeighbours reports whether a CRD that is not being written may share an API group with one that is.
func hasNeighbours(live run.Inventory, crds []examined) bool {
	groups, written := map[string]bool{}, map[string]bool{}
	for _, x := range crds {
		if x.writes() {
			groups[run.GroupOf(x.name)], written[x.name] = true, true
		}
	}
	for name := range live.CRDs {
		if groups[run.GroupOf(name)] && !written[name] {
			return true
		}
	}
	return len(written) > 0 && !live.Listed
}

func (e examiner) examineOne(ctx context.Context, snap snapshot, t target) (x examined, err error) {
	x = examined{target: t, live: snap.live.CRDs[t.name]}
	if err := snap.live.Forbidden[t.name]; err != nil {
		return e.examineUnreadable(ctx, t, snap.live.Served[t.name], err)
	}
	if x.decided, err = decision.Decide(t.want, decision.Live{Metadata: x.live}, e.policy(x.live)); err != nil {
		return x, err
	}
	if x.decided.Action == decision.Download || x.live != nil && x.live.Annotations[decision.NotStoredAnnotation] != "" {
		whole, err := e.run.API.CRD(ctx, t.name)
		if apierrors.IsForbidden(err) {
			return e.examineUnreadable(ctx, t, true, err)
		} else if err != nil {
			return x, err
		}
		if x, err = e.examineWhole(ctx, t, whole); err != nil {
			return x, err
		}
	}
	if x.decided.OnlyAdds {
		if x.outline, err = x.decided.Write.Manifest.Outline(); err != nil {
			return x, err
		}
		x.outline.ObjectMeta, x.upgrade.changesSpec, x.lacksUnknown = *x.live, true, true
	}
	if x.decided.Action == report.Create && len(t.want.Definition().Versions) > 1 && !t.want.Manifest.HasWebhook() {
		next, err := t.want.Manifest.Typed()
		if err != nil {
			return x, err
		}
		x.decided.Findings = append(x.decided.Findings, judge.Create(next)...)
	}
	return e.tryOnServer(ctx, x), context.Cause(ctx)
}

func (e examiner) policy(live *metav1.ObjectMeta) decision.Policy {
	consent := e.run.Options.Consent
	return decision.Policy{Adopt: consent.Adopts(live), AllowDowngrade: consent.Downgrade, Resend: e.mode != verifying, SkipAdditions: e.mode == installing}
}

// examineUnwritten finds what each CRD lacks whose download was skipped, and that was then not written.
func (e examiner) examineUnwritten(ctx context.Context, outcomes []outcome) []outcome {
	var unwritten []*outcome
	for i := range outcomes {
		if outcomes[i].lacksUnknown {
			unwritten = append(unwritten, &outcomes[i])
		}
	}
	_, _ = run.Map(ctx, e.run, unwritten, func(ctx context.Context, o *outcome) (struct{}, error) { // after a failure it stays unknown
		live, _ := e.run.API.CRD(e.run.API.Briefly(e.run.About(ctx, o.name)), o.name)
		// Nothing has proven a later spec.
		if wanted, err := o.want.Manifest.Typed(); err == nil && live != nil && live.UID == o.live.UID && live.Generation == o.live.Generation {
			o.lacks, o.lacksUnknown = decision.Lacks(fence.Without(live), wanted), false
		}
		return struct{}{}, nil
	})
	return outcomes
}

// examineWhole takes nil for a CRD that has just gone.
func (e examiner) examineWhole(ctx context.Context, t target, whole *kubeapi.CRD) (x examined, err error) {
	x.target = t
	if whole != nil {
		x.outline = run.WithoutSchemas(whole)
		x.live, whole = &x.outline.ObjectMeta, fence.Without(whole)
		x.want.Manifest = withVersionsInUse(ctx, e.run, t.want, x.outline)
	}
	if x.decided, err = decision.Decide(x.want, decision.Downloaded(whole), e.policy(x.live)); err != nil || x.decided.Action == report.Create {
		return x, err
	}
	next := x.decided.Next
	x.decided.Next = nil
	if next == nil {
		x.upgrade.changesSpec = x.decided.Write.CA != nil
		if x.live.Annotations[decision.NotStoredAnnotation] != "" && x.decided.Write.Manifest.Definition() != nil {
			next, err = x.want.Manifest.Typed()
			x.lacks = decision.Lacks(whole, next)
		}
		return x, err
	}
	x.lacks = decision.Lacks(whole, next)
	x.upgrade = e.judge(ctx, whole, next, t.want.Retired)
	x.decided.Findings, x.cause = append(x.decided.Findings, x.upgrade.verdict.Findings...), x.upgrade.verdict.Cause
	return x, nil
}

// examineUnreadable asks OpenAPI about a CRD that may not be read.
func (e examiner) examineUnreadable(ctx context.Context, t target, served bool, forbidden error) (examined, error) {
	x := examined{target: t, unreadable: served, cause: forbidden}
	x.decided = decision.Decision{Action: report.External, Reason: "it may not be read, and OpenAPI shows all of the catalog's fields"}
	wanted, err := t.want.Manifest.Typed()
	if err != nil {
		return x, err
	}
	if served {
		// OpenAPI follows discovery by a second or so.
		_ = e.run.Poll(ctx, 1, func(idle time.Duration) (int, error) {
			var published *kubeapi.CRD
			if published, err = await.Published(ctx, e.run.API, wanted); err == nil {
				x.lacks = decision.Lacks(published, wanted)
			}
			if err == nil && len(x.lacks) == 0 || idle > e.run.Options.Limits.MaxBackoff {
				return 0, nil
			}
			return 1, kubeapi.Sleep(ctx, e.run.Options.Limits.MaxBackoff/10)
		})
	}
	switch {
	case !served || err != nil:
		x.unreadable = false
		x.decided.Findings = []catalog.Finding{report.Findingf(catalog.Blocking, "", "%v", forbidden)}
	case len(x.lacks) > 0:
		x.decided.Findings = []catalog.Finding{report.Findingf(catalog.Blocking, report.CodeLacks, "it has to be upgraded (%s): %v", decision.Shortfall(x.lacks), forbidden)}
	}
	return x, context.Cause(ctx)
}

// tryOnServer puts a write to the server's validation and admission, if the caller asks for that.
// Gateway API ships an admission policy, and asking first keeps it from stopping a bundle half way.
func (e examiner) tryOnServer(ctx context.Context, x examined) examined {
	asked := e.mode == previewing && e.run.Options.ServerDryRun
	if !x.writes() || !asked && (e.mode != installing || x.want.Bundle().Version == "") || x.live != nil && x.live.DeletionTimestamp != nil {
		return x
	}
	var err error
	if write := x.decided.Write; write.Handover != nil || len(write.DropAnnotations) > 0 {
		// A dry run cannot build on an earlier write, so it sends the spec that the two writes would leave.
		var next *kubeapi.CRD
		if next, err = write.Manifest.Typed(); err == nil {
			err = e.run.API.TrySpec(ctx, x.name, next.Spec)
		}
	} else {
		_, err = applyManifest(ctx, e.run.API, write.Manifest, x.live, true)
	}
	switch {
	case kubeapi.IsDeniedByPolicy(err) && !asked:
		x.decided.Findings = append(x.decided.Findings, report.Findingf(catalog.Blocking, "", "the cluster's admission policy refuses it: %v", err))
	case err != nil && asked:
		x.decided.Findings = append(x.decided.Findings, report.Findingf(catalog.Blocking, "", "the server's dry run failed: %v", err))
	default:
		return x
	}
	x.cause = errors.Join(x.cause, err)
	return x
}

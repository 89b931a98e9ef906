// Package migrate frees a kind's objects of its old versions. It stores each object again, moves
// its managedFields, and only then trims the CRD's status.storedVersions.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/referrers"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

var errChanged = errors.New("the CRD changed while its objects were rewritten; migrate again")

// migrator is what the migrations of one run share.
type migrator struct {
	run       *run.Run
	set       *catalog.Set
	fencer    fence.Fencer
	referrers referrers.Finder
	record    await.Record
}

// Migrate covers the set's CRDs, and those that the catalog installed.
func Migrate(ctx context.Context, r *run.Run, set *catalog.Set) (*report.Report, error) {
	live, err := r.Inventory(ctx, nil)
	if err != nil {
		return r.Report(nil, nil), err
	}
	m := migrator{r, set, fence.Fencer{Run: r, Servers: await.NewServers(r)}, referrers.NewFinder(ctx, r), await.ReadRecord(live.CRDs)}
	names := slices.DeleteFunc(append(live.Names(), live.Unread()...), func(name string) bool {
		return !set.Has(name) && (r.Options.SelectedOnly || !r.Owns(live.CRDs[name]))
	})
	jobs, err := run.Map(ctx, r, names, func(ctx context.Context, name string) (job, error) { return m.plan(r.About(ctx, name), live, name) })
	if err != nil {
		return r.Report(nil, nil), err
	}
	var results []report.Result
	for _, j := range jobs {
		results = append(results, j.Result)
	}
	if !r.Options.DryRun {
		r.Progress.Stage(report.StageMigrating, (&report.Report{CRDs: results}).Count(report.Rewrite))
		start := time.Now()
		for i, j := range jobs {
			if j.Action == report.Rewrite && ctx.Err() == nil {
				j.Timings.Queued = time.Since(start)
				results[i] = m.carryOut(r.About(ctx, j.Name), j)
			}
		}
	}
	var findings []catalog.Finding
	if unread := slices.DeleteFunc(live.Unread(), set.Has); len(unread) > 0 {
		findings = append(findings, report.Warningf("not allowed to read %s, so they are not migrated", report.SomeOf(unread)))
	}
	return r.Report(results, findings), run.Outcome(ctx, results)
}

func (m migrator) carryOut(ctx context.Context, j job) report.Result {
	j, rewritten, err := m.migrate(ctx, j)
	switch {
	case errors.Is(err, fence.ErrRefused):
		j.Result = report.Block(j.Result, err, "no run has proven that every API server stores its objects as %s, and that cannot be done now: %v", j.storage, err)
		fallthrough
	case err == nil && j.Action == report.Blocked:
		m.run.Progress.Advance(report.EventSkipped, j.Name, j.Reason)
		return j.Result
	case err != nil && len(j.oldStored) > 0:
		return m.run.Fail(ctx, j.Result, fmt.Errorf("storedVersions is left as it was: %w", err))
	case err != nil:
		return m.run.Fail(ctx, j.Result, err)
	}
	j.Result = report.Planned(j.Result, report.Rewrite, report.Done, fmt.Sprintf("%s; objects rewritten: %d", j.Reason, rewritten))
	m.run.Progress.Advance(report.EventDone, j.Name, "migrated "+j.Reason)
	return j.Result
}

func (m migrator) migrate(ctx context.Context, j job) (_ job, rewritten int, err error) {
	crd, err := m.prove(ctx, j)
	if err != nil {
		return j, 0, err
	}
	if verdict := m.fencer.Servers.Judge(ctx, j.losses, crd); report.Blocks(verdict.Findings) {
		j.Result = report.Because(report.With(j.Result, verdict.Findings...), verdict.Cause)
		return j, 0, context.Cause(ctx)
	}
	if clients := j.clients.String(); len(j.clients) > 0 && clients != crd.Annotations[referrers.ClientsAnnotation] {
		m.annotate(ctx, j.Name, referrers.ClientsAnnotation, &clients)
	}
	pass, err := m.rewriteObjects(ctx, j, crd)
	if err == nil && len(j.oldStored) > 0 && (len(pass.refused) > 0 || crd.Annotations[progressAnnotation] != "") {
		m.annotate(ctx, j.Name, progressAnnotation, progressOf(crd, pass.refused))
	}
	j.Result = report.With(j.Result, pass.findings()...)
	if err = cmp.Or(err, pass.err()); err == nil && len(j.oldStored) > 0 {
		err = m.trim(ctx, crd, j.storage)
	}
	return j, pass.rewritten, err
}

// annotate leaves a note for a later run. A migration is right without it.
func (m migrator) annotate(ctx context.Context, name, key string, value *string) {
	_, _ = m.run.API.PatchCRDMetadata(ctx, name, kubeapi.MetadataPatch{Annotations: map[string]*string{key: value}})
}

// prove returns the CRD once every server handles objects by it. One with an earlier handler would
// store an object as it was, or prune its newest fields.
func (m migrator) prove(ctx context.Context, j job) (*kubeapi.CRD, error) {
	crd, err := m.current(ctx, j.crd)
	if err != nil || m.record.Of(&crd.ObjectMeta, time.Now()) == await.Proven {
		return crd, cmp.Or(err, m.fencer.Servers.Reach(ctx, &j.crd.ObjectMeta))
	}
	revision, err := m.fencer.Swap(ctx, crd, m.record)
	if kubeapi.IsStale(err) {
		return nil, fmt.Errorf("%w: %w", errChanged, err)
	} else if err != nil {
		return nil, err
	}
	crd.ObjectMeta = *revision
	return crd, nil
}

// current returns the CRD once Kubernetes' own migrator is done with it, if its spec is still that one.
func (m migrator) current(ctx context.Context, planned *kubeapi.CRD) (crd *kubeapi.CRD, err error) {
	const busy = "Kubernetes' own storage version migrator has it"
	told := false
	err = m.run.Poll(ctx, 1, func(time.Duration) (left int, err error) {
		if crd, err = m.run.API.CRD(ctx, planned.Name); crd == nil || crd.UID != planned.UID || crd.Generation != planned.Generation {
			return 0, cmp.Or(err, errChanged)
		}
		if !apihelpers.IsCRDConditionTrue(crd, "StorageMigrating") {
			return 0, nil
		}
		if !told {
			told = true
			m.run.Progress.Note(report.EventWaiting, crd.Name, busy)
		}
		return 1, kubeapi.Sleep(ctx, m.run.Options.Limits.MaxBackoff/4)
	})
	if errors.Is(err, run.ErrTimeout) {
		err = fmt.Errorf("%w after %s: %s; migrate again once that is done", report.ErrNotReady, m.run.Options.Limits.Timeout, busy)
	}
	return crd, err
}

func (m migrator) trim(ctx context.Context, rewritten *kubeapi.CRD, storage string) error {
	return kubeapi.RetryStale(func() error {
		crd, err := m.current(ctx, rewritten)
		if err != nil {
			return err
		}
		return m.run.API.SetStoredVersions(ctx, &crd.ObjectMeta, []string{storage})
	})
}

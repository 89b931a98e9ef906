package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/graph"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// deleteAll carries a plan out, each CRD after those that require it.
func (r remover) deleteAll(ctx context.Context, plan []report.Result) []report.Result {
	results, index := slices.Clone(plan), map[string]int{}
	for i, result := range plan {
		if result.Action == report.Delete {
			index[result.Name] = i
		}
	}
	r.run.Progress.Stage(report.StageDeleting, len(index))
	// This bounds how many kinds are fenced at once, and how many schemas are in memory.
	turns := make(chan struct{}, r.run.Options.Limits.Concurrency)
	run.InStages(r.dependentsFirst(doomed(plan)), func(name, failedBefore string) bool {
		i, goes := index[name]
		switch {
		case !goes || ctx.Err() != nil:
			return true
		case failedBefore != "":
			results[i] = r.run.Skip(plan[i], failedBefore+" requires it, and was not deleted")
			return true
		}
		turns <- struct{}{}
		defer func() { <-turns }()
		results[i] = r.carryOut(r.run.About(ctx, name), plan[i])
		return results[i].Status == report.Done
	})
	return results
}

// dependentsFirst is the schedule of an install, backwards. Orphans have no known edges.
func (r remover) dependentsFirst(names []string) []graph.Stage {
	stages := r.run.Catalog.Graph().Stages()
	reversed := make([]graph.Stage, len(stages))
	for i, stage := range stages {
		reversed[i].Names = stage.Names
		for _, required := range stage.After {
			reversed[required].After = append(reversed[required].After, i)
		}
	}
	for _, name := range names {
		if _, known := r.run.Catalog.CRD(name); !known {
			reversed = append(reversed, graph.Stage{Names: []string{name}})
		}
	}
	return reversed
}

// carryOut returns once the CRD is gone, or has been found to have to stay.
func (r remover) carryOut(ctx context.Context, planned report.Result) report.Result {
	result := planned
	err := kubeapi.RetryStale(func() (err error) {
		result, err = r.deleteIfEmpty(ctx, planned)
		return err
	})
	if err == nil && result.Status == report.Written {
		err = await.Deletion(ctx, r.run, planned.Name)
	}
	switch {
	case errors.Is(err, fence.ErrRefused):
		result = report.Block(result, err, "an object that is created during the removal would go with it, since %v", err)
		fallthrough
	case err == nil && result.Action == report.Blocked:
		r.run.Progress.Advance(report.EventSkipped, result.Name, result.Reason)
		return result
	case kubeapi.IsStale(err):
		return r.run.Fail(ctx, result, fmt.Errorf("%w: something keeps changing it; stop that, and try again: %w", report.ErrNotReady, err))
	case err != nil:
		return r.run.Fail(ctx, result, err)
	}
	r.run.Progress.Advance(report.EventDone, planned.Name, "deleted")
	return report.Planned(planned, report.Delete, report.Done, planned.Reason)
}

// deleteIfEmpty looks, fences, looks again, and then deletes. The first look is a new one, since a
// person may have taken minutes to confirm.
func (r remover) deleteIfEmpty(ctx context.Context, planned report.Result) (report.Result, error) {
	result, crd, err := r.look(ctx, planned)
	deleteRevision := func(revision *metav1.ObjectMeta) error {
		err := r.run.API.DeleteCRD(ctx, revision)
		if err == nil {
			result.Status = report.Written
		}
		return err
	}
	switch {
	case err != nil || result.Action != report.Delete:
	case crd.DeletionTimestamp != nil:
		result.Status = report.Written
	case run.NeverServed(crd):
		err = deleteRevision(&crd.ObjectMeta)
	case fence.Has(&crd.ObjectMeta):
		err = cmp.Or(r.fencer.Await(ctx, crd.Name), kubeapi.Stale(crd.Name, "another run had fenced it"))
	case crd.Spec.PreserveUnknownFields:
		err = fmt.Errorf("%w: it sets preserveUnknownFields, under which the server may not apply rules; delete it with kubectl", fence.ErrRefused)
	default:
		err = r.fencer.During(ctx, crd, fence.Closed, func(fenced *metav1.ObjectMeta) error {
			if result = r.byObjects(ctx, result, crd); result.Action != report.Delete || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return deleteRevision(fenced)
		})
	}
	return result, err
}

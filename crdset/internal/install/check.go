package install

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// Check judges the catalog's CRDs against the live objects, whoever installed them and would upgrade them.
func Check(ctx context.Context, r *run.Run) (*report.Report, error) {
	set, err := r.Catalog.Exact(r.Catalog.Names(), catalog.Overrides{})
	if err != nil {
		return r.Report(nil, nil), err
	}
	live, err := r.Inventory(ctx, nil)
	if err != nil {
		return r.Report(nil, nil), err
	}
	e := newExaminer(ctx, r, await.NewServers(r), previewing)
	results, err := run.Map(ctx, r, set.Names(), func(ctx context.Context, name string) (report.Result, error) {
		result := report.Result{Name: name, Selected: true, Action: report.Create, Status: report.Pending, Reason: "not on the cluster"}
		if !live.Has(name) {
			return result, nil
		}
		whole, err := r.API.CRD(r.About(ctx, name), name)
		if apierrors.IsForbidden(err) {
			return report.Block(result, err, "%v", err), nil
		} else if whole == nil {
			return result, err
		}
		return e.check(r.About(ctx, name), set, fence.Without(whole), result)
	})
	if err != nil {
		return r.Report(nil, nil), err
	}
	return r.Report(results, nil), report.Errors(results)
}

func (e examiner) check(ctx context.Context, set *catalog.Set, live *kubeapi.CRD, result report.Result) (report.Result, error) {
	shipped, err := set.Manifest(live.Name)
	if err != nil {
		return result, err
	}
	next, err := definition.Manifest(shipped).Typed()
	if err != nil {
		return result, err
	}
	cat := set.Catalog()
	metav1.SetMetaDataLabel(&next.ObjectMeta, definition.OwnerLabel, cat.Name())
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, definition.VersionAnnotation, cmp.Or(cat.Version(), next.Annotations[definition.VersionAnnotation]))
	result.Action, result.Reason = report.Update, "its definition changes"
	same := decision.SameSpec(definition.Manifest(shipped), live, next)
	if same {
		result.Action, result.Reason = report.Unchanged, "the same spec"
	}
	for _, step := range decision.Steps(live, next) {
		if step.Back() && !e.run.Options.Consent.Downgrade {
			result = report.Block(result, report.CodeNewer, "it would go back from %s to %s, by %s; use the newer release, or allow a downgrade", step.From, step.To, step.Key)
			break
		}
	}
	if same {
		return result, nil
	}
	described, _ := cat.CRD(live.Name)
	verdict := e.judge(ctx, live, next, described.Retired).verdict
	return report.Because(report.With(result, verdict.Findings...), verdict.Cause), nil
}

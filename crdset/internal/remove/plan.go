package remove

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// plan decides which of the named CRDs may go, and returns findings about the whole. It writes nothing.
func (r remover) plan(ctx context.Context, names []string) ([]report.Result, []catalog.Finding, error) {
	results, err := run.Map(ctx, r.run, names, func(ctx context.Context, name string) (report.Result, error) {
		result := r.byMetadata(report.Result{Name: name}, r.live.CRDs[name])
		if err := r.live.Forbidden[name]; err != nil {
			return report.Block(result, err, "%v", err), nil
		} else if result.Action != report.Delete {
			return result, nil
		}
		result, _, err := r.look(r.run.About(ctx, name), result)
		if err != nil {
			return result, &report.CRDError{Name: name, Err: err}
		}
		return result, nil
	})
	if err != nil || len(doomed(results)) == 0 {
		return results, nil, err
	}
	results = r.keepRequired(r.keepUsed(ctx, results))
	var findings []catalog.Finding
	if len(doomed(results)) > 0 && len(r.survivors(results)) > 0 && !r.run.Catalog.EdgesKnown() {
		findings = append(findings, report.Findingf(catalog.Warning, catalog.RuleNoEdges,
			"the CRDs that stay may need those that go, since the catalog's edges are not known; declare them in catalog.yaml, or say `tolerant: true` there"))
	}
	return results, findings, context.Cause(ctx)
}

func doomed(results []report.Result) (names []string) {
	for _, result := range results {
		if result.Action == report.Delete {
			names = append(names, result.Name)
		}
	}
	return names
}

// look reads one CRD and its objects. If the action is Delete, it returns the revision that this holds for.
func (r remover) look(ctx context.Context, result report.Result) (report.Result, *kubeapi.CRD, error) {
	crd, err := r.run.API.CRD(ctx, result.Name)
	if err != nil {
		return result, nil, err
	} else if crd == nil {
		return r.byMetadata(result, nil), nil, nil
	}
	result = r.byMetadata(result, &crd.ObjectMeta)
	switch _, err := run.ResourceOf(crd); {
	case result.Action != report.Delete:
	case crd.DeletionTimestamp != nil:
		result.Reason = "it is already being deleted"
	case err != nil && !run.NeverServed(crd):
		result = report.Block(result, nil, "it serves no version, so it cannot be shown to have no objects; serve one first")
	default:
		result = r.byObjects(ctx, result, crd)
	}
	return result, crd, context.Cause(ctx)
}

func (r remover) byObjects(ctx context.Context, result report.Result, crd *kubeapi.CRD) report.Result {
	object, err := r.run.AnyObject(ctx, crd)
	if apierrors.IsNotFound(err) {
		// Someone else may just have deleted it.
		if now, readErr := r.run.API.CRDMetadata(ctx, crd.Name); now == nil && readErr == nil {
			return r.byMetadata(result, nil)
		}
	}
	switch {
	case err != nil && ctx.Err() == nil:
		return report.Block(result, err, "it cannot be shown to have no objects: %v", err)
	case object != "":
		f := report.Findingf(catalog.Blocking, report.CodeHasObjects, "it has objects, such as %s %s; delete them first", crd.Spec.Names.Kind, object)
		f.Object = object
		return report.With(result, f)
	}
	return result
}

// byMetadata applies the rules that metadata is enough for. Live is nil if the CRD is absent.
func (r remover) byMetadata(result report.Result, live *metav1.ObjectMeta) report.Result {
	if live == nil {
		return report.Planned(result, report.Unchanged, report.Done, "not on the cluster")
	}
	version := live.Annotations[definition.VersionAnnotation]
	switch {
	case decision.BundleOf(live.Annotations).Version != "":
		return report.Block(result, report.CodeStillNeeded, "Gateway API's CRDs are shared by all its implementations; if no other needs it, delete it with kubectl")
	case !r.run.Owns(live):
		result.Owner = ownership.Of(live).Name
		return report.Block(result, report.CodeExternal, "it was installed by %s; remove it there, or adopt it in an install first", result.Owner)
	case release.Compare(version, r.run.Catalog.Version()) > 0 && !r.run.Options.Consent.Downgrade:
		return report.Block(result, report.CodeNewer, "it was installed by the newer version %s; use that catalog, or allow a downgrade", version)
	}
	if claim := r.earlierClaim(live); claim != "" {
		return report.Block(result, report.CodeStillNeeded,
			"it was adopted from catalog %s; if that catalog does not need it, remove the annotation %s", claim, ownership.AdoptedFromAnnotation)
	}
	return report.Planned(result, report.Delete, report.Pending, "it has no objects")
}

// earlierClaim names a catalog that a CRD was adopted from and that may still rely on it, and says why.
func (r remover) earlierClaim(crd *metav1.ObjectMeta) string {
	for _, earlier := range ownership.AdoptedFrom(crd) {
		if earlier == r.run.Catalog.Name() {
			continue
		}
		if !r.live.Listed {
			return earlier + ", whose CRDs cannot be seen without the right to list CRDs"
		}
		for _, other := range r.live.CRDs {
			if other.Labels[definition.OwnerLabel] == earlier && other.DeletionTimestamp == nil {
				return earlier + ", which still has CRDs on the cluster"
			}
		}
	}
	return ""
}

// survivors returns, sorted, the catalog's CRDs that will still be on the cluster, whoever owns them.
func (r remover) survivors(results []report.Result) []string {
	going := doomed(results)
	return slices.DeleteFunc(r.run.Catalog.Names(), func(name string) bool {
		_, goes := slices.BinarySearch(going, name)
		return goes || !r.live.Has(name)
	})
}

// keepRequired blocks what a CRD that stays requires.
func (r remover) keepRequired(results []report.Result) []report.Result {
	survivors, results := r.survivors(results), slices.Clone(results)
	for i, result := range results {
		// All are named, since removing one of them would not be enough.
		dependents := slices.DeleteFunc(r.run.Catalog.Graph().Dependents(result.Name), func(dependent string) bool {
			_, stays := slices.BinarySearch(survivors, dependent)
			return !stays
		})
		switch {
		case result.Action != report.Delete:
		case len(dependents) == 1:
			results[i] = report.Block(result, report.CodeStillNeeded, "%s stays and requires it; remove that first", dependents[0])
		case len(dependents) > 1:
			results[i] = report.Block(result, report.CodeStillNeeded, "%s stay and require it; remove those first", report.SomeOf(dependents))
		}
	}
	return results
}

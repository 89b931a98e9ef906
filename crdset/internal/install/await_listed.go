package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

const (
	// While nothing becomes ready, a few of the late CRDs are downloaded now and then, to learn why.
	inspectEvery  = time.Second
	inspectAtOnce = 8
	// conditionsLag is how long a refusal in a CRD's status may be out of date, as when another CRD has just freed a name.
	conditionsLag = 2 * time.Second
)

// late is a CRD that discovery does not list yet.
type late struct {
	*outcome
	why string
	// refused is true if its status says that the server will not serve it.
	refused bool
}

// awaitListed calls done for each CRD once discovery lists it, or never will. Discovery lists only
// established CRDs, under their accepted names, and without "create" while they terminate, so one
// request answers for all of them with no schema downloaded. Verify looks only once.
func (w waiter) awaitListed(ctx context.Context, snap snapshot, outcomes []*outcome, done func(*outcome, error)) {
	var pending []late
	for _, o := range outcomes {
		pending = append(pending, late{outcome: o})
	}
	// A run that has nothing to write needs no second look at discovery.
	outdatesSnapshot := func(o *outcome) bool { return o.Status == report.Written || o.want.NewestOnly && o.outline != nil }
	served, inspected := snap.served, time.Time{}
	if snap.reread || slices.ContainsFunc(outcomes, outdatesSnapshot) {
		served = nil
	}
	err := w.run.Poll(ctx, len(pending), func(idle time.Duration) (left int, err error) {
		if served == nil {
			if served, err = w.lookUp(ctx, pending); err != nil {
				return len(pending), err
			}
		}
		before := len(pending)
		pending, served = keepLate(pending, done, func(l *late) (bool, error) { return w.isListed(ctx, l, served) }), nil
		if w.mode == verifying || len(pending) == before && idle >= inspectEvery && time.Since(inspected) >= inspectEvery {
			n := min(len(pending), inspectAtOnce)
			pending = slices.Concat(pending[n:], keepLate(pending[:n], done, func(l *late) (bool, error) { return false, w.inspect(ctx, l) }))
			inspected = time.Now()
		}
		if w.mode == verifying || idle >= conditionsLag && !slices.ContainsFunc(pending, func(l late) bool { return !l.refused }) {
			return 0, nil
		}
		return len(pending), nil
	})
	for _, l := range pending {
		switch {
		case errors.Is(err, run.ErrTimeout):
			done(l.outcome, fmt.Errorf("%w after %s without progress: %s", report.ErrNotReady, w.run.Options.Limits.Timeout, l.why))
		case err != nil:
			done(l.outcome, err)
		default:
			done(l.outcome, fmt.Errorf("%w: %s", report.ErrNotReady, l.why))
		}
	}
}

// keepLate returns the CRDs for which check has no verdict, and calls done for the others.
func keepLate(pending []late, done func(*outcome, error), check func(*late) (listed bool, err error)) (still []late) {
	for _, l := range pending {
		if listed, err := check(&l); listed || err != nil {
			done(l.outcome, err)
		} else {
			still = append(still, l)
		}
	}
	return still
}

func (w waiter) lookUp(ctx context.Context, pending []late) (map[schema.GroupVersionKind]discovery.Result, error) {
	var kinds []schema.GroupVersionKind
	for _, l := range pending {
		kinds = append(kinds, l.want.Served()...)
	}
	served := map[schema.GroupVersionKind]discovery.Result{}
	for _, result := range w.run.Checker.Check(ctx, kinds...) {
		if apierrors.IsForbidden(result.Err) || apierrors.IsUnauthorized(result.Err) {
			return nil, fmt.Errorf("asking discovery: %w", result.Err)
		}
		served[result.Kind] = result
	}
	return served, nil
}

func (w waiter) isListed(ctx context.Context, l *late, served map[schema.GroupVersionKind]discovery.Result) (bool, error) {
	kinds, names := l.want.Served(), l.want.Definition().Names
	hasOurNames := l.onTrack() && l.decided.Action != report.External && l.decided.Action != report.Newer
	why, unlikeCRD := "", false
	for _, kind := range kinds {
		switch result := served[kind]; {
		case result.State != discovery.Present:
			why = fmt.Sprintf("discovery does not list %s: %s", kindref.Format(kind), result.Reason)
		case !slices.Contains(result.Resource.Verbs, "create"):
			why = "it is being deleted"
		case result.Resource.Name != names.Plural, hasOurNames && (result.Resource.SingularName != names.Singular ||
			!slices.Equal(result.Resource.ShortNames, names.ShortNames) || !slices.Equal(result.Resource.Categories, names.Categories)):
			why = "discovery does not have its names yet"
		default:
			// Other API servers sort their verbs, so this tells at no cost when the APIService is worth reading.
			unlikeCRD = unlikeCRD || !slices.Equal(result.Resource.Verbs, metav1.Verbs{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"})
		}
	}
	// Discovery shows no list kind, and nothing of a CRD that serves no version.
	if why == "" && (len(kinds) == 0 || l.decided.Write.ChangesListKind && l.Status == report.Written) {
		if crd, _ := w.run.API.CRD(ctx, l.name); crd == nil || !isAccepted(crd) { // an inspection reports a failure
			why = "the server has not accepted it yet"
		}
	}
	if why != "" {
		if !l.refused {
			l.why = why
		}
		return false, nil
	}
	if !unlikeCRD {
		return true, nil
	}
	hidden, unread := w.hiddenByAPIService(ctx, kinds)
	if unread != nil {
		hidden = fmt.Errorf("%w: discovery lists the kind unlike a CRD, so an APIService may send its requests to an aggregated API: %w", report.ErrNotReady, unread)
	}
	return true, hidden
}

// inspect finds out why a CRD is late: the server refused it, or it changed after it was read.
func (w waiter) inspect(ctx context.Context, l *late) error {
	crd, err := w.run.API.CRD(w.run.About(ctx, l.name), l.name)
	switch {
	case apierrors.IsForbidden(err):
		return nil // it can still become ready
	case err != nil:
		return err
	case crd == nil || l.revision == nil || crd.DeletionTimestamp != nil || crd.UID != l.revision.UID || crd.Generation != l.revision.Generation:
		return errDrifted
	}
	refusal := whyRefused(crd)
	if l.refused = refusal != ""; l.refused {
		l.why = refusal
	} else if isAccepted(crd) {
		if hidden, _ := w.hiddenByAPIService(ctx, l.want.Served()); hidden != nil {
			return hidden
		}
	}
	w.run.Progress.Note(report.EventWaiting, l.name, l.why)
	return nil
}

// hiddenByAPIService returns an error if requests for one of the kinds go to an aggregated API.
// Unread is why that could not be told.
func (w waiter) hiddenByAPIService(ctx context.Context, kinds []schema.GroupVersionKind) (hidden, unread error) {
	for _, kind := range kinds {
		service, err := w.run.API.AggregatedService(ctx, kind.GroupVersion())
		if err != nil {
			return nil, err
		}
		if service != "" {
			return fmt.Errorf("%w: the APIService %s sends every request for %s to the aggregated API behind the Service %s, and none reaches the CRD; "+
				"once that API is no longer needed, run `kubectl delete apiservice %[2]s`", report.ErrNotReady, kind.Version+"."+kind.Group, kind.GroupVersion(), service), nil
		}
	}
	return nil, nil
}

// namesAccepted compares the names, since the condition can stay false after a clash is over.
func namesAccepted(crd *kubeapi.CRD) bool {
	return equality.Semantic.DeepEqual(crd.Spec.Names, crd.Status.AcceptedNames)
}

func isAccepted(crd *kubeapi.CRD) bool {
	return namesAccepted(crd) && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
}

// whyRefused returns "" unless the CRD's status says that the server will not serve it.
func whyRefused(crd *kubeapi.CRD) string {
	if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted); !namesAccepted(crd) && c != nil && c.Status == apiextensionsv1.ConditionFalse {
		return fmt.Sprintf("the server refuses its names (%s): %s; rename it, or remove the CRD that has that name", c.Reason, c.Message)
	}
	if apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted) && run.NeverServed(crd) {
		return "the server once refused its names, and does not look again at names that it has accepted since; it has no objects, so remove it and install again"
	}
	c := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
	if c != nil && c.Status == apiextensionsv1.ConditionFalse && c.Reason != "Installing" && c.Reason != "NotAccepted" {
		return fmt.Sprintf("the server does not establish it (%s): %s", c.Reason, c.Message)
	}
	return ""
}

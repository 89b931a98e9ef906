package install

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// mustConvert reports whether a CRD's conversion webhook is to be tried.
func (w waiter) mustConvert(o outcome) bool {
	switch {
	case w.mode == installing:
		return o.converts && len(o.want.Definition().Versions) > 1 && !hasCode(o.Findings, report.CodeNoCA)
	case o.outline != nil:
		return schemadiff.HasWebhook(o.outline)
	}
	return o.want.Manifest.HasWebhook()
}

// checkConversion gives a finding to each CRD whose objects do not convert. An install tries only
// one, since a catalog's CRDs share their webhook, and a first request for a kind costs the server much.
func (w waiter) checkConversion(ctx context.Context, outcomes []*outcome) {
	if w.mode == installing {
		outcomes = outcomes[:min(len(outcomes), 1)]
	}
	_, _ = run.Map(ctx, w.run, outcomes, func(ctx context.Context, o *outcome) (struct{}, error) { // each failure is a finding
		ctx, cancel := context.WithTimeout(w.run.API.Briefly(w.run.About(ctx, o.name)), min(w.run.Options.Limits.Timeout, conversionTimeout))
		defer cancel()
		err := w.tryConversion(ctx, *o)
		if err != nil && (w.mode == verifying || !kubeapi.IsDeniedByRBAC(err)) {
			o.Result = report.With(o.Result, report.Findingf(catalog.Warning, report.CodeNoConversion,
				"its objects are not shown to convert, and some cannot be read or written until its conversion webhook answers: %v", err))
		}
		return struct{}{}, nil
	})
}

// conversionTimeout bounds the wait for a webhook that accepts connections and never answers.
const conversionTimeout = 15 * time.Second

func (w waiter) tryConversion(ctx context.Context, o outcome) error {
	crd, err := w.run.API.CRD(ctx, o.name)
	if o.unreadable {
		crd, err = o.want.Manifest.Typed()
	}
	if crd == nil || err != nil {
		return err
	}
	storage, _ := apihelpers.GetCRDStorageVersion(crd) // the server accepts no CRD without one
	versions := slices.DeleteFunc(slices.Clone(crd.Spec.Versions), func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !v.Served || v.Name == storage && len(crd.Status.StoredVersions) < 2
	})
	for _, v := range versions {
		resource := run.ResourceIn(crd, v.Name)
		object, err := w.run.API.First(ctx, resource)
		if err != nil {
			return err
		}
		// A list may come from a cache that was filled while the webhook was up, and one of no
		// objects converts nothing. A get, or the dry run of a write, goes through the webhook.
		if object != nil {
			err = w.run.API.TryGet(ctx, resource, object)
		} else {
			err = w.run.API.TryApply(ctx, resource, emptyObject(crd, v.Name))
		}
		switch {
		case kubeapi.IsConversionFailure(err), errors.Is(err, context.DeadlineExceeded):
			return err
		case err != nil && object == nil && !o.unreadable && !definition.IsCA(definition.CABundle(crd)):
			return errors.New("it has no CA; supply one")
		}
	}
	return nil
}

func emptyObject(crd *kubeapi.CRD, version string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(crd.Spec.Group + "/" + version)
	object.SetKind(crd.Spec.Names.Kind)
	object.SetName("crdset-dry-run")
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	return object
}

package ctrlgate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	preflightTimeout = 30 * time.Second
	// defaultTrialPeriod is below a controller's own two minutes, so that the gate's error is the one seen.
	defaultTrialPeriod = time.Minute

	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// preflight tries an informer's requests before the informer exists. Afterwards is too late:
// its errors cannot be read, and a controller that is not gated waits for every informer that
// was in the cache when it started, even one removed since, and then stops the manager.
type preflight struct {
	client      rest.Interface
	mapper      meta.RESTMapper
	cache       cache.Cache
	options     cache.Options
	byKind      map[schema.GroupVersionKind]cache.ByObject
	scopeKnown  bool
	trialPeriod time.Duration // how long an informer gets to sync when the check is inconclusive
}

func newPreflight(mgr manager.Manager, restClient rest.Interface, options *cache.Options) (*preflight, error) {
	p := &preflight{
		client: restClient, mapper: mgr.GetRESTMapper(), cache: mgr.GetCache(),
		byKind: map[schema.GroupVersionKind]cache.ByObject{}, trialPeriod: defaultTrialPeriod,
	}
	if options == nil {
		return p, nil
	}
	p.options, p.scopeKnown = *options, true
	p.options.DefaultNamespaces = maps.Clone(options.DefaultNamespaces)
	for object, byObject := range options.ByObject {
		kind, err := apiutil.GVKForObject(object, mgr.GetScheme())
		if err != nil {
			return nil, fmt.Errorf("the cache options have a %T, which is not in the manager's scheme: %w", object, err)
		}
		p.byKind[kind] = byObject
	}
	return p, nil
}

// check returns an error if an informer for the kind could not list or may not watch.
func (p *preflight) check(ctx context.Context, kind schema.GroupVersionKind) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	mapping, err := p.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		for namespace, selector := range p.scopes(kind, mapping.Scope.Name() == meta.RESTScopeNameNamespace) {
			if err = p.try(ctx, collectionPath(mapping.Resource, namespace), selector); err != nil {
				break
			}
		}
	}
	return explainFailure(kind, err, p.scopeKnown)
}

// explainFailure adds a remedy to the failure of an informer's request, if there was one.
func explainFailure(kind schema.GroupVersionKind, err error, scopeKnown bool) error {
	name := kindName(kind)
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && scopeKnown:
		return fmt.Errorf("%s is served, but its objects are forbidden (grant list and watch): %w", name, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s is served, but its objects are forbidden (grant list and watch or, if the cache covers only some of them, pass ctrlgate.WithCacheOptions): %w", name, err)
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return fmt.Errorf("%s is not served (to wait for it, list it in the call of Add): %w", name, err)
	}
	return fmt.Errorf("listing %s: %w", name, err)
}

// scopes returns the field selector of each namespace that the cache lists, "" being all.
// It follows the order of defaults in the documentation of cache.ByObject.
func (p *preflight) scopes(kind schema.GroupVersionKind, namespaced bool) map[string]string {
	byObject := p.byKind[kind]
	namespaces := byObject.Namespaces
	if namespaces == nil {
		namespaces = p.options.DefaultNamespaces
	}
	if !namespaced || len(namespaces) == 0 {
		selector := firstSet(byObject.Field, p.options.DefaultFieldSelector)
		var namespace string
		if namespaced {
			namespace, _ = selector.RequiresExactMatch("metadata.namespace")
		}
		return map[string]string{namespace: selector.String()}
	}
	scopes := map[string]string{}
	for namespace, config := range namespaces {
		scopes[namespace] = firstSet(config.FieldSelector, byObject.Field,
			p.options.DefaultNamespaces[namespace].FieldSelector, p.options.DefaultFieldSelector).String()
	}
	return scopes
}

func (p *preflight) try(ctx context.Context, collection, selector string) error {
	request := func() *rest.Request {
		get := p.client.Get().AbsPath(collection).MaxRetries(0)
		if selector != "" {
			get = get.Param("fieldSelector", selector)
		}
		return get
	}
	result := request().Param("limit", "1").SetHeader("Accept", acceptMetadataList).Do(ctx)
	if err := result.Error(); err != nil {
		if apierrors.IsTooManyRequests(err) {
			return nil // the informer will wait its turn
		}
		return err
	}
	body, _ := result.Raw()
	var list metav1.PartialObjectMetadataList
	if err := json.Unmarshal(body, &list); err != nil {
		return err
	}
	events, err := request().Param("watch", "true").Param("resourceVersion", cmp.Or(list.ResourceVersion, "0")).Stream(ctx)
	switch {
	case err == nil:
		_ = events.Close()
	case apierrors.IsForbidden(err):
		return err
	}
	return nil // an informer outlasts any other failure of its watch
}

// inconclusive reports whether a refusal may only mean that the check asked for the whole
// cluster while the cache covers some namespaces.
func (p *preflight) inconclusive(ctx context.Context, refusal error) bool {
	if p.scopeKnown || !apierrors.IsForbidden(refusal) {
		return false
	}
	// Only a cache with DefaultNamespaces refuses Continue before it looks the kind up. Nobody
	// serves this kind, so any other cache fails to find it, and neither makes an informer.
	nothing := &unstructured.UnstructuredList{}
	nothing.SetGroupVersionKind(schema.GroupVersionKind{Group: "none.crdset.io", Version: "v1", Kind: "NoneList"})
	err := p.cache.List(ctx, nothing, client.Continue("none"))
	notCached := errors.As(err, new(*cache.ErrResourceNotCached))
	return err != nil && !meta.IsNoMatchError(err) && !notCached
}

func collectionPath(resource schema.GroupVersionResource, namespace string) string {
	prefix := path.Join("/apis", resource.Group, resource.Version)
	if resource.Group == "" {
		prefix = path.Join("/api", resource.Version)
	}
	if namespace != "" {
		prefix = path.Join(prefix, "namespaces", namespace)
	}
	return path.Join(prefix, resource.Resource)
}

func firstSet(selectors ...fields.Selector) fields.Selector {
	for _, selector := range selectors {
		if selector != nil {
			return selector
		}
	}
	return fields.Everything()
}

package ctrlinstall

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// selectionCatalog holds the CRDSelection kind. Every operator on a cluster shares it, so it is a
// catalog of its own, and the newest version stands.
//
//go:embed crds
var selectionCatalog embed.FS

var selectionResource = schema.GroupVersionResource{Group: "crdset.io", Version: "v1", Resource: "crdselections"}

var errNotReadYet = errors.New("the CRDSelections have not been read yet")

type selectionSpec struct {
	Catalog         string         `json:"catalog"`
	Include         []string       `json:"include"`
	Exclude         []string       `json:"exclude"`
	Defaults        *bool          `json:"defaults"`
	Recommends      *bool          `json:"recommends"`
	Values          map[string]any `json:"values"`
	Prefer          []string       `json:"prefer"`
	RecommendsDepth *int           `json:"recommendsDepth"`
}

func (s selectionSpec) selection() catalog.Selection {
	selection := catalog.Selection{
		Include: s.Include, Exclude: s.Exclude, Prefer: s.Prefer, Values: s.Values,
		NoDefaults: s.Defaults != nil && !*s.Defaults, NoRecommends: s.Recommends != nil && !*s.Recommends,
	}
	if depth := s.RecommendsDepth; depth != nil {
		selection.RecommendsDepth, selection.NoRecommends = *depth, selection.NoRecommends || *depth == 0
	}
	return selection
}

// resolution is what one generation of a CRDSelection asks for.
type resolution struct {
	// crds is its closure or, if err is set, the last closure that its status recorded.
	crds  []string
	notes []catalog.Finding
	err   error
	// namesUnknown is true if err is about a name or a field that a later release may know.
	namesUnknown bool
}

// selectionObject is a CRDSelection, resolved. The object belongs to an informer, and must not be changed.
type selectionObject struct {
	*unstructured.Unstructured
	resolution
}

type generation struct {
	uid    types.UID
	number int64
}

// selectionObjects follows the CRDSelections of one catalog.
type selectionObjects struct {
	client   dynamic.ResourceInterface
	catalog  *catalog.Catalog
	kind     *catalog.Set
	informer toolscache.SharedIndexInformer
	// kindTried is closed after the first attempt to install the kind, which the informer waits for.
	kindTried chan struct{}
	// failure is the informer's last error.
	failure atomic.Pointer[error]

	mu       sync.Mutex
	resolved map[generation]resolution
}

func newSelectionObjects(client dynamic.Interface, cat *catalog.Catalog) (*selectionObjects, error) {
	kindCatalog, err := catalog.Load(selectionCatalog)
	if err != nil {
		return nil, err
	}
	if cat.Name() == kindCatalog.Name() {
		return nil, fmt.Errorf("%w: the name %q belongs to the catalog of the CRDSelection kind; give the operator's catalog another", crdset.ErrUsage, cat.Name())
	}
	s := &selectionObjects{client: client.Resource(selectionResource), catalog: cat, kindTried: make(chan struct{})}
	s.informer = newInformer(&unstructured.Unstructured{}, s.client.List, s.client.Watch)
	s.kind, err = kindCatalog.Exact(kindCatalog.Names(), catalog.Overrides{})
	return s, err
}

// installSelectionKind is the task that installs and repairs the CRD of CRDSelection. It passes
// none of the operator's overrides or options, over which operators would fight.
func (r *reconciler) installSelectionKind(ctx context.Context) (_ time.Duration, err error) {
	if r.objects == nil {
		return 0, nil
	}
	if r.writes() {
		if _, err = crdset.Install(ctx, r.config, r.objects.kind, crdset.WithTimeout(requestTimeout)); err != nil {
			err = fmt.Errorf("installing the CRDSelection kind: %w", err)
		}
	}
	if !isClosed(r.objects.kindTried) {
		close(r.objects.kindTried)
	}
	return resyncInterval, err
}

// watch calls changed whenever the result of cached may have changed, until the context ends.
func (s *selectionObjects) watch(ctx context.Context, changed func()) {
	select {
	case <-s.kindTried:
	case <-ctx.Done():
		return
	}
	runInformer(ctx, s.informer, watchHandler[*unstructured.Unstructured]{
		changed: func(object *unstructured.Unstructured, _ bool) {
			if s.isOurs(object) {
				changed()
			}
		},
		synced: changed,
		failed: func(err error) {
			s.failure.Store(&err)
			changed()
		},
	})
}

func (s *selectionObjects) isOurs(object *unstructured.Unstructured) bool {
	name, _, _ := unstructured.NestedString(object.Object, "spec", "catalog")
	return name == s.catalog.Name()
}

// cached returns the informer's objects, or why it has yet to get them.
func (s *selectionObjects) cached() ([]selectionObject, error) {
	if !s.informer.HasSynced() {
		if failure := s.failure.Load(); failure != nil {
			return nil, explainList(*failure)
		}
		return nil, errNotReadYet
	}
	var objects []*unstructured.Unstructured
	for _, item := range s.informer.GetStore().List() {
		objects = append(objects, item.(*unstructured.Unstructured))
	}
	return s.resolve(objects), nil
}

// live asks the server, since an object that a cache lacks would count as deleted.
func (s *selectionObjects) live(ctx context.Context) ([]selectionObject, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := s.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, explainList(err)
	}
	var objects []*unstructured.Unstructured
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return s.resolve(objects), nil
}

func explainList(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the CRDSelection kind is not served; install the CRD %s: %w", selectionResource.GroupResource(), err)
	}
	return fmt.Errorf("listing CRDSelections: %w", err)
}

// resolve returns this catalog's objects, sorted by name. It resolves each generation only once.
func (s *selectionObjects) resolve(all []*unstructured.Unstructured) (objects []selectionObject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resolved := map[generation]resolution{}
	for _, object := range all {
		if !s.isOurs(object) {
			continue
		}
		key := generation{object.GetUID(), object.GetGeneration()}
		result, known := s.resolved[key]
		if !known {
			result = s.resolveSpec(object)
		}
		resolved[key] = result
		if result.err != nil {
			recorded, _, _ := unstructured.NestedStringSlice(object.Object, "status", "crds")
			result.crds = slices.DeleteFunc(recorded, func(name string) bool {
				_, known := s.catalog.CRD(name)
				return !known
			})
		}
		objects = append(objects, selectionObject{object, result})
	}
	s.resolved = resolved
	slices.SortFunc(objects, func(a, b selectionObject) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

func (s *selectionObjects) resolveSpec(object *unstructured.Unstructured) resolution {
	fields, _ := object.Object["spec"].(map[string]any)
	var spec selectionSpec
	// Another operator may have installed a newer kind, and to ignore its fields could select too little.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &spec, true); err != nil {
		return resolution{namesUnknown: true, err: fmt.Errorf("this operator cannot read the spec; remove the field, or upgrade the operator: %w", err)}
	}
	set, err := s.catalog.Resolve(spec.selection())
	if err != nil {
		var term *catalog.TermError
		return resolution{namesUnknown: errors.As(err, &term) && !term.Ambiguous, err: err}
	}
	return resolution{crds: set.Names(), notes: set.Notes()}
}

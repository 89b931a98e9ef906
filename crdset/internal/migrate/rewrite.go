package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/referrers"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// progressAnnotation holds a progress as JSON.
const progressAnnotation = definition.Prefix + "migration"

// progress says that, under one spec, every object was stored again but for those that are left.
type progress struct {
	Generation int64    `json:"generation"`
	Left       []string `json:"left"`
}

// progressOf returns the annotation's value. It is nil if nothing is left, or too much to name.
func progressOf(crd *kubeapi.CRD, refused map[string]error) *string {
	const most = 200
	if len(refused) == 0 || len(refused) > most {
		return nil
	}
	data, _ := json.Marshal(progress{crd.Generation, slices.Sorted(maps.Keys(refused))}) // it has only strings and a number
	return ptr.To(string(data))
}

// pass is the outcome of one rewrite of a kind's objects.
type pass struct {
	rewritten int
	// refused has why each object that is left could not be rewritten.
	refused map[string]error
}

func (p pass) findings() (findings []catalog.Finding) {
	for _, name := range slices.Sorted(maps.Keys(p.refused)) {
		f := report.Warningf("rewriting %s: %v", name, p.refused[name])
		f.Object = name
		errors.As(p.refused[name], &f.Code)
		findings = append(findings, f)
	}
	return findings
}

func (p pass) err() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(p.refused)) {
		errs = append(errs, fmt.Errorf("rewriting %s: %w", name, p.refused[name]))
	}
	if len(errs) == 0 {
		return nil
	}
	return fmt.Errorf("%d of the objects could not be rewritten; correct or delete them, and migrate again: %w", len(errs), report.Join(errs))
}

// rewriteObjects goes on past an object that is refused, so that one run names them all.
func (m migrator) rewriteObjects(ctx context.Context, j job, crd *kubeapi.CRD) (pass, error) {
	var earlier progress
	resumes := json.Unmarshal([]byte(crd.Annotations[progressAnnotation]), &earlier) == nil && earlier.Generation == crd.Generation
	writer, err := newWriter(m.run, j.resource, crd)
	if err != nil {
		return pass{}, err
	}
	var mu sync.Mutex
	p := pass{refused: map[string]error{}}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(m.run.Options.Limits.Concurrency)
	start := func(name string, rewrite func() error) {
		group.Go(func() error {
			err := rewrite()
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				if p.rewritten++; p.rewritten%kubeapi.PageSize == 0 {
					m.run.Progress.Note(report.EventWaiting, j.Name, fmt.Sprintf("objects rewritten: %d", p.rewritten))
				}
			case groupCtx.Err() != nil, kubeapi.IsDeniedByRBAC(err) && strings.Contains(err.Error(), "cannot patch resource"):
				return err // every other object would fare alike
			default:
				p.refused[name] = err
			}
			return nil
		})
	}
	for object, listErr := range m.run.API.Objects(groupCtx, j.resource, "") {
		if err = listErr; err != nil {
			err = explainList(err)
			break
		}
		name := run.NameOf(object)
		mayBeOld := len(j.oldStored) > 0 && (!resumes || slices.Contains(earlier.Left, name))
		if mayBeOld || slices.ContainsFunc(object.GetManagedFields(), j.owners.Moves) {
			start(name, func() error { return rewrite(groupCtx, writer, j, object) })
		}
	}
	for _, d := range j.dependents {
		start(d.String(), func() error { return m.mend(groupCtx, j, d) })
	}
	err = cmp.Or(group.Wait(), err)
	return p, err
}

// rewrite has the server store an object again, with its managedFields moved.
func rewrite(ctx context.Context, w writer, j job, object *unstructured.Unstructured) error {
	written, err := w.patch(ctx, object, func(object *unstructured.Unstructured) (patch kubeapi.MetadataPatch, err error) {
		if entries := object.GetManagedFields(); slices.ContainsFunc(entries, j.owners.Moves) {
			patch.ManagedFields, err = j.owners.Apply(entries)
		}
		return patch, err
	})
	if written != nil && slices.ContainsFunc(written.GetManagedFields(), j.owners.Moves) {
		return errors.New("its managedFields still name an old version; an admission webhook may have put them back")
	}
	return err
}

// mend points a dependent's owner references away from the versions that are withdrawn. The garbage
// collector finds an owner by its version, and would never collect the dependent.
func (m migrator) mend(ctx context.Context, j job, d referrers.Dependent) error {
	object, err := m.run.API.Named(ctx, d.Resource, d.Object())
	if object == nil {
		return err
	}
	w := writer{api: m.run.API, resource: d.Resource, mayChange: m.run.Options.Consent.AllowsDataLoss(j.Name)}
	_, err = w.patch(ctx, object, func(object *unstructured.Unstructured) (kubeapi.MetadataPatch, error) {
		var owners []metav1.OwnerReference
		for _, owner := range object.GetOwnerReferences() {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
			if kind.Group == j.resource.Group && kind.Kind == j.crd.Spec.Names.Kind && slices.Contains(j.withdrawn, kind.Version) {
				owner.APIVersion = j.resource.GroupVersion().String()
			}
			owners = append(owners, owner)
		}
		return kubeapi.MetadataPatch{OwnerReferences: owners}, nil
	})
	return err
}

package crdset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/kubeapi"
	"github.com/crdset/go-crdset/internal/ownership"
	"github.com/crdset/go-crdset/internal/schemadiff"
)

// Migrate stores every object in its CRD's present storage version, and only then drops the
// other versions from status.storedVersions, so that a later catalog may remove them. It covers
// the CRDs that this catalog installed, in the set or not.
//
// It is safe beside other writers, and can be interrupted and run again. It needs list and
// patch on the objects, and patch on customresourcedefinitions/status. The report is never nil.
func Migrate(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), opts, func(r *run) error {
		migrations, err := r.planMigrations(ctx, set)
		if err != nil {
			return err
		}
		if len(migrations) > 0 && !r.options.dryRun {
			r.migrateAll(ctx, migrations)
		}
		return errors.Join(r.outcome(ctx), r.allBlocked())
	})
}

// migration is a CRD whose objects may be stored in an old version.
type migration struct {
	*entry
	// planned is the revision that was judged. Trimming is safe only while the spec is still that one.
	planned  metav1.ObjectMeta
	resource schema.GroupVersionResource
	storage  string
}

func (r *run) planMigrations(ctx context.Context, set *catalog.Set) ([]*migration, error) {
	live, err := r.inventory(ctx, fromStorage, set.Names())
	if err != nil {
		return nil, err
	}
	if !live.listed {
		r.warnf("not allowed to list CRDs, so those of ours outside the selection are unknown, and are not migrated")
	}
	var all []*migration
	for _, name := range slices.Sorted(maps.Keys(live.crds)) {
		if set.Has(name) || r.owns(live.crds[name]) {
			all = append(all, &migration{entry: r.newEntry(name, set.Has(name)), planned: *live.crds[name]})
		}
	}
	if err := forEach(ctx, r, all, r.planMigration); err != nil {
		return nil, err
	}
	for _, m := range all {
		r.entries = append(r.entries, m.entry)
	}
	r.listForbidden(live)
	return slices.DeleteFunc(all, func(m *migration) bool { return m.Action != Rewrite }), nil
}

// listForbidden blocks the CRDs that were asked about and could not be read.
func (r *run) listForbidden(live *inventory) {
	for name, err := range live.forbidden {
		e := r.newEntry(name, true)
		e.block(err, "%v", err)
		r.entries = append(r.entries, e)
	}
}

func (r *run) planMigration(ctx context.Context, m *migration) error {
	if !r.owns(&m.planned) {
		if m.Owner = ownership.Of(&m.planned).Name; !r.options.policy.adopt {
			m.Action, m.Reason, m.Status = External, "installed by "+m.Owner+"; --adopt migrates it too", Skipped
			return nil
		}
	}
	crd, err := m.api.CRD(ctx, m.Name)
	if err != nil {
		return &CRDError{m.Name, err}
	}
	if crd == nil || crd.DeletionTimestamp != nil {
		m.Action, m.Reason, m.Status = Unchanged, "it is being deleted", Skipped
		return nil
	}
	m.storage, _ = apihelpers.GetCRDStorageVersion(crd) // the server accepts no CRD without one
	old := slices.DeleteFunc(slices.Clone(crd.Status.StoredVersions), func(v string) bool { return v == m.storage })
	if len(old) == 0 {
		m.Action, m.Reason, m.Status = Unchanged, "all is stored as "+m.storage, Done
		return nil
	}
	m.Action, m.Reason = Rewrite, fmt.Sprintf("from %s to %s", strings.Join(old, ", "), m.storage)
	version, err := readableVersion(crd)
	if err != nil {
		m.block(err, "%v, so its objects cannot be rewritten; serve one", err)
		return nil
	}
	m.planned, m.resource = crd.ObjectMeta, resourceOf(crd, version)
	judge(ctx, m.entry, crd, lossesOfRewriting(crd, version, m.storage), r.options.policy)
	return nil
}

// lossesOfRewriting finds what a rewrite would prune. With no webhook, an object keeps only the
// fields that both the version it passes through and the storage version have.
func lossesOfRewriting(crd *apiextensionsv1.CustomResourceDefinition, through, storage string) (losses []schemadiff.Change) {
	if c := crd.Spec.Conversion; c != nil && c.Strategy == apiextensionsv1.WebhookConverter {
		return nil
	}
	// as is a CRD of one version that has another version's schema.
	as := func(name, schemaFrom string) *apiextensionsv1.CustomResourceDefinition {
		one := &apiextensionsv1.CustomResourceDefinition{Spec: crd.Spec}
		validation, _ := apihelpers.GetSchemaForVersion(crd, schemaFrom) // both names are the CRD's own
		one.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: name, Served: true, Storage: true, Schema: validation}}
		return one
	}
	for _, stored := range crd.Status.StoredVersions {
		for _, target := range slices.Compact([]string{through, storage}) {
			for _, change := range schemadiff.Compare(as(stored, stored), as(stored, target)) {
				if change.Effect == schemadiff.LosesData {
					change.Message += " in " + target
					losses = append(losses, change)
				}
			}
		}
	}
	return losses
}

func (r *run) migrateAll(ctx context.Context, migrations []*migration) {
	r.progress.stage("migrating", len(migrations))
	// A server that has yet to see the new storage version would find nothing to rewrite.
	if kubeapi.Sleep(ctx, r.options.settle) != nil {
		return
	}
	r.client.RenewPatience()
	for _, m := range migrations {
		rewritten, err := r.rewriteObjects(ctx, m)
		if err == nil {
			err = trim(ctx, m)
		}
		if err != nil {
			r.fail(ctx, m.entry, fmt.Errorf("storedVersions is left as it was: %w", err))
			continue
		}
		m.Status, m.Reason = Done, fmt.Sprintf("%s; %d objects", m.Reason, rewritten)
		r.progress.advance(EventDone, m.Name, "migrated "+m.Reason)
	}
}

func (r *run) rewriteObjects(ctx context.Context, m *migration) (rewritten int, err error) {
	for objects, err := range m.api.Pages(ctx, kubeapi.Listing{Resource: m.resource, MetadataOnly: true}) {
		if err == nil {
			err = forEach(ctx, r, objects, func(ctx context.Context, object unstructured.Unstructured) error {
				return r.rewriteObject(ctx, m, object)
			})
		}
		if err != nil {
			return rewritten, err
		}
		rewritten += len(objects)
		r.progress.note(EventWaiting, m.Name, fmt.Sprintf("%d objects rewritten", rewritten))
	}
	return rewritten, nil
}

func (r *run) rewriteObject(ctx context.Context, m *migration, object unstructured.Unstructured) error {
	if err := r.caller(m.Name).Rewrite(ctx, m.resource, object.GetNamespace(), object.GetName()); err != nil {
		return fmt.Errorf("rewriting %s: %w", path.Join(object.GetNamespace(), object.GetName()), err)
	}
	return nil
}

func trim(ctx context.Context, m *migration) error {
	const mostConflicts = 20
	for conflicts := 0; ; conflicts++ {
		now, err := m.api.CRDMetadata(ctx, m.Name)
		if err != nil {
			return err
		}
		if now == nil || now.UID != m.planned.UID || now.Generation != m.planned.Generation {
			return errors.New("the CRD changed while its objects were rewritten; run migrate again")
		}
		err = m.api.SetStoredVersions(ctx, m.Name, now.ResourceVersion, []string{m.storage})
		if !kubeapi.IsStale(err) || conflicts == mostConflicts {
			return err
		}
	}
}

// allBlocked is the error of a run in which any block is a refusal.
func (r *run) allBlocked() error {
	var errs failures
	for _, e := range r.entries {
		if e.Action == Blocked {
			errs = append(errs, &CRDError{e.Name, e.blockedError()})
		}
	}
	return errs.orNil()
}

package migrate

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/fieldowners"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/referrers"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// job is the plan for one CRD. Only its result is set unless the action is Rewrite.
type job struct {
	report.Result
	// crd is the revision that was planned on, without schemas.
	crd      *kubeapi.CRD
	resource schema.GroupVersionResource
	storage  string
	// oldStored are the other versions in status.storedVersions. If there are none, only objects
	// with old managedFields are rewritten.
	oldStored []string
	owners    fieldowners.Move
	clients   referrers.Clients
	// withdrawn are the versions that are served, and that this catalog no longer serves.
	withdrawn  []string
	dependents []referrers.Dependent
	losses     *judge.Case
}

func (m migrator) plan(ctx context.Context, inventory run.Inventory, name string) (job, error) {
	j := job{Result: report.Result{Name: name, Selected: m.set.Has(name), Action: report.Unchanged, Status: report.Done}}
	live := inventory.CRDs[name]
	if err := inventory.Forbidden[name]; err != nil {
		j.Result = report.Block(j.Result, err, "%v", err)
		return j, nil
	}
	if !m.run.Owns(live) {
		j.Owner = ownership.Of(live).Name
		if !m.run.Options.Consent.Adopts(live) {
			j.Result = report.Planned(j.Result, report.External, report.Skipped, "installed by "+j.Owner+"; adopt it to migrate it too")
			j.Result = report.With(j.Result, report.Findingf(catalog.Info, report.CodeExternal, "not migrated, since %s installed it", j.Owner))
			return j, nil
		}
	}
	if only, ok := m.onlyVersionEver(live); ok {
		j.Reason = "all is stored as " + only
		return j, nil
	}
	crd, err := m.run.API.CRD(ctx, name)
	if err != nil {
		return j, &report.CRDError{Name: name, Err: err}
	}
	if crd == nil || crd.DeletionTimestamp != nil {
		j.Status, j.Reason = report.Skipped, "it is being deleted"
		return j, nil
	}
	return m.planObjects(ctx, j, crd), nil
}

// onlyVersionEver tells from metadata alone that a CRD has had one version since it was created.
// That spares most CRDs of a large catalog a download and a list.
func (m migrator) onlyVersionEver(live *metav1.ObjectMeta) (string, bool) {
	cat := m.run.Catalog
	described, _ := cat.CRD(live.Name)
	stamp := live.Annotations[definition.VersionAnnotation]
	sameDefinition := m.run.Owns(live) && stamp != "" && (stamp == cat.Version() ||
		described.ChangedIn != "" && release.Compare(described.ChangedIn, stamp) <= 0 && release.Compare(stamp, cat.Version()) <= 0)
	if live.Generation != 1 || len(described.Versions) != 1 || !sameDefinition {
		return "", false
	}
	return described.Versions[0].Name, true
}

func (m migrator) planObjects(ctx context.Context, j job, crd *kubeapi.CRD) job {
	j.crd = run.WithoutSchemas(crd)
	j.storage, _ = apihelpers.GetCRDStorageVersion(crd) // the server accepts no CRD without one
	j.oldStored = slices.DeleteFunc(slices.Clone(crd.Status.StoredVersions), func(v string) bool { return v == j.storage })
	j.Reason = "all is stored as " + j.storage
	var err error
	if j.resource, err = run.ResourceOf(crd); err != nil && len(j.oldStored) > 0 {
		j.Result = report.Block(j.Result, nil, "%v, so its objects cannot be rewritten; serve one", err)
	}
	if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return j
	}
	j.owners, j.withdrawn = m.versionsOnTheirWayOut(crd, j.storage)
	written, hasObjects, err := m.findClients(ctx, j)
	if err != nil {
		j.Result = report.Block(j.Result, err, "its objects cannot be read to see if they depend on an old version: %v", explainList(err))
		return j
	}
	j.clients = referrers.ClientsOf(&crd.ObjectMeta)
	for _, v := range j.withdrawn {
		if hasObjects && v != j.resource.Version {
			j.dependents = append(j.dependents, m.referrers.Dependents()[schema.GroupVersionKind{Group: crd.Spec.Group, Version: v, Kind: crd.Spec.Names.Kind}]...)
		}
	}
	from := slices.Sorted(maps.Keys(written))
	switch {
	case len(j.oldStored) > 0:
		from = j.oldStored
		j.Reason = fmt.Sprintf("from %s to %s", strings.Join(from, ", "), j.storage)
	case len(from) > 0:
		j.Reason = fmt.Sprintf("managedFields from %s to %s", strings.Join(from, ", "), j.storage)
	case len(j.dependents) > 0:
		j.Reason = fmt.Sprintf("ownerReferences from %s to %s", strings.Join(j.withdrawn, ", "), j.resource.Version)
	default:
		return j
	}
	j.Action, j.Status = report.Rewrite, report.Pending
	for _, v := range slices.Sorted(maps.Keys(written)) {
		for _, client := range written[v] {
			j.clients.Add(v, client)
		}
		j.Result = report.With(j.Result, catalog.Finding{Severity: catalog.Info, Version: v,
			Message: "written by " + strings.Join(written[v], ", ") + "; move those clients to another version before this one is dropped"})
	}
	described, _ := m.run.Catalog.CRD(j.Name)
	j.losses = judge.Rewrite(crd, from, judge.Terms{Retired: described.Retired, AllowDataLoss: m.run.Options.Consent.AllowsDataLoss(j.Name)})
	verdict := j.losses.Judge(m.run.Objects(ctx, crd))
	j.Result = report.Because(report.With(j.Result, verdict.Findings...), verdict.Cause)
	return j
}

// versionsOnTheirWayOut moves managedFields to the storage version from every other, but for a newer
// one that is served, not deprecated, and in this catalog. It also returns the served versions that
// the catalog withdraws.
func (m migrator) versionsOnTheirWayOut(crd *kubeapi.CRD, storage string) (move fieldowners.Move, withdrawn []string) {
	manifest, unknown := m.set.Manifest(crd.Name)
	move.To = crd.Spec.Group + "/" + storage
	for _, v := range crd.Spec.Versions {
		kept := unknown != nil || slices.ContainsFunc(definition.Manifest(manifest).Definition().Versions, func(d definition.Version) bool { return d.Name == v.Name && d.Served })
		newer := version.CompareKubeAwareVersionStrings(v.Name, storage) > 0 && !slices.Contains(crd.Status.StoredVersions, v.Name)
		switch {
		case v.Served && !kept:
			withdrawn = append(withdrawn, v.Name)
		case v.Served && newer && !v.Deprecated:
			move.Stay = append(move.Stay, crd.Spec.Group+"/"+v.Name)
		}
	}
	return move, withdrawn
}

// findClients returns the clients whose entries in managedFields would move.
func (m migrator) findClients(ctx context.Context, j job) (clients referrers.Clients, hasObjects bool, err error) {
	clients = referrers.Clients{}
	for object, err := range m.run.API.Metadata(ctx, j.resource) {
		if err != nil {
			return nil, false, err
		}
		hasObjects = true
		for _, entry := range object.ManagedFields {
			if j.owners.Moves(entry) {
				clients.Add(path.Base(entry.APIVersion), entry.Manager)
			}
		}
	}
	return clients, hasObjects, nil
}

// explainList adds the way out if objects are stored in a version that the CRD has dropped.
func explainList(err error) error {
	if strings.Contains(err.Error(), "request to convert CR from an invalid group/version") {
		return fmt.Errorf("%w; objects are still stored in that version, so list it in the CRD again, and then migrate", err)
	}
	return err
}

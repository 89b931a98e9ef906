package crdset

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/crd/collision"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// CodeRetirable marks a finding of [Diff] that names, in Where and Path, a CRD and a removed field
// whose block an entry under `retired` in catalog.yaml would settle.
const CodeRetirable Code = "retirable"

// Diff reports, with no cluster, what the worst case is for a cluster that has all of the catalog
// from, and gets the catalog to as a higher version. It takes the server to have ratcheting.
//
// A finding is blocking if some cluster's objects could be harmed, or its install refused, and says
// what settles it. A CRD that was dropped is Orphaned, and has such a finding too. A flaw that both
// catalogs have is left out. The report's own findings are the fields that could be retired, and the
// groups and edges that came or went. The error says only that a catalog could not be read. The
// report is never nil.
func Diff(from, to *catalog.Catalog) (*Report, error) {
	if from == nil || to == nil {
		return &Report{}, fmt.Errorf("%w: the catalogs must not be nil", ErrUsage)
	}
	var sets [2]*catalog.Set
	for i, cat := range []*catalog.Catalog{from, to} {
		set, err := cat.Exact(cat.Names(), catalog.Overrides{})
		if err != nil {
			return &Report{}, err
		}
		sets[i] = set
	}
	report, clashes := &Report{}, claimsOnDropped(from, to)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(from.Names(), to.Names())))) {
		result, toRetire, err := diffCRD(name, sets[0], sets[1])
		if err != nil {
			return &Report{}, &CRDError{Name: name, Err: err}
		}
		result.Name, result.Selected, result.Findings = name, sets[1].Has(name), slices.Concat(clashes[name], result.Findings)
		if result.Selected && len(result.Findings) > 0 && result.Findings[0].Severity == Blocking {
			result.Action, result.Status, result.Reason = Blocked, Skipped, result.Findings[0].String()
		}
		report.CRDs = append(report.CRDs, result)
		for _, path := range toRetire {
			quoted, _ := json.Marshal(path) // JSON is YAML, and quotes any text
			report.Findings = append(report.Findings, Finding{Severity: Info, Code: CodeRetirable, Where: name, Path: path,
				Message: fmt.Sprintf("if the data may go, add to `retired` in catalog.yaml: {crds: [%s], fields: [%s]}", name, quoted)})
		}
	}
	report.Findings = slices.Concat(report.Findings, diffGroups(from, to), diffEdges(from, to))
	return report, nil
}

// diffCRD returns one CRD's result, with the gravest finding first, and the fields that could be retired.
func diffCRD(name string, from, to *catalog.Set) (result Result, toRetire []string, err error) {
	if !to.Has(name) {
		return Result{Action: Orphaned, Status: Skipped, Reason: "no longer in the catalog", Findings: []Finding{{Severity: Blocking, Code: CodeDataLoss,
			Message: "CRD dropped; crdset keeps it until it is pruned, but a chart's templates or a tool that prunes delete it with its objects"}}}, nil, nil
	}
	described, _ := to.Catalog().CRD(name)
	manifest, err := to.Manifest(name)
	if err != nil {
		return result, nil, err
	}
	if !from.Has(name) {
		result = Result{Action: Create, Status: Pending, Reason: "new in the catalog"}
		if len(described.Versions) < 2 {
			return result, nil, nil
		}
		next, err := definition.Manifest(manifest).Typed()
		if err == nil {
			result.Findings = judge.Create(next)
		}
		return result, nil, err
	}
	earlier, err := from.Manifest(name)
	if err != nil || earlier.Digest() == manifest.Digest() {
		return Result{Action: Unchanged, Status: Pending, Reason: "the same in both"}, nil, err
	}
	live, err := definition.Manifest(earlier).Typed()
	if err != nil {
		return result, nil, err
	}
	next, err := definition.Manifest(manifest).Typed()
	if err != nil {
		return result, nil, err
	}
	assumeInstalled(live, next)
	result = Result{Action: Update, Status: Pending, Reason: "the catalog's definition changed"}
	result.Findings, toRetire = judge.Upgrade(live, next, judge.Terms{Retired: described.Retired, Higher: true, Ratcheting: true}).Worst(judge.Create(live))
	return result, toRetire, nil
}

// assumeInstalled gives a CRD the status that it has on a cluster that was never migrated: any
// older version may have been the storage version once. A version that next drops is left out,
// since the finding on managedFields asks for the same migration.
func assumeInstalled(live, next *apiextensionsv1.CustomResourceDefinition) {
	apihelpers.SetCRDCondition(live, apiextensionsv1.CustomResourceDefinitionCondition{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue})
	storage, _ := apihelpers.GetCRDStorageVersion(live) // with none, no version is older
	for _, v := range live.Spec.Versions {
		kept := slices.ContainsFunc(next.Spec.Versions, func(n apiextensionsv1.CustomResourceDefinitionVersion) bool { return n.Name == v.Name })
		if v.Storage || kept && version.CompareKubeAwareVersionStrings(v.Name, storage) < 0 {
			live.Status.StoredVersions = append(live.Status.StoredVersions, v.Name)
		}
	}
}

// claimsOnDropped finds, by CRD, the names that a dropped CRD still holds on a cluster.
func claimsOnDropped(from, to *catalog.Catalog) map[string][]Finding {
	findings := map[string][]Finding{}
	for _, name := range from.Names() {
		dropped, _ := from.CRD(name)
		if _, kept := to.CRD(name); kept {
			continue
		}
		for _, other := range to.Names() {
			claimant, _ := to.CRD(other)
			for _, c := range collision.WithinGroups([]collision.Resource{{Group: dropped.Group, Names: dropped.Names}, {Group: claimant.Group, Names: claimant.Names}}) {
				findings[other] = append(findings[other], Finding{Severity: Blocking, Code: catalog.RuleNameCollision, Path: "spec.names", Message: fmt.Sprintf(
					"it claims names of the dropped %s (%s), so it cannot be installed until that CRD is removed", name, strings.Join(c.Names, ", "))})
			}
		}
	}
	return findings
}

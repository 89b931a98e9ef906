package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/catalog/internal/lintchecks"
	"github.com/crdset/go-crdset/internal/crd/collision"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/input/pack"
)

// Lint returns the catalog's faults, gravest first: what a server would refuse, sizes near its
// limits, fields that one version erases from another, dead groups and edges, name collisions,
// and [Catalog.Notes].
//
// It reads every schema. It does not compile CEL rules or check defaults against their
// schemas; a server-side dry run does.
func (c *Catalog) Lint() []Finding {
	findings := c.Notes()
	for _, f := range c.index.LintRows {
		findings = append(findings, newFinding(Severity(f.Severity), Code(f.Rule), f.Where, f.Message))
	}
	var resources []collision.Resource
	for _, crd := range c.index.CRDs {
		findings = append(findings, c.lintCRD(crd)...)
		resources = append(resources, collision.Resource{Group: crd.Group, Names: crd.Names})
	}
	for _, g := range c.index.Groups {
		for _, message := range c.lintGroup(g) {
			findings = append(findings, newFinding(Warning, RuleDeadGroup, "group "+g.Name, message))
		}
	}
	for _, clash := range collision.WithinGroups(resources) {
		findings = append(findings, newFinding(Error, RuleNameCollision, "", clash.Refusal()))
	}
	for _, clash := range collision.AcrossGroups(resources) {
		findings = append(findings, newFinding(Warning, RuleAmbiguousName, "", clash.Ambiguity()))
	}
	order := []Severity{Error, Warning, Info}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(order, a.Severity)-slices.Index(order, b.Severity), cmp.Compare(a.Code, b.Code))
	})
	return findings
}

func (c *Catalog) lintCRD(crd *definition.Definition) (findings []Finding) {
	result, err := lintchecks.Check(crd, c.retired[crd.Name])
	if err != nil {
		return []Finding{newFinding(Error, RuleInvalid, crd.Name, err.Error())}
	}
	for _, refusal := range result.Refusals {
		findings = append(findings, newFinding(Error, RuleInvalid, crd.Name, "the server would refuse it: "+refusal))
	}
	if len(result.UnknownFields) > 0 {
		findings = append(findings, newFinding(Warning, RuleUnknownField, crd.Name, fmt.Sprintf(
			"unknown field %s; it is sent as it is, and a server that does not know it refuses or drops it", some(result.UnknownFields))))
	}
	if len(result.LostFields) > 0 {
		findings = append(findings, c.lossyFinding(crd.Name, result.LostFields))
	}
	for _, path := range result.BroadRetired {
		findings = append(findings, newFinding(Error, RuleRetired, crd.Name, fmt.Sprintf(
			"`retired` names %s, which every version still has, so it would excuse the loss of all that is under it; name only the fields that you removed", path)))
	}
	const remedy = "pack the catalog without descriptions"
	switch size, limit := result.StoredSize>>10, lintchecks.StorageLimit>>10; {
	case size >= limit:
		findings = append(findings, newFinding(Error, RuleSize, crd.Name, fmt.Sprintf("%d KiB is above etcd's default limit of %d KiB; %s", size, limit, remedy)))
	case size >= limit*4/5:
		findings = append(findings, newFinding(Warning, RuleSize, crd.Name, fmt.Sprintf("%d KiB is near etcd's default limit of %d KiB; %s", size, limit, remedy)))
	}
	return findings
}

// lossyFinding explains the first field and names the next few, since a CRD can lose hundreds.
func (c *Catalog) lossyFinding(name string, lost []schemadiff.Change) Finding {
	first := lost[0]
	var others []string
	for _, change := range lost {
		if change.Path != first.Path {
			others = append(others, change.Path)
		}
	}
	slices.Sort(others)
	message := first.Path + ": " + first.Message
	if len(others) > 0 {
		message += " (also " + some(slices.Compact(others)) + ")"
	}
	if hasSorted(c.index.Lossy, name) {
		return newFinding(Info, RuleLossyVersions, name, message+"; the catalog accepts that")
	}
	return newFinding(Error, RuleLossyVersions, name, message+"; add a conversion webhook, give the versions the same fields, "+
		"serve only the storage version, or list the CRD under `acceptLossyVersions` in catalog.yaml")
}

// checkVersions returns Lint's errors of the rule RuleLossyVersions, and reads only the CRDs that can have one.
func (c *Catalog) checkVersions() error {
	var errs []error
	for _, d := range c.index.CRDs {
		if len(d.Versions) == 1 || hasSorted(c.index.Lossy, d.Name) {
			continue
		}
		m, err := d.Apply(definition.Overrides{})
		if err != nil {
			return err
		}
		if m.LeavesCAToOthers() { // it has a webhook, since a catalog's CRD never has a CA
			continue
		}
		crd, err := m.Typed()
		if err != nil {
			return err
		}
		if lost := schemadiff.Check(crd); len(lost) > 0 {
			errs = append(errs, fmt.Errorf("%w: %s", RuleLossyVersions, c.lossyFinding(d.Name, lost)))
		}
	}
	return errors.Join(errs...)
}

func (c *Catalog) lintGroup(g pack.Group) (messages []string) {
	if !slices.ContainsFunc(g.CRDs, func(name string) bool { return len(servedVersions(c.terms.Find(name))) > 0 }) {
		messages = append(messages, "it holds no CRD that serves a version; fill it or remove it")
	}
	if g.Deprecated == nil {
		return messages
	}
	if g.Default {
		messages = append(messages, "it is deprecated and a default, so every user is warned; drop `default`")
	}
	if _, err := c.Match(g.Deprecated.ReplacedBy); err != nil {
		messages = append(messages, fmt.Sprintf("replacedBy: %v", err))
	}
	current, _ := version.ParseSemantic(c.Version())
	if removal, _ := version.Parse(g.Deprecated.RemovedIn); current != nil && removal != nil && current.AtLeast(removal) {
		messages = append(messages, fmt.Sprintf("it was to be removed in %s; remove it, or move that version", g.Deprecated.RemovedIn))
	}
	return messages
}

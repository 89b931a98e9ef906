package catalog

import (
	"cmp"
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
	for _, f := range c.index.Findings {
		findings = append(findings, newFinding(Severity(f.Severity), Code(f.Rule), f.Where, f.Message))
	}
	var resources []collision.Resource
	for _, crd := range c.index.CRDs {
		findings = append(findings, lintCRD(crd)...)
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

func lintCRD(crd *definition.Definition) (findings []Finding) {
	result, err := lintchecks.Check(crd)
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
		findings = append(findings, newFinding(Warning, RuleLossyVersions, crd.Name, describeLostFields(result.LostFields)))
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

// describeLostFields explains the first field and names the next few, since a CRD can lose hundreds.
func describeLostFields(lost []schemadiff.Change) string {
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
	return message + "; add a conversion webhook, give the versions the same fields, or serve only the storage version"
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

package judge

import (
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// Worst returns the findings of the cluster that is hit hardest, with no object to go by, and the
// removed fields that could block and can be retired. Of the new CRD's flaws, it leaves out the known ones.
func (c *Case) Worst(known []catalog.Finding) (findings []catalog.Finding, toRetire []string) {
	findings = c.refused(false)
	h := newHearing(c)
	var seen, risks []risk
	for _, l := range c.looks {
		for _, r := range l.risks {
			// Between versions that change alike, a change is that of each.
			if slices.ContainsFunc(seen, r.repeats) {
				continue
			}
			seen = append(seen, r)
			if r.Rule == "" || r.Effect != schemadiff.Freezes || h.canFreeze(r) {
				risks = append(risks, r)
			}
		}
	}
	for _, r := range risks {
		findings = append(findings, r.finding("; "+r.condition()))
		if r.Kind == schemadiff.FieldRemoved {
			toRetire = append(toRetire, r.Path)
		}
	}
	for _, f := range c.flaws {
		if !slices.Contains(known, f) && !slices.ContainsFunc(risks, func(r risk) bool { return r.Path == f.Path }) {
			findings = append(findings, f)
		}
	}
	for _, change := range c.changes {
		f := listing(change)
		switch {
		case slices.ContainsFunc(risks, risk{Change: change}.repeats):
			continue
		case c.excuse(change) != "":
			f.Message += "; " + c.excuse(change)
		case change.Effect != schemadiff.Loosens:
			f.Severity = catalog.Warning
		}
		findings = append(findings, f)
	}
	return gravestFirst(findings), slices.Compact(slices.Sorted(slices.Values(toRetire)))
}

func (r risk) repeats(other risk) bool {
	return r.Kind == other.Kind && r.Path == other.Path && r.Rule == other.Rule && r.Effect == other.Effect && (r.Kind != "" || r.Message == other.Message && r.Version == other.Version)
}

// condition says where a risk blocks, or what settles it.
func (r risk) condition() string {
	switch {
	case r.remedy != "":
		return r.remedy
	case r.Kind == schemadiff.FieldRemoved:
		return "blocks wherever an object would lose data, unless catalog.yaml retires the field"
	case r.Kind == schemadiff.DefaultChanged:
		return "blocks wherever an object shows the old default without having stored it"
	case r.Effect <= schemadiff.Freezes:
		return "blocks wherever an object would refuse a label or an apply"
	case r.Effect == schemadiff.Prunes:
		return "blocks wherever an object has such a key"
	default:
		return "blocks wherever an object holds a value that does not fit"
	}
}

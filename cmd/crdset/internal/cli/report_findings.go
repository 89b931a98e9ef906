package cli

import (
	"fmt"
	"slices"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

const (
	// maxFindings of one severity are shown for one CRD. A real upgrade has hundreds.
	maxFindings = 5
	// maxSections is for how many CRDs with one kind of trouble it is spelled out, if it names no object.
	maxSections = 5
)

// findingPrinter prints the findings of a command's reports, and none twice.
type findingPrinter struct {
	// all sums nothing up.
	all  bool
	said map[place]bool
}

func newFindingPrinter(all bool) findingPrinter { return findingPrinter{all, map[place]bool{}} }

// print prints those that are at least as grave as mildest: under each CRD its own, then once each
// those that repeat in many places, and then the run's.
func (p findingPrinter) print(out *output, report *crdset.Report, mildest crdset.Severity) {
	out = out.fitted()
	var crds, groupable []crdset.Result
	for _, crd := range report.CRDs {
		crd.Findings = p.take(crd.Name, crd.Findings, mildest)
		crds = append(crds, crd)
		if !p.showsAllOf(crd) {
			groupable = append(groupable, crd)
		}
	}
	repeated := slices.DeleteFunc(groupFindings(groupable), func(g findingGroup) bool { return len(g.Places) <= maxPlaces })
	isRepeated := map[place]bool{}
	for _, group := range repeated {
		for _, at := range group.Places {
			isRepeated[at] = true
		}
	}
	for i, crd := range crds {
		crds[i].Findings = slices.DeleteFunc(crd.Findings, func(f crdset.Finding) bool { return isRepeated[place{crd.Name, f}] })
	}
	p.printSections(out, crds)
	for _, group := range repeated {
		groupItem(group, false).print(out, 0, string(group.Severity), "")
	}
	for _, f := range p.take("", report.Findings, mildest) {
		out.remark(0, string(f.Severity), f.String())
	}
}

// take returns the findings that are to be printed now. The fields that a live CRD lacks may be
// hundreds, and its block, error or state sums them up.
func (p findingPrinter) take(crd string, findings []crdset.Finding, mildest crdset.Severity) (taken []crdset.Finding) {
	order := []crdset.Severity{catalog.Error, crdset.Blocking, crdset.Warning, crdset.Info}
	for _, f := range findings {
		isSummedUp := f.Code == crdset.CodeLacks && f.Severity == crdset.Warning && !p.all
		if slices.Index(order, f.Severity) <= slices.Index(order, mildest) && !isSummedUp && !p.said[place{crd, f}] {
			taken, p.said[place{crd, f}] = append(taken, f), true
		}
	}
	return taken
}

// showsAllOf is true of a failed CRD, whose findings name the objects to mend.
func (p findingPrinter) showsAllOf(crd crdset.Result) bool {
	return p.all || crd.Status == crdset.Failed
}

// printSections passes over the CRDs whose gravest finding is of a kind that has been shown enough.
func (p findingPrinter) printSections(out *output, crds []crdset.Result) {
	shown, more := map[crdset.Finding]int{}, 0
	for _, crd := range crds {
		if len(crd.Findings) == 0 {
			continue
		}
		kind := crdset.Finding{Severity: crd.Findings[0].Severity, Code: crd.Findings[0].Code}
		namesObject := slices.ContainsFunc(crd.Findings, func(f crdset.Finding) bool { return f.Object != "" })
		if shown[kind]++; p.all || namesObject || shown[kind] <= maxSections {
			p.printSection(out, crd)
		} else {
			more++
		}
	}
	if more > 0 {
		out.paragraph(0, fmt.Sprintf("and the like for %s; --all lists them", count(more, "more CRD")))
	}
}

// printSection prints every blocking finding, and the first few of each milder severity.
func (p findingPrinter) printSection(out *output, crd crdset.Result) {
	out.paragraph(0, crd.Name)
	total, seen := map[crdset.Severity]int{}, map[crdset.Severity]int{}
	for _, f := range crd.Findings {
		total[f.Severity]++
	}
	for _, f := range crd.Findings {
		s := f.Severity
		seen[s]++
		switch {
		case p.showsAllOf(crd) || s == crdset.Blocking || seen[s] <= maxFindings || total[s] == maxFindings+1:
			out.remark(2, string(s), f.String())
		case seen[s] == total[s]:
			out.message(2, string(s), fmt.Sprintf("and %d more; --all lists them", total[s]-maxFindings))
		}
	}
}

package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/crdset/go-crdset/crdset"
)

const (
	// maxUnchangedRows is the size of a report up to which its table also lists the CRDs that need nothing.
	maxUnchangedRows = 30
	// maxFindings of one severity are shown for one CRD. A real upgrade has hundreds.
	maxFindings = 5
	// slowRun is the length from which a run says where its time went.
	slowRun = 5 * time.Second
)

// reportView prints a report as text.
type reportView struct {
	*crdset.Report
	// isPlan is set if nothing was to be done, so that there is no status to show.
	isPlan bool
	// all sums nothing up.
	all bool
}

// print treats a plan's findings as its result, and another run's as warnings.
func (v reportView) print(out, log *output) {
	v.printResults(out)
	if v.isPlan {
		v.printFindings(out, crdset.Info)
	} else {
		v.printFindings(log, crdset.Warning)
	}
	out.paragraph(0, v.summary())
	if v.Duration > slowRun && !v.isPlan {
		log.paragraph(0, whereTimeWent(v.Report))
		if v.Concurrency > 0 {
			log.paragraph(0, "the throttle settled at "+count(v.Concurrency, "request")+" in flight")
		}
	}
}

func (v reportView) printResults(out *output) {
	t := newTable("CRD", "ACTION", "STATUS", "REASON")
	for _, crd := range v.CRDs {
		status := string(crd.Status)
		if v.isPlan {
			status = ""
		}
		if crd.Action != crdset.Unchanged || crd.Err != nil || len(v.CRDs) <= maxUnchangedRows || v.all {
			t.add(crd.Name, string(crd.Action), status, crd.Reason)
		}
	}
	t.dropEmptyColumns()
	t.printCRDs(out, v.all)
}

// printFindings prints those that are at least as grave as mildest: under each CRD its own, then
// once each those that repeat in many places, and then the run's.
func (v reportView) printFindings(out *output, mildest crdset.Severity) {
	severities := []crdset.Severity{crdset.Blocking, crdset.Warning, crdset.Info}
	severities = severities[:slices.Index(severities, mildest)+1]

	shown := &crdset.Report{CRDs: slices.Clone(v.CRDs)}
	for i, crd := range shown.CRDs {
		inTable := func(f crdset.Finding) bool { return f.String() == crd.Reason }
		shown.CRDs[i].Findings = slices.DeleteFunc(bySeverity(crd.Findings, severities), inTable)
	}
	repeated := slices.DeleteFunc(groupFindings(shown.CRDs), func(g findingGroup) bool { return v.all || len(g.Places) <= maxPlaces })
	isRepeated := map[place]bool{}
	for _, group := range repeated {
		for _, p := range group.Places {
			isRepeated[p] = true
		}
	}
	for _, crd := range shown.CRDs {
		// A failed CRD's findings name the objects to mend, so none is left out.
		whole := v.all || crd.Status == crdset.Failed
		printSection(out, crd.Name, whole, slices.DeleteFunc(crd.Findings, func(f crdset.Finding) bool {
			return !whole && isRepeated[place{CRD: crd.Name, Finding: f}]
		}))
	}
	for _, group := range repeated {
		groupItem(group, false).print(out, 0, string(group.Severity), "")
	}
	for _, f := range bySeverity(v.Findings, severities) {
		out.message(0, string(f.Severity), f.String())
	}
}

// bySeverity returns the findings that have these severities, in that order.
func bySeverity(findings []crdset.Finding, severities []crdset.Severity) (sorted []crdset.Finding) {
	for _, severity := range severities {
		for _, f := range findings {
			if f.Severity == severity {
				sorted = append(sorted, f)
			}
		}
	}
	return sorted
}

// printSection prints every blocking finding and, unless whole is set, only the first few of each
// milder severity.
func printSection(out *output, title string, whole bool, findings []crdset.Finding) {
	if len(findings) == 0 {
		return
	}
	out.paragraph(0, title)
	total, seen := map[crdset.Severity]int{}, map[crdset.Severity]int{}
	for _, f := range findings {
		total[f.Severity]++
	}
	for _, f := range findings {
		s := f.Severity
		seen[s]++
		switch {
		case whole || s == crdset.Blocking || seen[s] <= maxFindings || total[s] == maxFindings+1:
			out.message(2, string(s), f.String())
		case seen[s] == total[s]:
			out.message(2, string(s), fmt.Sprintf("and %d more; --all lists them", total[s]-maxFindings))
		}
	}
}

func (v reportView) summary() string {
	if len(v.CRDs) == 0 {
		if len(v.Findings) > 0 { // they say why nothing could be done
			return "0 CRDs"
		}
		return "0 CRDs: nothing to do"
	}
	text := count(len(v.CRDs), "CRD") + ": " + tally(v.Report, func(r crdset.Result) string { return string(r.Action) })
	if v.isPlan {
		return text
	}
	return fmt.Sprintf("%s; %s in %.1fs", text, tally(v.Report, func(r crdset.Result) string { return string(r.Status) }), v.Duration.Seconds())
}

// tally counts results by a word, as in "3 create, 1 update".
func tally(report *crdset.Report, word func(crdset.Result) string) string {
	counts := map[string]int{}
	for _, crd := range report.CRDs {
		counts[word(crd)]++
	}
	var parts []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
	}
	return strings.Join(parts, ", ")
}

// whereTimeWent tells a slow server or webhook from crdset's own limits.
func whereTimeWent(report *crdset.Report) string {
	var longest crdset.Timings
	for _, crd := range report.CRDs {
		t := crd.Timings
		longest = crdset.Timings{
			Server: max(longest.Server, t.Server), Throttled: max(longest.Throttled, t.Throttled),
			Backoff: max(longest.Backoff, t.Backoff), Waited: max(longest.Waited, t.Waited),
		}
	}
	return fmt.Sprintf("at most for one CRD: %.1fs in the server, %.1fs throttled, %.1fs backing off, %.1fs waiting",
		longest.Server.Seconds(), longest.Throttled.Seconds(), longest.Backoff.Seconds(), longest.Waited.Seconds())
}

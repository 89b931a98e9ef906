package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/crdset"
)

// maxUnchangedRows is the size of a report up to which its table also lists the CRDs that need nothing.
const maxUnchangedRows = 30

// printResults prints a row for each CRD. A plan has no status to show.
func printResults(out *output, report *crdset.Report, isPlan, all bool) {
	t := newTable("CRD", "ACTION", "STATUS", "REASON")
	for _, crd := range report.CRDs {
		if isPlan {
			crd.Status = ""
		}
		if crd.Action == crdset.Blocked {
			crd.Reason = "" // it is among the findings, where it has room
		}
		if crd.Action != crdset.Unchanged || crd.Err != nil || len(report.CRDs) <= maxUnchangedRows || all {
			t.add(crd.Name, string(crd.Action), string(crd.Status), crd.Reason)
		}
	}
	t.dropEmptyColumns()
	t.printCRDs(out, all)
}

func summary(report *crdset.Report, isPlan bool) string {
	if len(report.CRDs) == 0 {
		if len(report.Findings) > 0 { // they say why nothing could be done
			return "0 CRDs"
		}
		return "0 CRDs: nothing to do"
	}
	text := count(len(report.CRDs), "CRD") + ": " + tally(report.CRDs, func(r crdset.Result) string { return string(r.Action) })
	if isPlan {
		return text
	}
	return fmt.Sprintf("%s; %s in %.1fs", text, tally(report.CRDs, func(r crdset.Result) string { return string(r.Status) }), report.Duration.Seconds())
}

// tally counts results by a word, as in "3 create, 1 update".
func tally(crds []crdset.Result, word func(crdset.Result) string) string {
	counts := map[string]int{}
	for _, crd := range crds {
		counts[word(crd)]++
	}
	var parts []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
	}
	return strings.Join(parts, ", ")
}

// printTimings tells a slow server or webhook from crdset's own limits.
func printTimings(log *output, report *crdset.Report) {
	var longest crdset.Timings
	for _, crd := range report.CRDs {
		t := crd.Timings
		longest = crdset.Timings{
			Server: max(longest.Server, t.Server), Throttled: max(longest.Throttled, t.Throttled),
			Backoff: max(longest.Backoff, t.Backoff), Waited: max(longest.Waited, t.Waited),
		}
	}
	log.paragraph(0, fmt.Sprintf("at most for one CRD: %.1fs in the server, %.1fs throttled, %.1fs backing off, %.1fs waiting",
		longest.Server.Seconds(), longest.Throttled.Seconds(), longest.Backoff.Seconds(), longest.Waited.Seconds()))
	log.paragraph(0, "the throttle settled at "+count(report.Concurrency, "request")+" in flight")
}

package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/crdset"
)

// maxDiffItems is how many CRDs, groups or edges a section of a diff lists.
const maxDiffItems = 10

// diffView is a diff as it is shown, in text and in Markdown alike.
type diffView struct {
	sections []diffSection
	summary  string
	names    []string
	// These count the different changes, not their places.
	blocking, warnings int
}

type diffSection struct {
	title string
	style style
	items []item
}

func newDiffView(report *crdset.Report, all bool) diffView {
	changes := map[crdset.Severity][]item{}
	for _, group := range groupFindings(report.CRDs) {
		it := groupItem(group, all)
		if group.Severity == crdset.Info && !all && len(it.places) > 0 {
			it.text, it.places = it.text+"; "+count(len(it.places), "place"), nil
		}
		if group.Severity == crdset.Info {
			it.example = "" // the count is enough for what is harmless
		}
		changes[group.Severity] = append(changes[group.Severity], it)
	}
	var edges, crds []item
	var retirable []crdset.Finding
	for _, f := range report.Findings {
		switch {
		case f.Code == crdset.CodeRetirable:
			retirable = append(retirable, f)
		case f.Severity == crdset.Info:
			edges = append(edges, item{subject: f.Where, text: f.Message})
		default:
			changes[f.Severity] = append(changes[f.Severity], item{text: f.Message})
		}
	}
	for _, crd := range report.CRDs {
		if crd.Action == crdset.Create {
			crds = append(crds, item{subject: crd.Name, text: crd.Reason})
		}
	}
	if !all {
		crds, edges = firstItems(crds), firstItems(edges)
	}
	v := diffView{blocking: len(changes[crdset.Blocking]), warnings: len(changes[crdset.Warning])}
	v.sections = slices.DeleteFunc([]diffSection{
		{"Could block an upgrade", red, append(changes[crdset.Blocking], retirement(retirable)...)},
		{"Warnings", yellow, changes[crdset.Warning]},
		{"New CRDs", bold, crds},
		{"Groups and edges", bold, edges},
		{"Other changes", bold, changes[crdset.Info]},
	}, func(s diffSection) bool { return len(s.items) == 0 })

	for _, crd := range report.CRDs {
		v.names = append(v.names, crd.Name)
	}
	added, removed, same := report.Count(crdset.Create), report.Count(crdset.Orphaned), report.Count(crdset.Unchanged)
	v.summary = fmt.Sprintf("%s: %d added, %d removed, %d changed; %s could block, %s",
		count(len(report.CRDs), "CRD"), added, removed, len(report.CRDs)-added-removed-same, count(v.blocking, "change"), count(v.warnings, "warning"))
	return v
}

func firstItems(items []item) []item {
	if len(items) <= maxDiffItems+1 {
		return items
	}
	return append(items[:maxDiffItems:maxDiffItems], item{text: fmt.Sprintf("and %d more; --all lists them", len(items)-maxDiffItems)})
}

// retirement gives the entries of catalog.yaml that settle removed fields, to be copied. CRDs that
// lose the same fields share one.
func retirement(retirable []crdset.Finding) []item {
	var names, lists []string
	paths, crds := map[string][]string{}, map[string][]string{}
	for _, f := range retirable {
		if paths[f.Where] == nil {
			names = append(names, f.Where)
		}
		paths[f.Where] = append(paths[f.Where], f.Path)
	}
	for _, name := range names {
		data, _ := json.Marshal(paths[name]) // JSON is YAML, and quotes any text
		list := string(data)
		if crds[list] == nil {
			lists = append(lists, list)
		}
		crds[list] = append(crds[list], name)
	}
	if len(lists) == 0 {
		return nil
	}
	it := item{text: "if the data may go, add to `retired` in catalog.yaml:"}
	for _, list := range lists {
		it.verbatim = append(it.verbatim, fmt.Sprintf("- {crds: [%s], fields: %s}", strings.Join(crds[list], ", "), list))
	}
	return []item{it}
}

func (v diffView) printText(out *output) {
	domain := ""
	if out.isTerminal() && len(v.sections) > 0 {
		domain = sharedDomain(v.names)
	}
	for _, section := range v.sections {
		out.line(out.paint(section.style, section.title))
		for _, it := range section.items {
			it.print(out, 2, "", domain)
		}
	}
	if domain != "" {
		out.paragraph(0, "All CRDs' names end in "+domain)
	}
	out.paragraph(0, v.summary)
}

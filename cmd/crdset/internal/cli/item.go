package cli

import (
	"fmt"
	"slices"
	"strings"
)

// maxPlaces is how many places of a change are listed in full. Of more, the first is an example.
const maxPlaces = 3

// item is one entry in a list of changes or findings.
type item struct {
	// subject is the CRD or field that text is about. It may be empty.
	subject, text string
	// example is one of many places. Places lists them all, if they are few.
	example string
	places  []string
	// verbatim lines are for copying, and are never wrapped.
	verbatim []string
}

// groupItem describes a finding that may repeat in many places.
func groupItem(g findingGroup, all bool) item {
	g.Places = acrossVersions(g.Places)
	if len(g.Places) == 1 {
		return item{subject: placeName(g.Places[0]), text: g.Message}
	}
	it := item{subject: g.Path, text: g.Message}
	if !all && len(g.Places) > maxPlaces {
		crds := slices.CompactFunc(slices.Clone(g.Places), func(a, b place) bool { return a.CRD == b.CRD })
		extent := count(len(crds), "CRD")
		if len(g.Places) > len(crds) {
			extent = fmt.Sprintf("%d places in %s", len(g.Places), extent)
		}
		it.text, it.example = it.text+"; "+extent, placeName(g.Places[0])
		if g.Places[0].Message != g.Message {
			it.example += ": " + g.Places[0].Message
		}
		return it
	}
	for _, place := range g.Places {
		text := placeName(place)
		if place.Message != g.Message {
			text += ": " + place.Message
		}
		it.places = append(it.places, text)
	}
	return it
}

func placeName(p place) string {
	return strings.Join(slices.DeleteFunc([]string{p.CRD, p.Version, p.Path}, func(part string) bool { return part == "" }), " ")
}

// print leaves the ending domain, if there is one, off the CRDs' names.
func (it item) print(out *output, indent int, label, domain string) {
	text := it.text
	if it.subject != "" {
		text = it.subject + ": " + text
	}
	if it.example != "" {
		text += ", such as " + it.example
	}
	out.message(indent, label, strings.ReplaceAll(text, domain, ""))
	for _, place := range it.places {
		out.paragraph(indent+4, strings.ReplaceAll(place, domain, ""))
	}
	for _, line := range it.verbatim {
		out.line(spaces(indent+2) + plain(line))
	}
}

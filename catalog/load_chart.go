package catalog

import (
	"cmp"
	"path"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/internal/input/filetree"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// chart is the name and version in the Chart.yaml at an input's root.
type chart struct{ name, version string }

// addChart warns of a name or version that a catalog cannot have, since the CRDs are usable without it.
func (l *loader) addChart(f folder) {
	name := path.Join(f.Root, "Chart.yaml")
	data, _ := filetree.Read(f.fsys, name, name) // parseAll has reported any fault
	var c chart
	if doc, found, _ := yamlread.Single(name, data); found {
		c = chart{doc.Scalar("name"), doc.Scalar("version")}
	}
	if _, err := version.ParseSemantic(c.version); err != nil || c.name == "" || len(validation.IsValidLabelValue(c.name)) > 0 {
		l.files = append(l.files, parsedFile{notes: []Finding{newFinding(Warning, RuleSkipped, f.label(name),
			"skipped: it is not YAML with a short name and a semantic version, so the catalog takes neither from it")}})
		return
	}
	l.charts = append(l.charts, c)
}

// defaultTo takes from a chart what catalog.yaml does not say.
func (c *config) defaultTo(chart chart) {
	c.Name.Text, c.Version.Text = cmp.Or(c.Name.Text, chart.name), cmp.Or(c.Version.Text, chart.version)
}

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

// readChart leaves out what a catalog could not have, since the chart's CRDs are usable without it.
func readChart(f folder) (c chart) {
	name := path.Join(f.Root, "Chart.yaml")
	data, _ := filetree.Read(f.fsys, name, name) // parseAll has reported any fault
	doc, found, _ := yamlread.Single(name, data)
	if !found {
		return c
	}
	if len(validation.IsValidLabelValue(doc.Scalar("name"))) == 0 {
		c.name = doc.Scalar("name")
	}
	if _, err := version.ParseSemantic(doc.Scalar("version")); err == nil {
		c.version = doc.Scalar("version")
	}
	return c
}

// defaultTo takes from a chart what catalog.yaml does not say.
func (c *config) defaultTo(chart chart) {
	c.Name.Text, c.Version.Text = cmp.Or(c.Name.Text, chart.name), cmp.Or(c.Version.Text, chart.version)
}

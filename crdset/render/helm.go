package render

import (
	"cmp"
	_ "embed" // for the chart's template
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
	"github.com/crdset/go-crdset/internal/outdir"
)

//go:embed helm_template.tpl
var helmTemplate string

const helmTemplatePath = "templates/crds.yaml"

// Helm writes to dir a chart that installs and upgrades the set's CRDs, and never deletes one:
// not on uninstall, nor when a group is turned off. Its name is the catalog's with "-crds".
//
// The chart also holds each group that has a condition, with all that the group depends on. For
// any values, it installs what [catalog.Catalog.Resolve] would give for them. If it would not fit
// a Helm release with every group on, nothing is written and the error is [ErrTooLarge].
func Helm(set *catalog.Set, dir string, opts ...Option) error {
	r, err := newRenderer(set, dir, opts)
	if err != nil {
		return err
	}
	files, err := r.chart()
	if err != nil {
		return err
	}
	return outdir.Write(dir, files)
}

type chartMetadata struct {
	APIVersion  string `json:"apiVersion"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Type        string `json:"type"`
	Version     string `json:"version"`
	AppVersion  string `json:"appVersion,omitempty"`
}

// chartIndex is what the template reads.
type chartIndex struct {
	Always []string     `json:"always"`
	Groups []chartGroup `json:"groups"`
}

type chartGroup struct {
	Name      string     `json:"name"`
	Default   bool       `json:"default"`
	Condition [][]string `json:"condition"`
	Files     []string   `json:"files"`
	Conflict  string     `json:"conflict,omitempty"`
}

// chart keeps the CRDs in memory, since it gives up once they are far too many for a release.
func (r *renderer) chart() (outdir.Files, error) {
	always, err := unconditional(r.set)
	if err != nil {
		return nil, err
	}
	groups, selection := optionalGroups(r.set), r.set.Selection()
	index, err := newChartIndex(always, groups, selection)
	if err != nil {
		return nil, err
	}
	files := outdir.Files{
		helmTemplatePath:   outdir.Bytes([]byte(helmTemplate)),
		".helmignore":      outdir.Bytes([]byte(outdir.RecordName + "\n.git/\n")),
		"files/index.yaml": generatedFile(index),
		"values.yaml":      func() ([]byte, error) { return chartValues(groups, index, selection.Values) },
		"Chart.yaml":       generatedFile(newChartMetadata(r.set.Catalog())),
	}
	names := withGroups(always, groups)
	size := newRelease(len(names))
	for _, path := range slices.Sorted(maps.Keys(files)) {
		data, err := files[path]()
		if err != nil {
			return nil, err
		}
		size.addFile(path, data)
	}
	for i, path := range chartPaths(names) {
		data, err := r.yaml(names[i], map[string]string{"helm.sh/resource-policy": "keep"})
		if err != nil {
			return nil, err
		}
		if err := size.addCRD(path, data); err != nil {
			return nil, err
		}
		files[path] = outdir.Bytes(data)
	}
	return files, size.check()
}

// chartPaths keeps out of crds/, which Helm never upgrades.
func chartPaths(names []string) []string { return crdPaths("files/", names) }

func newChartMetadata(c *catalog.Catalog) chartMetadata {
	name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(c.Name()))
	return chartMetadata{
		APIVersion: "v2", Type: "application",
		Name:        strings.TrimPrefix(name+"-crds", "-"),
		Description: strings.TrimSuffix("CustomResourceDefinitions of "+c.Name(), " of "),
		Version:     cmp.Or(strings.TrimPrefix(c.Version(), "v"), "0.0.0"),
		AppVersion:  c.Version(),
	}
}

func newChartIndex(always []string, groups []optionalGroup, selection catalog.Selection) (chartIndex, error) {
	index := chartIndex{Always: chartPaths(always), Groups: []chartGroup{}}
	for _, group := range groups {
		paths, err := helmvalues.ConditionPaths(group.Condition)
		if err != nil {
			return chartIndex{}, err
		}
		entry := chartGroup{
			Name: group.Name, Default: group.Default && !selection.NoDefaults,
			Condition: append([][]string{}, paths...), Files: chartPaths(group.closure),
		}
		if group.conflict != nil {
			entry.Conflict = fmt.Sprintf("the group %s cannot be turned on in this chart: %v", group.Name, group.conflict)
		}
		index.Groups = append(index.Groups, entry)
	}
	return index, nil
}

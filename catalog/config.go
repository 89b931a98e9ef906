package catalog

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

const (
	formatVersion = "crdset.io/v1"
	catalogKind   = "Catalog"
	selectionKind = "Selection"
	// selectionObjectKind is a selection as an object on a cluster.
	selectionObjectKind = "CRDSelection"
	dependenciesKind    = "Dependencies"
)

type located = yamlread.Located

// header may open catalog.yaml or a selection file.
type header struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
}

// config is catalog.yaml.
type config struct {
	header
	Name         located            `json:"name"`
	Version      located            `json:"version"`
	Infer        *bool              `json:"infer"`
	Tolerant     bool               `json:"tolerant"`
	Groups       []groupConfig      `json:"groups"`
	Dependencies []dependencyConfig `json:"dependencies"`
	Retired      []retiredConfig    `json:"retired"`
	// AcceptLossyVersions are terms for the CRDs whose served versions may differ with no webhook.
	AcceptLossyVersions []located `json:"acceptLossyVersions"`

	file string
}

type groupConfig struct {
	Name        located           `json:"name"`
	Description string            `json:"description"`
	CRDs        []located         `json:"crds"`
	Default     bool              `json:"default"`
	Condition   located           `json:"condition"`
	Aliases     []located         `json:"aliases"`
	Deprecated  *pack.Deprecation `json:"deprecated"`

	line int
}

type dependencyConfig struct {
	From       []located `json:"from"`
	Requires   []located `json:"requires"`
	Recommends []located `json:"recommends"`
	Ignore     []located `json:"ignore"`
	Needs      []located `json:"needs"`
	Controller located   `json:"controller"`

	file      string
	line      int
	generated bool
}

func readConfig(file string, data []byte) (config, error) {
	cfg := config{file: file}
	doc, err := readSettings(file, data, catalogKind, &cfg)
	for i := range cfg.Groups {
		cfg.Groups[i].line = doc.ItemLine("groups", i)
	}
	for i := range cfg.Dependencies {
		cfg.Dependencies[i].file, cfg.Dependencies[i].line = file, doc.ItemLine("dependencies", i)
	}
	for i := range cfg.Retired {
		cfg.Retired[i].line = doc.ItemLine("retired", i)
	}
	return cfg, err
}

// readSettings reads a file in one of crdset's own formats.
func readSettings[T any](file string, data []byte, kind string, into *T) (yamlread.Document, error) {
	doc, found, err := yamlread.Single(file, data)
	switch {
	case !found:
		return doc, err
	case err != nil:
		return doc, cmp.Or(checkHeader(doc, kind), err)
	}
	return doc, decodeSettings(doc, kind, into)
}

// decodeSettings checks the header first, since a newer format's keys would otherwise be
// reported as typing mistakes.
func decodeSettings[T any](doc yamlread.Document, kind string, into *T) error {
	if err := checkHeader(doc, kind); err != nil {
		return err
	}
	return yamlread.Decode(doc, into)
}

func checkHeader(doc yamlread.Document, kind string) error {
	switch {
	case doc.Kind != "" && doc.Kind != kind:
		return &yamlread.Error{File: doc.File, Line: doc.Line("kind"),
			Message: fmt.Sprintf("kind is %q, and this file must be a %s; correct it, or rename the file", doc.Kind, kind)}
	case doc.APIVersion != "" && doc.APIVersion != formatVersion:
		return &yamlread.Error{File: doc.File, Line: doc.Line("apiVersion"),
			Message: fmt.Sprintf("apiVersion is %q, and this crdset reads %s; correct it, or upgrade crdset", doc.APIVersion, formatVersion)}
	}
	return nil
}

// add puts what was given in Go after what the file says.
func (c *config) add(o options) {
	if o.name != "" {
		c.Name = located{Text: o.name}
	}
	if o.version != "" {
		c.Version = located{Text: o.version}
	}
	if o.noInference {
		c.Infer = ptr.To(false)
	}
	for _, g := range o.groups {
		group := groupConfig{
			Name: located{Text: g.Name}, Description: g.Description, CRDs: unlocated(g.CRDs),
			Default: g.Default, Condition: located{Text: g.Condition}, Aliases: unlocated(g.Aliases),
		}
		if g.Deprecated != nil {
			group.Deprecated = ptr.To(pack.Deprecation(*g.Deprecated))
		}
		c.Groups = append(c.Groups, group)
	}
	for _, d := range o.dependencies {
		c.Dependencies = append(c.Dependencies, dependencyConfig{
			From: unlocated(d.From), Requires: unlocated(d.Requires), Recommends: unlocated(d.Recommends),
			Ignore: unlocated(d.Ignore), Needs: unlocated(d.Needs), Controller: located{Text: d.Controller},
		})
	}
}

func unlocated(texts []string) (out []located) {
	for _, text := range texts {
		out = append(out, located{Text: text})
	}
	return out
}

package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
)

func newList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [TERM...]",
		Short:   "List the catalog's groups, or the CRDs that terms name",
		Example: "  crdset list -c crds\n  crdset list -c crds sql",
	}
	flags, format := addCatalogFlags(cmd), addFormat(cmd, "text", "json")
	cmd.ValidArgsFunction = flags.completeTerms
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		cat, err := flags.load(cmd)
		if err != nil {
			return err
		}
		names, err := cat.Match(terms...)
		if err != nil {
			return err
		}
		switch {
		case format.value == "json":
			return listJSON(stdout(cmd), cat, names)
		case len(names) == 0:
			listGroups(stdout(cmd), cat)
		default:
			listCRDs(stdout(cmd), cat, names)
		}
		return nil
	})
	return cmd
}

func listGroups(out *output, cat *catalog.Catalog) {
	t := newTable("GROUP", "CRDS", "DEFAULT", "CONDITION", "DESCRIPTION")
	for _, g := range cat.Groups() {
		about := []string{g.Description}
		if len(g.Aliases) > 0 {
			about = append(about, "(also "+strings.Join(g.Aliases, ", ")+")")
		}
		if g.Deprecated != nil {
			about = append(about, "("+g.Deprecated.String()+")")
		}
		byDefault := "no"
		if g.Default {
			byDefault = "yes"
		}
		t.add(g.Name, strconv.Itoa(len(g.CRDs)), byDefault, g.Condition, strings.TrimSpace(strings.Join(about, " ")))
	}
	t.dropEmptyColumns()
	t.print(out)
}

func listCRDs(out *output, cat *catalog.Catalog, names []string) {
	t := newTable("CRD", "KIND", "SCOPE", "VERSIONS")
	for _, name := range names {
		crd, _ := cat.CRD(name)
		var served []string
		for _, v := range crd.Versions {
			if v.Served {
				served = append(served, v.Name)
			}
		}
		t.add(name, crd.Names.Kind, string(crd.Scope), strings.Join(served, ", "))
	}
	t.printCRDs(out, true)
	printf(out, "%d of %s\n", len(names), count(len(cat.Names()), "CRD"))
}

// listJSON has one form with terms and without: all of the groups, and the named CRDs or else all.
func listJSON(out *output, cat *catalog.Catalog, names []string) error {
	type group struct {
		Name        string   `json:"name"`
		Description string   `json:"description,omitempty"`
		Default     bool     `json:"default"`
		Condition   string   `json:"condition,omitempty"`
		Aliases     []string `json:"aliases,omitempty"`
		Deprecated  string   `json:"deprecated,omitempty"`
		CRDs        []string `json:"crds"`
	}
	type version struct {
		Name       string `json:"name"`
		Served     bool   `json:"served"`
		Storage    bool   `json:"storage"`
		Deprecated bool   `json:"deprecated"`
	}
	type crd struct {
		Name     string    `json:"name"`
		Group    string    `json:"group"`
		Kind     string    `json:"kind"`
		Scope    string    `json:"scope"`
		Versions []version `json:"versions"`
	}
	list := struct {
		Name    string  `json:"name"`
		Version string  `json:"version"`
		Groups  []group `json:"groups"`
		CRDs    []crd   `json:"crds"`
	}{Name: cat.Name(), Version: cat.Version()}
	for _, g := range cat.Groups() {
		row := group{g.Name, g.Description, g.Default, g.Condition, g.Aliases, "", append([]string{}, g.CRDs...)}
		if g.Deprecated != nil {
			row.Deprecated = g.Deprecated.String()
		}
		list.Groups = append(list.Groups, row)
	}
	if len(names) == 0 {
		names = cat.Names()
	}
	for _, name := range names {
		c, _ := cat.CRD(name)
		row := crd{Name: name, Group: c.Group, Kind: c.Names.Kind, Scope: string(c.Scope)}
		for _, v := range c.Versions {
			row.Versions = append(row.Versions, version(v))
		}
		list.CRDs = append(list.CRDs, row)
	}
	return printJSON(out, list)
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
)

func newList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the catalog's groups",
		Example: "  crdset list -c config/crd",
		Args:    cobra.NoArgs,
	}
	flags := addCatalogFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		cat, err := flags.load(cmd)
		if err != nil {
			return err
		}
		rows := [][]string{{"GROUP", "CRDS", "DEFAULT", "CONDITION", "DESCRIPTION"}}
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
			rows = append(rows, []string{g.Name, strconv.Itoa(len(g.CRDs)), byDefault, g.Condition, strings.TrimSpace(strings.Join(about, " "))})
		}
		printTable(cmd.OutOrStdout(), rows)
		return nil
	})
	return cmd
}

func newResolve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve [TERM...]",
		Short: "Show the CRDs that a selection needs, and why",
		Example: `  crdset resolve -c config/crd sql
  crdset resolve -c config/crd -f selection.yaml -o name`,
	}
	flags, format := addSelectionFlags(cmd), addFormat(cmd, "text", "name", "json")
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		switch out := cmd.OutOrStdout(); format.value {
		case "json":
			return printClosureJSON(out, set)
		case "name":
			for _, name := range set.Names() {
				printf(out, "%s\n", name)
			}
		default:
			rows := [][]string{{"CRD", "WHY"}}
			for _, name := range set.Names() {
				rows = append(rows, []string{name, set.Reason(name)})
			}
			printTable(out, rows)
			printf(out, "%d of %s\n", len(set.Names()), count(len(set.Catalog().Names()), "CRD"))
		}
		return nil
	})
	return cmd
}

func printClosureJSON(w io.Writer, set *catalog.Set) error {
	type edge struct {
		From     string `json:"from"`
		To       string `json:"to"`
		Strength string `json:"strength"`
		Path     string `json:"path,omitempty"`
	}
	type member struct {
		Name     string `json:"name"`
		Required bool   `json:"required"`
		Reason   string `json:"reason"`
		Digest   string `json:"digest"`
		Chain    []edge `json:"chain"`
	}
	members := []member{}
	for _, name := range set.Names() {
		manifest, err := set.Manifest(name)
		if err != nil {
			return err
		}
		m := member{name, set.Required(name), set.Reason(name), manifest.Digest(), []edge{}}
		for _, e := range set.Why(name) {
			m.Chain = append(m.Chain, edge{e.From, e.To, e.Strength.String(), e.Note})
		}
		members = append(members, m)
	}
	return printJSON(w, map[string][]member{"crds": members})
}

func newWhy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why CRD",
		Short: "Show the chain that brings a CRD into a selection",
		Example: `  crdset why VirtualNetwork -c config/crd --include sql
  crdset why keys.vault.example.com -c config/crd -f selection.yaml`,
		Args: cobra.ExactArgs(1),
	}
	flags := addSelectionFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		set, err := flags.resolve(cmd, nil)
		if err != nil {
			return err
		}
		names, err := set.Catalog().Match(args[0])
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(names, set.Has) {
			return fmt.Errorf("%s is not in this selection's closure; give the selection with --include or -f", cmp.Or(strings.Join(names, ", "), `""`))
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !set.Has(name) }) {
			printChain(cmd.OutOrStdout(), set, name)
		}
		return nil
	})
	return cmd
}

func printChain(w io.Writer, set *catalog.Set, name string) {
	chain := set.Why(name)
	if len(chain) > 0 {
		name = chain[0].From
	}
	printf(w, "%s (%s)\n", name, set.Reason(name))
	for i, e := range chain {
		printf(w, "%s%s %s", strings.Repeat("  ", i+1), e.Strength, e.To)
		if e.Note != "" {
			printf(w, " (%s)", e.Note)
		}
		printf(w, "\n")
	}
}

func newGraph() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "graph [TERM...]",
		Short: "Draw a selection's edges, or with no selection the whole catalog's",
		Example: `  crdset graph -c config/crd sql | dot -Tsvg > sql.svg
  crdset graph -c config/crd -o tsv`,
	}
	flags, format := addSelectionFlags(cmd), addFormat(cmd, "dot", "mermaid", "tsv")
	flags.allIfEmpty = true
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		switch out := cmd.OutOrStdout(); format.value {
		case "dot":
			_, err = io.WriteString(out, set.Graph().DOT())
		case "mermaid":
			_, err = io.WriteString(out, set.Graph().Mermaid())
		default:
			for _, e := range set.Graph().Edges() {
				printf(out, "%s\t%s\t%s\n", e.From, e.To, e.Strength)
			}
		}
		return err
	})
	return cmd
}

package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/input/terms"
)

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the selection that reproduces what the cluster has of the catalog",
		Example: "  crdset export -c crds > selection.yaml\n  crdset export -c crds --in-use > selection.yaml",
		Args:    wholeCatalog(),
	}
	input, cluster := addCatalogFlags(cmd), addClusterFlags(cmd)
	inUse := cmd.Flags().Bool("in-use", false, "select only the kinds that have objects")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		cat, err := input.load(cmd)
		if err != nil {
			return err
		}
		config, err := cluster.config()
		if err != nil {
			return err
		}
		selection, report, err := crdset.Export(cmd.Context(), config, cat, cluster.limits()...)
		if err != nil {
			return err
		}
		newFindingPrinter(false).print(stderr(cmd), report, crdset.Warning)
		if *inUse {
			used, err := namesInUse(cmd, cluster, cat)
			if err != nil {
				return err
			}
			selection = catalog.Selection{Include: exactTerms(cat, used), Overrides: selection.Overrides}
		}
		data, err := selection.YAML()
		if err == nil {
			_, err = stdout(cmd).Write(data)
		}
		return err
	})
	return cmd
}

// exactTerms is for a selection file. It keeps each CRD's name, unless as a term it would mean something else too.
func exactTerms(cat *catalog.Catalog, names []string) []string {
	exact := slices.Clone(names)
	for i, name := range names {
		if meant, err := cat.Match(name); err != nil || !slices.Equal(meant, []string{name}) {
			crd, _ := cat.CRD(name)
			exact[i] = terms.OfKind(crd.Group, crd.Names.Kind)
		}
	}
	return exact
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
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
		reportView{Report: report}.printFindings(stderr(cmd), crdset.Warning)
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

package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/crdset"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Exit with 1 if these CRDs would harm the cluster's objects",
		Long: `Check judges CRDs against the live objects, whoever installed the live CRDs and whatever would
replace them. It also fails for a step back to an older release, where the CRDs' marks show one.
It only reads, and needs no --name.`,
		Example: `  crdset check -c crds
  helm template --include-crds ./chart | crdset check -c -`,
		Args: wholeCatalog(),
	}
	input, flags := addCatalogFlags(cmd), addRunFlags(cmd)
	flags.isPlan = true
	flags.addSwitch(cmd, "allow-downgrade", crdset.WithAllowDowngrade(), "pass a step back to an older release")
	addDataLossFlags(cmd, flags, "pass even if objects would lose data, or cannot be read")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		cat, err := input.load(cmd)
		if err != nil {
			return err
		}
		return flags.run(cmd, func(ctx context.Context, config *rest.Config, opts ...crdset.Option) (*crdset.Report, error) {
			return crdset.Check(ctx, config, cat, opts...)
		})
	})
	return cmd
}

package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/crdset"
)

const removalRules = `It refuses a CRD that is not this catalog's, that has objects, or that a remaining CRD requires,
and deletes the others, dependents first. Just before its deletion a kind is made to refuse new
objects, so that none is lost; that takes the rights to patch CRDs and to watch their objects.`

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "remove TERM...",
		SuggestFor: []string{"delete", "uninstall"},
		Short:      "Delete the named CRDs, if they hold no objects",
		Long:       "Remove deletes the named CRDs, and none of their dependencies. It first says what may still use them.\n\n" + removalRules,
		Example:    "  crdset remove -c crds sql --dry-run\n  crdset remove -c crds sql --yes",
		Args:       takes(1, math.MaxInt, "the CRDs to delete, such as sql or '*'"),
	}
	input, flags := addCatalogFlags(cmd), addRunFlags(cmd)
	addRemovalFlags(cmd, flags)
	cmd.ValidArgsFunction = input.completeTerms
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		cat, err := input.load(cmd)
		if err != nil {
			return err
		}
		return flags.run(cmd, func(ctx context.Context, config *rest.Config, opts ...crdset.Option) (*crdset.Report, error) {
			return crdset.Remove(ctx, config, cat, terms, opts...)
		})
	})
	return cmd
}

func newPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune [TERM...]",
		Short:   "Delete the catalog's CRDs that are not selected, if they hold no objects",
		Long:    "Prune deletes what the catalog installed and the selection does not need. It keeps a kind that\na controller may watch, or that an admission policy reads.\n\n" + removalRules,
		Example: "  crdset prune -c crds sql --dry-run\n  crdset prune -c crds -f selection.yaml --yes\n  crdset prune -c crds --in-use",
	}
	selection := addSelectionFlags(cmd)
	selection.deletesRest = true
	addRemovalFlags(cmd, operate(cmd, selection, crdset.Prune))
	return cmd
}

func addRemovalFlags(cmd *cobra.Command, flags *runFlags) {
	flags.addDryRun(cmd, "only show what would be deleted")
	flags.addSwitch(cmd, "allow-downgrade", crdset.WithAllowDowngrade(), "also delete CRDs that a newer version of the catalog installed")
	flags.yes = cmd.Flags().BoolP("yes", "y", false, "do not ask")
}

package cli

import (
	"bufio"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

const removalRules = `It refuses a CRD that is not this catalog's, that has objects, or that a remaining CRD requires,
and deletes the others, dependents first. An object created in the moment between the last check
and the delete goes with its CRD, so stop whatever creates them first.`

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove TERM...",
		Short:   "Delete the named CRDs, if they hold no objects",
		Long:    "Remove deletes the named CRDs, and none of their dependencies.\n\n" + removalRules,
		Example: "  crdset remove -c config/crd sql --dry-run\n  crdset remove -c config/crd sql --yes",
		Args:    cobra.MinimumNArgs(1),
	}
	source, flags := addCatalogFlags(cmd), addRunFlags(cmd)
	confirm := addRemovalFlags(cmd, flags)
	cmd.ValidArgsFunction = source.completeTerms
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		cat, err := source.load(cmd)
		if err != nil {
			return err
		}
		return flags.run(cmd, func(config *rest.Config, opts ...crdset.Option) (*crdset.Report, error) {
			return crdset.Remove(cmd.Context(), config, cat, terms, append(opts, confirm)...)
		})
	})
	return cmd
}

func newPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune [TERM...]",
		Short:   "Delete the catalog's CRDs that are not selected, if they hold no objects",
		Long:    "Prune deletes what the catalog installed and the selection does not need.\n\n" + removalRules,
		Example: "  crdset prune -c config/crd sql --dry-run\n  crdset prune -c config/crd -f selection.yaml --yes",
	}
	var confirm crdset.Option
	confirm = addRemovalFlags(cmd, operate(cmd, func(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...crdset.Option) (*crdset.Report, error) {
		return crdset.Prune(ctx, config, set, append(opts, confirm)...)
	}))
	return cmd
}

// addRemovalFlags returns the option that asks the user.
func addRemovalFlags(cmd *cobra.Command, flags *runFlags) crdset.Option {
	flags.addSwitch(cmd, "dry-run", crdset.WithDryRun(), "only show what would be deleted")
	flags.addSwitch(cmd, "allow-downgrade", crdset.WithAllowDowngrade(), "also delete CRDs that a newer version of the catalog installed")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return crdset.WithConfirm(func(plan *crdset.Report) bool { return *yes || ask(cmd, plan) })
}

func ask(cmd *cobra.Command, plan *crdset.Report) bool {
	stderr := cmd.ErrOrStderr()
	printResults(stderr, plan, true)
	printFindings(stderr, plan, crdset.Warning)
	printf(stderr, "Delete %s? [y/N] ", count(plan.Count(crdset.Delete), "CRD"))
	answer := make(chan string, 1)
	go func() { // a read cannot be interrupted
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		if line == "" {
			printf(stderr, "\nNo answer came; in a script, give --yes.\n")
		}
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes"
	case <-cmd.Context().Done():
		printf(stderr, "\n")
		return false
	}
}

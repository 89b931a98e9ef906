package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// operation is a function of the library that works on a set.
type operation func(context.Context, *rest.Config, *catalog.Set, ...crdset.Option) (*crdset.Report, error)

// operate makes cmd run an operation on its selection.
func operate(cmd *cobra.Command, op operation) *runFlags {
	selection, flags := addSelectionFlags(cmd), addRunFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := selection.resolve(cmd, terms)
		if err != nil {
			return err
		}
		return flags.run(cmd, func(config *rest.Config, opts ...crdset.Option) (*crdset.Report, error) {
			return op(cmd.Context(), config, set, opts...)
		})
	})
	return flags
}

func addPolicySwitches(cmd *cobra.Command, flags *runFlags) {
	flags.addSwitch(cmd, "adopt", crdset.WithAdopt(), "take over CRDs that someone else installed")
	flags.addSwitch(cmd, "allow-downgrade", crdset.WithAllowDowngrade(), "overwrite CRDs that a newer version of the catalog installed")
	flags.addSwitch(cmd, "allow-data-loss", crdset.WithAllowDataLoss(), "go ahead even if objects lose data, or cannot be read")
}

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [TERM...]",
		Short: "Show what install would change; exit with 1 if it would refuse",
		Example: `  crdset plan -c config/crd sql
  crdset plan -c config/crd sql --server-dry-run -o json`,
	}
	flags := operate(cmd, crdset.Plan)
	addPolicySwitches(cmd, flags)
	flags.addSwitch(cmd, "server-dry-run", crdset.WithServerDryRun(), "also put each write to the server's validation and admission")
	return cmd
}

func newInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [TERM...]",
		Short: "Install or upgrade a selection, and wait until it is usable",
		Long: `Install creates and upgrades the selection's CRDs and their dependencies, and upgrades those
that the catalog installed earlier. It never deletes. After a failure or Ctrl-C, run it again.`,
		Example: `  crdset install -c config/crd sql
  crdset install -c crds.zip --name my-operator '*' --exclude legacy
  kustomize build . | crdset install -c config/crd --for -`,
	}
	addPolicySwitches(cmd, operate(cmd, crdset.Install))
	return cmd
}

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify [TERM...]",
		Short:   "Exit with 1 unless install would change nothing and all is ready",
		Example: "  crdset verify -c config/crd -f selection.yaml",
	}
	addPolicySwitches(cmd, operate(cmd, crdset.Verify))
	return cmd
}

func newMigrate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate [TERM...]",
		Short:   "Rewrite objects in the storage version, then trim storedVersions",
		Long:    "Migrate covers every CRD that the catalog installed. It can be interrupted and run again.",
		Example: "  crdset migrate -c config/crd",
	}
	flags := operate(cmd, crdset.Migrate)
	flags.addSwitch(cmd, "dry-run", crdset.WithDryRun(), "only show what would be migrated")
	flags.addSwitch(cmd, "adopt", crdset.WithAdopt(), "also migrate the selection's CRDs that someone else installed")
	flags.addSwitch(cmd, "allow-data-loss", crdset.WithAllowDataLoss(), "go ahead even if the storage version lacks fields that objects hold")
	return cmd
}

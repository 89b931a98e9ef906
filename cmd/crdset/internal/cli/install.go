package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// operateAsInstall gives plan, install and verify the same flags, so that each judges the same run.
func operateAsInstall(cmd *cobra.Command, op operation) *runFlags {
	selection := addSelectionFlags(cmd)
	selection.overrides.add(cmd)
	flags := operate(cmd, selection, func(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...crdset.Option) (*crdset.Report, error) {
		return op(ctx, config, set, append(opts, crdset.WithRequiredKinds(set.Selection().Kinds...))...)
	})
	addAdoptFlags(cmd, flags, "take over CRDs that someone else installed")
	flags.addSwitch(cmd, "allow-downgrade", crdset.WithAllowDowngrade(), "overwrite CRDs that a newer version of the catalog installed")
	addDataLossFlags(cmd, flags, "go ahead even if objects lose data, or cannot be read")
	return flags
}

func addAdoptFlags(cmd *cobra.Command, flags *runFlags, usage string) {
	flags.addSwitch(cmd, "adopt", crdset.WithAdopt(), usage)
	flags.addList(cmd, "adopt-for", crdset.WithAdoptFor, "as --adopt, but only the CRDs that `TERM` names; repeats")
	flags.addList(cmd, "adopt-from", crdset.WithAdoptFrom,
		"as --adopt, but only from `OWNER`: kubectl, helm[:NAMESPACE/RELEASE], flux[:NAMESPACE/NAME], argocd[:APP], catalog:NAME or manager:NAME; repeats")
}

func addDataLossFlags(cmd *cobra.Command, flags *runFlags, usage string) {
	flags.addSwitch(cmd, "allow-data-loss", crdset.WithAllowDataLoss(), usage)
	flags.addList(cmd, "allow-data-loss-for", crdset.WithAllowDataLossFor, "as --allow-data-loss, but only in the CRDs that `TERM` names; repeats")
}

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [TERM...]",
		Short: "Show what install would change; exit with 1 if it would refuse",
		Example: `  crdset plan -c crds sql
  crdset plan -c crds sql --server-dry-run -o json`,
	}
	flags := operateAsInstall(cmd, crdset.Plan)
	flags.isPlan, flags.listsHarmless = true, true
	flags.addSwitch(cmd, "server-dry-run", crdset.WithServerDryRun(), "also put each write to the server's validation and admission")
	return cmd
}

func newInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "install [TERM...]",
		SuggestFor: []string{"apply", "upgrade"},
		Short:      "Install or upgrade a selection, and wait until it is usable",
		Long: `Install creates and upgrades the selection's CRDs and their dependencies, and upgrades those
that the catalog installed earlier. It never deletes. After a failure or Ctrl-C, run it again.`,
		Example: `  crdset install -c crds sql
  crdset install -c crds.zip --name my-operator '*' --exclude legacy
  kustomize build app | crdset install -c crds --for -
  kustomize build config/default | crdset install -c - --name my-operator '*'`,
	}
	operateAsInstall(cmd, crdset.Install).addDryRun(cmd, "only show what would change, as plan does")
	return cmd
}

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify [TERM...]",
		Short:   "Exit with 1 unless install would change nothing and all is ready",
		Example: "  crdset verify -c crds -f selection.yaml",
	}
	operateAsInstall(cmd, crdset.Verify)
	return cmd
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/crdset"
)

func newMigrate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate [TERM...]",
		Short:   "Rewrite objects in the storage version, then trim storedVersions",
		Long:    "Migrate covers every CRD that the catalog installed. It can be interrupted and run again.",
		Example: "  crdset migrate -c crds",
	}
	selection := addSelectionFlags(cmd)
	selection.mayBeEmpty = true
	selection.overrides.addVersions(cmd)
	flags := operate(cmd, selection, crdset.Migrate)
	flags.addDryRun(cmd, "only show what would be migrated")
	addAdoptFlags(cmd, flags, "also migrate the selection's CRDs that someone else installed")
	addDataLossFlags(cmd, flags, "go ahead even if the storage version lacks fields that objects hold")
	return cmd
}

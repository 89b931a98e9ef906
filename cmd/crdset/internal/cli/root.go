package cli

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func newRoot(stdout *output) *cobra.Command {
	root := &cobra.Command{
		Use:   "crdset",
		Short: "Install the CRDs that you need from a catalog, and no others",
		Long: `crdset resolves a selection of a catalog's CRDs to its dependencies, and installs only those.

A catalog is read from files, folders or archives of CRDs, a pack, or standard input. In a
kubebuilder project, give it what kustomize builds: the files in config/crd lack their patches.

A TERM is a group (sql), an API group (sql.example.com), group/Kind, a CRD's name, or a kind,
plural or short name. Quote globs: '*'.

Exit codes: 0 success, 1 failure or refusal, 2 bad usage or input.`,
		Example: `  crdset list -c crds
  crdset resolve -c crds sql
  crdset install -c crds sql
  helm template --include-crds ./chart | crdset check -c -
  kustomize build config/default | crdset install -c - --name my-operator '*'`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Cobra's suggestions take four lines, so explain words them.
		DisableSuggestions:         true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetOut(stdout)                                           // before the completion commands are made, which keep it
	root.Flags().Bool("version", false, "print crdset's version") // cobra's would also claim -v
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Without a cluster:", []*cobra.Command{newList(), newResolve(), newWhy(), newDependents(), newGraph(), newLint(), newDiff(), newPack(), newRender()}},
		{"On a cluster:", []*cobra.Command{newCheck(), newStatus(), newPlan(), newInstall(), newVerify(), newWait(), newExport(), newMigrate(), newRemove(), newPrune()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(newVersion())
	addHelpAndCompletion(root)
	keepFlagOrder(root)
	// Zero columns turns wrapping off.
	columns := 0
	if stdout.isTerminal() {
		columns = stdout.width()
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", columns)))
	return root
}

// addHelpAndCompletion adds cobra's own commands, which would answer a mistake with success.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Args, cmd.Example = cobra.ArbitraryArgs, "  source <(crdset completion bash)"
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("completion needs a shell as its argument: bash, zsh, fish or powershell")
			}
		}
	}
}

// keepFlagOrder has help list related flags together, as they were added.
func keepFlagOrder(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	for _, child := range cmd.Commands() {
		keepFlagOrder(child)
	}
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print crdset's version",
		Example: "  crdset version",
		Args:    takes(0, 0, "no arguments"),
		Run:     func(cmd *cobra.Command, _ []string) { printf(stdout(cmd), "crdset version %s\n", version()) },
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/crdset/go-crdset" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

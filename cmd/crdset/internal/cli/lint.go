package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

func newLint() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [TERM...]",
		Short: "Find the catalog's faults and name collisions",
		Long: `Lint checks the whole catalog, and exits with 1 if it finds an error. With --cluster it also
checks the names of the selection, or with no selection all, against what the cluster serves.`,
		Example: `  crdset lint -c crds
  crdset lint -c crds --cluster sql`,
	}
	flags, cluster, format := addSelectionFlags(cmd), addClusterFlags(cmd), addFormat(cmd, "text", "json")
	flags.quiet, flags.allIfEmpty = true, true
	onCluster := cmd.Flags().Bool("cluster", false, "also check names against the cluster")
	all := cmd.Flags().Bool("all", false, "list every finding, not the first few of each kind")
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		findings := []catalog.Finding{}
		if *onCluster {
			config, err := cluster.config()
			if err != nil {
				return err
			}
			more, err := crdset.Lint(cmd.Context(), config, set, cluster.limits()...)
			if err != nil {
				return err
			}
			findings = append(findings, more...)
		} else if cluster.kubeconfig != "" || cluster.context != "" {
			stderr(cmd).message(0, "warning", "no cluster is checked without --cluster")
		}
		findings = append(findings, set.Catalog().Lint()...)
		err = printLint(stdout(cmd), findings, len(set.Catalog().Names()), format.value, *all)
		printCatalogHints(cmd, findings)
		return err
	})
	return cmd
}

// lintRow is a finding as `lint -o json` writes it.
type lintRow struct {
	Severity catalog.Severity `json:"severity"`
	Rule     catalog.Code     `json:"rule"`
	Where    string           `json:"where"`
	Message  string           `json:"message"`
}

func printLint(w *output, findings []catalog.Finding, crds int, format string, all bool) error {
	counts := map[catalog.Severity]int{}
	for _, f := range findings {
		counts[f.Severity]++
	}
	if format == "json" {
		rows := []lintRow{}
		for _, f := range findings {
			rows = append(rows, lintRow{f.Severity, f.Code, f.Where, f.Message})
		}
		if err := printJSON(w, map[string][]lintRow{"findings": rows}); err != nil {
			return err
		}
	} else {
		most := 10
		if all {
			most = math.MaxInt
		}
		printCatalogFindings(w, findings, most, "--all lists them")
		printf(w, "%s: %s, %s\n", count(crds, "CRD"), count(counts[catalog.Error], "error"), count(counts[catalog.Warning], "warning"))
	}
	if counts[catalog.Error] > 0 {
		return fmt.Errorf("the catalog has %s", count(counts[catalog.Error], "error"))
	}
	return nil
}

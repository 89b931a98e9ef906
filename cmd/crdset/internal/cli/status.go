package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "status",
		SuggestFor: []string{"get"},
		Short:      "Show the cluster's CRDs: owner, objects, size and stored versions",
		Long: `Status shows every CRD of the cluster. With -c it shows only the catalog's, and which of them are
stale, and what --versions newest saves. A number of objects that cannot be read is unknown, never zero.`,
		Example: "  crdset status\n  crdset status -c crds --all",
		Args:    takes(0, 0, "no arguments; -c limits it to a catalog's CRDs"),
	}
	input, cluster, format, all := addCatalogFlags(cmd), addClusterFlags(cmd), addFormat(cmd, "text", "json"), addAll(cmd)
	inUse := cmd.Flags().Bool("in-use", false, "list only the CRDs that have objects, or may have")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		cat, err := input.loadIfGiven(cmd)
		if err != nil {
			return err
		}
		status, err := readStatus(cmd, cluster, cat)
		if err != nil {
			return err
		}
		sum, versions := statusSummary(status), versionsSummary(status)
		if *inUse {
			status.CRDs = slices.DeleteFunc(status.CRDs, isEmpty)
		}
		if format.value == "json" {
			return printJSON(stdout(cmd), status)
		}
		printStatusTable(stdout(cmd), status.CRDs, *all)
		findings := &crdset.Report{Findings: status.Findings}
		for _, crd := range status.CRDs {
			findings.CRDs = append(findings.CRDs, crdset.Result{Name: crd.Name, Findings: crd.Findings})
		}
		newFindingPrinter(*all).print(stderr(cmd), findings, crdset.Warning)
		stdout(cmd).paragraph(0, sum)
		if versions != "" {
			stdout(cmd).paragraph(0, versions)
		}
		return nil
	})
	return cmd
}

func readStatus(cmd *cobra.Command, cluster *clusterFlags, cat *catalog.Catalog) (*crdset.ClusterStatus, error) {
	config, err := cluster.config()
	if err != nil {
		return nil, err
	}
	defer showBusy(stderr(cmd), func() string { return "counting objects" })()
	return crdset.ReadStatus(cmd.Context(), config, cat, cluster.limits()...)
}

func isEmpty(crd crdset.CRDStatus) bool { return crd.Objects != nil && *crd.Objects == 0 }

// printStatusTable sums up, unless all is set, the CRDs without known objects that differ only in
// size and versions.
func printStatusTable(out *output, crds []crdset.CRDStatus, all bool) {
	type likeness struct{ owner, objects, state string }
	likenessOf := func(crd crdset.CRDStatus) likeness { return likeness{crd.Owner, objectsOf(crd), stateOf(crd)} }
	alike := map[likeness][]crdset.CRDStatus{}
	for _, crd := range crds {
		if crd.Objects == nil || isEmpty(crd) {
			alike[likenessOf(crd)] = append(alike[likenessOf(crd)], crd)
		}
	}
	maps.DeleteFunc(alike, func(_ likeness, crds []crdset.CRDStatus) bool { return all || len(crds) <= maxAlikeRows })

	t := newTable("CRD", "OBJECTS", "SIZE", "STORED", "STATE", "OWNER")
	for _, crd := range crds {
		if alike[likenessOf(crd)] == nil {
			t.add(crd.Name, objectsOf(crd), size(crd.Bytes), strings.Join(crd.StoredVersions, ","), stateOf(crd), crd.Owner)
		}
	}
	for _, crds := range slices.SortedFunc(maps.Values(alike), func(a, b []crdset.CRDStatus) int { return cmp.Compare(a[0].Name, b[0].Name) }) {
		var names []string
		var bytes int64
		for _, crd := range crds {
			names, bytes = append(names, crd.Name), bytes+crd.Bytes
		}
		t.addSum(names, objectsOf(crds[0]), size(bytes), "", stateOf(crds[0]), crds[0].Owner)
	}
	t.dropEmptyColumns()
	t.printCRDs(out, true)
}

func objectsOf(crd crdset.CRDStatus) string {
	if crd.Objects == nil {
		return "unknown"
	}
	return strconv.FormatInt(*crd.Objects, 10)
}

func stateOf(crd crdset.CRDStatus) string {
	var states []string
	if crd.Stale {
		states = append(states, "stale")
	}
	if crd.NeedsMigration {
		states = append(states, "needs migrating")
	}
	return strings.Join(states, ", ")
}

func statusSummary(status *crdset.ClusterStatus) string {
	if len(status.CRDs) == 0 {
		return "0 CRDs"
	}
	var unknown, stale, unmigrated int
	for _, crd := range status.CRDs {
		if crd.Objects == nil {
			unknown++
		}
		if crd.Stale {
			stale++
		}
		if crd.NeedsMigration {
			unmigrated++
		}
	}
	text := fmt.Sprintf("%s in %s: %d empty, with %d%% of the bytes",
		count(len(status.CRDs), "CRD"), size(status.Bytes), status.Empty, 100*status.EmptyBytes/max(status.Bytes, 1))
	for _, part := range []struct {
		n    int
		what string
	}{{unknown, "unknown"}, {stale, "stale"}, {unmigrated, "to migrate"}} {
		if part.n > 0 {
			text += fmt.Sprintf("; %d %s", part.n, part.what)
		}
	}
	return text
}

// versionsSummary is empty if a selection of the newest versions makes no difference.
func versionsSummary(status *crdset.ClusterStatus) string {
	var listed, spare, saved int
	for _, crd := range status.CRDs {
		listed, spare, saved = listed+len(crd.Versions), spare+crd.SpareVersions, saved+crd.SavedVersions
	}
	var effects []string
	if saved > 0 {
		effects = append(effects, fmt.Sprintf("has saved %d", saved))
	}
	if spare > 0 {
		effects = append(effects, fmt.Sprintf("would save %d of them", spare))
	}
	if len(effects) == 0 {
		return ""
	}
	return count(listed, "version") + ": --versions newest " + strings.Join(effects, ", and ")
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

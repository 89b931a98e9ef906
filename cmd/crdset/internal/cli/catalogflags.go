package cli

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
)

// catalogFlags say which catalog to read.
type catalogFlags struct {
	paths         []string
	catalogFile   singlePath
	name, version string
	// quiet leaves the catalog's notes to the command.
	quiet bool
}

func addCatalogFlags(cmd *cobra.Command) *catalogFlags {
	f := &catalogFlags{}
	cmd.Flags().VarP(nonBlank(&f.paths), "catalog", "c", "`PATH` of CRDs: a file, folder, archive or pack, or - for standard input; repeats")
	cmd.Flags().Var(&f.catalogFile, "catalog-file", "a catalog.yaml `FILE` that lies elsewhere than the CRDs")
	cmd.Flags().StringVar(&f.name, "name", "", "the catalog's `NAME`, which owns what it installs (default: catalog.yaml's or Chart.yaml's)")
	cmd.Flags().StringVar(&f.version, "catalog-version", "", "the catalog's semantic `VERSION` (default: catalog.yaml's or Chart.yaml's)")
	return f
}

func (f *catalogFlags) load(cmd *cobra.Command) (*catalog.Catalog, error) {
	if len(f.paths) == 0 {
		return nil, badInput(errors.New("no catalog; give -c with a file, folder or archive of CRDs, a pack, or - for standard input"))
	}
	var crdsRead atomic.Int64
	done := showBusy(stderr(cmd), func() string { return "reading the catalog: " + count(int(crdsRead.Load()), "CRD") })
	cat, err := catalog.LoadPaths(f.paths, catalog.WithName(f.name), catalog.WithVersion(f.version),
		catalog.WithCatalogFile(string(f.catalogFile)), catalog.WithStdin(cmd.InOrStdin()),
		catalog.WithProgress(func(crds int) { crdsRead.Store(int64(crds)) }))
	done()
	if err == nil && !f.quiet {
		// Every chart has files that are not CRDs, so only lint lists those.
		notes := slices.DeleteFunc(cat.Notes(), func(note catalog.Finding) bool { return note.Severity == catalog.Info })
		printCatalogFindings(stderr(cmd), notes, 3, "`crdset lint --all` lists them")
		printCatalogHints(cmd, notes)
	}
	return cat, badInput(err)
}

// loadIfGiven returns nil if no flag speaks of a catalog.
func (f *catalogFlags) loadIfGiven(cmd *cobra.Command) (*catalog.Catalog, error) {
	if len(f.paths) == 0 && f.catalogFile == "" && f.name == "" && f.version == "" {
		return nil, nil
	}
	return f.load(cmd)
}

// completeTerms offers the groups, kinds and CRD names of the catalog that -c names.
func (f *catalogFlags) completeTerms(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	cat, err := catalog.LoadPaths(f.paths, catalog.WithCatalogFile(string(f.catalogFile)))
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	terms := cat.Names()
	for _, name := range cat.Names() {
		crd, _ := cat.CRD(name)
		terms = append(terms, crd.Names.Kind)
	}
	for _, group := range cat.Groups() {
		terms = append(terms, group.Name)
	}
	terms = slices.DeleteFunc(terms, func(term string) bool { return !strings.HasPrefix(term, prefix) })
	slices.Sort(terms)
	return slices.Compact(terms), cobra.ShellCompDirectiveNoFileComp
}

// Command quickstart installs a selection on an API server of its own, and shows what came in
// and what stayed out. It needs no cluster, and never reads a kubeconfig.
//
//	go run ./examples/quickstart
//	go run ./examples/quickstart -c PATH TERM...
package main

import (
	"cmp"
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/localcluster"
)

//go:embed catalog
var sample embed.FS

func main() {
	path := flag.String("c", "", "a file, folder or zip of CRDs, or a pack (default: a sample)")
	flag.Parse()
	set, err := resolve(*path, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
	for _, note := range set.Notes() {
		fmt.Fprintln(os.Stderr, "warning:", note)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = install(ctx, os.Stdout, set)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func resolve(path string, terms []string) (*catalog.Set, error) {
	cat, err := catalog.Load(sample)
	if path != "" {
		cat, err = catalog.LoadPath(path, catalog.WithName("quickstart"))
	} else if len(terms) == 0 {
		terms = []string{"sql"}
	}
	if err != nil {
		return nil, err
	}
	set, err := cat.Resolve(catalog.Selection{Include: terms})
	if err == nil && len(set.Names()) == 0 {
		return nil, fmt.Errorf("nothing is selected; name what to install after the path, such as %s", cat.Names()[0])
	}
	return set, err
}

func install(ctx context.Context, out io.Writer, set *catalog.Set) error {
	cluster, err := localcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	report, err := crdset.Install(ctx, cluster.Config, set)
	if err != nil {
		return err
	}

	cat := set.Catalog()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Selected %s: installed %d of %d CRDs on a local API server.\n\nCame in:\n",
		cmp.Or(strings.Join(set.Selection().Include, ", "), "the defaults"), report.Count(crdset.Create), len(cat.Names()))
	for _, name := range set.Graph().Order() {
		fmt.Fprintf(table, "  %s\t%s\n", name, set.Reason(name))
	}
	stayedOut := slices.DeleteFunc(cat.Names(), set.Has)
	fmt.Fprintf(table, "\nStayed out:\n  %s\n\nDiscovery now says:\n", kindList(cat, stayedOut))
	results, err := discover(ctx, cluster.Config, cat, slices.Concat(first(2, set.Names()), first(2, stayedOut)))
	if err != nil {
		return err
	}
	for _, result := range results {
		fmt.Fprintf(table, "  %s/%s\t%s\n", result.Kind.GroupVersion(), result.Kind.Kind, result.State)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err = io.WriteString(out, text.String())
	return err
}

func discover(ctx context.Context, config *rest.Config, cat *catalog.Catalog, names []string) ([]discovery.Result, error) {
	client, err := clientdiscovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var kinds []schema.GroupVersionKind
	for _, name := range names {
		crd, _ := cat.CRD(name)
		served := max(0, slices.IndexFunc(crd.Versions, func(v catalog.Version) bool { return v.Served }))
		kinds = append(kinds, schema.GroupVersionKind{Group: crd.Group, Version: crd.Versions[served].Name, Kind: crd.Names.Kind})
	}
	return discovery.NewChecker(client).Check(ctx, kinds...), nil
}

func kindList(cat *catalog.Catalog, names []string) string {
	var kinds []string
	for _, name := range first(10, names) {
		crd, _ := cat.CRD(name)
		kinds = append(kinds, crd.Names.Kind)
	}
	if more := len(names) - len(kinds); more > 0 {
		kinds = append(kinds, fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(kinds, ", "), "nothing")
}

func first(n int, names []string) []string { return names[:min(n, len(names))] }

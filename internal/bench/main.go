// Command bench runs crdset, kubectl, envtest and Flux in turn on fresh API servers, and prints
// what each took. Run it on Linux, from this folder, with nothing else running:
//
//	KUBEBUILDER_ASSETS=DIR go run . [-catalog PATH] [-select TERMS] [-runs N] [-cases LIST]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/crdset/go-crdset/internal/testing/kubeserver"
)

type settings struct {
	assets, catalog, terms, cases, tools, earlier string
	runs                                          int
}

func main() {
	s := settings{assets: os.Getenv(kubeserver.AssetsVariable)}
	flag.StringVar(&s.catalog, "catalog", "../../examples/quickstart/catalog", "a file, folder or zip of CRDs")
	flag.StringVar(&s.terms, "select", "sql", "the terms whose closure is the small selection")
	flag.StringVar(&s.cases, "cases", "closure,all,slow,late,objects,cost,files", "the cases to run")
	flag.StringVar(&s.tools, "tools", "crdset,kubectl,envtest,flux", "the tools to run")
	flag.StringVar(&s.earlier, "earlier", "", "another build of the crdset command, for the tool \"earlier\"")
	flag.IntVar(&s.runs, "runs", 3, "how often to run each")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, out, log io.Writer) error {
	if s.assets == "" {
		return fmt.Errorf("set %s to a folder with kube-apiserver, etcd and kubectl", kubeserver.AssetsVariable)
	}
	if s.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	planned, err := planMeasurements(strings.Split(s.cases, ","), strings.Split(s.tools, ","))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "crdset-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w, err := prepare(ctx, dir, s)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d CRDs, %d in the closure of %s. Median (least–most) of %d runs.\n", w.inputs[firstRelease].crds, w.inputs[closure].crds, s.terms, s.runs)

	var samples []sample
	// What was measured before a failure took too long to throw away.
	defer func() { printTables(out, samples) }()
	// The tools take turns, so that a slow spell of the machine is not one tool's alone.
	for round := range s.runs {
		for _, m := range planned {
			got, err := m.run(ctx, w)
			if err != nil {
				return err
			}
			for _, one := range got {
				fmt.Fprintf(log, "run %d: %s, %s: %.3f s\n", round+1, one.row, one.tool, one.seconds)
			}
			samples = append(samples, got...)
		}
	}
	return nil
}

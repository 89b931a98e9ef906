package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// runFlags are those of a command that plans or changes something and has a report.
type runFlags struct {
	*clusterFlags
	format *format
	all    *bool
	yes    bool
	// chosen gives, once the flags are parsed, the options that the command's own flags ask for.
	chosen []func() []crdset.Option
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{clusterFlags: addClusterFlags(cmd), format: addFormat(cmd, "text", "json"), all: addAll(cmd)}
	cmd.Flags().IntVar(&f.concurrency, "concurrency", f.concurrency, "at most `N` requests in flight")
	cmd.Flags().Float64Var(&f.rate, "rate-limit", f.rate, "at most `N` requests a second")
	return f
}

// addSwitch adds a boolean flag that turns a library option on.
func (f *runFlags) addSwitch(cmd *cobra.Command, name string, option crdset.Option, usage string) {
	on := cmd.Flags().Bool(name, false, usage)
	f.chosen = append(f.chosen, func() []crdset.Option {
		if *on {
			return []crdset.Option{option}
		}
		return nil
	})
}

// addList adds a flag that repeats, and whose values go to a library option.
func (f *runFlags) addList(cmd *cobra.Command, name string, option func(...string) crdset.Option, usage string) {
	var values []string
	cmd.Flags().Var(nonBlank(&values), name, usage)
	f.chosen = append(f.chosen, func() []crdset.Option { return []crdset.Option{option(values...)} })
}

// run connects, shows the progress of work, and prints its report even if it fails.
func (f *runFlags) run(cmd *cobra.Command, work func(context.Context, *rest.Config, ...crdset.Option) (*crdset.Report, error)) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	progress := newProgress(stderr(cmd))
	planned := showBusy(stderr(cmd), func() string { return "reading the cluster" })
	var asking time.Duration
	opts := append(f.limits(),
		crdset.WithProgress(func(e crdset.Event) {
			planned()
			progress.show(e)
		}),
	)
	if cmd.Flags().Lookup("yes") != nil {
		opts = append(opts, crdset.WithConfirm(func(plan *crdset.Report) bool {
			planned()
			progress.clear()
			defer func(start time.Time) { asking = time.Since(start) }(time.Now())
			if f.yes {
				reportView{Report: plan, all: *f.all}.printFindings(stderr(cmd), crdset.Warning)
			}
			return f.yes || ask(ctx, cmd, plan, *f.all)
		}))
	}
	for _, chosen := range f.chosen {
		opts = append(opts, chosen()...)
	}
	report, err := work(ctx, config, opts...)
	planned()
	progress.clear()
	report.Duration -= asking // a person's time to answer would pass for a slow server
	declined := errors.Is(err, crdset.ErrDeclined)
	if declined {
		err = crdset.ErrDeclined // Ctrl-C at the question is just another no
	}
	switch {
	case err != nil && len(report.CRDs) == 0: // an empty report would read as "nothing to do"
	case f.format.value == "json":
		err = errors.Join(err, printJSON(stdout(cmd), report))
	case !declined: // else the plan has been shown
		dryRun, _ := cmd.Flags().GetBool("dry-run") // false where there is no such flag
		reportView{report, dryRun || cmd.Name() == "plan", *f.all}.print(stdout(cmd), stderr(cmd))
	}
	if err != nil {
		return reportedError{err, report}
	}
	printHints(stderr(cmd), cmd, report, nil)
	return nil
}

// operation is a function of the library that works on a set.
type operation func(context.Context, *rest.Config, *catalog.Set, ...crdset.Option) (*crdset.Report, error)

// operate makes cmd run an operation on its selection.
func operate(cmd *cobra.Command, selection *selectionFlags, op operation) *runFlags {
	flags := addRunFlags(cmd)
	selection.addInUse(cmd, flags.clusterFlags)
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := selection.resolve(cmd, terms)
		if err != nil {
			return err
		}
		return flags.run(cmd, func(ctx context.Context, config *rest.Config, opts ...crdset.Option) (*crdset.Report, error) {
			return op(ctx, config, set, opts...)
		})
	})
	return flags
}

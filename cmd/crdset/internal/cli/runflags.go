package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

// runFlags are those of a command that plans or changes something and has a report.
type runFlags struct {
	*clusterFlags
	format  *format
	all     *bool
	verbose bool
	// isPlan is set if nothing is to be done. The findings are then the result.
	isPlan bool
	// listsHarmless is set if a plan also prints the changes that harm nothing.
	listsHarmless bool
	// yes is nil in a command that never asks.
	yes *bool
	// chosen gives, once the flags are parsed, the options that the command's own flags ask for.
	chosen []func() []crdset.Option
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{clusterFlags: addClusterFlags(cmd), format: addFormat(cmd, "text", "json"), all: addAll(cmd)}
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "print each step, what is waited for, and where the time went")
	cmd.Flags().IntVar(&f.concurrency, "concurrency", f.concurrency, "at most `N` requests in flight")
	cmd.Flags().Float64Var(&f.rate, "rate-limit", f.rate, "at most `N` requests a second")
	return f
}

// addSwitch adds a boolean flag that turns a library option on.
func (f *runFlags) addSwitch(cmd *cobra.Command, name string, option crdset.Option, usage string) {
	on := cmd.Flags().Bool(name, false, usage)
	f.chosen = append(f.chosen, func() []crdset.Option { return optionIf(*on, option) })
}

func (f *runFlags) addDryRun(cmd *cobra.Command, usage string) {
	f.listsHarmless = true
	cmd.Flags().BoolVar(&f.isPlan, "dry-run", false, usage)
	f.chosen = append(f.chosen, func() []crdset.Option { return optionIf(f.isPlan, crdset.WithDryRun()) })
}

func optionIf(on bool, option crdset.Option) []crdset.Option {
	if on {
		return []crdset.Option{option}
	}
	return nil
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
	progress, findings := startProgress(stderr(cmd), f.verbose), newFindingPrinter(*f.all)
	var asking time.Duration
	confirm := func(plan *crdset.Report) bool {
		progress.stop()
		defer progress.resume()
		defer func(start time.Time) { asking = time.Since(start) }(time.Now())
		if !*f.yes {
			printResults(stderr(cmd), plan, true, *f.all)
		}
		findings.print(stderr(cmd), plan, crdset.Warning)
		return *f.yes || ask(ctx, cmd, plan.Count(crdset.Delete))
	}
	opts := slices.Concat(f.limits(), []crdset.Option{crdset.WithProgress(progress.show)}, optionIf(f.yes != nil, crdset.WithConfirm(confirm)))
	for _, chosen := range f.chosen {
		opts = append(opts, chosen()...)
	}
	report, err := work(ctx, config, opts...)
	progress.stop()
	report.Duration -= asking // a person's time to answer would pass for a slow server
	return f.finish(cmd, findings, report, err)
}

// finish prints a run's report, and returns what is left to say of its error.
func (f *runFlags) finish(cmd *cobra.Command, findings findingPrinter, report *crdset.Report, err error) error {
	out, log, shown := stdout(cmd), stderr(cmd), report
	if err != nil && len(report.CRDs) == 0 { // an empty report would read as "nothing to do"
		return err
	}
	if f.format.value == "json" {
		err = errors.Join(err, printJSON(out, report))
	}
	if errors.Is(err, crdset.ErrDeclined) { // the plan has been shown, and Ctrl-C at the question is just another no
		return crdset.ErrDeclined
	}
	if err != nil {
		shown, err = foldErrors(report, err)
	}
	if f.format.value == "json" {
		findings.print(log, shown, crdset.Blocking)
	} else {
		printResults(out, report, f.isPlan, *f.all)
		switch {
		case !f.isPlan:
			findings.print(log, shown, crdset.Warning)
		case f.listsHarmless || *f.all:
			findings.print(out, shown, crdset.Info)
		default:
			findings.print(out, shown, crdset.Warning)
		}
		out.paragraph(0, summary(report, f.isPlan))
		if f.verbose || report.Duration > slowRun && !f.isPlan {
			printTimings(log, report)
		}
	}
	if err == nil {
		printHints(log, cmd, report, nil)
	}
	return err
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

package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdset/go-crdset/crdset"
)

// clusterFlags say which cluster, as kubectl's do.
type clusterFlags struct{ kubeconfig, context string }

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := &clusterFlags{}
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: KUBECONFIG, ~/.kube/config, or the pod's service account)")
	cmd.Flags().StringVar(&f.context, "context", "", "`NAME` of the kubeconfig's context")
	return f
}

func (f *clusterFlags) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, badInput(errors.New("no cluster is configured; give --kubeconfig, or set KUBECONFIG"))
	case err != nil:
		return nil, badInput(fmt.Errorf("reading the kubeconfig: %w", err))
	}
	config.UserAgent = "crdset/" + version()
	return config, nil
}

// runFlags are those of a command that plans or changes something and has a report.
type runFlags struct {
	*clusterFlags
	format      *format
	concurrency int
	rate        float64
	timeout     time.Duration
	switches    []optionSwitch
}

// optionSwitch is a boolean flag that turns a library option on.
type optionSwitch struct {
	on     *bool
	option crdset.Option
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{clusterFlags: addClusterFlags(cmd), format: addFormat(cmd, "text", "json")}
	cmd.Flags().IntVar(&f.concurrency, "concurrency", crdset.DefaultConcurrency, "most requests in flight")
	cmd.Flags().Float64Var(&f.rate, "rate-limit", crdset.DefaultRateLimit, "most requests a second")
	cmd.Flags().DurationVar(&f.timeout, "timeout", crdset.DefaultTimeout, "give up after this long without progress")
	return f
}

func (f *runFlags) addSwitch(cmd *cobra.Command, name string, option crdset.Option, usage string) {
	f.switches = append(f.switches, optionSwitch{cmd.Flags().Bool(name, false, usage), option})
}

// run connects, shows the progress of work, and prints its report even if it fails.
func (f *runFlags) run(cmd *cobra.Command, work func(*rest.Config, ...crdset.Option) (*crdset.Report, error)) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	progress := newProgress(cmd.ErrOrStderr())
	opts := []crdset.Option{
		crdset.WithConcurrency(f.concurrency), crdset.WithRateLimit(f.rate), crdset.WithTimeout(f.timeout), crdset.WithProgress(progress.show),
	}
	for _, s := range f.switches {
		if *s.on {
			opts = append(opts, s.option)
		}
	}
	report, err := work(config, opts...)
	progress.clear()
	if f.format.value == "json" {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	if (err == nil || len(report.CRDs) > 0) && !errors.Is(err, crdset.ErrDeclined) {
		dryRun, _ := cmd.Flags().GetBool("dry-run") // false where there is no such flag
		printReport(cmd, report, dryRun || cmd.Name() == "plan")
	}
	return err
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// errUsage marks a fault in the command line.
var errUsage = errors.New("bad usage")

type flags struct {
	kubeconfig                   string
	crdPattern, crdManagement    string
	pollInterval, gracePeriod    time.Duration
	leaderNamespace              string
	metricsAddress, probeAddress string
}

func parseFlags(args []string, help io.Writer) (flags, error) {
	var f flags
	set := flag.NewFlagSet("operator", flag.ContinueOnError)
	set.SetOutput(help)
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; required outside a pod")
	set.StringVar(&f.crdPattern, "crd-pattern", "", "the CRDs to install with their dependencies, such as 'sql;storage' or '*'")
	set.StringVar(&f.crdManagement, "crd-management", "install", "'install' the CRDs at start-up, or 'none' to leave them to someone else")
	set.DurationVar(&f.pollInterval, "crd-poll-interval", 4*time.Second, "the longest time between two looks at discovery")
	set.DurationVar(&f.gracePeriod, "crd-grace-period", 30*time.Second, "how long a kind must be missing before its controllers stop")
	set.StringVar(&f.leaderNamespace, "leader-election-namespace", "", "elect a leader, with a lease in this `namespace`")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", "0", "where to serve metrics; 0 is nowhere")
	set.StringVar(&f.probeAddress, "health-probe-bind-address", "0", "where to serve /readyz; 0 is nowhere")
	if err := set.Parse(args); err != nil {
		return f, fmt.Errorf("%w: %w", errUsage, err)
	}
	switch {
	case set.NArg() > 0:
		return f, fmt.Errorf("%w: unexpected argument %q; name CRDs with --crd-pattern", errUsage, set.Arg(0))
	case f.crdManagement != "install" && f.crdManagement != "none":
		return f, fmt.Errorf("%w: --crd-management is %q; use install or none", errUsage, f.crdManagement)
	case f.crdManagement == "none" && f.crdPattern != "":
		return f, fmt.Errorf("%w: --crd-pattern does nothing with --crd-management=none; drop one of them", errUsage)
	}
	return f, nil
}

// restConfig ignores KUBECONFIG and the home folder: an example must not write to whichever
// cluster its reader happens to be logged in to.
func (f flags) restConfig() (*rest.Config, error) {
	if f.kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, fmt.Errorf("%w: this is not a pod; pass --kubeconfig", errUsage)
		}
		return config, err
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("%w: --kubeconfig: %w", errUsage, err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%w: --kubeconfig %s: %w", errUsage, f.kubeconfig, err)
	}
	return config, nil
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdset/go-crdset/crdset"
)

// errUsage marks a fault in the command line.
var errUsage = crdset.ErrUsage

type flags struct {
	kubeconfig                     string
	pollInterval, gracePeriod      time.Duration
	leaderNamespace                string
	metricsAddress, probeAddress   string
	webhookAddress, webhookCertDir string
}

// parseFlags adds the operator's own flags to the set, and parses them all.
func parseFlags(set *flag.FlagSet, args []string) (flags, error) {
	var f flags
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; required outside a pod")
	set.DurationVar(&f.pollInterval, "crd-poll-interval", 4*time.Second, "the longest time between two looks at discovery")
	set.DurationVar(&f.gracePeriod, "crd-grace-period", 30*time.Second, "how long a kind must be missing before the gate takes it as gone")
	set.StringVar(&f.leaderNamespace, "leader-election-namespace", "", "elect a leader, with a lease in this `namespace`")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", "0", "where to serve metrics; 0 is nowhere")
	set.StringVar(&f.probeAddress, "health-probe-bind-address", "0", "where to serve /readyz; 0 is nowhere")
	set.StringVar(&f.webhookCertDir, "webhook-cert-dir", "", "serve the conversion webhook, with the tls.crt and tls.key in this `folder`")
	set.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "where to serve the conversion webhook")
	if err := set.Parse(args); err != nil {
		return f, fmt.Errorf("%w: %w", errUsage, err)
	}
	if set.NArg() > 0 {
		return f, fmt.Errorf("%w: unexpected argument %q; name CRDs with --crd-pattern", errUsage, set.Arg(0))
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

// managerOptions has nothing of crdset in it.
func (f flags) managerOptions(log logr.Logger) (ctrl.Options, error) {
	host, portText, splitErr := net.SplitHostPort(f.webhookAddress)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return ctrl.Options{}, fmt.Errorf("%w: --webhook-bind-address is %q; write HOST:PORT or :PORT", errUsage, f.webhookAddress)
	}
	return ctrl.Options{
		Scheme:                  newScheme(),
		Logger:                  log,
		Metrics:                 metricsserver.Options{BindAddress: f.metricsAddress},
		WebhookServer:           webhook.NewServer(webhook.Options{Host: host, Port: int(port), CertDir: f.webhookCertDir}),
		HealthProbeBindAddress:  f.probeAddress,
		LeaderElection:          f.leaderNamespace != "",
		LeaderElectionNamespace: f.leaderNamespace,
		LeaderElectionID:        "example-operator",
		// This is safe because the process ends when the manager does.
		LeaderElectionReleaseOnCancel: true,
	}, nil
}

// Operator is a controller-runtime operator that installs only the CRDs that its user names, and
// runs each controller only while its kinds are served. Its controllers only set a status.
//
//	go run ./examples/operator --kubeconfig FILE --crd-pattern sql
//
// With --crd-management=none it needs no rights on CRDs, and picks up those that someone else
// installs, at any time:
//
//	go run ./cmd/crdset install -c examples/operator/crds storage --kubeconfig FILE
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	err := run(logr.NewContext(ctrl.SetupSignalHandler(), ctrl.Log), os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "operator:", err)
	if errors.Is(err, errUsage) {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(ctx context.Context, args []string) error {
	flags, err := parseFlags(args, os.Stderr)
	if err != nil {
		return err
	}
	set, err := selectCRDs(flags.crdPattern)
	if err != nil {
		return err
	}
	config, err := flags.restConfig()
	if err != nil {
		return err
	}
	mgr, err := newManager(config, flags, logr.FromContextOrDiscard(ctx))
	if err != nil {
		return err
	}
	if flags.crdManagement == "install" {
		// Replicas may do this at the same time; it needs no leader.
		if _, err := crdset.Install(ctx, config, set); err != nil {
			return fmt.Errorf("installing CRDs: %w", err)
		}
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, flags flags, log logr.Logger) (ctrl.Manager, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // as ctrl.GetConfig has it: the server's own fairness does the limiting
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                  newScheme(),
		Logger:                  log,
		Metrics:                 metricsserver.Options{BindAddress: flags.metricsAddress},
		HealthProbeBindAddress:  flags.probeAddress,
		LeaderElection:          flags.leaderNamespace != "",
		LeaderElectionNamespace: flags.leaderNamespace,
		LeaderElectionID:        "example-operator",
	})
	if err != nil {
		return nil, err
	}
	timing := ctrlgate.WithGateOptions(discovery.WithPollInterval(flags.pollInterval), discovery.WithGracePeriod(flags.gracePeriod))
	gate, err := ctrlgate.New(mgr, timing)
	if err != nil {
		return nil, err
	}
	networks := &NetworkReconciler{Client: mgr.GetClient()}
	servers := &ServerReconciler{Client: mgr.GetClient(), Gate: gate}
	buckets := &BucketReconciler{Client: mgr.GetClient()}
	return mgr, errors.Join(
		gate.Add("network", networks.SetupWithManager, &VirtualNetwork{}),
		gate.Add("sql", servers.SetupWithManager, &Server{}, &VirtualNetwork{}),
		gate.Add("storage", buckets.SetupWithManager, &Bucket{}),
		mgr.AddReadyzCheck("crds", gate.Ready),
	)
}

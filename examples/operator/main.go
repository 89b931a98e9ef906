// Operator is a controller-runtime operator that installs only the CRDs that its user names, and
// starts each controller once its kind is served. Its controllers do little more than set a status.
//
//	go run ./examples/operator --kubeconfig FILE --crd-pattern sql
//
// That selection has no Bucket. The CRD comes on demand, with the first Server that has spec.backups.
//
// With --crd-selections it also installs what CRDSelection objects ask of the catalog
// "example-operator", while it runs.
//
// A Queue has two versions. To use v1, give the conversion webhook a certificate with
// --webhook-cert-dir and its CA with --crd-ca-file, and say where the API server finds it in the
// overrides of a --crd-selection-file.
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
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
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
	set := flag.NewFlagSet("operator", flag.ContinueOnError)
	var crds ctrlinstall.Options
	crds.BindFlags(set)
	flags, err := parseFlags(set, args)
	if err != nil {
		return err
	}
	options, err := flags.managerOptions(logr.FromContextOrDiscard(ctx))
	if err != nil {
		return err
	}
	config, err := flags.restConfig()
	if err != nil {
		return err
	}
	config.QPS = -1 // as ctrl.GetConfig has it: the server's own fairness does the limiting

	mgr, err := ctrl.NewManager(config, ctrlgate.Prepare(options))
	if err != nil {
		return err
	}
	gate, err := ctrlgate.New(mgr, ctrlgate.WithGateOptions(discovery.WithPollInterval(flags.pollInterval), discovery.WithGracePeriod(flags.gracePeriod)))
	if err != nil {
		return err
	}
	cat, err := catalog.Load(crdFiles)
	if err != nil {
		return err
	}
	if err := ctrlinstall.Add(mgr, gate, cat, crds); err != nil {
		return err
	}
	if err := addControllers(mgr, gate); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("controllers", gate.Healthy); err != nil {
		return err
	}
	if flags.webhookCertDir != "" {
		if err := addConversionWebhook(mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

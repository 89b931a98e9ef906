package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/kindref"
)

func newWait() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "wait GROUP/VERSION/KIND...",
		Short:             "Wait until kinds are served; needs no catalog and no rights",
		Example:           "  crdset wait sql.example.com/v1/Server cert-manager.io/v1/Certificate --timeout 5m",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cluster := addClusterFlags(cmd)
	timeout := cmd.Flags().Duration("timeout", crdset.DefaultTimeout, "give up after this long")
	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return badInput(fmt.Errorf("--timeout is %s; give a time above zero, such as 30s", *timeout))
		}
		kinds := make([]schema.GroupVersionKind, len(args))
		for i, arg := range args {
			var err error
			if kinds[i], err = kindref.Parse(arg); err != nil {
				return badInput(err)
			}
		}
		config, err := cluster.config()
		if err != nil {
			return err
		}
		config.QPS = -1 // the wait paces itself
		client, err := clientdiscovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if err := discovery.NewChecker(client).Wait(ctx, kinds...); err != nil {
			return err
		}
		for _, kind := range kinds {
			printf(cmd.OutOrStdout(), "%s is served\n", kindref.Format(kind))
		}
		return nil
	})
	return cmd
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

func newWait() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "wait GROUP/VERSION/KIND...",
		Short:             "Wait until kinds are served; needs no catalog and no rights",
		Example:           "  crdset wait sql.example.com/v1/Server cert-manager.io/v1/Certificate --timeout 5m",
		Args:              takes(1, math.MaxInt, "the kinds to wait for, such as cert-manager.io/v1/Certificate"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cluster := addClusterFlags(cmd)
	cmd.Flags().Lookup("timeout").Usage = "give up after this `DURATION`"
	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		kinds := make([]schema.GroupVersionKind, len(args))
		for i, arg := range args {
			kind, err := kindref.Parse(arg)
			if err != nil {
				return badInput(err)
			}
			kinds[i] = kind
		}
		config, err := cluster.config()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		if err := waitFor(ctx, stderr(cmd), config, cluster.timeout, kinds); err != nil {
			return err
		}
		for _, kind := range kinds {
			printf(stdout(cmd), "%s is served\n", kindref.Format(kind))
		}
		return nil
	})
	return cmd
}

func waitFor(ctx context.Context, log *output, config *rest.Config, timeout time.Duration, kinds []schema.GroupVersionKind) error {
	limits := kubeapi.DefaultLimits()
	limits.Timeout = timeout
	client, err := kubeapi.New(config, limits)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	checker := discovery.NewChecker(client.Discovery)
	// Waiting mends neither a wrong address nor wrong credentials, so the first look fails as
	// soon as another command would.
	first := checker.Check(ctx, kinds...)
	if err := first[0].Err; apierrors.IsUnauthorized(err) || errors.As(err, new(*url.Error)) {
		return fmt.Errorf("asking the API server at %s: %w", config.Host, err)
	}
	if !slices.ContainsFunc(first, func(r discovery.Result) bool { return r.State != discovery.Present }) {
		return nil
	}
	for _, result := range first {
		if result.State != discovery.Present {
			log.message(0, "waiting", result.String())
		}
	}
	return checker.Wait(ctx, kinds...)
}

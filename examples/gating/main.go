// Gating shows a client-go program that runs with or without its CRD, on an API server inside this process.
//
// backups.go is the part to copy: discovery.Tolerate below a shared informer factory. The rest plays
// the cluster's administrator. It needs no cluster and never reads a kubeconfig.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/localcluster"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gating:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	cluster, err := localcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	client, err := clientdiscovery.NewDiscoveryClientForConfig(cluster.Config)
	if err != nil {
		return err
	}
	objects, err := dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}

	admin := administrator{objects, discovery.NewChecker(client)}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	reports := make(chan string, 8)
	tolerant, wait, err := followBackups(ctx, cluster.Config, func(line string) { reports <- line })
	if err != nil {
		return err
	}
	defer func() { cancel(); wait() }()

	fmt.Fprintln(out, "# With no CRD, the informer has synced")
	if err := tryAbsent(ctx, tolerant.Resource(backups).Namespace("default"), out); err != nil {
		return err
	}
	step := func(title string, err error) error {
		if err != nil {
			return err
		}
		select {
		case line := <-reports:
			fmt.Fprintf(out, "\n# %s\n%s\n", title, line)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, name := range []string{"monday", "tuesday"} {
		if err := step("Installing the CRD and a backup", admin.install(ctx, backup, name)); err != nil {
			return err
		}
		if err := step("Deleting the CRD", admin.remove(ctx, backup)); err != nil {
			return err
		}
	}
	return nil
}

func tryAbsent(ctx context.Context, objects dynamic.ResourceInterface, out io.Writer) error {
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "list:", len(list.Items), "backups")
	_, err = objects.Get(ctx, "monday", metav1.GetOptions{})
	fmt.Fprintln(out, "get:", err)
	_, err = objects.Create(ctx, &unstructured.Unstructured{}, metav1.CreateOptions{})
	if !meta.IsNoMatchError(err) {
		return errors.Join(errors.New("the create was not refused for its absent kind"), err)
	}
	fmt.Fprintln(out, "create:", errors.Unwrap(err)) // without the URL
	return nil
}

// Gating shows start-up gating with plain client-go, on an API server inside this process.
//
// It refuses to start without a mandatory kind, and runs an informer only while an optional
// kind is served. workers.go and workers_test.go are the parts to copy; the rest plays the
// cluster's administrator. It needs no cluster and never reads a kubeconfig.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	story := &story{out: out, admin: administrator{objects, discovery.NewChecker(client)}, reports: make(chan string, 8)}
	report := func(line string) { story.reports <- line }

	fmt.Fprintln(out, "# Starting with no CRDs")
	_, err = newGate(ctx, client, objects, report)
	if !errors.As(err, new(*discovery.NotServedError)) {
		return errors.Join(errors.New("the start was not refused for its missing kind"), err)
	}
	fmt.Fprintln(out, err)

	fmt.Fprintln(out, "\n# Starting with the Database CRD")
	if err := story.admin.install(ctx, database, "orders"); err != nil {
		return err
	}
	// The default grace period is 30 seconds, which is long for a demonstration.
	if story.gate, err = newGate(ctx, client, objects, report, discovery.WithGracePeriod(time.Second)); err != nil {
		return err
	}
	running.Go(func() { _ = story.gate.Run(ctx) }) // only a second Run fails
	return story.tell(ctx)
}

// story changes the cluster under a running gate, and prints what the gate does.
type story struct {
	out     io.Writer
	admin   administrator
	gate    *discovery.Gate
	reports chan string
}

func (s *story) tell(ctx context.Context) error {
	if err := s.showReport(ctx); err != nil {
		return err
	}
	for _, name := range []string{"monday", "tuesday"} {
		fmt.Fprintln(s.out, "\n# Installing the Backup CRD")
		if err := s.admin.install(ctx, backup, name); err != nil {
			return err
		}
		if err := s.showReport(ctx); err != nil {
			return err
		}

		fmt.Fprintln(s.out, "\n# Deleting the Backup CRD")
		if err := s.admin.remove(ctx, backup); err != nil {
			return err
		}
		err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			return s.gate.Statuses()[0].Phase == discovery.Waiting, nil // sorted by name: backups
		})
		if err != nil {
			return err
		}
		s.showStatuses()
	}
	return nil
}

func (s *story) showReport(ctx context.Context) error {
	select {
	case line := <-s.reports:
		fmt.Fprintln(s.out, line)
		s.showStatuses()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *story) showStatuses() {
	for _, status := range s.gate.Statuses() {
		fmt.Fprintln(s.out, status)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// clusterCost measures what some CRDs cost a server once the garbage collector watches them. That
// makes the server build each kind's handler and cache, as on any real cluster.
type clusterCost struct {
	row, tool string
	input     inputName
	flags     []string
}

func clusterCosts() []measurement {
	newest := []string{"--versions", "newest"}
	return []measurement{
		clusterCost{"with the collector: all", "kubectl", firstRelease, nil},
		clusterCost{"with the collector: all, newest versions", crdsetTool, firstRelease, newest},
		clusterCost{"with the collector: the closure", crdsetTool, closure, nil},
		clusterCost{"with the collector: the closure, newest versions", crdsetTool, closure, newest},
	}
}

func (c clusterCost) run(ctx context.Context, w *workspace) ([]sample, error) {
	s, err := startServer(ctx, w, 0, nil)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	// The first collector has the server build what it needs for the built-in kinds.
	_, heapBefore, err := s.withCollector(ctx, w, input{})
	before, idleErr := s.whenIdle(ctx)
	if err := errors.Join(err, idleErr); err != nil {
		return nil, err
	}
	process, err := w.launch(ctx, append(w.command(c.tool, s.kubeconfig, w.inputs[c.input]), c.flags...)...)
	if err == nil {
		_, err = s.whenIdle(ctx)
	}
	if err != nil {
		return nil, err
	}
	after, heap, err := s.withCollector(ctx, w, w.inputs[c.input])
	one := process.sample(c.row, c.tool)
	one.serverCPU, one.serverHeap = (after.cpu - before.cpu).Seconds(), float64(heap-heapBefore)/1e6
	return []sample{one}, err
}

var (
	collectorSynced = regexp.MustCompile(`(?i)proceeding to collect garbage`)
	openWatch       = regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*group="([^"]*)",resource="([^"]*)",.*verb="WATCH".*\} [1-9]`)
	liveHeap        = regexp.MustCompile(`# HeapAlloc = (\d+)`)
)

// withCollector runs a garbage collector until the server is idle, and returns the server's usage
// and live heap at that moment. It fails unless the collector then watches each of the input's CRDs.
func (s *server) withCollector(ctx context.Context, w *workspace, in input) (used usage, heap int64, err error) {
	log, err := os.CreateTemp(w.dir, "collector-")
	if err != nil {
		return used, 0, err
	}
	defer log.Close()
	collector := exec.CommandContext(ctx, filepath.Join(w.assets, "kube-controller-manager"), "--kubeconfig", s.kubeconfig,
		"--controllers", "garbage-collector-controller", "--secure-port", "0", "--leader-elect=false", "--kube-api-qps", "500", "--kube-api-burst", "500")
	collector.Stderr = log
	if err := collector.Start(); err != nil {
		return used, 0, err
	}
	defer func() {
		_ = collector.Process.Kill()
		_ = collector.Wait() // it was killed
	}()
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 10*time.Minute, false, func(context.Context) (bool, error) {
		text, err := os.ReadFile(log.Name())
		return collectorSynced.Match(text), err
	})
	if err == nil {
		used, err = s.whenIdle(ctx)
	}
	if err != nil {
		return used, 0, fmt.Errorf("waiting for the garbage collector: %w", err)
	}
	// What lies in a sync.Pool outlives one collection.
	for range 2 {
		profile, err := s.client.RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Param("debug", "1").DoRaw(ctx)
		match := liveHeap.FindSubmatch(profile)
		if match == nil {
			return used, 0, errors.Join(err, errors.New("the server's heap profile has no HeapAlloc"))
		}
		if heap, err = strconv.ParseInt(string(match[1]), 10, 64); err != nil {
			return used, 0, err
		}
	}
	return used, heap, s.checkWatched(ctx, in)
}

func (s *server) checkWatched(ctx context.Context, in input) error {
	metrics, err := s.client.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return err
	}
	watched := map[string]bool{}
	for _, match := range openWatch.FindAllStringSubmatch(string(metrics), -1) {
		if slices.ContainsFunc(in.kinds, func(kind schema.GroupVersionKind) bool { return kind.Group == match[1] }) {
			watched[match[2]+"."+match[1]] = true
		}
	}
	if len(watched) != in.crds {
		return fmt.Errorf("the garbage collector watches %d of %d CRDs", len(watched), in.crds)
	}
	return nil
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const ours = "crdset"

// The rows of the tables that other rows are compared with.
const (
	rowClosure = "the closure"
	rowAll     = "all"
	rowLate    = "all, established 5 s late"
)

// trial is one tool's turn on a fresh server.
type trial struct {
	row, tool string
	// again, if set, is the row of a second install on the same server.
	again       string
	closure     bool
	roundTrip   time.Duration
	serverFlags []string
	toolFlags   []string
	neighbour   bool
}

// sample is what one install took. Sizes are in MB.
type sample struct {
	row, tool                  string
	seconds                    float64
	requests, writes, received float64
	clientCPU, clientMemory    float64
	serverCPU, serverMemory    float64
	neighbourMilliseconds      float64
}

func planTrials(cases, tools []string) (trials []trial, err error) {
	for _, tool := range tools {
		if !slices.Contains([]string{ours, "kubectl", "envtest", "flux"}, tool) {
			return nil, fmt.Errorf("there is no tool %q; use crdset, kubectl, envtest or flux", tool)
		}
	}
	forEachTool := func(t trial) {
		for _, t.tool = range tools {
			trials = append(trials, t)
		}
	}
	for _, name := range cases {
		switch name {
		case "closure":
			forEachTool(trial{row: rowClosure, closure: true})
		case "all":
			forEachTool(trial{row: rowAll, again: "all again"})
		case "slow":
			forEachTool(trial{row: "all, at 50 ms round trip", roundTrip: 50 * time.Millisecond})
		case "late":
			trials = append(trials, trial{row: rowLate, tool: ours, serverFlags: []string{"--apiserver-count=3"}})
		case "limits":
			for _, rate := range []string{"10", "25", "100"} {
				trials = append(trials, trial{row: "all, --rate-limit " + rate, tool: ours, toolFlags: []string{"--rate-limit", rate}, neighbour: true})
			}
		default:
			return nil, fmt.Errorf("there is no case %q; use closure, all, slow, late or limits", name)
		}
	}
	return trials, nil
}

func (t trial) run(ctx context.Context, w *workspace) ([]sample, error) {
	s, err := startServer(ctx, w, t.roundTrip, t.serverFlags)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	first, err := t.install(ctx, w, s)
	if err != nil || t.again == "" {
		return []sample{first}, err
	}
	t.row = t.again
	second, err := t.install(ctx, w, s)
	return []sample{first, second}, err
}

// install times a whole process, from its start until it has ended and discovery serves every
// kind. The server's share is counted until it is idle again.
func (t trial) install(ctx context.Context, w *workspace, s *server) (sample, error) {
	in := w.all
	if t.closure {
		in = w.closure
	}
	before, err := s.whenIdle(ctx)
	if err != nil {
		return sample{}, err
	}
	stopNeighbour := func() (time.Duration, error) { return 0, nil }
	if t.neighbour {
		stopNeighbour = startNeighbour(ctx, s.client)
	}
	var process struct {
		Start, End time.Time
		CPU        time.Duration
		PeakKiB    int64
	}
	out, err := output(ctx, slices.Concat([]string{w.path("launch")}, w.command(t.tool, s.kubeconfig, in), t.toolFlags)...)
	latency, neighbourErr := stopNeighbour()
	if err != nil {
		return sample{}, err
	}
	if neighbourErr != nil {
		return sample{}, neighbourErr
	}
	if err := json.Unmarshal(out, &process); err != nil {
		return sample{}, err
	}
	served, err := s.whenServed(ctx, in.kinds, process.End)
	if err != nil {
		return sample{}, err
	}
	after, err := s.whenIdle(ctx)
	return sample{
		row: t.row, tool: t.tool, seconds: served.Sub(process.Start).Seconds(),
		requests: float64(after.requests - before.requests), writes: float64(after.writes - before.writes),
		received:  float64(after.sentBytes-before.sentBytes) / 1e6,
		clientCPU: process.CPU.Seconds(), clientMemory: float64(process.PeakKiB<<10) / 1e6,
		serverCPU: (after.cpu - before.cpu).Seconds(), serverMemory: float64(after.residentBytes-before.residentBytes) / 1e6,
		neighbourMilliseconds: latency.Seconds() * 1000,
	}, err
}

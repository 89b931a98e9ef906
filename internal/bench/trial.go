package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	crdsetTool = "crdset"
	// earlierTool is another build of crdset, to compare this one with.
	earlierTool = "earlier"
)

// The rows of the tables that other rows are compared with.
const (
	rowClosure = "the closure"
	rowAll     = "all"
	rowLate    = "all, established 5 s late"
)

// trial is one tool's turn on a fresh server.
type trial struct {
	tool        string
	installs    []install
	roundTrip   time.Duration
	serverFlags []string
}

// install is one run of a tool, on the server as the trial's earlier installs left it.
type install struct {
	row       string
	input     inputName
	neighbour bool
}

// sample is what one process took. Sizes are in MB.
type sample struct {
	row, tool                  string
	seconds                    float64
	requests, writes, received float64
	clientCPU, clientMemory    float64
	serverCPU, serverMemory    float64
	serverHeap                 float64
	neighbourMilliseconds      float64
}

// A measurement gives one sample for each row that it covers.
type measurement interface {
	run(ctx context.Context, w *workspace) ([]sample, error)
}

func planMeasurements(cases, tools []string) (planned []measurement, err error) {
	for _, tool := range tools {
		if !slices.Contains([]string{crdsetTool, earlierTool, "kubectl", "envtest", "flux"}, tool) {
			return nil, fmt.Errorf("there is no tool %q; use crdset, earlier, kubectl, envtest or flux", tool)
		}
	}
	forEachTool := func(t trial) {
		for _, t.tool = range tools {
			planned = append(planned, t)
		}
	}
	for _, name := range cases {
		switch name {
		case "closure":
			forEachTool(trial{installs: []install{{row: rowClosure, input: closure}}})
		case "all":
			for _, tool := range tools {
				planned = append(planned, trial{tool: tool, installs: releases(tool)})
			}
		case "slow":
			forEachTool(trial{installs: []install{{row: "all, at 50 ms round trip", input: firstRelease}}, roundTrip: 50 * time.Millisecond})
		case "late":
			planned = append(planned, trial{
				tool: crdsetTool, installs: []install{{row: rowLate, input: firstRelease, neighbour: true}}, serverFlags: []string{"--apiserver-count=3"},
			})
		case "objects":
			planned = append(planned, manyObjects{count: 250, entries: 3000}, manyObjects{count: 20000, entries: 10})
		case "cost":
			planned = append(planned, clusterCosts()...)
		case "files":
			planned = append(planned, largeFiles()...)
		default:
			return nil, fmt.Errorf("there is no case %q; use closure, all, slow, late, objects, cost or files", name)
		}
	}
	return planned, nil
}

func releases(tool string) []install {
	installs := []install{
		{row: rowAll, input: firstRelease, neighbour: true},
		{row: "all again", input: firstRelease},
		{row: "a release that changes ten", input: tenChanged},
		{row: "a release that changes all", input: allChanged, neighbour: true},
	}
	if tool == crdsetTool { // a peer reads no pack
		installs = append(installs, install{row: "a release that changes all, packed without --previous", input: allChangedAgain, neighbour: true})
	}
	return installs
}

func (t trial) run(ctx context.Context, w *workspace) (samples []sample, err error) {
	s, err := startServer(ctx, w, t.roundTrip, t.serverFlags)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	for _, step := range t.installs {
		one, err := step.run(ctx, w, s, t.tool)
		if err != nil {
			return nil, fmt.Errorf("%s, %s: %w", step.row, t.tool, err)
		}
		samples = append(samples, one)
	}
	return samples, nil
}

// run times a whole process, from its start until it has ended and discovery serves every
// kind. The server's share is counted until it is idle again.
func (i install) run(ctx context.Context, w *workspace, s *server, tool string) (sample, error) {
	in := w.inputs[i.input]
	before, err := s.whenIdle(ctx)
	if err != nil {
		return sample{}, err
	}
	stopNeighbour := func() (time.Duration, error) { return 0, nil }
	if i.neighbour {
		stopNeighbour = startNeighbour(ctx, s.client)
	}
	process, err := w.launch(ctx, w.command(tool, s.kubeconfig, in)...)
	var served time.Time
	if err == nil {
		served, err = s.whenServed(ctx, in.kinds, process.End)
	}
	latency, neighbourErr := stopNeighbour()
	if err := errors.Join(err, neighbourErr); err != nil {
		return sample{}, err
	}
	after, err := s.whenIdle(ctx)
	one := process.sample(i.row, tool)
	one.seconds = served.Sub(process.Start).Seconds()
	one.requests, one.writes = float64(after.requests-before.requests), float64(after.writes-before.writes)
	one.received = float64(after.sentBytes-before.sentBytes) / 1e6
	one.serverCPU, one.serverMemory = (after.cpu - before.cpu).Seconds(), float64(after.residentBytes-before.residentBytes)/1e6
	one.neighbourMilliseconds = latency.Seconds() * 1000
	return one, err
}

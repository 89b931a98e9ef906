package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
)

// startNeighbour plays another client, which reads a namespace every 20 ms. It does not wait for
// one answer before it asks again, since that would hide a stall. The function that it returns
// stops it and gives the 99th percentile of its latency.
func startNeighbour(ctx context.Context, client *discovery.DiscoveryClient) func() (time.Duration, error) {
	var (
		all       sync.WaitGroup
		mu        sync.Mutex
		latencies []time.Duration
		failure   error
	)
	ask := func() {
		start := time.Now()
		err := client.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error()
		latency := time.Since(start)
		mu.Lock()
		defer mu.Unlock()
		latencies, failure = append(latencies, latency), errors.Join(failure, err)
	}
	stop := make(chan struct{})
	all.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ; {
			all.Go(ask)
			select {
			case <-ticks:
			case <-stop:
				return
			}
		}
	})
	return func() (time.Duration, error) {
		close(stop)
		all.Wait()
		slices.Sort(latencies)
		return latencies[len(latencies)*99/100], failure
	}
}

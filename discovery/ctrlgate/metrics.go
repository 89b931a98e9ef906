package ctrlgate

import (
	"errors"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/crdset/go-crdset/discovery"
)

// collector reads the statuses of the running gates at each scrape. A process has one, because
// the registry is global and managers are not.
type collector struct {
	phase, missing, starts, failures *prometheus.Desc
	absentWrites                     *prometheus.CounterVec

	mu    sync.Mutex
	gates map[*Gate]bool
}

func registeredCollector() (*collector, error) {
	name := []string{"name"}
	c := &collector{
		phase:    prometheus.NewDesc("crdset_gate_phase", "1 for the phase that a gated controller is in, 0 for the others.", []string{"name", "phase"}, nil),
		missing:  prometheus.NewDesc("crdset_gate_missing_kinds", "Kinds of a gated controller that the last check did not find served.", name, nil),
		starts:   prometheus.NewDesc("crdset_gate_starts_total", "Times that a gated controller was set up.", name, nil),
		failures: prometheus.NewDesc("crdset_gate_failures_total", "Times that a gated controller or its set-up failed.", name, nil),
		absentWrites: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "crdset_absent_writes_total", Help: "Creates and applies that failed because the cluster lacks their kind.",
		}, []string{"group", "kind"}),
		gates: map[*Gate]bool{},
	}
	err := metrics.Registry.Register(c)
	if err == nil {
		return c, nil
	}
	var taken prometheus.AlreadyRegisteredError
	if errors.As(err, &taken) {
		if existing, ok := taken.ExistingCollector.(*collector); ok {
			return existing, nil
		}
	}
	return nil, fmt.Errorf("registering the crdset metrics: %w", err)
}

func (c *collector) add(gate *Gate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gates[gate] = true
}

func (c *collector) remove(gate *Gate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.gates, gate)
}

func (c *collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{c.phase, c.missing, c.starts, c.failures} {
		descriptions <- description
	}
	c.absentWrites.Describe(descriptions)
}

// Collect adds up statuses of one name from several managers: a repeated series would fail
// the whole scrape.
func (c *collector) Collect(samples chan<- prometheus.Metric) {
	c.absentWrites.Collect(samples)
	send := func(description *prometheus.Desc, kind prometheus.ValueType, value int, labels ...string) {
		sample, err := prometheus.NewConstMetric(description, kind, float64(value), labels...)
		if err != nil {
			sample = prometheus.NewInvalidMetric(description, err)
		}
		samples <- sample
	}
	for name, statuses := range c.byName() {
		var missing, starts, failures int
		phases := map[discovery.Phase]int{}
		for _, status := range statuses {
			phases[status.Phase]++
			missing += len(status.Missing)
			starts += status.Starts
			failures += status.Failures
		}
		for phase := discovery.Waiting; phase <= discovery.Stopping; phase++ { // a controller is never Done
			send(c.phase, prometheus.GaugeValue, phases[phase], name, phase.String())
		}
		send(c.missing, prometheus.GaugeValue, missing, name)
		send(c.starts, prometheus.CounterValue, starts, name)
		send(c.failures, prometheus.CounterValue, failures, name)
	}
}

func (c *collector) byName() map[string][]discovery.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	statuses := map[string][]discovery.Status{}
	for gate := range c.gates {
		for _, status := range gate.Statuses() {
			statuses[status.Name] = append(statuses[status.Name], status)
		}
	}
	return statuses
}

package ctrlgate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// resetQueueDepth sets workqueue_depth to zero for the controllers among runnables that have
// returned. A queue that is shut down never subtracts the items that it drops, and the next
// start's queue counts on from there.
func resetQueueDepth(runnables []manager.Runnable) {
	for _, runnable := range runnables {
		name, queue, ok := stoppedQueue(runnable)
		if !ok {
			continue
		}
		// A controller that failed returns before its queue has stopped taking items.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		pollUntil(ctx, queue.ShuttingDown)
		cancel()
		if gauges := queueDepthGauges(); gauges != nil {
			zeroSeries(gauges, name)
		}
	}
}

// queueDepthGauges returns controller-runtime's metric, which it does not export: a registry
// hands over its collector to whoever registers an equal one. A test pins the description.
func queueDepthGauges() *prometheus.GaugeVec {
	twin := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Subsystem: metrics.WorkQueueSubsystem, Name: metrics.DepthKey, Help: "Current depth of workqueue by workqueue and priority",
	}, []string{"name", "controller", "priority"})
	err := metrics.Registry.Register(twin)
	if err == nil {
		metrics.Registry.Unregister(twin)
	}
	var taken prometheus.AlreadyRegisteredError
	errors.As(err, &taken)
	gauges, _ := taken.ExistingCollector.(*prometheus.GaugeVec)
	return gauges
}

func zeroSeries(gauges *prometheus.GaugeVec, name string) {
	series := make(chan prometheus.Metric)
	go func() {
		defer close(series)
		gauges.Collect(series)
	}()
	isNamed := func(label *dto.LabelPair) bool { return label.GetName() == "name" && label.GetValue() == name }
	for each := range series {
		var sample dto.Metric
		if gauge, ok := each.(prometheus.Gauge); ok && each.Write(&sample) == nil && slices.ContainsFunc(sample.GetLabel(), isNamed) {
			gauge.Set(0)
		}
	}
}

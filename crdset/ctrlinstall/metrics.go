package ctrlinstall

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// catalogMetrics is one catalog's series in controller-runtime's registry.
type catalogMetrics struct {
	catalog     string
	crds        *prometheus.GaugeVec
	lastSuccess prometheus.Gauge
}

func newCatalogMetrics(catalog string) (*catalogMetrics, error) {
	crds, crdsErr := registerGauge("crdset_install_crds", "CRDs of the catalog, by state.", "catalog", "state")
	lastSuccess, successErr := registerGauge("crdset_install_last_success_timestamp_seconds",
		"When every selection was last seen valid, and every selected CRD ready.", "catalog")
	if err := errors.Join(crdsErr, successErr); err != nil {
		return nil, err
	}
	return &catalogMetrics{catalog: catalog, crds: crds, lastSuccess: lastSuccess.WithLabelValues(catalog)}, nil
}

// registerGauge shares a gauge that is already there, because the registry is global and managers are not.
func registerGauge(name, help string, labels ...string) (*prometheus.GaugeVec, error) {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	err := metrics.Registry.Register(gauge)
	if err == nil {
		return gauge, nil
	}
	var taken prometheus.AlreadyRegisteredError
	errors.As(err, &taken)
	if existing, ok := taken.ExistingCollector.(*prometheus.GaugeVec); ok {
		return existing, nil
	}
	return nil, fmt.Errorf("registering the metric %s: %w", name, err)
}

func (m *catalogMetrics) recordStates(counts map[state]int) {
	for _, s := range allStates {
		m.crds.WithLabelValues(m.catalog, string(s)).Set(float64(counts[s]))
	}
}

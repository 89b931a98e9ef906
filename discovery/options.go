package discovery

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// GateOption configures a [Gate].
type GateOption func(*gateConfig)

type gateConfig struct {
	poll, grace time.Duration
	noCRDWatch  bool
	start       <-chan struct{}
	fields      map[schema.GroupVersionKind][]string
}

// WithPollInterval sets the longest time between two checks. The default is 4 seconds.
func WithPollInterval(interval time.Duration) GateOption {
	return func(c *gateConfig) { c.poll = interval }
}

// WithGracePeriod sets how long a kind that was served must be Absent, with no other answer in
// between, before the gate takes it as gone. The default, 30 seconds, rides out API servers
// that disagree. With zero the first Absent counts.
func WithGracePeriod(period time.Duration) GateOption {
	return func(c *gateConfig) { c.grace = period }
}

// WithoutCRDWatch makes the gate rely on polling alone. The gate copes with a forbidden watch
// by itself; this only keeps the refusals, one every five minutes, out of the audit log.
func WithoutCRDWatch() GateOption {
	return func(c *gateConfig) { c.noCRDWatch = true }
}

// WithStartSignal holds every function in [Standby] until start is closed, as on a replica that
// is not yet the leader. The gate checks, answers and reports readiness in the meantime.
func WithStartSignal(start <-chan struct{}) GateOption {
	return func(c *gateConfig) { c.start = start }
}

func newGateConfig(opts []GateOption) (gateConfig, error) {
	config := gateConfig{poll: apis.DefaultInterval, grace: 30 * time.Second, fields: map[schema.GroupVersionKind][]string{}}
	for _, opt := range opts {
		opt(&config)
	}
	if config.poll <= 0 {
		return config, fmt.Errorf("the poll interval is %v: it must be positive", config.poll)
	}
	if config.grace < 0 {
		return config, fmt.Errorf("the grace period is %v: it must be zero or more", config.grace)
	}
	return config, nil
}

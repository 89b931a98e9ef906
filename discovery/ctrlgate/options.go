package ctrlgate

import (
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/crdset/go-crdset/discovery"
)

// Option configures a [Gate].
type Option func(*settings)

type settings struct {
	gate  []discovery.GateOption
	cache *cache.Options
}

// WithGateOptions passes options, such as the grace period, to the underlying [discovery.Gate].
// The start signal is always the manager's election.
func WithGateOptions(opts ...discovery.GateOption) Option {
	return func(s *settings) { s.gate = append(s.gate, opts...) }
}

// WithCacheOptions tells the gate the options that the manager's cache was made with. Pass it
// if they limit the cache to namespaces or by a field selector, as the operator's role does.
//
// Before it makes an informer, the gate tries that informer's list and watch, and a manager
// does not reveal their scope. Without this option, a cache with DefaultNamespaces still works,
// but a forbidden kind takes a minute to be reported, and meanwhile holds up the start of
// controllers that are not gated. Any other cache is taken to cover the whole cluster.
func WithCacheOptions(options cache.Options) Option {
	return func(s *settings) { s.cache = &options }
}

package ctrlgate

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/discovery"
)

// Option configures a [Gate].
type Option func(*settings)

type settings struct {
	gate   []discovery.GateOption
	fields []wantedFields
}

type wantedFields struct {
	object client.Object
	paths  []string
}

func newSettings(opts []Option) settings {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// WithFields keeps the controllers of the object's kind from starting while its schema lacks one of
// the fields, such as "spec.network", and [Gate.Served] is then false. Under a controller that runs
// already, a write that sets such a field fails. Reads still work. See [discovery.WithFields].
func WithFields(object client.Object, paths ...string) Option {
	return func(s *settings) { s.fields = append(s.fields, wantedFields{object, paths}) }
}

// WithGateOptions passes options, such as the poll interval, to the underlying [discovery.Gate].
// A start signal is an error: the manager's election decides.
func WithGateOptions(opts ...discovery.GateOption) Option {
	return func(s *settings) { s.gate = append(s.gate, opts...) }
}

package crdset

import "time"

// WithShortPauses keeps tests of retries and migrations quick.
func WithShortPauses() Option {
	return func(o *options) { o.limits.MaxBackoff, o.settle = 40*time.Millisecond, 200*time.Millisecond }
}

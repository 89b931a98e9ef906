package run

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// Call is one of package crdset's functions, or a set of them.
type Call uint

// The calls that heed different options. Other stands for those that only heed limits and progress.
const (
	Install Call = 1 << iota // Plan too
	Verify
	Migrate
	Prune // Remove too
	Check
	Other
)

// Options are what the caller chose. No phase changes them.
type Options struct {
	Limits               kubeapi.Limits
	Progress             func(report.Event)
	Confirm              func(*report.Report) bool
	Consent              Consent
	DryRun, ServerDryRun bool
	Partial              bool
	SelectedOnly         bool
	Installation         string
	RequiredKinds        []schema.GroupVersionKind

	narrow []narrowOption
}

// narrowOption is an option that was given, and that only some calls heed.
type narrowOption struct {
	name  string
	calls Call
}

// OnlyFor records that the option of that name was given, and which calls heed it.
func (o *Options) OnlyFor(name string, calls Call) {
	o.narrow = append(o.narrow, narrowOption{name, calls})
}

// Collect applies the options of a call. One that the call does not heed is an error.
func Collect[Option ~func(*Options)](call Call, opts []Option) (Options, error) {
	o := Options{Limits: kubeapi.DefaultLimits()}
	for _, opt := range opts {
		opt(&o)
	}
	if l := o.Limits; l.Concurrency < 1 || !(l.PerSecond > 0) || l.Timeout <= 0 {
		return o, fmt.Errorf("%w: concurrency (%d), rate limit (%g) and timeout (%s) must all be above zero", report.ErrUsage, l.Concurrency, l.PerSecond, l.Timeout)
	}
	for _, given := range o.narrow {
		if given.calls&call == 0 {
			return o, fmt.Errorf("%w: %s has no bearing on this call; leave it out", report.ErrUsage, given.name)
		}
	}
	return o, o.Consent.checkOwners()
}

// Validate returns an error if no call could take the options.
func Validate[Option ~func(*Options)](opts []Option) error {
	_, err := Collect(^Call(0), opts)
	return err
}

// Heeded returns those of the options that a call heeds.
func Heeded[Option ~func(*Options)](call Call, opts []Option) []Option {
	return slices.DeleteFunc(slices.Clone(opts), func(opt Option) bool {
		var o Options
		opt(&o)
		return slices.ContainsFunc(o.narrow, func(given narrowOption) bool { return given.calls&call == 0 })
	})
}

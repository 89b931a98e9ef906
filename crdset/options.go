package crdset

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/crdset/internal/run"
)

// An Option changes how a function of this package works. Every function takes the limits and
// [WithProgress]. Any other option says which functions heed it, and is an [ErrUsage] to the rest.
// What [Install] heeds, [Plan] does too.
type Option func(*run.Options)

func only(name string, calls run.Call, set func(*run.Options)) Option {
	return func(o *run.Options) {
		o.OnlyFor(name, calls)
		set(o)
	}
}

// onlyWith is for an option that does nothing if its list is empty.
func onlyWith[T any](list []T, name string, calls run.Call, set func(*run.Options)) Option {
	if len(list) == 0 {
		return func(*run.Options) {}
	}
	return only(name, calls, set)
}

const (
	installs = run.Install | run.Verify
	rewrites = installs | run.Migrate
)

// WithConcurrency sets the upper bound on requests in flight. Below it, their number follows the
// server's latency. The default is 16.
func WithConcurrency(requests int) Option {
	return func(o *run.Options) { o.Limits.Concurrency = requests }
}

// WithRateLimit limits the requests in a second, retries included. A tenth of a second's worth
// may go at once. The default is 100.
func WithRateLimit(perSecond float64) Option {
	return func(o *run.Options) { o.Limits.PerSecond = perSecond }
}

// WithTimeout sets how long a run goes on without progress: retrying a failing server, or
// waiting for a CRD to be ready or gone. The default is 2 minutes. To bound a whole run, give
// its context a deadline.
func WithTimeout(timeout time.Duration) Option {
	return func(o *run.Options) { o.Limits.Timeout = timeout }
}

// WithProgress has f called for each event, one call at a time. The run waits for it.
func WithProgress(f func(Event)) Option { return func(o *run.Options) { o.Progress = f } }

// WithDryRun has [Install], [Migrate], [Remove] and [Prune] stop after planning: the report says
// what would be done, and nothing is changed.
func WithDryRun() Option {
	return only("WithDryRun", run.Install|run.Migrate|run.Prune, func(o *run.Options) { o.DryRun = true })
}

// WithServerDryRun is [WithDryRun] for [Install], and also puts each write to the server's
// validation and admission. That takes the rights to write.
func WithServerDryRun() Option {
	return only("WithServerDryRun", run.Install, func(o *run.Options) { o.DryRun, o.ServerDryRun = true, true })
}

// WithConfirm has [Remove] and [Prune] show their plan to f before they delete. If it returns
// false, nothing is deleted and the error is [ErrDeclined].
func WithConfirm(f func(plan *Report) bool) Option {
	return only("WithConfirm", run.Prune, func(o *run.Options) { o.Confirm = f })
}

// WithPartialInstall has [Install] write all that is not blocked, even if a selected CRD is. What
// requires a blocked CRD is not written, and a CRD that is fenced or being deleted is not waited
// for. There is still an error, and each [Result] says whether its CRD is Ready. [Verify] judges the same run.
func WithPartialInstall() Option {
	return only("WithPartialInstall", installs, func(o *run.Options) { o.Partial = true })
}

// WithSelectedOnly has [Install], [Verify] and [Migrate] pass over the CRDs that the catalog
// installed earlier, and that are not in the set.
func WithSelectedOnly() Option {
	return only("WithSelectedOnly", rewrites, func(o *run.Options) { o.SelectedOnly = true })
}

// WithRequiredKinds names versions that the caller of [Install] or [Verify] is about to use. A CRD
// is blocked if the catalog does not serve one of them, and a selection of the newest versions
// keeps them. Kinds that the catalog does not have are ignored.
func WithRequiredKinds(kinds ...schema.GroupVersionKind) Option {
	return onlyWith(kinds, "WithRequiredKinds", installs, func(o *run.Options) { o.RequiredKinds = append(o.RequiredKinds, kinds...) })
}

// WithInstallation says that the caller is a long-running installation of the catalog, with an id
// that stays the same, such as its service account. [Install] and [Verify] then leave alone a CRD
// that another installation of the same release wrote with other overrides, and take an owner to
// adopt from that has no CRD for no mistake. [Prune] takes an empty set.
func WithInstallation(id string) Option {
	return only("WithInstallation", rewrites|run.Prune, func(o *run.Options) { o.Installation = id })
}

// WithAdopt has [Install] take over the CRDs that someone else installed, once that owner can no
// longer delete them. [Verify] judges the same run, and [Migrate] covers those CRDs too.
func WithAdopt() Option {
	return only("WithAdopt", rewrites, func(o *run.Options) { o.Consent.Adopt = true })
}

// WithAdoptFor is [WithAdopt], limited to the CRDs that the terms name. The limit also holds
// beside WithAdopt and [WithAdoptFrom]. With no terms it does nothing.
func WithAdoptFor(terms ...string) Option {
	return onlyWith(terms, "WithAdoptFor", rewrites, func(o *run.Options) {
		o.Consent.Adopt, o.Consent.AdoptCRDs = true, append(o.Consent.AdoptCRDs, terms...)
	})
}

// WithAdoptFrom is [WithAdopt], limited to the CRDs that one of these owners installed. The limit
// also holds beside WithAdopt and [WithAdoptFor]. With no owners it does nothing. If an owner has none
// of the CRDs while others have some, the run is refused. An owner is one of:
//
//	kubectl
//	helm            helm:NAMESPACE/RELEASE
//	flux            flux:NAMESPACE/NAME
//	argocd          argocd:APPLICATION
//	catalog:NAME    another crdset catalog
//	manager:NAME    a field manager, or the value of the label app.kubernetes.io/managed-by
func WithAdoptFrom(owners ...string) Option {
	return onlyWith(owners, "WithAdoptFrom", rewrites, func(o *run.Options) {
		o.Consent.Adopt, o.Consent.AdoptOwners = true, append(o.Consent.AdoptOwners, owners...)
	})
}

// WithAllowDowngrade has [Install] overwrite, and [Remove] and [Prune] delete, CRDs that a newer
// version of the catalog installed. [Verify] and [Check] judge the same step.
func WithAllowDowngrade() Option {
	return only("WithAllowDowngrade", installs|run.Prune|run.Check, func(o *run.Options) { o.Consent.Downgrade = true })
}

// WithAllowDataLoss has [Install] and [Migrate] go ahead with a change that harms live objects, or
// whose objects cannot be read. [Verify] and [Check] judge the same run. Nothing lets a CRD that has
// objects be deleted.
func WithAllowDataLoss() Option {
	return only("WithAllowDataLoss", rewrites|run.Check, func(o *run.Options) { o.Consent.DataLoss = true })
}

// WithAllowDataLossFor is [WithAllowDataLoss], limited to the CRDs that the terms name. The limit
// also holds beside WithAllowDataLoss. With no terms it does nothing.
func WithAllowDataLossFor(terms ...string) Option {
	return onlyWith(terms, "WithAllowDataLossFor", rewrites|run.Check, func(o *run.Options) {
		o.Consent.DataLoss, o.Consent.DataLossCRDs = true, append(o.Consent.DataLossCRDs, terms...)
	})
}

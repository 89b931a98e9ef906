// Package crdset installs a [catalog.Set] on a cluster, upgrades it and removes it. Two rules hold:
//
//   - Objects decide. A write or a delete goes ahead only if the live objects are shown to survive
//     it. If that cannot be shown, for want of a right or of a webhook, the CRD is blocked.
//   - Ready is proven. [Install] and [Verify] return nil only if the API servers store objects as
//     the catalog defines them, whoever wrote the CRD.
//
// A run is not atomic: nothing is rolled back, and a second run finishes what a first one left.
// Several replicas, of several versions, may run [Install] at once. They need no lock, and the
// newest catalog version stands.
//
// No function changes the config that it is given, or uses its rate limit: see [WithRateLimit]. Those
// that return a [Report] never return a nil one.
package crdset

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/install"
	"github.com/crdset/go-crdset/crdset/internal/migrate"
	"github.com/crdset/go-crdset/crdset/internal/remove"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// Install creates and upgrades the set's CRDs, and returns once they are ready. It also upgrades
// what the catalog installed earlier. It never deletes.
//
// If a selected CRD, or one that it requires, is blocked, nothing is written and the error wraps
// [ErrBlocked]; but see [WithPartialInstall]. A conversion webhook that does not answer yet is only
// a finding, since the caller may be about to serve it.
func Install(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), run.Install, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		if r.Options.DryRun {
			return install.Plan(ctx, r, set)
		}
		return install.Install(ctx, r, set)
	})
}

// Plan reports what [Install] would do, and changes nothing. If Install would refuse, the error wraps [ErrBlocked].
func Plan(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return Install(ctx, config, set, append([]Option{WithDryRun()}, opts...)...)
}

// Verify returns nil if [Install] would have nothing to do, every CRD is ready, and its objects
// convert. Otherwise the error wraps [ErrDrift], unless a request failed. It changes nothing. Of a
// CRD that it may not read, it asks OpenAPI whether the catalog's fields are there.
func Verify(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), run.Verify, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		return install.Verify(ctx, r, set)
	})
}

// Check asks whether a catalog's CRDs would harm the cluster's objects, whoever installed the live
// ones and whatever tool would replace them. If so, or if their marks show a step back to an older
// release, the error wraps [ErrBlocked]. It needs only read rights, and no name or version.
func Check(ctx context.Context, config *rest.Config, cat *catalog.Catalog, opts ...Option) (*Report, error) {
	return reported(ctx, config, cat, run.Check, opts, install.Check)
}

// Migrate frees objects of old API versions, so that a later catalog may drop those. It stores
// every object in its CRD's storage version, moves its managedFields there, and only then trims
// status.storedVersions. It also mends the owner references that name a version which this catalog
// no longer serves. It covers the CRDs that this catalog installed, in the set or not.
//
// It is safe beside other writers, and can be interrupted and run again. An object that is refused,
// or that a mutating webhook would change, is left as it is and named in a finding. A CRD that is
// blocked or fails holds no other back.
func Migrate(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), run.Migrate, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		return migrate.Migrate(ctx, r, set)
	})
}

// Remove deletes the CRDs that the terms name, dependents first, and none of their
// dependencies. A CRD that the catalog no longer has is named in full.
//
// It refuses a CRD that is not this catalog's, that has objects or cannot be shown to have none, or
// that a remaining CRD requires. It then deletes the others, and the error wraps [ErrBlocked]. An
// object that is created meanwhile is either refused by the server, or keeps its CRD. That takes
// the rights to patch the CRD and to watch its objects.
func Remove(ctx context.Context, config *rest.Config, cat *catalog.Catalog, terms []string, opts ...Option) (*Report, error) {
	return reported(ctx, config, cat, run.Prune, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		return remove.Remove(ctx, r, terms)
	})
}

// Prune deletes this catalog's CRDs that are not in the set, orphans included, under the rules of
// [Remove]. It also keeps a kind that an admission policy takes parameters from and, unless the
// catalog is tolerant, one that someone else's bound role names for watch. It refuses an empty set,
// which is likelier a mistake than a wish to remove all.
func Prune(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), run.Prune, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		return remove.Prune(ctx, r, set)
	})
}

func catalogOf(set *catalog.Set) *catalog.Catalog {
	if set == nil {
		return nil
	}
	return set.Catalog()
}

var errNoCatalog = fmt.Errorf("%w: the set or catalog must not be nil", ErrUsage)

// start checks a call, and makes no request. The catalog may be nil.
func start(ctx context.Context, config *rest.Config, cat *catalog.Catalog, call run.Call, opts []Option) (*run.Run, error) {
	if config == nil {
		return nil, fmt.Errorf("%w: the config must not be nil", ErrUsage)
	}
	options, err := run.Collect(call, opts)
	if err != nil {
		return nil, err
	}
	return run.New(ctx, config, cat, options)
}

// reported runs work on a catalog, and returns a report whatever happens.
func reported(ctx context.Context, config *rest.Config, cat *catalog.Catalog, call run.Call, opts []Option, work func(context.Context, *run.Run) (*Report, error)) (*Report, error) {
	if cat == nil {
		return &Report{}, errNoCatalog
	}
	if cat.Name() == "" && call&(run.Check|run.Other) == 0 {
		return &Report{}, report.Wrapping(fmt.Errorf("%w: the catalog has no name to own its CRDs by; set `name` in catalog.yaml", ErrUsage), CodeNoCatalogName)
	}
	r, err := start(ctx, config, cat, call, opts)
	if err != nil {
		return &Report{}, err
	}
	defer r.API.Close()
	whole, err := work(r.About(ctx, ""), r)
	// A cause given to the context must not hide that it was cancelled.
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return whole, err
}

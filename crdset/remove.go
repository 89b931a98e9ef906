package crdset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// The codes with which [Remove] and [Prune] keep a CRD, besides [CodeExternal] and [CodeNewer].
const (
	// CodeHasObjects means that the CRD has objects. Delete them first.
	CodeHasObjects Code = "has-objects"
	// CodeStillNeeded means that a CRD that stays requires it, or that another catalog or
	// implementation may rely on it. The message says which.
	CodeStillNeeded Code = "still-needed"
)

// Remove deletes the CRDs that the terms name, dependents first, and none of their
// dependencies. A CRD that the catalog no longer has is named in full.
//
// It refuses a CRD that is not this catalog's, that has objects or cannot be shown to have
// none, that a remaining CRD requires, or that was adopted from a catalog which still has CRDs on
// the cluster. It then deletes the others, and the error wraps [ErrBlocked]. The report is never nil.
//
// A CRD is deleted only if it is empty. Remove first fences it, so that the server refuses new
// objects, waits for the creates that are under way, and looks again. That takes a second or
// more, the right to patch the CRD, and the right to watch its objects. Without those rights it
// goes ahead, and a warning says what it could not guarantee. If the process dies, the next
// [Install], Remove or [Prune] lifts the fence.
func Remove(ctx context.Context, config *rest.Config, cat *catalog.Catalog, names []string, opts ...Option) (*Report, error) {
	return reported(ctx, config, cat, opts, func(r *run) error {
		named, unmatched, err := matchForRemoval(cat, names)
		if err != nil {
			return err
		}
		live, err := r.inventory(ctx, fromStorage, append(cat.Graph().Dependents(named...), named...))
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(unmatched)) {
			if live.crds[name] == nil && live.forbidden[name] == nil {
				return unmatched[name]
			}
		}
		return (&remover{run: r, live: live}).remove(ctx, named)
	})
}

// Prune deletes this catalog's CRDs that are not in the set, orphans included, under the rules
// of [Remove]. It refuses an empty set, which is likelier a mistake than a wish to remove all.
// If someone else installed CRDs that it would otherwise delete, a warning with [CodeExternal] says so.
func Prune(ctx context.Context, config *rest.Config, set *catalog.Set, opts ...Option) (*Report, error) {
	return reported(ctx, config, catalogOf(set), opts, func(r *run) error {
		if len(set.Names()) == 0 {
			return &blockedError{reason: "the selection is empty, so every CRD would go; name what stays, or remove the CRDs that '*' names"}
		}
		live, err := r.inventory(ctx, fromStorage, r.catalog.Names())
		if err != nil {
			return err
		}
		if !live.listed {
			r.warnf("not allowed to list CRDs, so orphans are unknown, as are %d of the catalog's CRDs that cannot be read", len(live.forbidden))
		}
		var unselected []string
		for name, crd := range live.crds {
			if r.owns(crd) && !set.Has(name) {
				unselected = append(unselected, name)
			}
		}
		remover := &remover{run: r, live: live}
		remover.warnOfUnadopted(set)
		return remover.remove(ctx, unselected)
	})
}

// matchForRemoval also returns the terms that mean nothing to the catalog but could name an orphan.
func matchForRemoval(cat *catalog.Catalog, texts []string) (names []string, unmatched map[string]error, err error) {
	unmatched = map[string]error{}
	for _, term := range terms.Split(strings.Join(texts, ";")) {
		matched, err := cat.Match(term)
		name := strings.ToLower(term)
		var bad *catalog.TermError
		isTermError := errors.As(err, &bad)
		if isTermError && !bad.Ambiguous && len(validation.IsDNS1123Subdomain(name)) == 0 {
			matched, unmatched[name] = []string{name}, err
		} else if err != nil {
			return nil, nil, err
		}
		names = append(names, matched...)
	}
	if len(names) == 0 {
		return nil, nil, fmt.Errorf("%w: name the CRDs to remove", ErrUsage)
	}
	return names, unmatched, nil
}

// remover is a run of Remove or Prune.
type remover struct {
	*run
	live *inventory
	// byName has the CRDs that were named for removal.
	byName map[string]*entry
}

func (r *remover) remove(ctx context.Context, names []string) error {
	if !r.options.dryRun {
		r.liftFences(ctx, r.live)
	}
	if err := r.plan(ctx, names); err != nil {
		return err
	}
	doomed := r.doomed()
	if len(doomed) == 0 {
		return r.allBlocked()
	}
	r.warnOfUnknownDependents(doomed)
	r.warnOfMissingEdges()
	r.warnOfWatchers(ctx, doomed)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if r.options.dryRun {
		return r.allBlocked()
	}
	if confirm := r.options.confirm; confirm != nil && !confirm(r.report()) {
		return ErrDeclined
	}
	r.deleteAll(ctx, doomed)
	return errors.Join(r.outcome(ctx), r.allBlocked())
}

// doomed returns, sorted, the CRDs that the plan deletes.
func (r *remover) doomed() (names []string) {
	for _, e := range r.entries {
		if e.Action == Delete {
			names = append(names, e.Name)
		}
	}
	return names
}

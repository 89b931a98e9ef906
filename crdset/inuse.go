package crdset

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// InUse returns, sorted, the catalog's CRDs that have objects on the cluster, whoever installed
// them. As a selection, they keep what is used and what that needs.
//
// The error wraps [ErrBlocked] if a kind cannot be read, or if the catalog's edges are not known,
// so that nothing tells what the kinds in use need.
func InUse(ctx context.Context, config *rest.Config, cat *catalog.Catalog, opts ...Option) (names []string, err error) {
	_, err = reported(ctx, config, cat, run.Other, opts, func(ctx context.Context, r *run.Run) (*Report, error) {
		if !cat.EdgesKnown() && len(cat.Names()) > 1 {
			return nil, report.Wrapping(fmt.Errorf("%w: the catalog's edges are not known, so a kind with no objects may still be needed; "+
				"name the kinds to keep, or declare the edges or `tolerant: true` in catalog.yaml", ErrBlocked), catalog.RuleNoEdges)
		}
		live, err := r.Inventory(ctx, nil)
		if err != nil {
			return nil, err
		}
		present := slices.DeleteFunc(cat.Names(), func(name string) bool { return !live.Has(name) })
		results, err := run.Map(ctx, r, present, func(ctx context.Context, name string) (Result, error) {
			var object string
			crd, err := r.API.CRD(ctx, name)
			if crd != nil && crd.DeletionTimestamp == nil { // selecting one that is being deleted would bring it back
				object, err = r.AnyObject(r.API.Briefly(ctx), crd)
			}
			if err != nil {
				return report.Block(Result{Name: name}, err, "whether it is in use is unknown: %v", err), nil
			}
			return Result{Name: name, Selected: object != ""}, nil
		})
		for _, result := range results {
			if result.Selected {
				names = append(names, result.Name)
			}
		}
		return nil, cmp.Or(err, report.Errors(results))
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

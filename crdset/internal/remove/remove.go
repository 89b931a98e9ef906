// Package remove deletes CRDs that are empty, and that nothing needs.
package remove

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// remover is what the deletions of one run share.
type remover struct {
	run    *run.Run
	live   run.Inventory
	fencer fence.Fencer
	// byName is true if a person named the CRDs. What may still use one is then only a warning.
	byName bool
}

// Remove deletes the CRDs that the terms name.
func Remove(ctx context.Context, r *run.Run, texts []string) (*report.Report, error) {
	names, unmatched, err := match(r.Catalog, texts)
	if err != nil {
		return r.Report(nil, nil), err
	}
	live, err := r.Inventory(ctx, append(r.Catalog.Graph().Dependents(names...), names...))
	if err != nil {
		return r.Report(nil, nil), err
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		if live.CRDs[name] == nil && live.Forbidden[name] == nil {
			return r.Report(nil, nil), unmatched[name]
		}
	}
	return remover{run: r, live: live, byName: true}.remove(ctx, names, nil)
}

// match also returns the terms that mean nothing to the catalog but could name an orphan.
func match(cat *catalog.Catalog, texts []string) (names []string, unmatched map[string]error, err error) {
	unmatched = map[string]error{}
	for _, term := range terms.Split(strings.Join(texts, ";")) {
		matched, err := cat.Match(term)
		name := strings.ToLower(term)
		var bad *catalog.TermError
		if errors.As(err, &bad) && !bad.Ambiguous && len(validation.IsDNS1123Subdomain(name)) == 0 {
			matched, unmatched[name] = []string{name}, err
		} else if err != nil {
			return nil, nil, err
		}
		names = append(names, matched...)
	}
	if len(names) == 0 {
		return nil, nil, fmt.Errorf("%w: name the CRDs to remove", report.ErrUsage)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), unmatched, nil
}

// Prune deletes the catalog's CRDs that are not in the set.
func Prune(ctx context.Context, r *run.Run, set *catalog.Set) (*report.Report, error) {
	// An operator's set is empty once its last selection object has gone.
	if len(set.Names()) == 0 && r.Options.Installation == "" {
		return r.Report(nil, nil), fmt.Errorf("%w: the selection is empty, so every CRD would go; name what stays, or remove the CRDs that '*' names", report.ErrBlocked)
	}
	live, err := r.Inventory(ctx, nil)
	if err != nil {
		return r.Report(nil, nil), err
	}
	var unselected, owners []string
	for _, name := range slices.DeleteFunc(live.Names(), set.Has) {
		if _, known := r.Catalog.CRD(name); r.Owns(live.CRDs[name]) {
			unselected = append(unselected, name)
		} else if known {
			owners = append(owners, ownership.Of(live.CRDs[name]).Name)
		}
	}
	var findings []catalog.Finding
	if unread := slices.DeleteFunc(live.Unread(), set.Has); len(unread) > 0 {
		findings = append(findings, report.Warningf("not allowed to read %s, so they stay", report.SomeOf(unread)))
	}
	if len(owners) > 0 {
		findings = append(findings, report.Findingf(catalog.Warning, report.CodeExternal,
			"%d of the catalog's CRDs outside the selection are not adopted yet, and stay: they were installed by %s; adopt them in an install that selects them, and then prune",
			len(owners), report.SomeOf(slices.Compact(slices.Sorted(slices.Values(owners))))))
	}
	return remover{run: r, live: live}.remove(ctx, unselected, findings)
}

func (r remover) remove(ctx context.Context, names []string, findings []catalog.Finding) (*report.Report, error) {
	r.fencer = fence.Fencer{Run: r.run, Servers: await.NewServers(r.run)}
	if !r.run.Options.DryRun {
		live, lifted, err := r.fencer.LiftExpired(ctx, r.live)
		if r.live, findings = live, append(findings, lifted...); err != nil {
			return r.run.Report(nil, findings), err
		}
	}
	results, general, err := r.plan(ctx, names)
	if findings = append(findings, general...); err != nil {
		return r.run.Report(nil, findings), err
	}
	plan := r.run.Report(results, findings)
	switch confirm := r.run.Options.Confirm; {
	case plan.Count(report.Delete) == 0 || r.run.Options.DryRun:
		return plan, report.Errors(results)
	case confirm != nil && !confirm(plan):
		return plan, report.ErrDeclined
	}
	results = r.deleteAll(ctx, results)
	return r.run.Report(results, findings), run.Outcome(ctx, results)
}

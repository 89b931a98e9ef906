// Package run has what every call on a cluster shares: its options, its connection, its reading of
// the live CRDs, and ways to work on many of them. It holds no results.
package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// Run is one call on a cluster. It is safe for concurrent use.
type Run struct {
	// Catalog is nil only in a status of the whole cluster.
	Catalog  *catalog.Catalog
	Options  Options
	API      *kubeapi.Client
	Checker  *discovery.Checker
	Progress *report.Progress

	started  time.Time
	mu       sync.Mutex
	accounts map[string]*kubeapi.Account
}

// New starts a run, and makes no request. The caller closes its API.
func New(ctx context.Context, config *rest.Config, cat *catalog.Catalog, o Options) (*Run, error) {
	var err error
	if o.Consent, err = o.Consent.resolved(cat); err != nil {
		return nil, err
	}
	api, err := kubeapi.New(config, o.Limits)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	return &Run{
		Catalog: cat, Options: o, API: api, Checker: discovery.NewChecker(api.Discovery),
		Progress: &report.Progress{Callback: o.Progress, Log: logr.FromContextOrDiscard(ctx)},
		started:  time.Now(), accounts: map[string]*kubeapi.Account{},
	}, nil
}

// About returns a context whose requests count towards a CRD's timings or, for "", the run's.
func (r *Run) About(ctx context.Context, name string) context.Context {
	return kubeapi.WithAccount(ctx, r.Account(name))
}

// Account returns the account of the requests about a CRD.
func (r *Run) Account(name string) *kubeapi.Account {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.accounts[name] == nil {
		r.accounts[name] = &kubeapi.Account{OnRetry: func(err error) { r.Progress.Note(report.EventRetry, name, err.Error()) }}
	}
	return r.accounts[name]
}

// Owns reports whether the run's catalog installed a CRD.
func (r *Run) Owns(crd *metav1.ObjectMeta) bool {
	return r.Catalog.Name() != "" && ownership.IsOwnedBy(crd, r.Catalog.Name())
}

// Fail returns a result that has failed. A cancelled run is not the CRD's failure: it stays as far as it got.
func (r *Run) Fail(ctx context.Context, result report.Result, err error) report.Result {
	if ctx.Err() == nil {
		result.Status, result.Err = report.Failed, err
		r.Progress.Advance(report.EventFailed, result.Name, err.Error())
	} else if r.Account(result.Name).Totals().Unsure && result.Status == report.Pending {
		result = report.With(result, report.Warningf("interrupted during a write, which may have landed"))
	}
	return result
}

// Skip returns a result that was passed over.
func (r *Run) Skip(result report.Result, reason string) report.Result {
	result.Status = report.Skipped
	r.Progress.Advance(report.EventSkipped, result.Name, reason)
	return report.With(result, report.Warningf("skipped: %s", reason))
}

// Interrupted returns an error if the run was cancelled before these results were final.
func Interrupted(ctx context.Context, results []report.Result) error {
	unfinished := func(r report.Result) bool { return r.Status == report.Pending || r.Status == report.Written }
	if ctx.Err() == nil || !slices.ContainsFunc(results, unfinished) {
		return nil
	}
	return fmt.Errorf("stopped early, and a second run will finish: %w", context.Cause(ctx))
}

// Outcome is the error of a run in which every block and every failure counts.
func Outcome(ctx context.Context, results []report.Result) error {
	return errors.Join(Interrupted(ctx, results), report.Errors(results))
}

// Report puts results, and findings about the whole run, beside what the run has measured.
func (r *Run) Report(results []report.Result, findings []catalog.Finding) *report.Report {
	whole := &report.Report{
		CRDs: slices.Clone(results), Findings: slices.Clone(findings),
		ServerThrottled: r.API.Rejections(), Concurrency: r.API.Concurrency(), Duration: time.Since(r.started),
	}
	if whole.ServerThrottled > 0 {
		whole.Findings = append(whole.Findings, report.Warningf(
			"the server throttled %d requests (429), which were retried; a lower concurrency or rate limit would spare it", whole.ServerThrottled))
	}
	order := []catalog.Severity{catalog.Blocking, catalog.Warning, catalog.Info}
	for i := range whole.CRDs {
		result := &whole.CRDs[i]
		totals := r.Account(result.Name).Totals()
		result.Timings.Throttled, result.Timings.Server, result.Timings.Backoff = totals.Throttled, totals.Server, totals.Backoff
		result.Findings = slices.Clone(result.Findings)
		for _, warning := range totals.Warnings {
			result.Findings = append(result.Findings, report.Warningf("the server warns: %s", warning))
		}
		slices.SortStableFunc(result.Findings, func(a, b catalog.Finding) int {
			return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
		})
	}
	slices.SortFunc(whole.CRDs, func(a, b report.Result) int { return strings.Compare(a.Name, b.Name) })
	return whole
}

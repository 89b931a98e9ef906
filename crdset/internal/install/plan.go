package install

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/fence"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/crd/collision"
	"github.com/crdset/go-crdset/internal/crd/kindref"
)

// plan is what a run means to do. The functions of this file make no request.
type plan struct {
	steps []step
	// orphans are the CRDs that the catalog installed and no longer has.
	orphans  []report.Result
	findings []catalog.Finding
	// unmatched is set if consent was given to adopt from an owner that has none of the CRDs.
	unmatched error
}

// step is the plan for one CRD.
type step struct {
	report.Result
	examined
	// waitsFor says what has to end before the CRD can be planned for good.
	waitsFor obstacle
}

type obstacle string

const (
	deletion    obstacle = "deletion"
	othersFence obstacle = "fence"
)

func (s step) toWrite() bool {
	return s.Status == report.Pending && s.waitsFor == "" && (s.Action == report.Create || s.Action == report.Update || s.decided.Write.CA != nil)
}

// gone reports whether a CRD that was only kept has been deleted.
func (s step) gone() bool { return s.keptOnly && s.decided.Action == report.Create }

func newPlan(o run.Options, m mode, snap snapshot, found evidence) plan {
	p := plan{findings: slices.Clone(found.findings), orphans: orphansOf(snap)}
	for _, x := range found.crds {
		p.steps = append(p.steps, planOne(snap, x, m == installing && !o.Partial, m == installing))
	}
	p.checkNames(snap, found.resources, m == previewing)
	p.checkBundles(snap)
	p.blockDependents(snap, o.Partial)
	if !snap.live.Listed {
		p.findings = append(p.findings, report.Findingf(catalog.Info, "", "not allowed to list CRDs, so those of the catalog's API groups were read by name"))
	}
	// An operator gives the same consent at every start, on every cluster.
	if o.Installation == "" {
		p.unmatched = p.checkOwners(o.Consent.AdoptOwners)
	}
	return p
}

func planOne(snap snapshot, x examined, mayWait, mayWrite bool) step {
	d := x.decided
	s := step{examined: x, Result: report.Result{Name: x.name, Selected: x.selected, Owner: d.Owner, Action: d.Action, Status: report.Pending, Reason: d.Reason}}
	switch {
	case s.gone():
		s.Result = report.Planned(s.Result, report.Unchanged, report.Skipped, "deleted meanwhile, and no longer selected")
		return s
	case x.keptOnly:
		s.Reason += "; no longer selected, and kept"
	case !x.selected:
		s.Reason += "; required by a CRD that is kept"
	}
	s.Result = report.Because(report.With(s.Result, d.Findings...), x.cause)
	for _, kind := range x.needs {
		if result := snap.served[kind]; result.State != discovery.Present {
			s.Result = report.Block(s.Result, result.Err, "it needs %s: %s; install that first", kindref.Format(kind), result.Reason)
		}
	}
	if s.Action == report.Create && snap.set.Excludes(x.name) {
		s.Result = report.Block(s.Result, nil, "it is excluded, though a CRD that was installed earlier requires it; drop the exclusion, or remove that CRD")
	}
	var in obstacle
	if x.live != nil && x.live.DeletionTimestamp != nil {
		in = deletion
	} else if fence.Has(x.live) {
		in = othersFence
	}
	switch {
	case in != "" && mayWait && s.Action != report.Blocked:
		s.waitsFor = in
	case in == othersFence:
		s.Result = report.With(s.Result, fence.Finding())
		fallthrough
	case in == deletion: // its finalizers may be waiting for a controller that needs the rest of this run
		if mayWrite {
			s.Status = report.Skipped
		}
	}
	return s
}

// checkNames blocks what the server would accept, and then never serve. With advise, it also tells
// which of kubectl's short names the plan would spoil.
func (p *plan) checkNames(snap snapshot, served map[string]run.Resource, advise bool) {
	var names []string
	index := map[string]int{}
	for i, s := range p.steps {
		if s.writes() {
			names, index[s.name] = append(names, s.name), i
		}
	}
	claims := run.Claims(served, snap.set.Catalog(), names)
	add := func(name string, severity catalog.Severity, code catalog.Code, message string) bool {
		i, written := index[name]
		if written {
			p.steps[i].Result = report.With(p.steps[i].Result, catalog.Finding{Severity: severity, Code: code, Path: "spec.names", Message: message})
		}
		return written
	}
	for _, c := range collision.WithinGroups(claims) {
		for _, name := range c.FullNames {
			add(name, catalog.Blocking, catalog.RuleNameCollision, c.Refusal())
		}
	}
	if !advise {
		return
	}
	for _, c := range collision.AcrossGroups(claims) {
		for _, name := range c.FullNames {
			if add(name, catalog.Warning, catalog.RuleAmbiguousName, c.Ambiguity()) {
				break // one finding is enough for each collision
			}
		}
	}
}

// checkBundles judges Gateway API's CRDs as a whole, so that a run does not leave a mix of them.
func (p *plan) checkBundles(snap snapshot) {
	written := map[string]int{}
	for i, s := range p.steps {
		if s.toWrite() && s.want.Bundle().Version != "" {
			written[s.name] = i
		}
	}
	if len(written) == 0 {
		return
	}
	staying := map[string][]decision.BundleMember{}
	for _, name := range snap.live.Names() {
		bundle := decision.BundleOf(snap.live.CRDs[name].Annotations)
		// In a later round, the snapshot does not have what the earlier ones wrote.
		if _, replaced := written[name]; bundle.Version != "" && !replaced && !snap.reread {
			staying[run.GroupOf(name)] = append(staying[run.GroupOf(name)], decision.BundleMember{Name: name, Bundle: bundle})
		}
	}
	for name, i := range written {
		s := &p.steps[i]
		s.Result = report.With(s.Result, decision.JudgeMix(s.want.Bundle(), s.Action == report.Create, staying[run.GroupOf(name)])...)
	}
}

// blockDependents passes a block on, unless that block ends the run anyway.
func (p *plan) blockDependents(snap snapshot, partial bool) {
	blockedBy := map[string]string{}
	for _, s := range p.steps {
		if s.Action == report.Blocked && (!s.required || partial || snap.reread) {
			for _, name := range snap.scope.Dependents(s.name) {
				blockedBy[name] = cmp.Or(blockedBy[name], s.name)
			}
		}
	}
	for i, s := range p.steps {
		if blocked := blockedBy[s.name]; blocked != "" && s.toWrite() && s.decided.Write.CA == nil {
			p.steps[i].Result = report.Block(s.Result, nil, "it requires %s, which is blocked", blocked)
		}
	}
}

// checkOwners refuses an owner to adopt from that has none of the CRDs, while others have some.
// After an adoption the same call is no mistake, and nor is it where nothing is left to adopt.
func (p *plan) checkOwners(ids []string) error {
	var left []string
	for _, s := range p.steps {
		if s.live != nil && ownership.WasAdopted(s.live) {
			return nil
		}
		if s.decided.Action == report.External && s.Owner != "" {
			left = append(left, s.Owner)
		}
	}
	for _, id := range ids {
		if len(left) > 0 && !slices.ContainsFunc(p.steps, func(s step) bool { return s.live != nil && ownership.Of(s.live).Is(id) }) {
			owners := strings.Join(slices.Compact(slices.Sorted(slices.Values(left))), `", "`)
			return fmt.Errorf(`%w: none of the CRDs was installed by %q, so nothing is adopted from it; name one of "%s"`, report.ErrBlocked, id, owners)
		}
	}
	return nil
}

func orphansOf(snap snapshot) (orphans []report.Result) {
	cat := snap.set.Catalog()
	names := cat.Names()
	for name, crd := range snap.live.CRDs {
		if !ownership.IsOwnedBy(crd, cat.Name()) {
			continue
		}
		if _, known := slices.BinarySearch(names, name); !known {
			orphan := report.Result{Name: name, Action: report.Orphaned, Status: report.Skipped, Reason: "installed by this catalog, which no longer has it; pruning removes it"}
			if fence.Has(crd) {
				orphan = report.With(orphan, fence.Finding())
			}
			orphans = append(orphans, orphan)
		}
	}
	return orphans
}

// refusal is the error of a plan in which a required CRD is blocked.
func (p *plan) refusal() error {
	var required []report.Result
	for _, s := range p.steps {
		if s.required {
			required = append(required, s.Result)
		}
	}
	return errors.Join(p.unmatched, report.Errors(required))
}

func (p *plan) report(r *run.Run, results []report.Result) *report.Report {
	return r.Report(slices.Concat(results, p.orphans), p.findings)
}

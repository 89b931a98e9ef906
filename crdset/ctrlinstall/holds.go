package ctrlinstall

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
)

// state is what is known of one CRD of the catalog. The values are a metric's labels.
type state string

const (
	stateUnknown     state = "unknown"
	stateUnselected  state = "unselected"
	stateMissing     state = "missing"
	stateStale       state = "stale"
	stateBlocked     state = "blocked"
	stateFailed      state = "failed"
	stateTerminating state = "terminating"
	stateReady       state = "ready"
)

var allStates = []state{stateUnknown, stateUnselected, stateMissing, stateStale, stateBlocked, stateFailed, stateTerminating, stateReady}

// effect is what a verdict does to the controllers of a CRD.
type effect int

const (
	// keep leaves running controllers alone and waiting ones waiting. A failed request is no reason to stop one.
	keep effect = iota
	hold
	release
)

// verdict is the latest word on a CRD.
type verdict struct {
	state  state
	effect effect
	reason string
}

var (
	notYetChecked = verdict{stateUnknown, hold, "has not been checked yet"}
	unselected    = verdict{stateUnselected, hold, "is not selected"}
	unchecked     = verdict{stateUnknown, release, "is not selected, and the operator may not list CRDs"}
	// Only its controllers can remove its objects' finalizers, and those objects have no data left to lose.
	terminating = verdict{stateTerminating, release, "is being deleted"}
)

func verdictOf(r crdset.Result) verdict {
	// A run that did not finish stops controllers only if it found their CRD stale or absent.
	unfinished := keep
	if lacks := slices.ContainsFunc(r.Findings, func(f crdset.Finding) bool { return f.Code == crdset.CodeLacks }); lacks || r.Action == crdset.Create {
		unfinished = hold
	}
	switch {
	case r.Action == crdset.Blocked:
		return verdict{stateBlocked, unfinished, "is blocked: " + blockReasons(r)}
	case r.Status == crdset.Failed:
		return verdict{stateFailed, unfinished, "has failed: " + r.Err.Error()}
	case r.Ready && r.Status == crdset.Done:
		return verdict{state: stateReady, effect: release}
	case slices.ContainsFunc(r.Findings, func(f crdset.Finding) bool { return f.Code == crdset.CodeLacks }):
		return verdict{stateStale, hold, "is behind this release, and needs an upgrade: " + r.Reason}
	case r.Action == crdset.Update && r.Status == crdset.Pending:
		// It differs in something that controllers do not see, such as its CA.
		return verdict{state: stateReady, effect: release}
	case r.Action == crdset.Create:
		return verdict{stateMissing, hold, "is not installed: " + r.Reason}
	}
	return verdict{stateUnknown, keep, "was passed over: " + r.Reason}
}

// blockReasons has more than the first, since each has its own remedy.
func blockReasons(r crdset.Result) string {
	const most = 3
	reasons := []string{r.Reason}
	for _, finding := range r.Findings {
		if finding.Severity == crdset.Blocking && !strings.Contains(r.Reason, finding.Message) && len(reasons) < most {
			reasons = append(reasons, finding.String())
		}
	}
	return strings.Join(reasons, ". Also, ")
}

// holds tells the gate which of the catalog's kinds controllers may use.
type holds struct {
	gate *ctrlgate.Gate
	crds map[string]*heldCRD
}

type heldCRD struct {
	verdict
	kind schema.GroupKind
	held bool
}

// newHolds holds every kind. Even one that is absent must be held, since an older replica may install it.
func newHolds(gate *ctrlgate.Gate, cat *catalog.Catalog) *holds {
	h := &holds{gate: gate, crds: map[string]*heldCRD{}}
	for _, name := range cat.Names() {
		crd, _ := cat.CRD(name)
		h.crds[name] = &heldCRD{kind: schema.GroupKind{Group: crd.Group, Kind: crd.Names.Kind}}
	}
	h.setAll(cat.Names(), notYetChecked)
	return h
}

// update passes over a CRD that is being deleted, unless the run has seen it go and created it again.
func (h *holds) update(results []crdset.Result, live liveCRDs) {
	for _, result := range results {
		if !live.isTerminating(result.Name) || result.Status == crdset.Done {
			h.set(result.Name, verdictOf(result))
		}
	}
}

func (h *holds) setAll(names []string, v verdict) {
	for _, name := range names {
		h.set(name, v)
	}
}

func (h *holds) set(name string, v verdict) {
	crd := h.crds[name]
	if crd == nil || crd.verdict == v { // an orphan has no controllers
		return
	}
	crd.verdict, crd.held = v, v.effect == hold || v.effect == keep && crd.held
	if crd.held {
		h.gate.Hold(crd.kind, "the CRD "+name+" "+v.reason)
	} else {
		h.gate.Release(crd.kind)
	}
}

func (h *holds) notReady(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return h.crds[name].state == stateReady })
}

func (h *holds) allReady(names []string) bool { return len(h.notReady(names)) == 0 }

func (h *holds) count() map[state]int {
	counts := map[state]int{}
	for _, crd := range h.crds {
		counts[crd.state]++
	}
	return counts
}

package ctrlinstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/gateseam"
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

// verdict is the latest word on a CRD.
type verdict struct {
	state state
	// reason follows the CRD's name in a sentence.
	reason string
	// ready is package crdset's test: the CRD stores every field of this release.
	ready bool
	// unconverted is true if its objects do not convert, as while the webhook has yet to get traffic.
	unconverted bool
	// lacks has what it would prune.
	lacks []crdset.Finding
	// inconclusive is true if the run did not learn whether the CRD can be used.
	inconclusive bool
	// stuck is true if neither time nor the pod's readiness will make it ready, and denied if that is for want of a right.
	stuck, denied bool
}

var (
	unchecked   = verdict{state: stateUnknown, reason: "has not been checked yet"}
	unselected  = verdict{state: stateUnselected, reason: "is not selected"}
	terminating = verdict{state: stateTerminating, reason: "is being deleted"}
)

// served is what a CRDSelection needs of each of its CRDs.
func (v verdict) served() bool { return v.ready && !v.unconverted }

func (v verdict) isUnchecked() bool { return v.reason == unchecked.reason }

func verdictOf(result crdset.Result) verdict {
	v := verdict{ready: result.Ready, unconverted: hasCode(result, crdset.CodeNoConversion)}
	v.denied = apierrors.IsForbidden(result.Err) || result.Action == crdset.Blocked && apierrors.IsForbidden(report.Refusal(result))
	for _, finding := range result.Findings {
		if finding.Code == crdset.CodeLacks {
			v.lacks = append(v.lacks, finding)
		}
	}
	// Verify fails each CRD that is not ready, which is no failure of a request.
	failed := result.Err != nil && !errors.Is(result.Err, crdset.ErrNotReady)
	switch {
	case slices.ContainsFunc(result.Findings, refusesAWrite):
		// A request that failed, or a migration, may be waiting for the pod's webhooks.
		v.state, v.reason = stateBlocked, "is blocked: "+reasons(result, result.Reason, refusesAWrite)
		v.stuck = v.denied || !report.Unchecked(result) && !v.unconverted && !awaitsMigration(result)
	case failed:
		// Any other failure may come from an admission webhook that this pod serves.
		v.state, v.reason, v.stuck = stateFailed, "has failed: "+result.Err.Error(), v.denied || apierrors.IsInvalid(result.Err)
	case v.served():
		v.state = stateReady
	case len(v.lacks) > 0:
		v.state, v.stuck = stateStale, true
		v.reason = "is behind this release: " + reasons(result, "", func(f crdset.Finding) bool { return f.Code == crdset.CodeLacks })
	case result.Action == crdset.Create && result.Status == crdset.Pending:
		v.state, v.reason, v.stuck = stateMissing, "is not installed", true
	default:
		explained := reasons(result, "", func(f crdset.Finding) bool { return f.Severity != crdset.Info })
		if result.Err != nil {
			explained = cmp.Or(explained, result.Err.Error())
		}
		v.state, v.reason = stateUnknown, "is not ready: "+cmp.Or(explained, result.Reason)
	}
	v.inconclusive = !v.ready && len(v.lacks) == 0 && result.Action != crdset.Create
	return v
}

// refusesAWrite is false for the findings that only say why a CRD is not ready.
func refusesAWrite(f crdset.Finding) bool {
	return f.Severity == crdset.Blocking && f.Code != crdset.CodeLacks && f.Code != crdset.CodeFenced
}

func awaitsMigration(result crdset.Result) bool {
	return slices.ContainsFunc(result.Findings, func(f crdset.Finding) bool { return refusesAWrite(f) && f.Code == crdset.CodeNeedsMigration })
}

// reasons has more than the first, since each has its own remedy.
func reasons(result crdset.Result, first string, relevant func(crdset.Finding) bool) string {
	const most = 3
	all := slices.DeleteFunc([]string{first}, func(text string) bool { return text == "" })
	for _, finding := range result.Findings {
		if relevant(finding) && !strings.Contains(first, finding.Message) && len(all) < most {
			all = append(all, finding.String())
		}
	}
	return strings.Join(all, ". Also, ")
}

// verdicts keeps the verdict on each CRD of the catalog, and the gate's holds in step with them.
type verdicts struct {
	gate gateseam.Gate
	// definitions gives the catalog's schemas.
	definitions *catalog.Set

	mu   sync.Mutex
	crds map[string]*judgedCRD
	// stopped is nil until the reconciler starts, and is closed when it ends.
	stopped <-chan struct{}
}

type judgedCRD struct {
	verdict
	kind     schema.GroupKind
	released bool
	// replaced is closed at the next verdict.
	replaced chan struct{}
	// everReady outlasts the CRD's deletion.
	everReady bool
}

func newVerdicts(gate gateseam.Gate, definitions *catalog.Set) *verdicts {
	vs := &verdicts{gate: gate, definitions: definitions, crds: map[string]*judgedCRD{}}
	for kind, name := range versionsOf(definitions.Catalog()) {
		vs.crds[name] = &judgedCRD{kind: kind.GroupKind(), replaced: make(chan struct{})}
	}
	return vs
}

func (vs *verdicts) start(ctx context.Context) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.stopped = ctx.Done()
}

func (vs *verdicts) of(name string) verdict {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if crd := vs.crds[name]; crd != nil {
		return crd.verdict
	}
	return verdict{}
}

// ofClaimed is for a CRD that a selection claims, which it may have done since the last verdict.
func (vs *verdicts) ofClaimed(name string) verdict {
	if v := vs.of(name); v.state != stateUnselected {
		return v
	}
	return unchecked
}

func (vs *verdicts) wasEverReady(name string) bool {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.crds[name].everReady
}

func (vs *verdicts) count() map[state]int {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	counts := map[state]int{}
	for _, crd := range vs.crds {
		counts[crd.state]++
	}
	return counts
}

func (vs *verdicts) set(name string, v verdict) {
	vs.setIf(name, v, func(verdict) bool { return true })
}

// doubtAbsence is for a CRD that someone else has just created.
func (vs *verdicts) doubtAbsence(name string) {
	vs.setIf(name, unchecked, func(old verdict) bool { return old.state == stateUnselected || old.state == stateMissing })
}

// failUnchecked is for a run that said nothing of single CRDs. Those that have a verdict keep it.
func (vs *verdicts) failUnchecked(names []string, err error) {
	denied := apierrors.IsForbidden(err)
	for _, name := range names {
		vs.setIf(name, verdict{state: stateFailed, reason: "has failed: " + err.Error(), inconclusive: true, denied: denied}, verdict.isUnchecked)
	}
}

func (vs *verdicts) setIf(name string, v verdict, replaces func(old verdict) bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	crd := vs.crds[name]
	if crd == nil || !replaces(crd.verdict) { // an orphan has no controllers
		return
	}
	if v.inconclusive {
		v.lacks = crd.lacks
	}
	same := crd.reason == v.reason && crd.stuck == v.stuck && slices.Equal(crd.lacks, v.lacks)
	wasReleased := crd.released
	// Only its controllers can remove the finalizers of a deleted CRD's objects, which have no data left to lose.
	crd.verdict, crd.released = v, v.ready || v.state == stateTerminating || v.inconclusive && wasReleased
	crd.everReady = crd.everReady || v.ready
	switch {
	case crd.released && !wasReleased:
		vs.gate.Release(crd.kind)
	case !crd.released && (wasReleased || !same):
		vs.gate.Hold(crd.kind, gateseam.Hold{Reason: fmt.Sprintf("the CRD %s %s", name, v.reason), Stuck: v.stuck, Check: vs.writeCheck(name)})
	}
	close(crd.replaced)
	crd.replaced = make(chan struct{})
}

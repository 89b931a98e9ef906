// Package report has the types in which a run tells what it planned and did. Package crdset
// exports them.
package report

import (
	"encoding/json"
	"time"

	"github.com/crdset/go-crdset/catalog"
)

// Report is what a run planned and did.
type Report struct {
	// CRDs is sorted by name. It is empty if the run ended before it had a plan.
	CRDs []Result
	// Findings are about the run as a whole, such as what it could not know.
	Findings []catalog.Finding
	// ServerThrottled counts the requests that the server turned away with 429.
	ServerThrottled int
	// Concurrency is the number of requests in flight at which the run settled.
	Concurrency int
	Duration    time.Duration
}

// Result is the plan for one CRD, and how far it got.
type Result struct {
	Name string
	// Selected is true for a CRD of the set, dependencies included.
	Selected bool
	Action   Action
	// Reason says why that is the action. Its wording may change.
	Reason string
	// Owner names who installed the CRD, if that is not this catalog.
	Owner  string
	Status Status
	// Ready is true if the run has shown that the server stores objects as the catalog defines
	// them, whoever wrote the CRD. Only Install and Verify look.
	Ready bool
	// Err is set if Status is Failed.
	Err      error
	Findings []catalog.Finding
	Timings  Timings

	// cause is the failed request behind a block.
	cause error
}

// Action is what a run means to do with a CRD. More may be added.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Unchanged Action = "unchanged"
	// External leaves someone else's CRD alone.
	External Action = "external"
	// Newer leaves alone what a newer version installed.
	Newer Action = "newer"
	// Orphaned leaves alone a CRD that the catalog installed and no longer has.
	Orphaned Action = "orphaned"
	// Blocked refuses: a blocking finding says why.
	Blocked Action = "blocked"
	// Rewrite is the action of Migrate.
	Rewrite Action = "rewrite"
	// Delete is the action of Remove and Prune.
	Delete Action = "delete"
)

// Status is how far a CRD's action got.
type Status string

// The statuses.
const (
	// Pending means that the action is only planned.
	Pending Status = "pending"
	// Written means that the server accepted the write, and the outcome has not been seen yet.
	Written Status = "written"
	// Done means that the CRD is ready or, after Rewrite or Delete, migrated or gone.
	Done Status = "done"
	// Skipped means that the CRD was passed over: it is blocked or orphaned, or what it requires failed.
	Skipped Status = "skipped"
	Failed  Status = "failed"
)

// Timings tell where a CRD's time went. Those of different CRDs overlap.
type Timings struct {
	// Queued was spent waiting for other CRDs' writes.
	Queued time.Duration
	// Throttled was spent in the run's own concurrency and rate limits.
	Throttled time.Duration
	// Server was spent in requests, which includes admission webhooks.
	Server time.Duration
	// Backoff was spent between the tries of a failing request.
	Backoff time.Duration
	// Waited was spent, after the last write of the run, until the CRD was ready.
	Waited time.Duration
}

// Count returns how many CRDs have that action.
func (r *Report) Count(action Action) (n int) {
	for _, crd := range r.CRDs {
		if crd.Action == action {
			n++
		}
	}
	return n
}

// MarshalJSON writes the report as the command prints it. Times are in seconds.
func (r Report) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		CRDs            []Result          `json:"crds"`
		Findings        []catalog.Finding `json:"findings"`
		ServerThrottled int               `json:"serverThrottled"`
		Concurrency     int               `json:"concurrency"`
		Seconds         float64           `json:"seconds"`
	}{append([]Result{}, r.CRDs...), append([]catalog.Finding{}, r.Findings...), r.ServerThrottled, r.Concurrency, seconds(r.Duration)})
}

// MarshalJSON writes the result as the command prints it. Times are in seconds.
func (r Result) MarshalJSON() ([]byte, error) {
	message := ""
	if r.Err != nil {
		message = r.Err.Error()
	}
	t := r.Timings
	return json.Marshal(struct {
		Name     string             `json:"name"`
		Selected bool               `json:"selected"`
		Action   Action             `json:"action"`
		Reason   string             `json:"reason"`
		Owner    string             `json:"owner,omitempty"`
		Status   Status             `json:"status"`
		Ready    bool               `json:"ready"`
		Error    string             `json:"error"`
		Findings []catalog.Finding  `json:"findings"`
		Seconds  map[string]float64 `json:"seconds"`
	}{r.Name, r.Selected, r.Action, r.Reason, r.Owner, r.Status, r.Ready, message, append([]catalog.Finding{}, r.Findings...), map[string]float64{
		"queued": seconds(t.Queued), "throttled": seconds(t.Throttled), "server": seconds(t.Server),
		"backoff": seconds(t.Backoff), "waited": seconds(t.Waited),
	}})
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

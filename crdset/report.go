package crdset

import (
	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
)

type (
	// Report is what a run planned and did: a [Result] for each of its CRDs, sorted by name, and
	// Findings about the run as a whole.
	Report = report.Report
	// Result is the plan for one CRD and how far it got: its Name, Action, Reason, Status and
	// Findings, whether it is Ready, and its Err if it failed.
	Result = report.Result
	// Timings tell where a CRD's time went.
	Timings = report.Timings
	// Finding is one remark on a CRD or a run.
	Finding = catalog.Finding
	// Severity says how much a finding matters.
	Severity = catalog.Severity
	// Action is what a run means to do with a CRD. More may be added.
	Action = report.Action
	// Status is how far a CRD's action got.
	Status = report.Status
	// Event is a step of a run, as [WithProgress] gives it: its Type, its Stage, the CRD's Name, a
	// Message, and how many of the stage's Total are Done.
	Event = report.Event
	// EventType is the kind of an event. More may be added.
	EventType = report.EventType
	// Stage is a part of a run. More may be added.
	Stage = report.Stage
)

// The severities, gravest first.
const (
	Blocking = catalog.Blocking
	Warning  = catalog.Warning
	Info     = catalog.Info
)

// The actions.
const (
	Create    = report.Create
	Update    = report.Update
	Unchanged = report.Unchanged
	External  = report.External // leaves someone else's CRD alone
	Newer     = report.Newer    // leaves alone what a newer version installed, but for its webhook's CA
	Orphaned  = report.Orphaned // leaves alone a CRD that the catalog installed and no longer has
	Blocked   = report.Blocked  // refuses: a blocking finding says why
	Rewrite   = report.Rewrite  // is the action of [Migrate]
	Delete    = report.Delete   // is the action of [Remove] and [Prune]
)

// The statuses.
const (
	Pending = report.Pending // the action is only planned
	Written = report.Written // the server accepted the write, and the outcome has not been seen yet
	Done    = report.Done    // the CRD is ready, migrated or gone
	Skipped = report.Skipped // the CRD is blocked or orphaned, or what it requires failed
	Failed  = report.Failed
)

// The types of event.
const (
	EventStage   = report.EventStage   // opens a stage, and sets Total
	EventWritten = report.EventWritten // follows a write that the server accepted
	EventDone    = report.EventDone    // follows a CRD that is ready, migrated or gone
	EventSkipped = report.EventSkipped
	EventFailed  = report.EventFailed
	EventRetry   = report.EventRetry   // precedes a back-off
	EventWaiting = report.EventWaiting // says what a CRD is taking time over
)

// The stages.
const (
	StageWriting   = report.StageWriting
	StageWaiting   = report.StageWaiting
	StageMigrating = report.StageMigrating
	StageDeleting  = report.StageDeleting
)

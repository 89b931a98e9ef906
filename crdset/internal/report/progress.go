package report

import (
	"sync"

	"github.com/go-logr/logr"
)

// Event is a step of a run.
type Event struct {
	Type EventType
	// Stage is the stage that the run is in. It is empty while the run reads and plans.
	Stage Stage
	// Name is the CRD. It is empty for an event about the whole run.
	Name string
	// Message is for people, and its wording may change.
	Message string
	// Done and Total count the CRDs of the present stage: those to write, then those to wait for.
	Done, Total int
}

// EventType is the kind of an event. More may be added.
type EventType string

// The types of event.
const (
	// EventStage opens a stage, and sets Total.
	EventStage EventType = "stage"
	// EventWritten follows a write that the server accepted.
	EventWritten EventType = "written"
	// EventDone follows a CRD that is ready, migrated or gone.
	EventDone    EventType = "done"
	EventSkipped EventType = "skipped"
	EventFailed  EventType = "failed"
	// EventRetry precedes a back-off.
	EventRetry EventType = "retry"
	// EventWaiting says what a CRD is taking time over.
	EventWaiting EventType = "waiting"
)

// Stage is a part of a run. More may be added.
type Stage string

// The stages.
const (
	StageWriting   Stage = "writing"
	StageWaiting   Stage = "waiting"
	StageMigrating Stage = "migrating"
	StageDeleting  Stage = "deleting"
)

// Progress sends events to the caller's function, which may be nil, and to a logger.
type Progress struct {
	Callback func(Event)
	Log      logr.Logger

	mu          sync.Mutex
	current     Stage
	done, total int
}

// Stage opens a stage that has so many CRDs, unless the run is in that stage or it has none.
func (p *Progress) Stage(stage Stage, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != stage && total > 0 {
		p.current, p.done, p.total = stage, 0, total
		p.send(EventStage, "", string(stage))
	}
}

// Advance reports that a CRD has finished the present stage.
func (p *Progress) Advance(t EventType, name, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = min(p.done+1, p.total)
	p.send(t, name, message)
}

// Note reports something that finishes nothing.
func (p *Progress) Note(t EventType, name, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.send(t, name, message)
}

func (p *Progress) send(t EventType, name, message string) {
	p.Log.V(1).Info(message, "event", t, "crd", name, "done", p.done, "total", p.total)
	if p.Callback != nil {
		p.Callback(Event{Type: t, Stage: p.current, Name: name, Message: message, Done: p.done, Total: p.total})
	}
}

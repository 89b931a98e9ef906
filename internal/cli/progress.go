package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/crdset/go-crdset/crdset"
)

// progress shows a run's events: as a bar on a terminal, and as plain lines elsewhere.
type progress struct {
	w io.Writer
	// width is 0 if w is not a terminal.
	width    int
	stage    string
	drawn    bool
	lastLine time.Time
	said     map[string]string // the last trouble printed for each CRD
}

func newProgress(w io.Writer) *progress {
	p := &progress{w: w, said: map[string]string{}}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		if p.width, _, _ = term.GetSize(int(file.Fd())); p.width <= 0 {
			p.width = 80
		}
	}
	return p
}

func (p *progress) show(e crdset.Event) {
	line := ""
	switch e.Type {
	case crdset.EventStage:
		p.stage, p.lastLine = e.Message, time.Now()
	case crdset.EventWritten, crdset.EventDone:
		// Hundreds become ready in one moment, and a line for each would bury the rest.
		if p.width == 0 && (p.stage != "waiting" || e.Done == e.Total || time.Since(p.lastLine) > time.Second) {
			line, p.lastLine = fmt.Sprintf("[%d/%d] %s %s", e.Done, e.Total, e.Message, e.Name), time.Now()
			if p.stage == "waiting" {
				line = fmt.Sprintf("[%d/%d] ready", e.Done, e.Total)
			}
		}
	default:
		if p.said[e.Name] != e.Message {
			p.said[e.Name] = e.Message
			line = strings.TrimSpace(fmt.Sprintf("%s %s", e.Type, e.Name)) + ": " + e.Message
		}
	}
	if line != "" {
		p.clear()
		printf(p.w, "%s\n", line)
	}
	if p.width > 0 && e.Total > 0 {
		p.draw(e)
	}
}

func (p *progress) draw(e crdset.Event) {
	const cells = 24
	full := cells * e.Done / e.Total
	bar := fmt.Sprintf("%s [%s%s] %d/%d %s", p.stage, strings.Repeat("#", full), strings.Repeat("-", cells-full), e.Done, e.Total, e.Name)
	p.drawn = true
	printf(p.w, "\r%-*.*s", p.width-1, p.width-1, bar)
}

// clear blanks the bar with spaces, which needs nothing of the terminal.
func (p *progress) clear() {
	if p.drawn {
		p.drawn = false
		printf(p.w, "\r%*s\r", p.width-1, "")
	}
}

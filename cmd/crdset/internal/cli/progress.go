package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/crdset/go-crdset/crdset"
)

const (
	// slowRun is the length from which a run says what it waits for, and where its time went.
	slowRun = 5 * time.Second
	// maxDelays is how many reasons for waiting are printed at a time.
	maxDelays = 3
)

// progress shows a run that is under way. A terminal gets a bar. Lines are printed only once the
// run is slow, unless verbose asks for one for each event.
type progress struct {
	mu sync.Mutex
	statusLine
	verbose bool
	// planned ends what a terminal shows until the first event.
	planned func()
	// timer calls remind, and is nil once the progress has stopped.
	timer *time.Timer
	last  crdset.Event
	// delays holds why each unfinished CRD was last held up.
	delays map[string]string
	said   map[string]bool
}

func startProgress(out *output, verbose bool) *progress {
	p := &progress{statusLine: statusLine{out: out}, verbose: verbose, delays: map[string]string{}, said: map[string]bool{}}
	p.planned = showBusy(out, func() string { return "reading the cluster" })
	p.resume()
	return p
}

func (p *progress) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(slowRun, p.remind)
}

// stop leaves the terminal to the caller.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.timer = nil
	p.planned()
	p.clear()
}

func (p *progress) show(e crdset.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = e
	line := strings.TrimSpace(fmt.Sprintf("%s %s", e.Type, e.Name)) + ": " + e.Message
	switch {
	case p.verbose:
		p.say(line)
	case e.Type == crdset.EventRetry, e.Type == crdset.EventWaiting:
		p.delays[e.Name] = line
	default:
		delete(p.delays, e.Name)
	}
	p.drawBar()
}

// remind says how far a slow run has got, and what holds it up.
func (p *progress) remind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if !p.out.isTerminal() && p.last.Total > 0 {
		p.say(fmt.Sprintf("%s: %d of %s", p.last.Stage, p.last.Done, count(p.last.Total, "CRD")))
	}
	for _, name := range slices.Sorted(maps.Keys(p.delays))[:min(len(p.delays), maxDelays)] {
		p.say(p.delays[name])
	}
	p.drawBar()
	p.timer.Reset(slowRun)
}

// say prints a line, unless it has been printed before.
func (p *progress) say(line string) {
	if !p.said[line] {
		p.said[line] = true
		p.planned()
		p.clear()
		p.out.paragraph(0, line)
	}
}

func (p *progress) drawBar() {
	if p.out.isTerminal() && p.last.Total > 0 {
		p.planned()
		p.draw(bar(p.last, p.out.width()-1))
	}
}

// bar fits in room. It gives up the name first, and then the bar itself, to keep the count.
func bar(e crdset.Event, room int) string {
	stage, total := string(e.Stage), strconv.Itoa(e.Total)
	counter := fmt.Sprintf("%*d/%s", len(total), e.Done, total)
	text := stage + " " + counter
	if length := min(24, room-len(text)-len(" []")); length >= 5 {
		full := length * e.Done / e.Total
		text = fmt.Sprintf("%s [%s%s] %s", stage, strings.Repeat("#", full), strings.Repeat("-", length-full), counter)
	} else if len(text) > room {
		text = counter
	}
	text = strings.TrimRight(text+" "+e.Name, " ") // a CRD's name is ASCII
	return text[:min(len(text), room)]
}

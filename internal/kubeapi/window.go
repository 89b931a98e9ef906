package kubeapi

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"time"
)

// A window's constants. Latency is judged against its floor: what the same requests would have
// taken with nothing queued, which includes the network and any admission webhook.
const (
	// freeStart is how many requests go at once before the window applies, so that a short run
	// takes one round trip. The window then starts at one, to measure the floor.
	freeStart = 8
	// The window grows while latency is under growBelow times the floor, and shrinks when it is
	// over shrinkAbove times. The gap between them keeps noise from moving it.
	growBelow, shrinkAbove = 1.5, 2.0
	// calmRounds is how many rounds the window does not grow after it has shrunk, and
	// calmRoundsAfterRest how many after it has rested.
	calmRounds, calmRoundsAfterRest = 8, 24
	// longestRest bounds the pause after one slow reply.
	longestRest = 100 * time.Millisecond
	// stallAfter is the least time after which a request stops counting, so that one that hangs
	// does not hold up all the others.
	stallAfter = time.Second
)

// window lets the number of requests in flight follow the server, as a congestion window does.
// It works in rounds. A round is as many replies as the window is wide, to requests that were all
// sent at that width. It doubles until it first meets a queue or a 429, and from then on grows by one.
//
// A floor that was measured in a queue would hide that queue. So when most of a round is unlike
// any request that went alone, one request goes alone.
//
// Even one at a time can be too many, since a server works on each new CRD after it has replied.
// So a window that cannot shrink any further rests after a slow reply, for as long as that took.
type window struct {
	mu          sync.Mutex
	width, most int
	// congested is true once the window has had to shrink, and calm counts down the rounds since.
	congested bool
	calm      int
	// resume is the width to return to after such a request, or zero.
	resume int
	floors floors
	round  *round
	// usual is the mean latency of the last round.
	usual time.Duration
	// resting is true while no request may go.
	resting bool

	admitted, inFlight int
	waiting            []*pass
}

type round struct {
	// unfamiliar counts the replies whose floor is in doubt.
	replies, unfamiliar int
	latency, floor      time.Duration
	// full is true if a request had to wait. If none does, a wider window would show nothing.
	full bool
}

// pass is one request's place in a window.
type pass struct {
	window  *window
	granted chan struct{}
	// round is nil for a request of the free start.
	round   *round
	counted bool
	stall   *time.Timer
}

func newWindow(most int) *window { return &window{width: 1, most: most, round: &round{}} }

// enter waits for a place, first come first served. The pass must be released.
func (w *window) enter(ctx context.Context) (*pass, error) {
	p := &pass{window: w, granted: make(chan struct{})}
	w.mu.Lock()
	w.waiting = append(w.waiting, p)
	w.admit()
	w.mu.Unlock()
	select {
	case <-p.granted:
		return p, nil
	case <-ctx.Done():
		p.release()
		return nil, context.Cause(ctx)
	}
}

func (w *window) admit() {
	for len(w.waiting) > 0 && !w.resting && (w.inFlight < w.width || w.admitted < freeStart) {
		p := w.waiting[0]
		w.waiting = w.waiting[1:]
		if w.admitted >= freeStart {
			p.round = w.round
		}
		w.admitted++
		w.inFlight++
		p.counted, p.stall = true, time.AfterFunc(max(stallAfter, 4*w.usual), p.release)
		close(p.granted)
	}
	w.round.full = w.round.full || len(w.waiting) > 0
}

// release gives the place up. It may be called more than once.
func (p *pass) release() {
	w := p.window
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = slices.DeleteFunc(w.waiting, func(other *pass) bool { return other == p })
	if p.counted {
		p.counted = false
		p.stall.Stop()
		w.inFlight--
	}
	w.admit()
}

// succeeded records a reply, on a pass that may be nil. Size is the bytes of the request and of its
// reply. A failure's latency says nothing of the load.
func (p *pass) succeeded(size int, latency time.Duration) {
	if p == nil {
		return
	}
	w := p.window
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.round
	w.floors.record(size, latency, p.round == r && w.width == 1)
	if p.round != r {
		return
	}
	r.replies++
	if !w.floors.measuredAlone(size) {
		r.unfamiliar++
	}
	r.latency += latency
	r.floor += w.floors.estimate(size)
	if r.replies < w.width {
		return
	}
	w.usual = r.latency / time.Duration(r.replies)
	slowdown := float64(r.latency+1) / float64(r.floor+1)
	// A server that is slow for other reasons must not pin the window at one. Whatever the
	// slowdown, there is room while less than one of this client's requests waits in a queue.
	hasRoom := slowdown < growBelow || float64(w.width)*(1-1/slowdown) < 1
	if w.width == 1 && w.congested && slowdown > shrinkAbove {
		w.rest(min(latency, longestRest))
	}
	switch width := w.width; {
	case w.resume > 0:
		w.resize(w.resume)
	case slowdown > shrinkAbove && width > 1:
		w.shrink(int(float64(width) * growBelow / slowdown))
	case r.unfamiliar > r.replies/2:
		w.resize(1)
		w.resume = width
	case w.calm > 0 || !hasRoom || !r.full || width == w.most:
		// The requests in flight were sent at this width, so they count for the next round.
		*r = round{}
		w.calm = max(w.calm-1, 0)
	case w.congested:
		w.resize(width + 1)
	default:
		w.resize(2 * width)
	}
}

func (w *window) rest(d time.Duration) {
	w.resting, w.calm = true, calmRoundsAfterRest
	time.AfterFunc(d, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.resting = false
		w.admit()
	})
}

// rejected records a 429. Those to requests that were sent together halve the window once.
func (p *pass) rejected() {
	if p == nil {
		return
	}
	w := p.window
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.round == w.round {
		w.shrink(0)
	}
}

// shrink narrows the window, by half at most.
func (w *window) shrink(width int) {
	w.congested, w.calm = true, calmRounds
	w.resize(max(width, max(w.width, w.resume)/2))
}

func (w *window) resize(width int) {
	w.width, w.resume, w.round = min(max(width, 1), w.most), 0, &round{}
}

// state returns how many requests may be in flight, and how many have been sent.
func (w *window) state() (width, sent int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.admitted <= freeStart {
		return min(freeStart, w.most), w.admitted
	}
	return max(w.width, w.resume), w.admitted
}

// floors holds the quickest reply for each power of two of size. One floor would not do: a CRD
// can be a hundred times the size of the next, and take as many times longer.
type floors [bits.UintSize + 1]struct {
	size    int
	latency time.Duration
	// alone is true once a request of about this size has had the server to itself.
	alone bool
}

func (f *floors) record(size int, latency time.Duration, alone bool) {
	size = max(size, 1)
	best := &f[bits.Len(uint(size))]
	if best.size == 0 || latency < best.latency {
		best.size, best.latency = size, latency
	}
	best.alone = best.alone || alone
}

// measuredAlone reports whether a request of this power of two, or the next either way, went alone.
func (f *floors) measuredAlone(size int) bool {
	i := bits.Len(uint(max(size, 1)))
	return f[i-1].alone || f[i].alone || f[i+1].alone
}

// estimate returns the floor for a size, once any reply has been recorded. With nothing queued, a
// request takes no longer than a larger one did, nor longer than a smaller one did for each byte.
func (f *floors) estimate(size int) time.Duration {
	floor := time.Duration(-1)
	for _, best := range f {
		if best.size == 0 {
			continue
		}
		bound := time.Duration(float64(best.latency) * max(1, float64(size)/float64(best.size)))
		if floor < 0 || bound < floor {
			floor = bound
		}
	}
	return floor
}

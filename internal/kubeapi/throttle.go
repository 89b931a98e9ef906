package kubeapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

// triesUnanswered is how often a server that has never answered is tried. A wrong address is
// likelier than an outage, and should not take minutes to report.
const triesUnanswered = 6

// throttle holds the limits that all the requests of one run share.
type throttle struct {
	limits  Limits
	slots   chan struct{}
	limiter *rate.Limiter

	mu       sync.Mutex
	crdReads *window
	writes   map[string]*window

	answered atomic.Bool
	// failingSince is when the first try began that failed after the last success, or nil.
	failingSince atomic.Pointer[time.Time]
	rejections   atomic.Int64
}

func newThrottle(limits Limits) *throttle {
	return &throttle{
		limits: limits, slots: make(chan struct{}, limits.Concurrency),
		crdReads: newWindow(limits.Concurrency), writes: map[string]*window{},
		limiter: rate.NewLimiter(rate.Limit(limits.PerSecond), int(max(1, min(limits.PerSecond/10, 1e6)))),
	}
}

// settled returns the width of the window for the sort of write that was made most or, if none was
// made, for reads of CRDs.
func (t *throttle) settled() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	settled, _ := t.crdReads.state()
	most := 0
	for _, resource := range slices.Sorted(maps.Keys(t.writes)) {
		if width, sent := t.writes[resource].state(); sent > most {
			settled, most = width, sent
		}
	}
	return settled
}

// windowFor returns the window of a request, or nil. Writes have one for each resource, since
// webhooks give each its own latency. Of reads, only those of CRDs come in numbers and tell their
// cost by their size.
func (t *throttle) windowFor(r *http.Request) *window {
	resource := path.Base(path.Dir(r.URL.Path))
	if r.Method == http.MethodGet {
		if resource != crdResource.Resource {
			return nil
		}
		return t.crdReads
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writes[resource] == nil {
		t.writes[resource] = newWindow(t.limits.Concurrency)
	}
	return t.writes[resource]
}

// throttled is the round tripper that applies a throttle. It retries what may pass, since client-go
// retries only what carries Retry-After. Any retry that client-go does make comes through here too.
type throttled struct {
	*throttle
	next http.RoundTripper
	// separate is true on one of the connections that ask all servers at once. Its handshake would
	// pass for a slow server, and its time would be counted many times over.
	separate bool
}

// RoundTrip holds a slot through its back-off, so that a struggling server gets fewer requests.
func (t *throttled) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, start := r.Context(), time.Now()
	terms := termsOf(ctx)
	if t.separate {
		terms.account = &Account{OnRetry: terms.account.OnRetry}
	}
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	terms.account.add(Totals{Throttled: time.Since(start)})
	backoff := wait.Backoff{Duration: t.limits.MaxBackoff / 40, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: t.limits.MaxBackoff}
	for tries, paused := 1, time.Duration(0); ; tries++ {
		began := time.Now()
		response, reply := t.try(r, terms)
		switch {
		case reply.err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !reply.transient():
			t.failingSince.Store(nil)
			return response, reply.err
		case !t.answered.Load() && tries >= triesUnanswered:
			return nil, fmt.Errorf("the API server does not answer; check the kubeconfig and its context: %w", reply.err)
		}
		t.failingSince.CompareAndSwap(nil, &began)
		pause := max(backoff.Step(), reply.retryAfter)
		paused += pause
		if time.Since(*cmp.Or(t.failingSince.Load(), &began))+pause > t.limits.Timeout || terms.patience > 0 && paused > terms.patience {
			return response, reply.err
		}
		if terms.account.OnRetry != nil {
			terms.account.OnRetry(reply.failure())
		}
		terms.account.add(Totals{Backoff: pause})
		if err := Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// try sends a request once, within the window and the rate limit.
func (t *throttled) try(r *http.Request, terms terms) (*http.Response, reply) {
	start := time.Now()
	var place *pass
	if window := t.windowFor(r); window != nil && !t.separate {
		var err error
		if place, err = window.enter(r.Context()); err != nil {
			return nil, reply{err: err}
		}
		defer place.release()
	}
	if err := Sleep(r.Context(), t.limiter.Reserve().Delay()); err != nil {
		return nil, reply{err: err}
	}
	sent := time.Now()
	response, body, err := t.send(r)
	got, totals := reply{body: body, err: err}, Totals{Throttled: sent.Sub(start), Server: time.Since(sent)}
	if err == nil {
		got.status = response.StatusCode
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil && !got.fillingCache() {
			got.retryAfter = time.Duration(seconds) * time.Second
		}
		response.Header.Del("Retry-After") // or client-go would start again where the throttle gives up
	}
	if err == nil || errors.Is(err, errStarting) {
		t.answered.Store(true)
	}
	if r.Method != http.MethodGet {
		totals.Unsure, totals.Warnings = got.mayHaveLanded(), warningsOf(response)
	}
	terms.account.add(totals)
	switch {
	case got.succeeded():
		place.succeeded(int(r.ContentLength)+len(body), totals.Server)
		if terms.replied != nil {
			terms.replied(len(body), totals.Server)
		}
	case got.status == http.StatusTooManyRequests && !got.fillingCache():
		t.rejections.Add(1)
		place.rejected()
	}
	return response, got
}

// send reads the whole reply, so that one which is cut short can be tried again. A watch is only opened.
func (t *throttled) send(r *http.Request) (*http.Response, []byte, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer time.AfterFunc(t.limits.Timeout, func() { cancel(fmt.Errorf("no answer in %s", t.limits.Timeout)) }).Stop()
	response, err := t.next.RoundTrip(rewound(ctx, r))
	if err == nil && response.StatusCode == http.StatusOK && r.URL.Query().Has("watch") {
		return response, nil, nil // its context ends with the caller's
	}
	defer cancel(nil)
	var body []byte
	if err == nil {
		body, err = buffer(response)
	}
	if err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), err)
	}
	return response, body, nil
}

// rewound returns a copy of a request that can be sent again.
func rewound(ctx context.Context, r *http.Request) *http.Request {
	again := r.Clone(ctx)
	if r.GetBody != nil {
		again.Body, _ = r.GetBody() // client-go's bodies are bytes in memory
	}
	return again
}

// buffer reads a reply's body, and leaves it to be read again.
func buffer(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

func warningsOf(response *http.Response) (texts []string) {
	if response != nil {
		warnings, _ := utilnet.ParseWarningHeaders(response.Header["Warning"]) // a malformed one is passed over
		for _, warning := range warnings {
			texts = append(texts, strings.TrimSpace(warning.Text))
		}
	}
	return texts
}

// Sleep waits for a duration, or returns the reason why the context ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

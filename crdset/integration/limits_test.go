package integration_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/flowcontrol"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// holdUntil keeps a request until the channel yields. If that never happens the test fails, and does not hang.
func holdUntil(t *testing.T, what string, open <-chan struct{}) {
	select {
	case <-open:
	case <-time.After(time.Minute):
		t.Errorf("gave up waiting for %s", what)
	}
}

func TestWritesOverlapUpToTheConcurrencyLimit(t *testing.T) {
	f := newFixture(t)
	const limit = 4
	var inFlight atomic.Int32
	full := make(chan struct{})
	// The first writes are held a little longer, so that one too many would have time to arrive.
	fill := sync.OnceFunc(func() { time.AfterFunc(200*time.Millisecond, func() { close(full) }) })
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if n := inFlight.Add(1); n > limit {
			t.Errorf("%d writes in flight, want at most %d", n, limit)
		} else if n == limit {
			fill()
		}
		holdUntil(t, "writes to overlap", full)
		inFlight.Add(-1) // before the reply, which frees the client's slot
		next.ServeHTTP(w, r)
	})
	f.install(f.all("1.0.0", f.many(12)...), crdset.WithConcurrency(limit))
}

func TestRateLimitHolds(t *testing.T) {
	f := newFixture(t)
	const perSecond, burst = 20, 2
	set := f.all("1.0.0", f.many(22)...)
	start := time.Now()
	report := f.install(set, crdset.WithRateLimit(perSecond))
	// A slow machine can only make a write later, so this bound cannot fail by chance.
	for i, write := range testproxy.Writes(f.proxy.Take()) {
		if earliest := time.Duration(i+1-burst) * time.Second / perSecond; write.At.Sub(start) < earliest {
			t.Errorf("write %d came after %s, want %s or later", i+1, write.At.Sub(start), earliest)
		}
	}
	if !slices.ContainsFunc(report.CRDs, func(r crdset.Result) bool { return r.Timings.Throttled > 0 }) {
		t.Error("the report shows no time in our own limits")
	}
}

func TestCallersRateLimitIsNeitherUsedNorChanged(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.many(30)...)
	config := f.proxy.Config
	if config.QPS != 0 || config.RateLimiter != nil {
		t.Fatal("the test needs a zero-valued config")
	}
	if report := f.install(set); report.Count(crdset.Create) != 30 || config.QPS != 0 || config.Burst != 0 || config.RateLimiter != nil || config.UserAgent != "" {
		t.Errorf("created %d, and the config is now %+v", report.Count(crdset.Create), config)
	}

	never := flowcontrol.NewFakeNeverRateLimiter()
	config.RateLimiter = never
	if f.install(set); config.RateLimiter != never {
		t.Error("the caller's limiter was replaced")
	}
}

func TestACRDWaitsOnlyForWhatItRequires(t *testing.T) {
	f := newFixture(t)
	cat := f.catalog("1.0.0", []*crd{f.crd("Base"), f.crd("Child"), f.crd("Fan"), f.crd("Ping"), f.crd("Pong")},
		requires("Child", "Base"), recommends("Fan", "Base"), requires("Ping", "Pong"), requires("Pong", "Ping"))
	var baseAccepted atomic.Bool
	arrived := map[string]chan struct{}{"fans": make(chan struct{}), "pings": make(chan struct{}), "pongs": make(chan struct{})}
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch name := f.short(r.URL.Path); name {
		case "bases":
			holdUntil(t, "a CRD that only recommends this one", arrived["fans"])
			baseAccepted.Store(true)
		case "childs":
			if !baseAccepted.Load() || !f.exists("Base") {
				t.Error("a CRD was written before the one that it requires")
			}
		default:
			close(arrived[name])
			if name != "fans" {
				holdUntil(t, "a cycle's members to go together", arrived["pings"])
				holdUntil(t, "a cycle's members to go together", arrived["pongs"])
			}
		}
		next.ServeHTTP(w, r)
	})
	f.install(f.resolve(cat, "*"))
}

func TestACancelledRunReportsAndIsFinishedByTheNext(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.many(10)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var writes atomic.Int32
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if writes.Add(1) == 5 {
			cancel()
			testproxy.Reset()
		}
		next.ServeHTTP(w, r)
	})
	report, err := crdset.Install(ctx, f.proxy.Config, set, crdset.WithConcurrency(1))
	wantError(t, err, context.Canceled, "a second run will finish")
	statuses := map[crdset.Status]int{}
	for _, result := range report.CRDs {
		statuses[result.Status]++
	}
	if statuses[crdset.Written] != 4 || statuses[crdset.Pending] != 6 {
		t.Errorf("statuses = %v, want 4 written and 6 pending", statuses)
	}
	if report = f.install(set); report.Count(crdset.Unchanged) != 4 || report.Count(crdset.Create) != 6 {
		t.Errorf("the next run did %+v", report.CRDs)
	}
}

func TestASlowWebhookShowsAsServerTimeAndIsProgress(t *testing.T) {
	f := newFixture(t)
	const delay = 500 * time.Millisecond
	written := make(chan struct{}, 5)
	var sent atomic.Int32
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if sent.Add(1) > 2 {
			holdUntil(t, "the progress event of an earlier write", written)
		}
		time.Sleep(delay)
		next.ServeHTTP(w, r)
	})
	retried := map[string]bool{} // if the server's cache lags
	report := f.install(f.all("1.0.0", f.many(5)...), crdset.WithConcurrency(1), crdset.WithProgress(func(e crdset.Event) {
		if e.Type == crdset.EventWritten {
			written <- struct{}{}
		}
		retried[e.Name] = retried[e.Name] || e.Type == crdset.EventRetry
	}))
	var throttled time.Duration
	for _, result := range report.CRDs {
		if throttled = max(throttled, result.Timings.Queued+result.Timings.Throttled); result.Timings.Server < delay || result.Timings.Backoff != 0 && !retried[result.Name] {
			t.Errorf("%s: %+v", result.Name, result.Timings)
		}
	}
	if throttled < 3*delay {
		t.Errorf("the last CRD waited for %s, want the time of the writes before it", throttled)
	}
}

func TestTheReportSaysWhereTheConcurrencySettled(t *testing.T) {
	f := newFixture(t)
	var inFlight atomic.Int32
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		if inFlight.Add(1) > 2 {
			testproxy.Fail(reply, http.StatusTooManyRequests, "two at a time")
		} else {
			time.Sleep(100 * time.Millisecond) // so that writes which are sent together overlap
			next.ServeHTTP(reply, r)
		}
		inFlight.Add(-1) // before the reply, which lets the client send another
		relay(w, reply)
	})
	if report := f.install(f.all("1.0.0", f.many(24)...)); report.Concurrency < 1 || report.Concurrency > 4 {
		t.Errorf("settled at %d, on a server that takes two at a time", report.Concurrency)
	}
}

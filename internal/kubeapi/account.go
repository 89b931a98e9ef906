package kubeapi

import (
	"context"
	"slices"
	"sync"
	"time"
)

// An Account adds up the requests about one thing. It is safe for concurrent use.
type Account struct {
	// OnRetry, if set, is told of each failure that will be tried again.
	OnRetry func(error)

	mu    sync.Mutex
	total Totals
}

// Totals are what an [Account] has added up.
type Totals struct {
	// Throttled is the time in the client's own limits, Server that in requests, and Backoff that between tries.
	Throttled, Server, Backoff time.Duration
	// Warnings are those that the server sent with its replies to writes.
	Warnings []string
	// Unsure is set once a write has ended in a way that does not say whether it landed.
	Unsure bool
}

// Totals returns the totals so far.
func (a *Account) Totals() Totals {
	a.mu.Lock()
	defer a.mu.Unlock()
	total := a.total
	total.Warnings = slices.Compact(slices.Sorted(slices.Values(total.Warnings)))
	return total
}

func (a *Account) add(t Totals) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total = Totals{
		a.total.Throttled + t.Throttled, a.total.Server + t.Server, a.total.Backoff + t.Backoff,
		append(a.total.Warnings, t.Warnings...), a.total.Unsure || t.Unsure,
	}
}

// terms are what a request's context tells the throttle.
type terms struct {
	account *Account
	// patience, if set, bounds the sum of a request's pauses between tries.
	patience time.Duration
	// replied, if set, is told the size and the latency of a successful reply.
	replied func(size int, latency time.Duration)
}

type termsKey struct{}

func termsOf(ctx context.Context) terms {
	t, _ := ctx.Value(termsKey{}).(terms)
	if t.account == nil {
		t.account = &Account{}
	}
	return t
}

func withTerms(ctx context.Context, change func(*terms)) context.Context {
	t := termsOf(ctx)
	change(&t)
	return context.WithValue(ctx, termsKey{}, t)
}

// WithAccount returns a context whose requests go on that account.
func WithAccount(ctx context.Context, account *Account) context.Context {
	return withTerms(ctx, func(t *terms) { t.account = account })
}

// Briefly returns a context whose requests are retried only for a few seconds. It is for what the
// caller can do without, and for a kind whose conversion webhook may be down, since a server then
// answers 429 for good.
func (c *Client) Briefly(ctx context.Context) context.Context {
	return withTerms(ctx, func(t *terms) { t.patience = 2 * c.throttle.limits.MaxBackoff })
}

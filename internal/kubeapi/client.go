// Package kubeapi makes crdset's requests to an API server: limited, retried and measured.
//
// It uses client-go's transport but not its REST client, whose own retries are out of sight
// of a caller's limiter, and which retries only what carries Retry-After.
package kubeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Limits bound a client's load on the server, and its patience with it.
type Limits struct {
	Concurrency int
	PerSecond   float64
	// Timeout bounds one request, and the time that retries may go on while no request succeeds.
	Timeout time.Duration
	// MaxBackoff is the longest pause between tries, unless the server asks for more.
	MaxBackoff time.Duration
}

// DefaultLimits returns the limits that hold unless a user changes them.
func DefaultLimits() Limits {
	return Limits{Concurrency: 16, PerSecond: 100, Timeout: 2 * time.Minute, MaxBackoff: 2 * time.Second}
}

// Client is the connection and the limits that the requests of one run share.
type Client struct {
	// Discovery shares the connection, but is not limited or retried.
	Discovery *discovery.DiscoveryClient

	http    *http.Client
	base    *url.URL
	limits  Limits
	slots   chan struct{}
	limiter *rate.Limiter

	answered    atomic.Bool // the server has sent some reply
	lastSuccess atomic.Pointer[time.Time]
	rejections  atomic.Int64
}

// New returns a client. It neither changes config nor uses its rate limit.
func New(config *rest.Config, limits Limits) (*Client, error) {
	config = rest.CopyConfig(config)
	config.RateLimiter, config.QPS = nil, -1
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if config.UserAgent == "" {
		config.UserAgent = FieldManager
	}
	c := &Client{
		limits: limits, slots: make(chan struct{}, limits.Concurrency),
		limiter: rate.NewLimiter(rate.Limit(limits.PerSecond), int(max(1, min(limits.PerSecond/10, 1e6)))),
	}
	c.RenewPatience()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &answerNoter{next, &c.answered} })
	var err error
	if c.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	c.Discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, c.http)
	return c, err
}

// answerNoter sits in the transport so that it sees discovery's replies too.
type answerNoter struct {
	next     http.RoundTripper
	answered *atomic.Bool
}

func (n *answerNoter) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := n.next.RoundTrip(r)
	if err == nil {
		n.answered.Store(true)
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the connection, to cancel a request.
func (n *answerNoter) WrappedRoundTripper() http.RoundTripper { return n.next }

// RenewPatience restarts the timeout, as a successful request does.
func (c *Client) RenewPatience() { c.lastSuccess.Store(new(time.Now())) }

// Rejections returns how many times the server has answered 429.
func (c *Client) Rejections() int { return int(c.rejections.Load()) }

// Caller makes the requests about one thing, one at a time, and keeps their account.
type Caller struct {
	client  *Client
	onRetry func(error)

	// Throttled is the time in our own limits, Server that in requests, and Backoff that between tries.
	Throttled, Server, Backoff time.Duration
	// Warnings are those that the server sent with its replies to writes.
	Warnings []string
	// Unsure is set once a write has ended in a way that does not say whether it landed.
	Unsure bool
}

// Caller returns a new caller. It tells onRetry of each failure that it will try again after.
func (c *Client) Caller(onRetry func(error)) *Caller { return &Caller{client: c, onRetry: onRetry} }

type request struct {
	method      string
	path        []string
	query       url.Values
	accept      string
	contentType string
	// body is called only once the request may go, so that waiting requests hold no memory.
	body func() ([]byte, error)
	// patience, if set, bounds the sum of this request's pauses between tries.
	patience time.Duration
	// perishable is set if the request rests on a look that was just taken. It is not retried,
	// and it goes at once: later requests wait for its share of the rate limit.
	perishable bool
}

// do holds its slot through back-off, so that a struggling server gets fewer requests.
func (c *Caller) do(ctx context.Context, r request) (reply []byte, err error) {
	start := time.Now()
	select {
	case c.client.slots <- struct{}{}:
		defer func() { <-c.client.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	c.Throttled += time.Since(start)
	var body []byte
	if r.body != nil {
		if body, err = r.body(); err != nil {
			return nil, err
		}
	}
	try := func(ctx context.Context) (err error) {
		reply, err = c.send(ctx, r, body)
		if r.method != http.MethodGet && err != nil && !refused(err) {
			c.Unsure = true
		}
		return err
	}
	if r.perishable {
		c.client.limiter.Reserve()
		err = c.attempt(ctx, try)
	} else {
		err = c.retry(ctx, r.patience, try)
	}
	return reply, err
}

func (c *Caller) send(ctx context.Context, r request, body []byte) ([]byte, error) {
	target := c.client.base.JoinPath(r.path...)
	target.RawQuery = r.query.Encode()
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", r.accept)
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	resp, err := c.client.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the server's reply: %w", err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, statusError(resp, reply)
	}
	if r.method != http.MethodGet {
		warnings, _ := utilnet.ParseWarningHeaders(resp.Header.Values("Warning")) // a malformed one is only lost
		for _, w := range warnings {
			c.Warnings = append(c.Warnings, w.Text)
		}
	}
	return reply, nil
}

func statusError(resp *http.Response, body []byte) error {
	var status metav1.Status
	if decode(body, &status) != nil || status.Status != metav1.StatusFailure {
		// Not the API server's own answer, but a proxy's or a load balancer's.
		status = apierrors.NewGenericServerResponse(resp.StatusCode, resp.Request.Method, schema.GroupResource{}, "", "", 0, true).ErrStatus
		status.Message = fmt.Sprintf("%s: %.200s", resp.Status, bytes.TrimSpace(body))
	}
	status.Code = int32(resp.StatusCode)
	if seconds, err := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		if status.Details == nil {
			status.Details = &metav1.StatusDetails{}
		}
		status.Details.RetryAfterSeconds = int32(seconds)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func jsonBody[T any](value T) func() ([]byte, error) {
	return func() ([]byte, error) { return json.Marshal(value) }
}

package kubeapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// Caller makes the requests about one thing, one at a time, and keeps their account.
type Caller struct {
	client  *Client
	onRetry func(error)

	// Throttled is the time in the client's own limits, Server that in requests, and Backoff that between tries.
	Throttled, Server, Backoff time.Duration
	// Warnings are those that the server sent with its replies to writes.
	Warnings []string
	// Unsure is set once a write has ended in a way that does not say whether it landed.
	Unsure bool

	// replyBytes is the size of the last reply that was not streamed.
	replyBytes int
}

// Caller returns a new caller. It tells onRetry of each failure that it will try again after.
func (c *Client) Caller(onRetry func(error)) *Caller { return &Caller{client: c, onRetry: onRetry} }

// Add adds the times of another caller, which has finished, to this one's.
func (c *Caller) Add(other *Caller) {
	c.Throttled += other.Throttled
	c.Server += other.Server
	c.Backoff += other.Backoff
}

type request struct {
	method      string
	path        []string
	query       url.Values
	accept      string
	contentType string
	// header has any further headers.
	header http.Header
	// body is called only once the request may go, so that waiting requests hold no memory.
	body func() ([]byte, error)
	// read, if set, is given the reply of each try as a stream.
	read func(io.Reader) error
	// retryFor, if set, bounds the sum of this request's pauses between tries.
	retryFor time.Duration
	// once is set if the request rests on a read that was just made. It is not retried, and it
	// waits for neither the window nor the rate limit: later requests wait for its share.
	once bool
}

// fetch makes a request and decodes its reply, unless into is nil. A [runtime.Object] is decoded
// by client-go, and any other pointer as JSON. A 403 is explained with the verbs that it needs.
func (c *Caller) fetch(ctx context.Context, r request, verbs, what string, into any) error {
	result, err := c.do(ctx, r)
	if IsDeniedByRBAC(err) {
		return fmt.Errorf("not allowed to %s %s; grant that: %w", verbs, what, err)
	}
	if err != nil || into == nil {
		return err
	}
	if object, ok := into.(runtime.Object); ok {
		err = result.Into(object)
	} else {
		reply, _ := result.Raw() // do has returned its error
		err = json.Unmarshal(reply, into)
	}
	if err != nil {
		return fmt.Errorf("the reply about %s is not an API server's; check the kubeconfig: %w", what, err)
	}
	return nil
}

// do holds one of the slots that Limits.Concurrency allows through back-off, so that a struggling
// server gets fewer requests. A place in the window is taken anew for each try.
func (c *Caller) do(ctx context.Context, r request) (result rest.Result, err error) {
	start := time.Now()
	select {
	case c.client.slots <- struct{}{}:
		defer func() { <-c.client.slots }()
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
	c.Throttled += time.Since(start)

	var body []byte
	var place *pass
	defer func() { place.release() }()
	window := c.client.windowFor(r)
	prepare := func() (err error) {
		if window != nil {
			err = timed(&c.Throttled, func() (err error) {
				place, err = window.enter(ctx)
				return err
			})
		}
		if err == nil && body == nil && r.body != nil {
			body, err = r.body()
		}
		return err
	}
	try := func(ctx context.Context) (err error) {
		sent := time.Now()
		result, err = c.send(ctx, r, body)
		place.finish(err, len(body)+c.replyBytes, time.Since(sent))
		if r.method != http.MethodGet && err != nil && !refused(err) {
			c.Unsure = true
		}
		return err
	}
	if !r.once {
		err = c.retry(ctx, r.retryFor, prepare, try)
		return result, err
	}
	if err := prepare(); err != nil {
		return result, err
	}
	c.client.limiter.Reserve()
	err = c.attempt(ctx, try)
	return result, err
}

func (c *Client) build(r request, body []byte) *rest.Request {
	built := c.rest.Verb(r.method).AbsPath(r.path...).SetHeader("Accept", r.accept).MaxRetries(0)
	for key := range r.query {
		built.Param(key, r.query.Get(key))
	}
	for key, values := range r.header {
		built.SetHeader(key, values...)
	}
	if body != nil {
		built.SetHeader("Content-Type", r.contentType).Body(body)
	}
	return built
}

func (c *Caller) send(ctx context.Context, r request, body []byte) (rest.Result, error) {
	built := c.client.build(r, body)
	if r.read != nil {
		stream, err := built.Stream(ctx)
		if err != nil {
			return rest.Result{}, err
		}
		defer stream.Close()
		return rest.Result{}, r.read(stream)
	}
	result := built.Do(ctx)
	reply, err := result.Raw()
	if err != nil {
		return result, withRetryAfter(result.Error(), err)
	}
	c.replyBytes = len(reply)
	if r.method != http.MethodGet {
		for _, warning := range result.Warnings() {
			c.Warnings = append(c.Warnings, warning.Text)
		}
	}
	return result, nil
}

// withRetryAfter keeps a Retry-After header, which client-go forgets if the body is a Status.
func withRetryAfter(fromBody, fromHeaders error) error {
	seconds, suggested := apierrors.SuggestsClientDelay(fromHeaders)
	var status *apierrors.StatusError
	isStatus := errors.As(fromBody, &status)
	if suggested && isStatus {
		status.ErrStatus.Details = cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{})
		status.ErrStatus.Details.RetryAfterSeconds = int32(seconds)
	}
	return fromBody
}

func jsonBody[T any](value T) func() ([]byte, error) {
	return func() ([]byte, error) { return json.Marshal(value) }
}

package kubeapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// triesUnanswered is how often a server that has never answered is tried. A wrong address is
// likelier than an outage, and should not take minutes to report.
const triesUnanswered = 6

// Retry calls try, under the rate limit, until it succeeds, fails for good or runs out of time.
func (c *Caller) Retry(ctx context.Context, try func(context.Context) error) error {
	return c.retry(ctx, 0, try)
}

func (c *Caller) retry(ctx context.Context, patience time.Duration, try func(context.Context) error) error {
	client, first, earlierBackoff := c.client, time.Now(), c.Backoff
	for tries := 1; ; tries++ {
		if err := timed(&c.Throttled, func() error { return Sleep(ctx, client.limiter.Reserve().Delay()) }); err != nil {
			return err
		}
		err := c.attempt(ctx, try)
		if err == nil || ctx.Err() != nil || !transient(err) {
			return err
		}
		if !client.answered.Load() && tries >= triesUnanswered {
			return fmt.Errorf("the API server does not answer; check the kubeconfig and its context: %w", err)
		}
		pause := client.pauseAfter(err, tries)
		if time.Since(*client.lastSuccess.Load())+pause > client.limits.Timeout || patience > 0 && c.Backoff-earlierBackoff+pause > patience {
			return fmt.Errorf("gave up after %d tries in %s: %w", tries, time.Since(first).Round(time.Second), err)
		}
		if err := c.backOff(ctx, err, pause); err != nil {
			return err
		}
	}
}

func (c *Caller) attempt(ctx context.Context, try func(context.Context) error) error {
	err := timed(&c.Server, func() error {
		ctx, cancel := context.WithTimeout(ctx, c.client.limits.Timeout)
		defer cancel()
		return try(ctx)
	})
	switch {
	case err == nil:
		c.client.RenewPatience()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case code(err) == http.StatusTooManyRequests:
		c.client.rejections.Add(1)
	}
	return err
}

// BackOff is for a caller that does its own retries. It pauses after a failure that may pass, and
// returns any other.
func (c *Caller) BackOff(ctx context.Context, failure error, tries int) error {
	if ctx.Err() != nil || !transient(failure) {
		return failure
	}
	return c.backOff(ctx, failure, c.client.pauseAfter(failure, tries))
}

func (c *Caller) backOff(ctx context.Context, failure error, pause time.Duration) error {
	c.onRetry(failure)
	return timed(&c.Backoff, func() error { return Sleep(ctx, pause) })
}

// pauseAfter doubles with each try, up to MaxBackoff, unless the server asks for more.
func (c *Client) pauseAfter(failure error, tries int) time.Duration {
	pause := wait.Jitter(min(c.limits.MaxBackoff/40<<min(tries-1, 6), c.limits.MaxBackoff), 0.25)
	if seconds, ok := apierrors.SuggestsClientDelay(failure); ok {
		pause = max(pause, time.Duration(seconds)*time.Second)
	}
	return pause
}

func timed(total *time.Duration, f func() error) error {
	start := time.Now()
	defer func() { *total += time.Since(start) }()
	return f()
}

// Sleep waits for a duration, or returns the reason why the context ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// code returns the HTTP status of the server's answer, or 0 if there was none.
func code(err error) int32 {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status().Code
	}
	return 0
}

// refused reports whether the server said that it did not carry a request out.
func refused(err error) bool { return code(err) >= 400 && code(err) < 500 || IsTooLarge(err) }

func transient(err error) bool {
	switch status := code(err); {
	case status == 0:
		return !errors.As(err, new(*tls.CertificateVerificationError))
	case IsTooLarge(err), status == http.StatusNotImplemented:
		return false
	// The server reports as its own fault an apply with a field that it does not know, and
	// a conversion webhook that is down. The webhook may be waiting for this very run to end.
	case mentions(err, "failed to create typed patch object", "conversion webhook"):
		return false
	default:
		return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
}

// IsTooLarge reports whether the server or its etcd refused an object for its size. Etcd's
// refusals arrive as a 500 that only the message tells from others.
func IsTooLarge(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || code(err) != 0 && mentions(err, "request is too large", "message larger than max")
}

// IsStale reports whether a guarded write was refused because the object has changed, come or gone.
func IsStale(err error) bool {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return true
	}
	cause, ok := apierrors.StatusCause(err, "FieldValueInvalid")
	return ok && cause.Field == "metadata.uid"
}

func mentions(err error, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(err.Error(), phrase) {
			return true
		}
	}
	return false
}

package discovery

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

const (
	firstWaitDelay = 10 * time.Millisecond
	lastWaitDelay  = time.Second
)

// Client is the part of a discovery client that this package needs. client-go's real, cached
// and fake discovery clients all satisfy it.
//
// When RESTClient returns client-go's own REST client, requests go straight through that,
// past any cache and under its rate limit. Otherwise, nil included, the other two methods
// are called, in their WithContext form if there is one, and after Invalidate if there is one.
type Client interface {
	RESTClient() rest.Interface
	ServerGroups() (*metav1.APIGroupList, error)
	ServerResourcesForGroupVersion(groupVersion string) (*metav1.APIResourceList, error)
}

// Checker asks discovery about kinds. It is safe for concurrent use. Keep one rather than
// make one for each question: it spares the server from sending an unchanged answer again.
type Checker struct{ reader *apis.Reader }

// NewChecker returns a Checker. It makes no request.
func NewChecker(client Client) *Checker { return &Checker{apis.NewReader(client)} }

// Check asks the server now, and returns a result for each kind, in order. It does not retry.
//
// With aggregated discovery that takes one request, and one more for kinds of the core group.
// An older server is also asked for each distinct group-version.
func (c *Checker) Check(ctx context.Context, kinds ...schema.GroupVersionKind) []Result {
	malformed := func(kind schema.GroupVersionKind) bool { return apis.Validate(kind) != nil }
	reading := c.reader.Read(ctx, slices.DeleteFunc(slices.Clone(kinds), malformed))
	results := make([]Result, len(kinds))
	for i, kind := range kinds {
		if err := apis.Validate(kind); err != nil {
			results[i] = unknown(kind, err)
		} else {
			results[i] = resultOf(reading, kind)
		}
	}
	return results
}

// Wait returns nil once one check finds all the kinds Present. When the context ends first, it
// returns a [*NotServedError] that wraps the context's error. A malformed kind fails at once.
func (c *Checker) Wait(ctx context.Context, kinds ...schema.GroupVersionKind) error {
	if err := apis.Validate(kinds...); err != nil {
		return err
	}
	var missing []Result
	delays := backoff.Between(firstWaitDelay, lastWaitDelay, 1.5)
	for {
		latest := notPresent(c.Check(ctx, kinds...))
		if len(latest) == 0 {
			return nil
		}
		// A check that the context cut short would hide the real reasons.
		if missing == nil || !cutShort(ctx, latest) {
			missing = latest
		}
		if !backoff.Sleep(ctx, delays.Step()) {
			return &NotServedError{Results: missing, cause: ctx.Err()}
		}
	}
}

func cutShort(ctx context.Context, results []Result) bool {
	for _, result := range results {
		if errors.Is(result.Err, apis.ErrThrottled) {
			return true
		}
	}
	return ctx.Err() != nil
}

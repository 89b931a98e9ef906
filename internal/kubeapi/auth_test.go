package kubeapi_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/kubeapi"
)

// scriptedServer answers each request with the status that it returns for it.
type scriptedServer func(r *http.Request) int

func (status scriptedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	code := status(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := answer(r, code)
	response.Header.Set("Retry-After", "1")
	return response, nil
}

func (status scriptedServer) client(t *testing.T) *kubeapi.Client {
	t.Helper()
	client, err := kubeapi.New(&rest.Config{Host: "http://127.0.0.1", Transport: status}, kubeapi.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestA403IsFinalOnlyOnceTheServerHasItsRoles(t *testing.T) {
	for name, tc := range map[string]struct {
		// status is given the time since the start, and whether the request is for /version.
		status    func(now time.Duration, version bool) int
		forbidden bool
		within    time.Duration
	}{
		"a right is missing": {func(_ time.Duration, version bool) int {
			return map[bool]int{true: 200, false: 403}[version]
		}, true, time.Second},
		"the server is starting": {func(now time.Duration, _ bool) int {
			return map[bool]int{true: 403, false: 200}[now < 3*time.Second]
		}, false, 6 * time.Second},
		"everything is forbidden for good": {func(time.Duration, bool) int { return 403 }, true, 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				client := scriptedServer(func(r *http.Request) int { return tc.status(time.Since(start), r.URL.Path == "/version") }).client(t)
				_, err := client.CRDMetadata(t.Context(), "things.example.com")
				if apierrors.IsForbidden(err) != tc.forbidden || err != nil && !tc.forbidden || time.Since(start) > tc.within {
					t.Errorf("got %v after %s", err, time.Since(start))
				}
			})
		})
	}
}

func TestAFailureAfterALongSilenceIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := 3
		client := scriptedServer(func(*http.Request) int {
			failures--
			return map[bool]int{true: 503, false: 200}[failures >= 0]
		}).client(t)
		time.Sleep(time.Hour)
		if _, err := client.CRDMetadata(t.Context(), "things.example.com"); err != nil {
			t.Error(err)
		}
	})
}

func TestDiscoveryEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := scriptedServer(func(r *http.Request) int {
			<-r.Context().Done()
			return 200
		}).client(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := silent.Resources(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestClientGoDoesNotRetryWhatTheThrottleGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests, start := 0, time.Now()
		client := scriptedServer(func(*http.Request) int { requests++; return 429 }).client(t)
		_, err := client.CRDMetadata(client.Briefly(t.Context()), "things.example.com")
		if !apierrors.IsTooManyRequests(err) || requests != client.Rejections() || time.Since(start) > 4*time.Second {
			t.Errorf("got %v after %d requests, of which %d were counted, in %s", err, requests, client.Rejections(), time.Since(start))
		}
	})
}

package kubeapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/kubeapi"
)

// instantServer answers with the status that it returns.
type instantServer func() int

func (status instantServer) RoundTrip(r *http.Request) (*http.Response, error) {
	return answer(r, status()), nil
}

// answer has a body that any of client-go's clients takes for an object.
func answer(r *http.Request, status int) *http.Response {
	const object = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "one"}}`
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(object)), Request: r}
}

func TestOnlyOurRateLimitPacesRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// To client-go, a QPS of zero means 5 a second.
		config := &rest.Config{Host: "http://127.0.0.1", Transport: instantServer(func() int { return http.StatusOK })}
		client, err := kubeapi.New(config, kubeapi.Limits{Concurrency: 16, PerSecond: 100, Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		for range 200 {
			if _, err := client.CRDMetadata(t.Context(), "things.example.com"); err != nil {
				t.Fatal(err)
			}
		}
		// Ten go at once, and the rest 10 ms apart, on the test's own clock.
		if got, want := time.Since(start).Round(time.Millisecond), 1900*time.Millisecond; got != want {
			t.Errorf("200 requests took %s, want %s", got, want)
		}
	})
}

func TestABusyServerIsNotTakenForAWrongAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals := 15
		config := &rest.Config{Host: "http://127.0.0.1", Transport: instantServer(func() int {
			if refusals--; refusals >= 0 {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		})}
		client, err := kubeapi.New(config, kubeapi.Limits{Concurrency: 1, PerSecond: 100, Timeout: time.Minute, MaxBackoff: time.Second})
		if err != nil {
			t.Fatal(err)
		}
		err = client.Discovery.RESTClient().Get().AbsPath("/apis").Do(t.Context()).Error()
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAServerThatKeepsFailingIsGivenUpAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := &rest.Config{Host: "http://127.0.0.1", Transport: instantServer(func() int { return http.StatusInternalServerError })}
		limits := kubeapi.DefaultLimits()
		client, err := kubeapi.New(config, limits)
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		_, err = client.CRDMetadata(t.Context(), "things.example.com")
		if early := limits.Timeout - time.Since(start); !apierrors.IsInternalError(err) || early < 0 || early > 2*limits.MaxBackoff {
			t.Errorf("got %v, %s before the timeout", err, early)
		}
	})
}

package kubeapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/ptr"
)

var (
	errCredentials = errors.New("the kubeconfig's credential plugin failed")
	errStarting    = errors.New("the API server forbids everything, as it does while it starts")
)

// authTransport tells a passing 401 or 403 from a real one.
type authTransport struct {
	// next adds the credentials, and network lies under it.
	next, network http.RoundTripper
	versionURL    *url.URL
	// hasPlugin is true if credentials come from a program or an auth provider.
	hasPlugin bool
	// startupGrace is how long a server that has yet to allow anything is taken to be starting.
	startupGrace time.Duration

	// allowed is set by any successful reply.
	allowed atomic.Bool
	// started is true if the server has been seen to know its roles since it can last have restarted.
	started   atomic.Bool
	firstDeny atomic.Pointer[time.Time]
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// networkError marks what went wrong after the credentials were added.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

func newAuthTransport(config *rest.Config, limits Limits) (*authTransport, error) {
	t := &authTransport{hasPlugin: config.ExecProvider != nil || config.AuthProvider != nil, startupGrace: 2 * limits.MaxBackoff}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	t.versionURL = base.JoinPath("version")
	config = rest.CopyConfig(config)
	config.WrapTransport = transport.Wrappers(func(network http.RoundTripper) http.RoundTripper {
		t.network = network
		return network
	}, config.WrapTransport, func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(r)
			if err != nil {
				return nil, networkError{err}
			}
			return resp, nil
		})
	})
	t.next, err = rest.TransportFor(config)
	return t, err
}

func (t *authTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	knownStarted := t.started.Load()
	resp, err := t.send(r)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && t.hasPlugin {
		// The 401 has made client-go ask the plugin for new credentials.
		resp, err = t.sendAgain(r, resp)
	}
	if err != nil || resp.StatusCode != http.StatusForbidden || knownStarted && t.started.Load() {
		return resp, err
	}
	reply, err := buffer(resp)
	if err != nil {
		return nil, err
	}
	if deniedByAdmission(string(reply)) {
		return resp, nil
	}
	if err := t.checkStarted(r); err != nil {
		return nil, err
	}
	// It may have finished starting between the two requests.
	return t.sendAgain(r, resp)
}

func (t *authTransport) send(r *http.Request) (*http.Response, error) {
	// A restart shows as a new connection or, behind a proxy, as a failure.
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) {
		if !conn.Reused {
			t.started.Store(false)
		}
	}}
	resp, err := t.next.RoundTrip(r.Clone(httptrace.WithClientTrace(r.Context(), trace)))
	if err != nil || resp.StatusCode >= http.StatusInternalServerError {
		t.started.Store(false)
	}
	var network networkError
	if errors.As(err, &network) {
		return nil, network.error
	}
	switch {
	case err != nil && t.hasPlugin:
		return nil, fmt.Errorf("%w: %w", errCredentials, err)
	case err != nil:
		return nil, err
	case resp.StatusCode < http.StatusBadRequest:
		t.allowed.Store(true)
	}
	return resp, nil
}

// sendAgain repeats a request that the server refused, and so did not carry out.
func (t *authTransport) sendAgain(r *http.Request, refusal *http.Response) (*http.Response, error) {
	refusal.Body.Close()
	return t.send(rewound(r.Context(), r))
}

// checkStarted asks for /version, which every cluster's roles let anyone read. A server that
// forbids even that has yet to load its roles.
func (t *authTransport) checkStarted(refused *http.Request) error {
	probe, err := http.NewRequestWithContext(refused.Context(), http.MethodGet, t.versionURL.String(), nil)
	if err != nil {
		return err
	}
	resp, err := t.send(probe)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusForbidden {
		t.firstDeny.CompareAndSwap(nil, ptr.To(time.Now()))
		if t.allowed.Load() || time.Since(*t.firstDeny.Load()) < t.startupGrace {
			return errStarting
		}
	}
	t.started.Store(true)
	return nil
}

// Package testproxy stands between a client and a test's API server, on loopback, to record
// requests and to inject faults.
package testproxy

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Request is what the proxy records of one request.
type Request struct {
	Method, Path, Accept string
	Query                url.Values
	At                   time.Time
}

// Interceptor answers a request itself, or passes it to next, the real server.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy is a running proxy.
type Proxy struct {
	// Config reaches the server through the proxy, with the identity that the proxy was given.
	Config *rest.Config

	mu        sync.Mutex
	requests  []Request
	intercept Interceptor
}

// New starts a proxy that ends with the test.
func New(t testing.TB, upstream *rest.Config) *Proxy {
	t.Helper()
	target, err := url.Parse(upstream.Host)
	if err != nil {
		t.Fatal(err)
	}
	next := httputil.NewSingleHostReverseProxy(target)
	if next.Transport, err = rest.TransportFor(upstream); err != nil {
		t.Fatal(err)
	}
	next.FlushInterval = -1
	next.ErrorLog = log.New(io.Discard, "", 0)

	p := &Proxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A client stops sending when the server answers early, as with 404 for an absent kind, and a
		// proxy that was still copying the body would wait for ever.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			Reset()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.mu.Lock()
		p.requests = append(p.requests, Request{r.Method, r.URL.Path, r.Header.Get("Accept"), r.URL.Query(), time.Now()})
		intercept := p.intercept
		p.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, r)
			return
		}
		intercept(w, r, next)
	}))
	server.Config.ErrorLog = next.ErrorLog
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	p.Config = &rest.Config{Host: server.URL, BearerToken: upstream.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	return p
}

// Intercept replaces the interceptor. Nil passes every request on.
func (p *Proxy) Intercept(intercept Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Take returns the requests since the last call.
func (p *Proxy) Take() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

// Writes returns the requests that could change something.
func Writes(requests []Request) []Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool {
		return r.Method == http.MethodGet || strings.HasSuffix(r.Path, "/selfsubjectreviews")
	})
}

// Fail answers with a Status, as an API server would.
func Fail(w http.ResponseWriter, code int32, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Message: message,
	})
}

// Reset breaks the request off without an answer. It does not return.
func Reset() { panic(http.ErrAbortHandler) }

// CutReply lets the request land and then breaks it off. It does not return.
func CutReply(r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	Reset()
}

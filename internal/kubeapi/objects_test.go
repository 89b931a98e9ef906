package kubeapi_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/kubeapi"
)

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func clientOverHTTP2(t *testing.T, handler http.HandlerFunc) *kubeapi.Client {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	limits := kubeapi.DefaultLimits()
	limits.MaxBackoff = 40 * time.Millisecond
	client, err := kubeapi.New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}, limits)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAListGoesOnPastACutReplyAndAnExpiredToken(t *testing.T) {
	var tries atomic.Int32
	var limits []string
	api := clientOverHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		page := func(name, next string) {
			_, _ = fmt.Fprintf(w, `{"apiVersion": "example.com/v1", "kind": "WidgetList", "metadata": {"continue": %q}, "items": [{"metadata": {"name": %q}, "spec": %q}]}`,
				next, name, strings.Repeat("x", 4<<20))
			limits = append(limits, r.URL.Query().Get("limit"))
		}
		switch token := r.URL.Query().Get("continue"); {
		case tries.Add(1) == 1:
			_, _ = fmt.Fprint(w, `{"items": [`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		case token == "":
			page("a", "old")
		case token == "old":
			w.WriteHeader(http.StatusGone)
			_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired", "metadata": {"continue": "new"}}`)
		default:
			page("b", "")
		}
	})
	var names []string
	for object, err := range api.Objects(t.Context(), widgets, "") {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, object.GetName())
	}
	if !slices.Equal(names, []string{"a", "b"}) || !slices.Equal(limits, []string{"4", "1"}) {
		t.Errorf("got %v, in pages of %v; want a smaller page after a large one", names, limits)
	}
}

// Most balancers pick a server for each connection, so one connection would show only one server.
func TestEachOfAClientsConnectionsIsItsOwn(t *testing.T) {
	var mu sync.Mutex
	addresses := map[string]bool{}
	api := clientOverHTTP2(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		addresses[r.RemoteAddr] = true
	})
	defer api.Close()
	for range 2 {
		connections, err := api.Connections(16)
		if err != nil {
			t.Fatal(err)
		}
		for _, connection := range connections {
			connection.Version(t.Context())
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if len(addresses) != 16 {
		t.Errorf("the server saw %d connections", len(addresses))
	}
}

// handlerTransport answers in memory, so that a test can run on its own clock.
type handlerTransport http.HandlerFunc

func (handler handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	handler(reply, r)
	return reply.Result(), nil
}

// Until it has installed its paths, kube-apiserver answers 503 and asks for a pause of 5 seconds.
func TestAListWaitsForAServerThatIsStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(20 * time.Second)
		config := &rest.Config{Host: "http://127.0.0.1", Transport: handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().Before(ready) {
				w.Header().Set("Retry-After", "5")
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprint(w, `{"apiVersion": "example.com/v1", "kind": "WidgetList", "items": [{"metadata": {"name": "a"}}]}`)
		})}
		client, err := kubeapi.New(config, kubeapi.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		retries, objects := 0, 0
		for _, err := range client.Objects(kubeapi.WithAccount(t.Context(), &kubeapi.Account{OnRetry: func(error) { retries++ }}), widgets, "") {
			if err != nil {
				t.Fatal(err)
			}
			objects++
		}
		if retries != 4 || objects != 1 {
			t.Errorf("got %d objects after %d retries, want 1 after 4", objects, retries)
		}
	})
}

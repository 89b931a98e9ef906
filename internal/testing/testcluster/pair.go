package testcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/testing/kubeserver"
)

// A Pair is two kube-apiservers on one etcd, of which B can be made to lag.
type Pair struct {
	// A and B reach one server each. Both picks one at random for each TCP connection, and drops
	// the connection if that server is down. All three are an administrator's.
	A, B, Both *rest.Config

	t   testing.TB
	b   *kubeserver.Server
	lag *crdWatchLag
}

// NewPair starts a pair that ends with the test, or skips.
func NewPair(t testing.TB) *Pair {
	t.Helper()
	a, err := kubeserver.Start(t.Context(), assets(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Stop)
	t.Cleanup(wakeStalledDeletions(a.Config))
	lag := &crdWatchLag{}
	b, err := a.StartPeer(t.Context(), lag.relay(t, a.EtcdURL))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Stop)
	return &Pair{A: a.Config, B: b.Config, Both: balance(t, a.Config, b.Config), t: t, b: b, lag: lag}
}

// SetLag has B learn of each change to a CRD that much later. It bears on changes that are
// on their way too, so zero lets B catch up at once.
func (p *Pair) SetLag(d time.Duration) { p.lag.delay.Store(int64(d)) }

// RestartB kills B, and returns once it is ready again. It may be called from any goroutine.
func (p *Pair) RestartB() {
	if err := p.b.Restart(p.t.Context()); err != nil {
		p.t.Errorf("restarting the second server: %v", err)
	}
}

// Stored returns the objects of an API group as etcd holds them.
func (p *Pair) Stored(group string) []unstructured.Unstructured {
	p.t.Helper()
	query, _ := json.Marshal(map[string][]byte{"key": []byte("/registry/" + group + "/"), "range_end": []byte("/registry/" + group + "0")})
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, p.b.EtcdURL+"/v3/kv/range", bytes.NewReader(query))
	if err != nil {
		p.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct {
		Pairs []struct {
			Value []byte `json:"value"`
		} `json:"kvs"`
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode != http.StatusOK {
		p.t.Fatalf("reading etcd: %s, %v", response.Status, err)
	}
	objects := make([]unstructured.Unstructured, len(reply.Pairs))
	for i, pair := range reply.Pairs {
		if err := objects[i].UnmarshalJSON(pair.Value); err != nil {
			p.t.Fatal(err)
		}
	}
	return objects
}

func balance(t testing.TB, servers ...*rest.Config) *rest.Config {
	t.Helper()
	var proxies []*httputil.ReverseProxy
	for _, config := range servers {
		transport, err := rest.TransportFor(config)
		if err != nil {
			t.Fatal(err)
		}
		proxy := reverseProxy(t, config.Host, transport)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusBadGateway)
		}
		proxies = append(proxies, proxy)
	}
	type pickKey struct{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pick, _ := r.Context().Value(pickKey{}).(int)
		proxies[pick].ServeHTTP(w, r)
	}))
	random := rand.New(rand.NewPCG(2, 2)) // one goroutine accepts the connections
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, pickKey{}, random.IntN(len(proxies)))
	}
	server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	server.StartTLS()
	closeWithTest(t, server)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, BearerToken: servers[0].BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

func reverseProxy(t testing.TB, to string, transport http.RoundTripper) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(to)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = transport, -1, log.New(io.Discard, "", 0)
	return proxy
}

func closeWithTest(t testing.TB, server *httptest.Server) {
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

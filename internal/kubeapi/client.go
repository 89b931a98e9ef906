// Package kubeapi makes crdset's requests to an API server, through client-go's clients. Under
// those lie two round trippers: one limits, retries and measures the requests, and one tells a
// passing 401 or 403 from a real one.
package kubeapi

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// FieldManager is the name under which crdset writes.
const FieldManager = "crdset"

// Limits bound a client's load on the server, and how long it waits for it.
type Limits struct {
	// Concurrency is the most requests in flight. Below it, their number follows the server's latency.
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

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	Discovery *discovery.DiscoveryClient

	config   *rest.Config
	throttle *throttle
	http     *http.Client
	metadata metadata.Interface
	dynamic  dynamic.Interface
	crds     *apiextensionsclient.ApiextensionsV1Client

	mu sync.Mutex
	// separate are the connections that [Client.Connections] has opened.
	separate []*Client
	base     http.RoundTripper
}

// New returns a client. It makes no request, and neither changes config nor uses its rate limit.
func New(config *rest.Config, limits Limits) (*Client, error) {
	config = rest.CopyConfig(config)
	config.RateLimiter, config.QPS = nil, -1
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	config.ContentConfig = rest.ContentConfig{}
	if config.UserAgent == "" {
		config.UserAgent = FieldManager
	}
	return connect(config, newThrottle(limits), false)
}

func connect(config *rest.Config, t *throttle, separate bool) (*Client, error) {
	auth, err := newAuthTransport(config, t.limits)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, throttle: t, base: auth.network, http: &http.Client{Transport: &throttled{t, auth, separate}}}
	// Protobuf is several times cheaper than JSON for a nested schema, at both ends.
	protobuf := rest.CopyConfig(config)
	protobuf.AcceptContentTypes, protobuf.Timeout = runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON, 0
	var errs [4]error
	c.Discovery, errs[0] = discovery.NewDiscoveryClientForConfigAndClient(config, c.http)
	c.metadata, errs[1] = metadata.NewForConfigAndClient(config, c.http)
	c.dynamic, errs[2] = dynamic.NewForConfigAndClient(config, c.http)
	c.crds, errs[3] = apiextensionsclient.NewForConfigAndClient(protobuf, c.http)
	return c, errors.Join(errs[:]...)
}

// Connections returns clients that each have a connection of their own, and share this one's
// limits. A balancer may give each to another API server. [Client.Close] closes them.
func (c *Client) Connections(count int) ([]*Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.separate) < count {
		config := rest.CopyConfig(c.config)
		// client-go shares one transport among equal configs, unless they have a proxy function.
		if config.Proxy == nil {
			config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
		}
		if custom, ok := config.Transport.(*http.Transport); ok {
			config.Transport = custom.Clone()
		}
		// For certificates in files, each transport would start a goroutine that never ends.
		if err := rest.LoadTLSFiles(config); err != nil {
			return nil, err
		}
		config.CAFile, config.CertFile, config.KeyFile = "", "", ""
		client, err := connect(config, c.throttle, true)
		if err != nil {
			return nil, err
		}
		c.separate = append(c.separate, client)
	}
	return c.separate[:count], nil
}

// Close closes the connections that [Client.Connections] opened.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.separate {
		utilnet.CloseIdleConnectionsFor(client.base)
	}
}

// Rejections returns how many times the server has answered 429.
func (c *Client) Rejections() int { return int(c.throttle.rejections.Load()) }

// Concurrency returns the number of requests in flight at which the client has settled.
func (c *Client) Concurrency() int { return c.throttle.settled() }

// discoveryFor returns a discovery client whose requests end with ctx. Before v0.37, client-go's
// discovery methods take no context.
func (c *Client) discoveryFor(ctx context.Context) (*discovery.DiscoveryClient, error) {
	bound := roundTripperFunc(func(r *http.Request) (*http.Response, error) { return c.http.Transport.RoundTrip(r.WithContext(ctx)) })
	return discovery.NewDiscoveryClientForConfigAndClient(c.config, &http.Client{Transport: bound})
}

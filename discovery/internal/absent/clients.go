package absent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// Clients is what the clients of one config or manager share. It is safe for concurrent use.
type Clients struct {
	// Monitor is their view of discovery, which a gate may share.
	Monitor *apis.Monitor
	// Discovery is the client below Monitor.
	Discovery apis.Client
	// Refused is told of each write of an absent kind that fails. Set it before the first request.
	Refused func(ctx context.Context, kind schema.GroupKind, err error, first bool)

	bare         *rest.Config
	host, prefix string // of every request for a group's objects
	crdNames     crdNames

	mu         sync.RWMutex
	groups     sets.Set[string]
	kinds      map[schema.GroupKind]*kind
	plurals    map[schema.GroupResource]*kind // every plural that a client may have been given
	used       sets.Set[schema.GroupVersionKind]
	installers []func(context.Context, schema.GroupVersionKind, bool) error
	onUse      []func(schema.GroupVersionKind)
	onChange   []func(schema.GroupKind)
	checkFor   func(schema.GroupVersionKind) gateseam.WriteCheck
}

// New makes no request. The HTTP client has the config's identity, and is not tolerant.
func New(config *rest.Config, httpClient *http.Client) (*Clients, error) {
	unlimited := rest.CopyConfig(config)
	unlimited.QPS, unlimited.RateLimiter = -1, nil // the monitor paces itself, and must not queue behind reconcilers
	client, err := discovery.NewDiscoveryClientForConfigAndClient(unlimited, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making a discovery client: %w", err)
	}
	monitor, err := apis.NewMonitor(client)
	if err != nil {
		return nil, err
	}
	root := client.RESTClient().Get().AbsPath("apis").URL()
	c := &Clients{
		Monitor: monitor, Discovery: client, bare: rest.CopyConfig(config), host: root.Host, prefix: root.Path + "/",
		groups: sets.New[string](), kinds: map[schema.GroupKind]*kind{}, plurals: map[schema.GroupResource]*kind{}, used: sets.New[schema.GroupVersionKind](),
		Refused: func(ctx context.Context, kind schema.GroupKind, err error, first bool) {
			if first {
				klog.FromContext(ctx).Error(err, "Refused a write of an absent kind", "kind", kind.String())
			}
		},
	}
	monitor.Listen(c.learn)
	return c, nil
}

// Config returns a copy of the config that tolerates the kinds. An empty plural is the regular one.
func Config(config *rest.Config, plurals map[schema.GroupVersionKind]string) (*rest.Config, error) {
	config = rest.CopyConfig(config)
	var earlier *Clients
	if config.WrapTransport != nil {
		if transport, ok := config.WrapTransport(http.DefaultTransport).(*Transport); ok {
			earlier, config.WrapTransport = transport.clients, transport.clients.bare.WrapTransport
		}
	}
	named := rest.CopyConfig(config)
	if named.UserAgent == "" {
		named.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(named)
	if err != nil {
		return nil, fmt.Errorf("making an HTTP client: %w", err)
	}
	c, err := New(config, httpClient)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		earlier.mu.RLock()
		c.installers, c.onUse, c.onChange = slices.Clone(earlier.installers), slices.Clone(earlier.onUse), slices.Clone(earlier.onChange)
		for resource, k := range earlier.plurals {
			c.toleratePlural(k.GroupKind, resource.Resource)
		}
		earlier.mu.RUnlock()
	}
	for kind, plural := range plurals {
		c.Monitor.Track(kind)
		candidates := []string{plural}
		if plural == "" {
			candidates = regularPlurals(kind.Kind)
		}
		for _, plural := range candidates {
			c.toleratePlural(kind.GroupKind(), plural)
		}
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return c.Transport(next) })
	return config, nil
}

// toleratePlural is for clients that know their plurals themselves, before any of them is made.
func (c *Clients) toleratePlural(name schema.GroupKind, plural string) {
	k := c.kindLocked(name)
	k.tolerated, k.guessed = true, false
	c.plurals[schema.GroupResource{Group: name.Group, Resource: plural}] = k
}

// ValidateGroup refuses what cannot be the API group of a CRD.
func ValidateGroup(group string) error {
	if !strings.Contains(group, ".") || len(validation.IsDNS1123Subdomain(group)) > 0 {
		return fmt.Errorf(`%q cannot be the API group of a CRD: give spec.group alone, as in "sql.example.com"`, group)
	}
	return nil
}

// TolerateGroups tolerates each kind of the groups, once a mapper is asked for it.
func (c *Clients) TolerateGroups(groups ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups.Insert(groups...)
}

// Tolerates makes no request.
func (c *Clients) Tolerates(name schema.GroupKind) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.groups.Has(name.Group) || c.kinds[name] != nil && c.kinds[name].tolerated
}

// Tolerate implements [gateseam.Clients]. What discovery has shown of a kind counts for more.
func (c *Clients) Tolerate(kinds ...gateseam.Kind) { c.state(kinds, true) }

// State is Tolerate for the informers of a cache alone: see [ForInformer].
func (c *Clients) State(kind gateseam.Kind) { c.state([]gateseam.Kind{kind}, false) }

func (c *Clients) state(kinds []gateseam.Kind, tolerate bool) {
	var changed []schema.GroupKind
	c.mu.Lock()
	for _, stated := range kinds {
		k := c.kindLocked(stated.GroupKind)
		k.tolerated = k.tolerated || tolerate
		c.plurals[schema.GroupResource{Group: k.Group, Resource: stated.Plural}] = k
		if k.guessed {
			c.Monitor.Track(k.WithVersion("v1")) // any version makes the monitor read the group
			c.setNames(k, stated.Plural, stated.Namespaced)
			changed = append(changed, k.GroupKind)
		}
	}
	c.mu.Unlock()
	c.announce(changed)
}

// OnAbsentWrite implements [gateseam.Clients].
func (c *Clients) OnAbsentWrite(install func(context.Context, schema.GroupVersionKind, bool) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.installers = append(c.installers, install)
}

// OnChange implements [gateseam.Clients]. It also tells of a new plural or scope.
func (c *Clients) OnChange(changed func(schema.GroupKind)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = append(c.onChange, changed)
}

func (c *Clients) announce(kinds []schema.GroupKind) {
	c.mu.RLock()
	listeners := c.onChange
	c.mu.RUnlock()
	for _, kind := range kinds {
		for _, changed := range listeners {
			changed(kind)
		}
	}
}

// OnUse implements [gateseam.Clients].
func (c *Clients) OnUse(used func(schema.GroupVersionKind)) {
	c.mu.Lock()
	c.onUse = append(c.onUse, used)
	earlier := c.used.UnsortedList()
	c.mu.Unlock()
	for _, kind := range earlier {
		used(kind)
	}
}

// Use notes that the program names this version of a kind, which must be well-formed.
func (c *Clients) Use(kind schema.GroupVersionKind) {
	c.mu.RLock()
	known := c.used.Has(kind)
	c.mu.RUnlock()
	if known {
		return
	}
	c.Monitor.Track(kind)
	c.mu.Lock()
	known, listeners := c.used.Has(kind), c.onUse
	c.used.Insert(kind)
	c.mu.Unlock()
	for _, used := range listeners {
		if !known {
			used(kind)
		}
	}
}

// CheckWrites sets the function that gives the check for a kind's writes, or nil for none.
func (c *Clients) CheckWrites(checkFor func(schema.GroupVersionKind) gateseam.WriteCheck) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkFor = checkFor
}

// BareConfig implements [gateseam.Clients].
func (c *Clients) BareConfig() *rest.Config {
	config := rest.CopyConfig(c.bare)
	if inner := gateseam.ClientsOf(config); inner != nil {
		config.WrapTransport = inner.BareConfig().WrapTransport
	}
	return config
}

package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// Prepare returns the options for a manager in which the kinds of the API groups read as empty while
// their CRDs are absent. No set-up function needs a change, and no right is needed. While such a kind
// is absent:
//
//   - A list is empty, cached or not, and an informer syncs at once. It delivers once the CRD is there.
//   - A get, an update, a patch or a delete is NotFound.
//   - A create or an apply fails with an error that satisfies meta.IsNoMatchError.
//   - The REST mapper has a mapping for it. To know whether it is served, ask [Gate.Served].
//
// A kind that may have objects is never taken for absent: that stays an error. A cached read of a
// forbidden kind fails at once, where it would hang.
//
// Any other kind is mapped and read as it is without Prepare, but cache.Options.ByObject and an index
// may name one that is missing, and its indexes and event handlers outlive its CRD.
//
// Call Prepare last: it wraps the NewCache, NewClient and MapperProvider that the options have.
// NewCache is called again for a kind that turns out to be cluster-scoped, or changes its scope.
func Prepare(options manager.Options, groups ...string) manager.Options {
	newMapper, newCache, newClient, logger := options.MapperProvider, options.NewCache, options.NewClient, options.Logger
	if newMapper == nil {
		newMapper = apiutil.NewDynamicRESTMapper
	}
	if newCache == nil {
		newCache = cache.New
	}
	if newClient == nil {
		newClient = client.New
	}
	if logger.GetSink() == nil {
		logger = log.Log
	}
	// A manager calls the three functions in turn, with one config.
	var building sync.Map

	options.MapperProvider = func(config *rest.Config, httpClient *http.Client) (meta.RESTMapper, error) {
		for _, group := range groups {
			if err := absent.ValidateGroup(group); err != nil {
				return nil, fmt.Errorf("ctrlgate.Prepare: %w", err)
			}
		}
		inner, err := newMapper(config, httpClient)
		if err != nil {
			return nil, err
		}
		if p, preparedTwice := httpClient.Transport.(*prepared); preparedTwice {
			p.clients.TolerateGroups(groups...)
			return inner, nil
		}
		bare := *httpClient
		clients, err := absent.New(config, &bare)
		if err != nil {
			return nil, err
		}
		metrics, err := registeredCollector()
		if err != nil {
			return nil, err
		}
		clients.TolerateGroups(groups...)
		clients.Refused = func(_ context.Context, kind schema.GroupKind, err error, first bool) {
			metrics.absentWrites.WithLabelValues(kind.Group, kind.Kind).Inc()
			if first {
				logger.WithName("ctrlgate").Error(err, "Refused a write of an absent kind", "kind", kind.String())
			}
		}
		p := &prepared{Transport: clients.Transport(bare.Transport), clients: clients, metrics: metrics}
		httpClient.Transport = p
		building.Store(config, p)
		return &mapper{inner, clients}, nil
	}
	options.NewCache = func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		value, _ := building.Load(config)
		p, ok := value.(*prepared)
		if !ok {
			return newCache(config, options)
		}
		var err error
		options.HTTPClient = p.tolerant(options.HTTPClient)
		if p.cache, err = newPreparedCache(config, options, p.mapperOver(options.Mapper), newCache); err != nil {
			return nil, err
		}
		return p.cache, nil
	}
	options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
		value, _ := building.LoadAndDelete(config)
		p, ok := value.(*prepared)
		if !ok {
			return newClient(config, options)
		}
		return p.newClient(config, options, newClient)
	}
	return options
}

// prepared is the transport of a manager's HTTP client, and so the way to all that Prepare made for it.
type prepared struct {
	*absent.Transport
	clients *absent.Clients
	metrics *collector
	cache   *preparedCache
	gate    atomic.Pointer[Gate]
}

func preparedOf(mgr manager.Manager) (*prepared, error) {
	if httpClient := mgr.GetHTTPClient(); httpClient != nil {
		if p, ok := httpClient.Transport.(*prepared); ok && p.cache != nil {
			return p, nil
		}
	}
	return nil, errors.New("the manager is not prepared: make it with ctrl.NewManager(config, ctrlgate.Prepare(options)), and change no option after that call")
}

// Gate is how gateseam.GateOf finds it.
func (p *prepared) Gate() gateseam.Gate {
	if g := p.gate.Load(); g != nil {
		return seam{p.clients, g}
	}
	return nil
}

// tolerant is for an HTTP client that the options may have in place of the manager's.
func (p *prepared) tolerant(httpClient *http.Client) *http.Client {
	if httpClient.Transport == http.RoundTripper(p) {
		return httpClient
	}
	own := *httpClient
	own.Transport = p.clients.Transport(own.Transport)
	return &own
}

// mapperOver is the same for a mapper.
func (p *prepared) mapperOver(inner meta.RESTMapper) *mapper {
	if m, ok := inner.(*mapper); ok {
		return m
	}
	return &mapper{inner, p.clients}
}

func (p *prepared) newClient(config *rest.Config, options client.Options, newClient client.NewClientFunc) (client.Client, error) {
	m := p.mapperOver(options.Mapper)
	options.HTTPClient, options.Mapper = p.tolerant(options.HTTPClient), clientMapper{m}
	made, err := newClient(config, options)
	if err != nil {
		return nil, err
	}
	return mappedClient{made, m}, nil
}

// mappedClient hands out the mapper whose scopes can be compared.
type mappedClient struct {
	client.Client
	mapper meta.RESTMapper
}

func (c mappedClient) RESTMapper() meta.RESTMapper { return c.mapper }

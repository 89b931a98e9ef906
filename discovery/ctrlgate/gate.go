package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery"
)

// Gate starts and stops a manager's controllers by the rules of [discovery.Gate]. It is safe
// for concurrent use. Make only one for a manager: two would remove each other's informers.
type Gate struct {
	mgr       manager.Manager
	gate      *discovery.Gate
	pool      *pool
	preflight *preflight
	log       logr.Logger
	// watchStarts carries word from Source to OnChange.
	watchStarts signals
}

// New returns a Gate that runs with the manager. Every replica checks discovery, so that
// [Gate.Ready] and [Gate.Served] work on all of them. Controllers run only on the leader.
func New(mgr manager.Manager, opts ...Option) (*Gate, error) {
	if mgr == nil {
		return nil, errors.New("the manager is nil")
	}
	var settings settings
	for _, opt := range opts {
		opt(&settings)
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.QPS, config.RateLimiter = -1, nil // the gate paces itself, and must not queue behind reconcilers
	discoveryClient, err := clientdiscovery.NewDiscoveryClientForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a discovery client: %w", err)
	}
	gate, err := discovery.NewGate(discoveryClient, append(settings.gate, discovery.WithStartSignal(mgr.Elected()))...)
	if err != nil {
		return nil, err
	}
	preflight, err := newPreflight(mgr, discoveryClient.RESTClient(), settings.cache)
	if err != nil {
		return nil, err
	}
	metrics, err := registeredCollector()
	if err != nil {
		return nil, err
	}
	log := mgr.GetLogger().WithName("ctrlgate")
	g := &Gate{mgr: mgr, gate: gate, pool: newPool(mgr.GetCache(), mgr.GetScheme(), log), preflight: preflight, log: log}
	if err := mgr.Add(runnable{g, metrics}); err != nil {
		return nil, fmt.Errorf("adding the gate to the manager: %w", err)
	}
	return g, nil
}

// Add calls setup whenever the kinds of all the objects are served, runs what it adds to the
// manager, and stops that when one of them is gone. It may be called before or after the
// manager starts. The name stands for the controller in statuses, logs and metrics.
//
// Give an object for each kind that the controller watches or reads and that may be missing:
// typed and in the manager's scheme, or unstructured with its apiVersion and kind set.
//
// A failure of setup, or of what it added, shows in [Gate.Statuses] and is retried with
// back-off. It never stops the manager.
func (g *Gate) Add(name string, setup func(manager.Manager) error, objects ...client.Object) error {
	if setup == nil {
		return fmt.Errorf("gating %q: the set-up function is nil", name)
	}
	kinds, err := g.kindsOf(objects...)
	if err != nil {
		return fmt.Errorf("gating %q: %w", name, err)
	}
	return g.gate.Add(name, func(ctx context.Context) error { return g.runOnce(ctx, setup, kinds) }, kinds...)
}

// Require marks the objects' kinds as mandatory and checks them now. Its error, a
// [*discovery.NotServedError], names all that are not served.
func (g *Gate) Require(ctx context.Context, objects ...client.Object) error {
	kinds, err := g.kindsOf(objects...)
	if err != nil {
		return err
	}
	return g.gate.Require(ctx, kinds...)
}

// Ready is a check for the manager's AddReadyzCheck. It fails only while a kind given to
// [Gate.Require] is not served.
func (g *Gate) Ready(r *http.Request) error { return g.gate.Ready(r) }

// Statuses returns the status of each gated set-up, sorted by name.
func (g *Gate) Statuses() []discovery.Status { return g.gate.Statuses() }

// Served reports whether the object's kind is served, cheaply enough to ask on every reconcile.
// An error means that it is not known: return it, and do not act as if the kind were missing.
// See [discovery.Gate.Served].
func (g *Gate) Served(ctx context.Context, object client.Object) (bool, error) {
	kind, err := g.kindOf(object)
	if err != nil {
		return false, err
	}
	return g.gate.Served(ctx, kind)
}

func (g *Gate) kindsOf(objects ...client.Object) ([]schema.GroupVersionKind, error) {
	kinds := make([]schema.GroupVersionKind, len(objects))
	for i, object := range objects {
		var err error
		if kinds[i], err = g.kindOf(object); err != nil {
			return nil, err
		}
	}
	return kinds, nil
}

func (g *Gate) kindOf(object client.Object) (schema.GroupVersionKind, error) {
	if value := reflect.ValueOf(object); !value.IsValid() || (value.Kind() == reflect.Pointer && value.IsNil()) {
		return schema.GroupVersionKind{}, errors.New("an object is nil: pass an empty one, such as &sqlv1.Server{}")
	}
	kind, err := apiutil.GVKForObject(object, g.mgr.GetScheme())
	if err != nil {
		return kind, fmt.Errorf("the kind of a %T is not known (add its type to the manager's scheme or, if it is unstructured, set its apiVersion and kind): %w", object, err)
	}
	return kind, nil
}

// runnable keeps Start out of the Gate's own methods.
type runnable struct {
	*Gate
	metrics *collector
}

func (runnable) NeedLeaderElection() bool { return false }

func (r runnable) Start(ctx context.Context) error {
	r.metrics.add(r.gate)
	defer r.metrics.remove(r.gate)

	ctx, cancel := context.WithCancel(logr.NewContext(ctx, r.log))
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer cancel()
	sweeping.Go(func() { r.pool.run(ctx, r.gate) })
	return r.gate.Run(ctx)
}

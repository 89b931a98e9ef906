package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/discovery/internal/gatelink"
	"github.com/crdset/go-crdset/internal/gateseam"
	"github.com/crdset/go-crdset/internal/watches"
)

// Gate starts a manager's controllers once their kinds are served. It is safe for concurrent use.
type Gate struct {
	scheme *runtime.Scheme
	gate   *discovery.Gate // it knows the kinds, and runs no function
	holds  holds

	// A detached gate has none of these.
	mgr      manager.Manager
	prepared *prepared
	link     *gatelink.Link[discovery.Result]
	log      logr.Logger
	indexes  indexes

	mu      sync.Mutex
	entries map[string]*entry
	checks  []func() error
	launch  func(*entry) // set while the manager runs
	ended   bool
}

// New returns the Gate of a manager whose options came from [Prepare]. A manager has only one. It
// runs on every replica, so that [Gate.Ready] and [Gate.Served] work on all of them. New makes no request.
func New(mgr manager.Manager, opts ...Option) (*Gate, error) {
	if mgr == nil {
		return nil, errors.New("the manager is nil")
	}
	p, err := preparedOf(mgr)
	if err != nil {
		return nil, err
	}
	if p.gate.Load() != nil {
		return nil, errors.New("the manager has a gate already: call ctrlgate.New once, and share the gate")
	}
	g := &Gate{
		scheme: mgr.GetScheme(), mgr: mgr, prepared: p, log: mgr.GetLogger().WithName("ctrlgate"), entries: map[string]*entry{},
		link: &gatelink.Link[discovery.Result]{Client: p.clients.Discovery, Monitor: p.clients.Monitor, IsGone: p.clients.IsGone},
	}
	if g.gate, err = g.newDiscoveryGate(g.link, newSettings(opts)); err != nil {
		return nil, err
	}
	if err := errors.Join(mgr.Add(poller{g}), mgr.Add(launcher{g})); err != nil {
		return nil, fmt.Errorf("adding the gate to the manager: %w", err)
	}
	p.clients.CheckWrites(g.writeCheck)
	p.gate.Store(g)
	return g, nil
}

// NewDetached returns a Gate with no manager, for the unit tests of a reconciler. Give it a client
// from package discoverytest. [Gate.Served] and [Gate.Require] ask that client at each call, so a
// change shows at once. [Gate.Source] and [Gate.OnChange] give no events, and [Gate.Add] fails.
func NewDetached(discoveryClient discovery.Client, scheme *runtime.Scheme, opts ...Option) (*Gate, error) {
	if scheme == nil {
		return nil, errors.New("the scheme is nil: pass that of the reconciler's client")
	}
	g := &Gate{scheme: scheme}
	var err error
	g.gate, err = g.newDiscoveryGate(discoveryClient, newSettings(opts))
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Gate) newDiscoveryGate(discoveryClient discovery.Client, settings settings) (*discovery.Gate, error) {
	opts := slices.Clone(settings.gate)
	for _, wanted := range settings.fields {
		kind, err := g.kindOf(wanted.object)
		if err != nil {
			return nil, fmt.Errorf("WithFields: %w", err)
		}
		opts = append(opts, discovery.WithFields(kind, wanted.paths...))
	}
	return discovery.NewGate(discoveryClient, opts...)
}

// Add calls setup, and starts what it adds to the manager once its kinds are served. Those are the
// For kind of each of its controllers, and each other kind that they watch or index and that is not
// tolerated. From then on all of them are tolerated, and nothing is stopped before the manager is.
//
// Any objects name kinds that must all be served before setup is even called. Each is typed and in
// the manager's scheme, or unstructured with its apiVersion and kind set.
//
// The name stands for the set-up in statuses, logs and metrics. Add may be called before or after the
// manager starts. setup is called after it has started, on every replica, and what it adds follows
// the leader election as it would without the gate.
//
// A failure shows in [Gate.Statuses] and [Gate.Healthy], and never stops the manager. If setup fails,
// or one of its controllers cannot start, it is called again. Any other runnable is started again.
func (g *Gate) Add(name string, setup func(manager.Manager) error, objects ...client.Object) error {
	switch {
	case name == "":
		return errors.New("a gated set-up needs a name")
	case setup == nil:
		return fmt.Errorf("gating %q: the set-up function is nil", name)
	case g.mgr == nil:
		return fmt.Errorf("gating %q: a detached gate has no manager to run it in; use New", name)
	}
	kinds, err := g.kindsOf(objects...)
	if err == nil {
		err = g.add(&entry{gate: g, name: name, setup: setup, named: kinds})
	}
	if err != nil {
		return fmt.Errorf("gating %q: %w", name, err)
	}
	if recorder, ok := g.mgr.(watches.SetupRecorder); ok {
		recorder.RecordGatedSetup(name, setup, kinds)
	}
	return nil
}

func (g *Gate) add(e *entry) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.ended:
		return errors.New("the manager has stopped")
	case g.entries[e.name] != nil:
		return errors.New("the name is taken; choose another")
	}
	g.entries[e.name] = e
	e.need(needs{required: e.named})
	if g.launch != nil {
		g.launch(e)
	}
	return nil
}

// Hold keeps the gated controllers that use any version of the kind from starting until
// [Gate.Release], and [Gate.Served] is false meanwhile. It stops none that has started, and none
// that merely watches a tolerated kind while that is absent.
func (g *Gate) Hold(kind schema.GroupKind, reason string) {
	g.hold(kind, gateseam.Hold{Reason: reason})
}

// Release undoes [Gate.Hold]. A controller then starts on objects that were read after this call.
func (g *Gate) Release(kind schema.GroupKind) {
	g.holds.release(kind)
	g.gate.Release(kind)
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

// Served reports whether the object's kind is served, cheaply enough to ask on every reconcile.
// An error means that it is not known: return it, and do not act as if the kind were missing.
// It is false as soon as a tolerated kind is gone. See [discovery.Gate.Served].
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
	kind, err := apiutil.GVKForObject(object, g.scheme)
	if err != nil {
		return kind, fmt.Errorf("the kind of a %T is not known (add its type to the manager's scheme or, if it is unstructured, set its apiVersion and kind): %w", object, err)
	}
	return kind, apis.Validate(kind)
}

// poller follows discovery. A runnable with GetCache starts with the caches, before they have synced.
type poller struct{ *Gate }

func (p poller) GetCache() cache.Cache { return p.prepared.cache }

func (p poller) Start(ctx context.Context) error {
	p.prepared.metrics.add(p.Gate)
	defer p.prepared.metrics.remove(p.Gate)
	return p.gate.Run(logr.NewContext(ctx, p.log))
}

// launcher runs the set-ups, once the caches have synced.
type launcher struct{ *Gate }

func (launcher) NeedLeaderElection() bool { return false }

func (l launcher) Start(ctx context.Context) error {
	_, _ = l.link.Monitor.Refresh(ctx) // nothing starts on an earlier reading; it fails only if the manager has stopped
	var running sync.WaitGroup
	l.mu.Lock()
	l.launch = func(e *entry) { running.Go(func() { e.run(logr.NewContext(ctx, l.log.WithValues("gate", e.name))) }) }
	for _, e := range l.entries {
		l.launch(e)
	}
	l.mu.Unlock()

	<-ctx.Done()

	l.mu.Lock()
	l.launch, l.ended = nil, true
	l.mu.Unlock()
	running.Wait()
	return nil
}

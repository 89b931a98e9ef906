// Package gateseam is what an installer may ask of tolerant clients and of the gate. It keeps those
// calls out of the public API.
package gateseam

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// Kind is a kind as its CRD names it. All its versions are meant.
type Kind struct {
	schema.GroupKind
	Plural     string
	Namespaced bool
}

// Clients is the mechanism below a prepared manager's clients, or below a tolerant config's.
type Clients interface {
	// Tolerate makes the kinds read as empty while they are absent.
	Tolerate(kinds ...Kind)
	// OnAbsentWrite adds a function to call when a create or an apply, other than a dry run, meets
	// an absent tolerated kind. wasServed says whether this process has seen the kind served. After
	// nil, the write is sent again. An error becomes the reason in the error of the write, unless it
	// is [ErrNotMine]. Calls may overlap.
	OnAbsentWrite(install func(ctx context.Context, kind schema.GroupVersionKind, wasServed bool) error)
	// OnUse adds a function to call once for each version of a kind that a request, the mapper or a
	// gated set-up has named, or names later, whether it is served or not. It must not block.
	OnUse(used func(schema.GroupVersionKind))
	// OnChange adds a function to call when a tolerated kind has entered or left discovery. Discovery
	// is polled while a gate runs or a watch is idle. It must not block.
	OnChange(changed func(schema.GroupKind))
	// BareConfig returns a copy of the config without this mechanism, which an installer must use.
	BareConfig() *rest.Config
}

// ErrNotMine is what a function given to OnAbsentWrite returns for a kind of another catalog.
var ErrNotMine = errors.New("the kind is not in this catalog")

// WriteCheck returns an error if the write would lose data. For a patch, the object has only what
// the patch sets. It may block.
type WriteCheck func(ctx context.Context, version, subresource string, object map[string]any) error

// Hold keeps back the gated controllers that have not started and that use a kind. It has no effect
// on a controller that merely watches a tolerated kind while that is absent.
type Hold struct {
	Reason string
	// Check, unless it is nil, sees each create, update and patch of the kind. A write that it
	// refuses fails with an error that a reconciler retries, unless it removes a finalizer.
	Check WriteCheck
	// Stuck says that the kind is selected, and that neither waiting nor the pod's readiness will
	// end the hold. Healthy fails if such a hold keeps a controller back and no other can run.
	Stuck bool
}

// Gate is a prepared manager's gate. Holds and hooks work before the manager starts.
type Gate interface {
	Clients
	// Hold replaces any earlier hold on the kind.
	Hold(kind schema.GroupKind, hold Hold)
	// Release ends a hold. Informers that listed the kind before then list again before a
	// controller starts on them, so that it sees the defaults of the new schema.
	Release(kind schema.GroupKind)
	// AddHealthCheck adds a check that Healthy also makes.
	AddHealthCheck(check func() error)
}

// GateOf returns the [Gate] of a prepared manager, given its HTTP client, or nil before ctrlgate.New.
func GateOf(httpClient *http.Client) Gate {
	if transport, ok := httpClient.Transport.(interface{ Gate() Gate }); ok {
		return transport.Gate()
	}
	return nil
}

// ClientsOf returns the mechanism of a config from discovery.Tolerate, or nil for any other.
func ClientsOf(config *rest.Config) Clients {
	if config.WrapTransport == nil {
		return nil
	}
	for transport := config.WrapTransport(http.DefaultTransport); ; {
		switch wrapper := transport.(type) {
		case interface{ Clients() Clients }:
			return wrapper.Clients()
		case utilnet.RoundTripperWrapper:
			transport = wrapper.WrappedRoundTripper()
		default:
			return nil
		}
	}
}

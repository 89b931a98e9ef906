package absent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

// The handler, discovery and the CRD itself change one after another. A request that finds them
// at odds is tried again for a while.
const (
	firstDelay = 10 * time.Millisecond
	lastDelay  = 500 * time.Millisecond

	readPatience    = 2 * time.Second
	rewatchPatience = 5 * time.Second  // its failure costs a reflector's back-off
	arrivalPatience = 30 * time.Second // for a kind that is known to be on its way
)

type informerKey struct{}

type informer struct {
	kind       schema.GroupKind
	namespaced bool
}

// ForInformer marks the requests of a cache's informer, which was made for the kind in one scope.
// To them the kind is tolerated, and is absent while it has the other scope.
func ForInformer(ctx context.Context, kind schema.GroupKind, namespaced bool) context.Context {
	return context.WithValue(ctx, informerKey{}, informer{kind, namespaced})
}

// request is one for the objects of a tolerated kind.
type request struct {
	*Transport
	kind     *kind
	informer *informer // nil for any other client

	method                                        string
	base                                          url.URL
	version, namespace, plural, name, subresource string
	query                                         url.Values
	header                                        http.Header
	body                                          []byte
}

// parse returns nil for any other request.
func (t *Transport) parse(original *http.Request) *request {
	c := t.clients
	rest, ok := strings.CutPrefix(original.URL.Path, c.prefix)
	if !ok || original.URL.Host != c.host || strings.Count(rest, "/") < 2 {
		return nil
	}
	parts := strings.Split(rest, "/")
	group, version, namespace, parts := parts[0], parts[1], "", parts[2:]
	if len(parts) > 2 && parts[0] == "namespaces" {
		namespace, parts = parts[1], parts[2:]
	}
	var k *kind
	var from *informer
	if marked, ok := original.Context().Value(informerKey{}).(informer); ok && marked.kind.Group == group {
		k, from = c.kind(marked.kind), &marked
	} else if k = c.toleratedAs(schema.GroupResource{Group: group, Resource: parts[0]}); k == nil || len(parts) > 3 {
		return nil
	}
	parts = append(parts, "", "")
	r := &request{
		Transport: t, kind: k, informer: from, method: original.Method, base: *original.URL, query: original.URL.Query(), header: original.Header.Clone(),
		version: version, namespace: namespace, plural: parts[0], name: parts[1], subresource: parts[2],
	}
	if r.header == nil {
		r.header = http.Header{}
	}
	// The ledger reads JSON. That is all that a CRD's objects come in, unless only their metadata is asked for.
	accepted := slices.DeleteFunc(strings.Split(r.header.Get("Accept"), ","), func(media string) bool {
		return !strings.HasPrefix(strings.TrimSpace(media), runtime.ContentTypeJSON)
	})
	if len(accepted) > 0 {
		r.header.Set("Accept", strings.Join(accepted, ","))
	}
	return r
}

func (c *Clients) toleratedAs(resource schema.GroupResource) *kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	k := c.plurals[resource]
	if k == nil || !k.tolerated && !c.groups.Has(k.Group) {
		return nil
	}
	if served := c.Monitor.Latest().KindOf(resource); served != "" && served != k.Kind {
		return nil
	}
	return k
}

func (r *request) groupVersionKind() schema.GroupVersionKind { return r.kind.WithVersion(r.version) }

func (r *request) view() view {
	return view{
		version: r.version, namespace: r.namespace, labels: r.query.Get("labelSelector"), fields: r.query.Get("fieldSelector"),
		metadataOnly: strings.Contains(r.header.Get("Accept"), "as="+metadataKind),
	}
}

// isElsewhere reports whether the request is an informer's, and the kind has the other scope.
func (r *request) isElsewhere(names Names) bool {
	return r.informer != nil && !names.Guessed && names.Namespaced != r.informer.namespaced
}

// exchange returns the server's answer, errAbsent, or why there is neither. A kind that is
// expected is waited for even if it is absent.
func (r *request) exchange(ctx context.Context, patience time.Duration, expected bool) (*http.Response, error) {
	c, deadline := r.clients, time.Now().Add(patience)
	for delays := backoff.Between(firstDelay, lastDelay, 2); ; {
		names, _ := c.namesOf(r.kind)
		if r.isElsewhere(names) {
			return nil, errAbsent
		}
		plural := r.plural
		if names.Plural != "" {
			plural = names.Plural
		}
		if !names.Guessed {
			response, err := r.send(ctx, plural)
			if err != nil || response != nil {
				return response, err
			}
		}
		reading, err := c.Monitor.Refresh(ctx)
		if err != nil {
			return nil, err
		}
		now, _ := c.namesOf(r.kind)
		if names.Guessed && !now.Guessed && now.Namespaced && r.namespace == "" && r.informer == nil {
			// Its mapper had no scope for the kind a moment ago, so the client has left the namespace out.
			return nil, doubt(r.groupVersionKind(), "its CRD was installed during this request; try again")
		}
		if now.Guessed != names.Guessed || now.Plural != "" && now.Plural != plural || r.isElsewhere(now) {
			continue
		}
		if err = c.prove(ctx, reading, r.kind, r.version, plural); err == nil {
			err = doubt(r.groupVersionKind(), "discovery has it, but the API server answers 404 for %s", r.path(plural))
		}
		var unavailable *UnavailableError
		passing := errors.As(err, &unavailable) && unavailable.passing || expected && errors.Is(err, errAbsent)
		if !passing || time.Now().After(deadline) || !backoff.Sleep(ctx, delays.Step()) {
			return nil, err
		}
	}
}

func (r *request) path(plural string) string {
	scope := ""
	if r.namespace != "" {
		scope = "namespaces/" + r.namespace
	}
	return path.Join(r.clients.prefix, r.kind.Group, r.version, scope, plural, r.name, r.subresource)
}

// send returns neither a response nor an error for a 404 that the kind's handler did not give.
func (r *request) send(ctx context.Context, plural string) (*http.Response, error) {
	location := r.base
	location.Path, location.RawPath = r.path(plural), ""
	sent, err := http.NewRequestWithContext(ctx, r.method, location.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	sent.Header = r.header
	response, err := r.next.RoundTrip(sent)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode < http.StatusMultipleChoices:
		r.clients.markServed(r.kind)
		return response, nil
	case response.StatusCode != http.StatusNotFound:
		return response, nil
	}
	body, err := buffer(response)
	var status metav1.Status
	if err != nil || json.Unmarshal(body, &status) != nil || status.Details == nil || status.Details.Name == "" {
		return nil, err
	}
	return response, nil
}

// get returns a GET request for the same objects, with other parameters.
func (r *request) get(query url.Values, accept string) *request {
	other := *r
	other.method, other.query, other.body, other.header = http.MethodGet, query, nil, r.header.Clone()
	other.base.RawQuery = query.Encode()
	other.header.Set("Accept", accept)
	other.header.Del("Content-Type")
	return &other
}

// buffer reads the body, and leaves it to be read again.
func buffer(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

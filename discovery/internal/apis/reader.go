// Package apis reads API discovery, once or continually. The checker, the gate and tolerant clients
// all see the cluster through it, and a manager's share one [Monitor], so that a poll is one request.
package apis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// ErrNotChecked is the answer for a kind that a [Reading] does not cover.
var ErrNotChecked = errors.New("not checked yet")

// Client is discovery.Client.
type Client interface {
	RESTClient() rest.Interface
	ServerGroups() (*metav1.APIGroupList, error)
	ServerResourcesForGroupVersion(groupVersion string) (*metav1.APIResourceList, error)
}

// source reads enough of discovery to answer for some kinds, all of the core group or none.
type source interface {
	read(ctx context.Context, kinds []schema.GroupVersionKind) *snapshot
}

// Reader reads discovery. It is safe for concurrent use.
type Reader struct {
	core, groups source
	direct       *rest.RESTClient // nil if the client has none
}

// NewReader makes no request.
func NewReader(client Client) *Reader {
	if direct, ok := client.RESTClient().(*rest.RESTClient); ok && direct != nil {
		return &Reader{core: &serverSource{client: direct, root: "/api"}, groups: &serverSource{client: direct, root: "/apis"}, direct: direct}
	}
	return &Reader{core: clientSource{client}, groups: clientSource{client}}
}

// Read asks the server about at least these kinds, which must be well-formed. It does not retry.
func (r *Reader) Read(ctx context.Context, kinds []schema.GroupVersionKind) *Reading {
	var core, others []schema.GroupVersionKind
	for _, kind := range kinds {
		if kind.Group == "" {
			core = append(core, kind)
		} else {
			others = append(others, kind)
		}
	}
	reading := &Reading{}
	if len(core) > 0 {
		reading.core = r.core.read(ctx, core)
	}
	if len(others) > 0 {
		reading.groups = r.groups.read(ctx, others)
	}
	return reading
}

// CanGet reports whether [Reader.Get] may be called.
func (r *Reader) CanGet() bool { return r.direct != nil }

// Get reads any JSON document, unless it still has that ETag. Its error goes by the HTTP code.
func (r *Reader) Get(ctx context.Context, location, etag string) (Reply, error) {
	header := http.Header{"Accept": {acceptPlain}}
	if etag != "" {
		header.Set("If-None-Match", etag)
	}
	return (&serverSource{client: r.direct}).get(ctx, location, header)
}

// KindName is how messages name a kind.
func KindName(kind schema.GroupVersionKind) string {
	return kind.GroupVersion().String() + "/" + kind.Kind
}

// Validate refuses kinds that no server could serve, or that would change a request's path.
func Validate(kinds ...schema.GroupVersionKind) error {
	isSegment := func(s string) bool { return s != "." && s != ".." && !strings.ContainsAny(s, "/% ") }
	var errs []error
	for _, kind := range kinds {
		if kind.Version == "" || kind.Kind == "" || !isSegment(kind.Group) || !isSegment(kind.Version) {
			errs = append(errs, fmt.Errorf(`group %q, version %q, kind %q is malformed: give each by itself, as in "apps", "v1", "Deployment"`,
				kind.Group, kind.Version, kind.Kind))
		}
	}
	return errors.Join(errs...)
}

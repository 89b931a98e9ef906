package apis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const (
	// Kubernetes 1.27 to 1.29 serve only v2beta1, which has the same fields as v2.
	acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
		"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + acceptPlain
	acceptPlain = "application/json"

	// requestTimeout keeps a server that never answers from ending all polling.
	requestTimeout = 30 * time.Second
)

// ErrThrottled says that a request was never sent.
var ErrThrottled = errors.New("held back by the client's rate limit")

// serverSource reads the documents under /api or /apis itself. client-go's discovery client
// always fetches both, hides ETags, and retries for up to ten seconds.
type serverSource struct {
	client *rest.RESTClient
	root   string
	last   atomic.Pointer[taggedSnapshot]
}

type taggedSnapshot struct {
	etag string
	*snapshot
}

// rootDocument is the aggregated document, or the plain list of groups.
type rootDocument struct {
	Kind   string                             `json:"kind"`
	Items  []apidiscoveryv2.APIGroupDiscovery `json:"items"`
	Groups []metav1.APIGroup                  `json:"groups"`
}

func (s *serverSource) read(ctx context.Context, kinds []schema.GroupVersionKind) *snapshot {
	header := http.Header{"Accept": {acceptAggregated}}
	last := s.last.Load()
	if last != nil {
		header.Set("If-None-Match", last.etag)
	}
	reply, err := s.get(ctx, s.root, header)
	var document rootDocument
	switch {
	case apierrors.IsNotFound(err):
		// A server without the index may still have the group-versions.
	case err != nil:
		return &snapshot{err: err}
	case reply.NotModified && last != nil:
		return last.snapshot
	default:
		if err := json.Unmarshal(reply.Body, &document); err != nil {
			return &snapshot{err: notDiscovery(s.root)}
		}
	}
	if document.Kind != "APIGroupDiscoveryList" {
		return readEach(ctx, kinds, s.resources, func(context.Context) []metav1.APIGroup { return document.Groups })
	}
	current := fromAggregated(document.Items)
	if reply.ETag != "" {
		s.last.Store(&taggedSnapshot{reply.ETag, current})
	}
	return current
}

func (s *serverSource) resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	location := path.Join(s.root, gv.String())
	reply, err := s.get(ctx, location, http.Header{"Accept": {acceptPlain}})
	if err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	// Any JSON object would decode, and then read as "no kinds here".
	if err := json.Unmarshal(reply.Body, &list); err != nil || (list.GroupVersion == "" && list.Kind != "APIResourceList") {
		return nil, notDiscovery(location)
	}
	return list.APIResources, nil
}

func fromAggregated(groups []apidiscoveryv2.APIGroupDiscovery) *snapshot {
	s := newSnapshot()
	for _, group := range groups {
		for _, version := range group.Versions {
			gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
			if version.Freshness == apidiscoveryv2.DiscoveryFreshnessStale {
				s.failed[gv] = apierrors.NewServiceUnavailable(
					fmt.Sprintf("discovery of %s is stale: the server behind its APIService does not answer", gv))
				continue
			}
			for _, r := range version.Resources {
				if r.ResponseKind == nil || r.ResponseKind.Kind == "" {
					continue // it exists only to hold subresources
				}
				s.add(gv, metav1.APIResource{
					Name: r.Resource, SingularName: r.SingularResource, Kind: r.ResponseKind.Kind,
					ShortNames: r.ShortNames, Categories: r.Categories, Verbs: r.Verbs,
					Namespaced: r.Scope == apidiscoveryv2.ScopeNamespace,
				})
			}
		}
	}
	return s
}

// Reply is the answer to a conditional request.
type Reply struct {
	Body        []byte
	ETag        string
	NotModified bool
}

func (s *serverSource) get(ctx context.Context, location string, header http.Header) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if limiter := s.client.GetRateLimiter(); limiter != nil {
		if err := limiter.Wait(ctx); err != nil {
			return Reply{}, fmt.Errorf("%w: %w", ErrThrottled, err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.client.Get().AbsPath(location).URL().String(), nil)
	if err != nil {
		return Reply{}, err
	}
	request.Header = header
	client := s.client.Client
	if client == nil {
		client = http.DefaultClient // as client-go does
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Reply{}, fmt.Errorf("GET %s: %w", location, err)
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotModified {
		return Reply{}, fmt.Errorf("GET %s answered %d: %w", location, response.StatusCode, statusError(response, body))
	}
	return Reply{body, response.Header.Get("ETag"), response.StatusCode == http.StatusNotModified}, nil
}

// statusError goes by the HTTP code, whatever the body claims, so that only a 404 is NotFound.
func statusError(response *http.Response, body []byte) error {
	retryAfter, _ := strconv.Atoi(response.Header.Get("Retry-After")) // zero if there is none
	err := apierrors.NewGenericServerResponse(response.StatusCode, http.MethodGet, schema.GroupResource{}, "", "", retryAfter, false)
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Message != "" {
		err.ErrStatus.Message = status.Message
	} else {
		err.ErrStatus.Message = http.StatusText(response.StatusCode)
	}
	return err
}

func notDiscovery(location string) error {
	return fmt.Errorf("GET %s did not return a discovery document: check the server's address and any proxy before it", location)
}

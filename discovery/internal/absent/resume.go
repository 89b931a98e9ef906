package absent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

// resume is for a stream whose client has no objects. It waits for the kind, queues its objects and
// watches from there. It returns what [stream.next] should.
func (s *stream) resume() ([]byte, error) {
	waited, err := s.idle()
	if err == nil && !waited && s.informer != nil {
		_, err = s.clients.Monitor.Refresh(s.ctx) // the CRD may have been replaced by one with the other scope
	}
	if err != nil {
		return nil, err
	}
	err = s.splice()
	var status *apierrors.StatusError
	switch {
	case err == nil, errors.Is(err, errAbsent):
		return nil, nil
	case s.ctx.Err() != nil:
		return nil, s.ctx.Err()
	case !errors.As(err, &status):
		status = apierrors.NewServiceUnavailable(err.Error())
	}
	return encode(watch.Error, statusOf(status)), io.EOF
}

// idle returns once the kind may be there. It makes no request of its own.
func (s *stream) idle() (waited bool, _ error) {
	var timeout <-chan time.Time
	if !s.ends.IsZero() {
		timeout = time.After(time.Until(s.ends))
	}
	for following := false; ; following = true {
		names, changed := s.clients.namesOf(s.kind)
		if !names.Absent && !s.isElsewhere(names) {
			return following, nil
		}
		if !following {
			defer s.clients.Monitor.Follow(s.ctx)()
		}
		select {
		case <-changed:
		case <-timeout:
			return true, io.EOF
		case <-s.ctx.Done():
			return true, s.ctx.Err()
		}
	}
}

func (s *stream) splice() error {
	selectors := func(resourceVersion string) url.Values {
		query := url.Values{"resourceVersion": {resourceVersion}}
		for _, name := range []string{"labelSelector", "fieldSelector"} {
			if s.query.Has(name) {
				query[name] = s.query[name]
			}
		}
		return query
	}
	// A list that is not older than some version comes from the cache that will serve the watch.
	// One from etcd could be older than that cache, and the watch would expire at once.
	floor, accept := s.resourceVersion(), s.header.Get("Accept")
	if floor == "" || floor == "0" {
		floor = emptyVersion
	}
	response, err := s.get(selectors(floor), strings.ReplaceAll(accept, metadataKind, metadataKind+"List")).succeed(s.ctx)
	if err != nil {
		return err
	}
	var list struct {
		Metadata metav1.ListMeta  `json:"metadata"`
		Items    []map[string]any `json:"items"`
	}
	body, err := buffer(response)
	if err = cmp.Or(err, utiljson.Unmarshal(body, &list)); err != nil {
		return err
	}

	query := selectors(list.Metadata.ResourceVersion)
	query.Set("watch", "true")
	bookmarks := s.query.Get("allowWatchBookmarks") == "true"
	query.Set("allowWatchBookmarks", strconv.FormatBool(bookmarks))
	if !s.ends.IsZero() {
		query.Set("timeoutSeconds", strconv.Itoa(max(1, int(time.Until(s.ends).Seconds()))))
	}
	if response, err = s.get(query, accept).succeed(s.ctx); err != nil { //nolint:bodyclose // follow does
		return err
	}
	s.follow(response.Body)
	s.clients.WatchBegan(s.kind.GroupKind)

	// In this order, a client that stops halfway and goes on from its last event misses nothing.
	versionOf := func(item map[string]any) string {
		return (&unstructured.Unstructured{Object: item}).GetResourceVersion()
	}
	slices.SortFunc(list.Items, func(a, b map[string]any) int {
		return cmp.Or(cmp.Compare(len(versionOf(a)), len(versionOf(b))), cmp.Compare(versionOf(a), versionOf(b)))
	})
	itemType := s.typeMeta("")
	for _, item := range list.Items {
		item["apiVersion"], item["kind"] = itemType.APIVersion, itemType.Kind
		s.queued = append(s.queued, encode(watch.Added, item))
	}
	if bookmarks {
		s.queued = append(s.queued, s.bookmark(list.Metadata.ResourceVersion, nil))
	}
	return nil
}

// succeed turns any answer but 200 into an error. It waits out the 429 of a watch cache that is starting.
func (r *request) succeed(ctx context.Context) (*http.Response, error) {
	deadline := time.Now().Add(arrivalPatience)
	for delays := backoff.Between(2*firstDelay, time.Second, 2); ; {
		response, err := r.exchange(ctx, arrivalPatience, false)
		if err != nil || response.StatusCode == http.StatusOK {
			return response, err
		}
		body, err := buffer(response)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusTooManyRequests && time.Now().Before(deadline) && backoff.Sleep(ctx, delays.Step()) {
			continue
		}
		var status metav1.Status
		if json.Unmarshal(body, &status) == nil && status.Status == metav1.StatusFailure {
			return nil, &apierrors.StatusError{ErrStatus: status}
		}
		resource := schema.GroupResource{Group: r.kind.Group, Resource: r.plural}
		return nil, apierrors.NewGenericServerResponse(response.StatusCode, r.method, resource, "", string(bytes.TrimSpace(body)), 0, false)
	}
}

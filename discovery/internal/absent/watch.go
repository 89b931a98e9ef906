package absent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// stream is the body of a watch. It outlasts the server's own watches while its client has no
// objects. All its work is done in Read, so it has no goroutine.
type stream struct {
	*request
	ctx    context.Context
	cancel context.CancelCauseFunc // with io.EOF unless it is the client that stops
	ends   time.Time               // zero if the client set no timeout

	upstream *bufio.Reader // nil while there is no watch on the server
	hangUp   func()
	queued   [][]byte // events to send first
	unread   []byte
	last     []byte // the last event that was sent
	from     string // the resourceVersion before the first event
	ended    error

	objects int  // that the client has
	counted bool // whether that is known
	listing bool // while the initial events of a streaming list are being sent
}

type event[Object any] struct {
	Type   watch.EventType `json:"type"`
	Object Object          `json:"object"`
}

func encode[Object any](eventType watch.EventType, object Object) []byte {
	line, _ := json.Marshal(event[Object]{eventType, object}) // each object is ours, or was JSON before
	return append(line, '\n')
}

func (r *request) watch(ctx context.Context) (*http.Response, error) {
	s := &stream{request: r, from: r.query.Get("resourceVersion"), listing: r.query.Get("sendInitialEvents") == "true"}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	if seconds, _ := strconv.Atoi(r.query.Get("timeoutSeconds")); seconds > 0 {
		s.ends = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	// A watch from nothing begins with the objects, so it says whether there are any, as a list does.
	fromNothing, patience := s.listing || s.from == "" || s.from == "0", readPatience
	if fromNothing {
		s.counted = r.query.Get("sendInitialEvents") != "false"
	} else {
		s.objects, s.counted = r.kind.ledger.objectsAt(position{r.view(), s.from})
		s.counted, patience = s.counted || s.from == emptyVersion, rewatchPatience
		if names, _ := r.clients.namesOf(r.kind); s.isEmpty() && (names.Absent || s.from == emptyVersion) {
			return newResponse(http.StatusOK, s), nil
		}
	}
	response, err := r.exchange(s.ctx, patience, false)
	switch {
	case errors.Is(err, errAbsent) && (fromNothing || s.isEmpty()):
		if s.listing {
			s.queued = append(s.queued, s.bookmark(emptyVersion, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
		}
		s.counted = true
		return newResponse(http.StatusOK, s), nil
	case errors.Is(err, errAbsent):
		s.cancel(nil)
		return refuse(apierrors.NewResourceExpired("the kind is gone, with all its objects: list it again"))
	case err != nil:
		s.cancel(nil)
		return nil, err
	case response.StatusCode != http.StatusOK:
		defer s.cancel(nil)
		if _, err := buffer(response); err != nil {
			return nil, err
		}
		return response, nil
	}
	if s.objects > 0 {
		r.kind.ledger.watching(r.view(), true)
	}
	s.follow(response.Body)
	response.Body = s
	return response, nil
}

func (s *stream) isEmpty() bool { return s.counted && s.objects == 0 }

func (s *stream) follow(body io.ReadCloser) {
	stop := context.AfterFunc(s.ctx, func() { _ = body.Close() })
	s.upstream = bufio.NewReader(body)
	s.hangUp = func() {
		if s.upstream = nil; stop() {
			_ = body.Close()
		}
	}
}

func (s *stream) bookmark(resourceVersion string, annotations map[string]string) []byte {
	return encode(watch.Bookmark, metav1.PartialObjectMetadata{
		TypeMeta: s.typeMeta(""), ObjectMeta: metav1.ObjectMeta{ResourceVersion: resourceVersion, Annotations: annotations},
	})
}

// Close may be called during Read.
func (s *stream) Close() error {
	if !errors.Is(context.Cause(s.ctx), io.EOF) {
		s.kind.ledger.abandoned(s.view())
	}
	s.cancel(nil)
	return nil
}

func (s *stream) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.ended != nil {
			return 0, s.ended
		}
		if s.unread, s.ended = s.next(); s.ended != nil {
			if s.counted && !s.listing {
				s.kind.ledger.endedAt(position{s.view(), s.resourceVersion()}, s.objects)
			}
			if s.objects > 0 && s.ctx.Err() == nil {
				s.kind.ledger.watching(s.view(), true) // a slow empty list may have said otherwise
			}
			s.cancel(io.EOF)
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// next returns an event, an error that ends the stream, or both.
func (s *stream) next() (line []byte, err error) {
	switch {
	case len(s.queued) > 0:
		line, s.queued = s.queued[0], s.queued[1:]
	case s.upstream == nil:
		return s.resume()
	default:
		// The API server ends each event with a newline, and has none inside one.
		if line, err = s.upstream.ReadBytes('\n'); err != nil {
			return nil, err
		}
	}
	switch typeOf(line) {
	case watch.Added:
		s.count(1)
	case watch.Deleted:
		s.count(-1)
	case watch.Bookmark:
		if s.listing && bytes.Contains(line, []byte(metav1.InitialEventsAnnotationKey)) {
			s.listing = false
			if s.upstream != nil {
				s.count(0)
			}
		}
	case watch.Modified:
	case watch.Error:
		// The watches on a CRD that was replaced or changed expire. With nothing to delete, that needs no relist.
		var failure event[metav1.Status]
		if json.Unmarshal(line, &failure) == nil && failure.Object.Code == http.StatusGone && s.isEmpty() && !s.listing {
			s.hangUp()
			return nil, nil
		}
		return line, nil
	default:
		s.counted = false
		return line, nil
	}
	s.last = line
	return line, nil
}

func (s *stream) count(change int) {
	s.objects += change
	s.counted = s.counted && s.objects >= 0
	switch {
	case s.counted && s.objects <= 1:
		s.kind.ledger.watching(s.view(), s.objects > 0)
	case !s.counted && change > 0:
		s.kind.ledger.sawObject(s.namespace, s.kind.ledger.drains.Load())
	}
}

// typeOf does not decode the object, if the event is written as the API server writes it.
func typeOf(line []byte) watch.EventType {
	if rest, ok := bytes.CutPrefix(line, []byte(`{"type":"`)); ok {
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		return watch.EventType(name)
	}
	var decoded event[struct{}]
	_ = json.Unmarshal(line, &decoded) // then it has no type
	return decoded.Type
}

// resourceVersion returns the one that the client will go on from.
func (s *stream) resourceVersion() string {
	var last event[metav1.PartialObjectMetadata]
	if json.Unmarshal(s.last, &last) != nil {
		return s.from
	}
	return last.Object.ResourceVersion
}

package absent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/internal/gateseam"
)

const (
	// emptyVersion is the resourceVersion of an absent kind. It is etcd's revision before the first
	// write, so no server gives it, and any state of a server is not older.
	emptyVersion = "1"
	metadataKind = "PartialObjectMetadata"
)

// Transport answers for the absent kinds of its [Clients], and passes all else on.
type Transport struct {
	clients *Clients
	next    http.RoundTripper
}

// Transport returns one that sends to next, or to the default transport if that is nil.
func (c *Clients) Transport(next http.RoundTripper) *Transport {
	if next == nil {
		next = http.DefaultTransport
	}
	return &Transport{c, next}
}

// Clients is how gateseam.ClientsOf finds them.
func (t *Transport) Clients() gateseam.Clients { return t.clients }

// WrappedRoundTripper lets client-go reach the connections below.
func (t *Transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	r := t.parse(original)
	if r == nil {
		return t.next.RoundTrip(original)
	}
	if original.Body != nil {
		var err error
		r.body, err = io.ReadAll(original.Body)
		if err := errors.Join(err, original.Body.Close()); err != nil {
			return nil, err
		}
	}
	t.clients.Use(r.groupVersionKind())
	answer := r.other
	watches, _ := strconv.ParseBool(r.query.Get("watch"))
	switch {
	case r.method == http.MethodGet && r.name == "" && watches:
		answer = r.watch
	case r.method == http.MethodPost, r.method == http.MethodPut, r.method == http.MethodPatch:
		answer = r.write
	}
	response, err := answer(original.Context())
	if err == nil {
		response.Request = original
	}
	return response, err
}

// other answers gets, lists and deletes.
func (r *request) other(ctx context.Context) (*http.Response, error) {
	ledger := &r.kind.ledger
	drains := ledger.drains.Load()
	response, err := r.exchange(ctx, readPatience, false)
	switch {
	case errors.Is(err, errAbsent) && r.name != "":
		return r.notFound()
	case errors.Is(err, errAbsent):
		return respond(http.StatusOK, struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        metav1.ListMeta `json:"metadata"`
			Items           []struct{}      `json:"items"`
		}{r.typeMeta("List"), metav1.ListMeta{ResourceVersion: emptyVersion}, []struct{}{}})
	case err != nil || response.StatusCode != http.StatusOK || r.method != http.MethodGet:
		return response, err
	case r.name != "":
		ledger.sawObject(r.namespace, drains)
		return response, nil
	}
	body, err := buffer(response)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(r.header.Get("Accept"), "as=Table") {
		ledger.sawList(r.view(), r.query, body, drains)
	}
	return response, nil
}

// typeMeta returns the type that the client asks for: its kind with the suffix, or another form of it.
func (r *request) typeMeta(suffix string) metav1.TypeMeta {
	first, _, _ := strings.Cut(r.header.Get("Accept"), ",")
	if _, form, err := mime.ParseMediaType(first); err == nil && form["as"] != "" {
		return metav1.TypeMeta{APIVersion: form["g"] + "/" + form["v"], Kind: form["as"]}
	}
	return metav1.TypeMeta{APIVersion: r.groupVersionKind().GroupVersion().String(), Kind: r.kind.Kind + suffix}
}

func (r *request) notFound() (*http.Response, error) {
	return refuse(apierrors.NewNotFound(schema.GroupResource{Group: r.kind.Group, Resource: r.plural}, r.name))
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

func refuse(err *apierrors.StatusError) (*http.Response, error) {
	return respond(int(err.Status().Code), statusOf(err))
}

func respond[Document any](code int, document Document) (*http.Response, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return newResponse(code, io.NopCloser(bytes.NewReader(body))), nil
}

func newResponse(code int, body io.ReadCloser) *http.Response {
	return &http.Response{
		StatusCode: code, Status: fmt.Sprint(code, " ", http.StatusText(code)), Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, ContentLength: -1, Body: body,
	}
}

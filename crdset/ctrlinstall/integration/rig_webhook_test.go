package integration_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// service is what a Service is to a webhook: it hands each connection to the next pod, even to
// one of a release that serves no webhook.
type service struct {
	url, certDir string
	// down is true while no pod is ready.
	down atomic.Bool

	mu        sync.Mutex
	endpoints []string
	next      int
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

func newCertificate(t testing.TB) (certificate, key []byte) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	return certificate, key
}

// withService returns the options that lead the API server to the replicas' webhook.
func (o *operator) withService(options ctrlinstall.Options) ctrlinstall.Options {
	listener := listen(o)
	o.Cleanup(func() { listener.Close() })
	s := &service{url: "https://" + listener.Addr().String() + "/convert", certDir: o.TempDir()}
	certificate, key := newCertificate(o)
	check(o, os.WriteFile(filepath.Join(s.certDir, "tls.crt"), certificate, 0o600))
	check(o, os.WriteFile(filepath.Join(s.certDir, "tls.key"), key, 0o600))
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(connection)
		}
	}()
	o.service = s
	options.CAFile, options.Overrides = filepath.Join(s.certDir, "tls.crt"), catalog.Overrides{WebhookURL: s.url}
	return options
}

func (s *service) pick() (endpoint string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.endpoints) == 0 || s.down.Load() {
		return "", false
	}
	s.next++
	return s.endpoints[s.next%len(s.endpoints)], true
}

func (s *service) forward(from net.Conn) {
	defer from.Close()
	endpoint, found := s.pick()
	if !found {
		return
	}
	to, err := net.Dial("tcp", endpoint)
	if err != nil {
		return
	}
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}()
	_, _ = io.Copy(from, to)
}

// join returns a pod's webhook server. Its port is bound only if a webhook is registered.
func (s *service) join(t testing.TB) (server webhook.Server, leave func()) {
	port := testcluster.ReservePort(t)
	endpoint := "127.0.0.1:" + strconv.Itoa(port)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = append(s.endpoints, endpoint)
	return webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: s.certDir}), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endpoints = slices.DeleteFunc(s.endpoints, func(other string) bool { return other == endpoint })
	}
}

func withWebhook(c *crd) *crd {
	c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "webhook", Path: ptr.To("/convert")},
			},
		},
	}
	return c
}

// converter serves a kind whose spec.size in v1 is spec.capacity in v2.
type converter struct{}

func (converter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	from, to := "size", "capacity"
	if strings.HasSuffix(review.Request.DesiredAPIVersion, "/v1") {
		from, to = to, from
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		if spec, _ := object.Object["spec"].(map[string]any); spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: object})
	}
	review.Request = nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

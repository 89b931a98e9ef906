package apis

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/discovery/internal/backoff"
)

const (
	firstRewatchDelay = time.Second
	lastRewatchDelay  = 5 * time.Minute
	// watchTimeout makes the server end a watch, so that a dead connection is not kept for good.
	watchTimeout = 30 * time.Minute
)

// crdWatch turns changes to CRDs into hints. It keeps nothing and decides nothing: polling
// makes up for any event that it misses.
type crdWatch struct {
	crds     metadata.ResourceInterface
	relevant func(group string) bool
	hint     func()
}

// crdMetadata returns a client for CRDs on the discovery client's own connection and identity.
func crdMetadata(direct *rest.RESTClient) (metadata.ResourceInterface, error) {
	var streaming http.Client
	if direct.Client != nil {
		streaming = *direct.Client
	}
	streaming.Timeout = 0 // a discovery client's would cut each watch after 32 seconds
	base := direct.Get().AbsPath().URL()
	base.RawQuery = ""
	client, err := metadata.NewForConfigAndClient(&rest.Config{Host: base.String()}, &streaming)
	if err != nil {
		return nil, err
	}
	return client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}), nil
}

func (w crdWatch) run(ctx context.Context) {
	fresh := backoff.Between(firstRewatchDelay, lastRewatchDelay, 2)
	for delays := fresh; ; {
		began := time.Now()
		err := w.once(ctx)
		switch {
		case apierrors.IsForbidden(err):
			delays.Duration = lastRewatchDelay
		case time.Since(began) > time.Minute:
			delays = fresh
		}
		delay := delays.Step()
		if err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("Cannot watch CRDs; polling goes on", "reason", err.Error(), "retryIn", delay)
		}
		if !backoff.Sleep(ctx, delay) {
			return
		}
	}
}

func (w crdWatch) once(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+requestTimeout)
	defer cancel()
	// This list matches nothing, and only says where to watch from. Even the metadata of the
	// existing CRDs can hold their schemas, in kubectl's last-applied annotation.
	none, err := w.crds.List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=none"})
	if err != nil {
		return err
	}
	events, err := w.crds.Watch(ctx, metav1.ListOptions{ResourceVersion: none.ResourceVersion, TimeoutSeconds: ptr.To(int64(watchTimeout.Seconds()))})
	if err != nil {
		return err
	}
	defer events.Stop()
	w.hint() // for what happened while nobody watched
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if crd, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
			if _, group, _ := strings.Cut(crd.Name, "."); w.relevant(group) {
				w.hint()
			}
		}
	}
	return nil
}

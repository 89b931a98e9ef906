// Package await learns that the API servers have taken up a change to a CRD.
//
// A server accepts a CRD's write, gets it from etcd into its cache, and only then drops the handler
// that prunes, validates and stores objects by the old definition. Discovery, OpenAPI and the cache
// all move on before that handler does. One thing follows it: the server ends the kind's watches,
// at least a second later, once the requests that use the old handler have finished.
//
// So a writer opens watches, writes, and waits for them to end. A server handles the changes to all
// CRDs in order, so the proof of one write also holds for the writes before it. The writer leaves a
// [Record] of that, for other runs to trust.
//
// A client can neither address one server of a cluster nor count them. So all this is done over
// many connections, each of which a balancer may give to another server.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

const (
	// connections is how many a run opens. Of three servers that are picked at random, a given one
	// is then missed less than twice in a thousand runs.
	connections = 16
	// shortestDrain is how long a server waits, at least, before it ends the watches of a changed CRD.
	shortestDrain = time.Second
	// slowestOpen bounds the opening of a watch on a kind whose conversion webhook may be down.
	slowestOpen = 10 * time.Second
)

// ErrBroken means that a watch ended for another reason than the change, and so proves nothing.
var ErrBroken = errors.New("a watch on its objects broke off")

// Servers are the API servers that one run's connections reach.
type Servers struct {
	run *run.Run

	mu sync.Mutex
	// reached is the latest revision that every server was seen to have, and lagging why one was not.
	reached *metav1.ObjectMeta
	lagging error
}

// NewServers makes no request.
func NewServers(r *run.Run) *Servers { return &Servers{run: r} }

// Each calls f for every connection at once, and returns the first error.
func (s *Servers) Each(f func(*kubeapi.Client) error) error {
	clients, err := s.run.API.Connections(connections)
	var all errgroup.Group
	for _, client := range clients {
		all.Go(func() error { return f(client) })
	}
	return cmp.Or(all.Wait(), err)
}

// Before reports whether a is an earlier write to the cluster's CRDs than b. Nil comes first.
func Before(a, b *metav1.ObjectMeta) bool {
	if a == nil || b == nil {
		return b != nil
	}
	order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // a server's are well formed
	return order < 0
}

// Reach returns once every server has received that revision of a CRD, and all writes before it.
func (s *Servers) Reach(ctx context.Context, crd *metav1.ObjectMeta) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !Before(s.reached, crd) {
		return nil
	}
	if s.lagging != nil {
		return s.lagging
	}
	err := s.Each(func(server *kubeapi.Client) error { return server.AwaitCached(ctx, crd) })
	switch {
	case err == nil:
		s.reached = crd
	case ctx.Err() == nil && !kubeapi.IsDeniedByRBAC(err):
		s.lagging = fmt.Errorf("%w: an API server still uses an earlier revision of the CRD; try again once it has caught up, or restart it: %w", report.ErrNotReady, err)
		return s.lagging
	}
	return err
}

// A Watch is open on every server, on the handler that the next change to a CRD's spec will drop.
type Watch struct {
	timeout time.Duration
	ended   chan ending
	// Close ends the watch. It may be called more than once.
	Close context.CancelFunc
}

type ending struct {
	at  time.Time
	err error
}

// Watch opens a watch for the next change to that revision of a CRD. It takes the right to watch its objects.
func (s *Servers) Watch(ctx context.Context, crd *kubeapi.CRD) (*Watch, error) {
	resource, err := run.ResourceOf(crd)
	if err == nil {
		// On a server that is further behind, an earlier change would end the watch.
		err = s.Reach(ctx, &crd.ObjectMeta)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &Watch{timeout: max(s.run.Options.Limits.Timeout, 3*shortestDrain), ended: make(chan ending, connections), Close: cancel}
	if schemadiff.HasWebhook(crd) {
		defer time.AfterFunc(slowestOpen, cancel).Stop()
		if _, err := s.run.API.First(ctx, resource); kubeapi.IsConversionFailure(err) {
			cancel()
			return nil, err
		}
	}
	err = s.Each(func(server *kubeapi.Client) error {
		ended, err := server.WatchNothing(ctx, resource)
		if err == nil {
			go func() {
				err := ended()
				w.ended <- ending{time.Now(), err}
			}()
		}
		return err
	})
	if err != nil {
		cancel()
		return nil, err
	}
	return w, nil
}

// Swapped returns nil once every server has dropped the old handler, and has finished the requests
// that used it. The change was sent at that time.
func (w *Watch) Swapped(ctx context.Context, sent time.Time) error {
	defer w.Close()
	timeout := time.After(w.timeout)
	for range connections {
		select {
		case end := <-w.ended:
			if end.err != nil || end.at.Sub(sent) < shortestDrain {
				return cmp.Or(context.Cause(ctx), ErrBroken)
			}
		case <-timeout:
			return fmt.Errorf("%w after %s: an API server was not seen to take up the change; try again once it has caught up, or with a longer timeout", report.ErrNotReady, w.timeout)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

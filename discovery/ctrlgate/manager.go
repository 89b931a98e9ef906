package ctrlgate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// refusalDelay lets a controller fail by itself on a refused informer. Cancelled while it waits
// for its sources, it would start its workers on caches that have not synced.
const refusalDelay = time.Second

// runOnce sets a controller up and runs it until the context ends or something fails.
func (g *Gate) runOnce(ctx context.Context, setup func(manager.Manager) error, kinds []schema.GroupVersionKind) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lease := g.newLease(ctx, kinds)
	defer lease.release()

	mgr := &gatedManager{Manager: g.mgr, cache: lease}
	if err := setup(mgr); err != nil {
		return fmt.Errorf("set-up: %w", err)
	}

	failed := make(chan error, 1)
	mgr.start(ctx, failed)
	defer mgr.wait()
	defer cancel()
	select {
	case err := <-failed:
		return err
	case err := <-lease.refusals:
		select {
		case <-failed: // the same error, with more words
		case <-time.After(refusalDelay):
		case <-ctx.Done():
		}
		return err
	case <-ctx.Done():
		return nil
	}
}

// gatedManager is the manager that a set-up function sees. It keeps runnables from the real
// one, which could not stop them, and which any error of theirs would stop.
type gatedManager struct {
	manager.Manager
	cache *lease

	mu      sync.Mutex
	pending []manager.Runnable
	launch  func(manager.Runnable) // set once set-up has succeeded
	running sync.WaitGroup
}

func (m *gatedManager) Add(runnable manager.Runnable) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case runnable == nil:
		return errors.New("the runnable is nil")
	case m.cache.ctx.Err() != nil:
		return errStopped
	case m.launch == nil:
		m.pending = append(m.pending, runnable)
	default:
		m.launch(runnable)
	}
	return nil
}

func (m *gatedManager) start(ctx context.Context, failed chan<- error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.launch = func(runnable manager.Runnable) {
		m.running.Go(func() {
			if err := runnable.Start(ctx); err != nil {
				offer(failed, err)
			}
		})
	}
	for _, runnable := range m.pending {
		m.launch(runnable)
	}
	m.pending = nil
}

// wait returns once every runnable has. The context must have ended.
func (m *gatedManager) wait() {
	m.mu.Lock()
	m.launch = nil // an Add that saw a live context has now finished
	m.mu.Unlock()
	m.running.Wait()
}

func (m *gatedManager) GetCache() cache.Cache { return m.cache }

func (m *gatedManager) GetFieldIndexer() client.FieldIndexer { return m.cache }

// GetControllerOptions lets a name be used again: controller-runtime never releases one.
func (m *gatedManager) GetControllerOptions() config.Controller {
	options := m.Manager.GetControllerOptions()
	options.SkipNameValidation = new(true)
	return options
}

func (m *gatedManager) Start(context.Context) error {
	return errors.New("a gated set-up function must not start the manager: it is already running")
}

// offer sends the value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

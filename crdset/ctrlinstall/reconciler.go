package ctrlinstall

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/client-go/dynamic"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/notice"
	"github.com/crdset/go-crdset/internal/gateseam"
)

const (
	// resyncInterval bounds how long a change that no watch reported goes unseen.
	resyncInterval = 10 * time.Minute
	// requestTimeout is short because a task that fails is tried again.
	requestTimeout = 20 * time.Second
	// A task that fails is tried again after a delay that doubles from the first to the slowest.
	firstRetry, slowestRetry, slowestMigrationRetry = 200 * time.Millisecond, time.Minute, time.Hour
)

// A task is a key of the work queue, and the action of the Events that tell of its failures.
type task string

const (
	taskFiles   task = "ReadFiles"
	taskKind    task = "InstallCRDSelection"
	taskSelect  task = "Select"
	taskCreate  task = "Create"
	taskUpgrade task = "Upgrade"
	taskStatus  task = "Status"
	taskMigrate task = "Migrate"
	taskPrune   task = "Prune"
)

// A taskFunc returns when to run again if nothing happens meanwhile; zero is never. After an error
// it runs again with back-off.
type taskFunc func(context.Context) (requeueAfter time.Duration, err error)

// errUnfinished asks for another try, and is not reported: the notices on single CRDs say more.
var errUnfinished = errors.New("a CRD is not as the catalog has it")

// reconciler is the manager's runnable.
type reconciler struct {
	catalog *catalog.Catalog
	options Options
	cache   cache.Cache
	elected <-chan struct{}
	clock   clock.WithTicker
	log     logr.Logger

	config   *rest.Config
	metadata metadata.Interface
	rest     rest.Interface
	identity *identity
	notices  *notice.Reporter
	metrics  *catalogMetrics

	queue    workqueue.TypedDelayingInterface[task]
	retries  workqueue.TypedRateLimiter[task]
	own      atomic.Pointer[ownSelection]
	objects  *selectionObjects // nil unless they are followed
	claims   atomic.Pointer[claims]
	crds     *liveCRDs
	verdicts *verdicts
	versions *usedVersions
	pruning  pruning

	// electedAt is nil until this replica leads.
	electedAt atomic.Pointer[time.Time]
	// settled is true once the manager's caches have synced and this replica has seen its selection ready.
	cachesSynced, settled atomic.Bool
	// wasHealthy is true once the health check has passed.
	wasHealthy atomic.Bool

	// askedToMigrate is true once this leader has upgraded the CRDs, which a migration must follow.
	askedToMigrate atomic.Bool

	// Only taskUpgrade uses these two.
	updates     *rate.Limiter
	pausedUntil time.Time
}

// clockOwner is a manager that brings its own clock, as those of tests do.
type clockOwner interface{ Clock() clock.WithTicker }

func newReconciler(mgr manager.Manager, gate gateseam.Gate, own *ownSelection, options Options) (*reconciler, error) {
	cat, config := own.set.Catalog(), gate.BareConfig()
	config.QPS, config.RateLimiter = -1, nil // these requests are few, and must not queue behind those of controllers
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, httpClient)
	dynamicClient, dynamicErr := dynamic.NewForConfigAndClient(config, httpClient)
	eventClient, eventErr := eventsv1.NewForConfigAndClient(config, httpClient)
	reviewClient, reviewErr := authenticationv1.NewForConfigAndClient(config, httpClient)
	crds, crdsErr := newLiveCRDs(cat, config, httpClient, metadataClient)
	metrics, metricsErr := newCatalogMetrics(cat.Name())
	if err := errors.Join(metadataErr, dynamicErr, eventErr, reviewErr, crdsErr, metricsErr); err != nil {
		return nil, err
	}
	log := mgr.GetLogger().WithName("ctrlinstall").WithValues("catalog", cat.Name())
	r := &reconciler{
		catalog: cat, options: options, cache: mgr.GetCache(), elected: mgr.Elected(), clock: clock.RealClock{}, log: log,
		config: config, metadata: metadataClient, rest: eventClient.RESTClient(), metrics: metrics,
		identity: newIdentity(reviewClient.SelfSubjectReviews(), options.Installation),
		notices:  notice.NewReporter(log, eventClient, cat.Name()),
		crds:     crds, verdicts: newVerdicts(gate, own.set), versions: newUsedVersions(cat),
		retries: workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, slowestMigrationRetry),
		updates: rate.NewLimiter(rate.Every(updateInterval), updateBurst),
	}
	if owner, ok := mgr.(clockOwner); ok {
		r.clock = owner.Clock()
	}
	var unread error
	if options.Selections {
		if r.objects, err = newSelectionObjects(dynamicClient, cat); err != nil {
			return nil, err
		}
		unread = errNotReadYet
	}
	r.own.Store(own)
	r.claims.Store(newClaims(own, nil, unread))
	if options.Management != None {
		r.queue = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[task]{Clock: r.clock})
	}
	return r, nil
}

// GetCache has the manager start the reconciler along with its caches, and not after they have
// synced. That is after its webhook server, and on every replica.
func (r *reconciler) GetCache() cache.Cache { return r.cache }

// Start works until the context ends.
func (r *reconciler) Start(ctx context.Context) error {
	tasks := map[task]taskFunc{
		taskFiles: r.followFiles, taskKind: r.installSelectionKind, taskSelect: r.readClaims, taskCreate: r.createClaimed,
		taskUpgrade: r.upgrade, taskStatus: r.publishStatus, taskMigrate: r.migrate, taskPrune: r.prune,
	}
	enqueueAll := func() {
		for key := range tasks {
			r.enqueue(key)
		}
	}
	ctx, stop := context.WithCancelCause(logr.NewContext(ctx, r.log))
	defer stop(nil)
	r.verdicts.start(ctx)
	enqueueAll()

	var running sync.WaitGroup
	for range tasks {
		running.Go(func() { stop(r.work(ctx, tasks)) })
	}
	running.Go(func() { r.watchCRDs(ctx) })
	if r.objects != nil {
		running.Go(func() { r.objects.watch(ctx, func() { r.enqueue(taskSelect) }) })
	}
	running.Go(func() {
		r.cachesSynced.Store(r.cache.WaitForCacheSync(ctx))
		r.enqueue(taskUpgrade)
		select {
		case <-r.elected:
			now := r.clock.Now()
			r.electedAt.Store(&now)
			enqueueAll()
		case <-ctx.Done():
		}
	})
	<-ctx.Done()
	r.queue.ShutDown()
	running.Wait()
	if err := context.Cause(ctx); errors.Is(err, crdset.ErrUsage) {
		return err
	}
	return nil
}

// work runs tasks until the queue shuts down, or one meets an error that no retry would mend.
func (r *reconciler) work(ctx context.Context, tasks map[task]taskFunc) error {
	for {
		key, shutDown := r.queue.Get()
		if shutDown {
			return nil
		}
		requeueAfter, err := tasks[key](ctx)
		if errors.Is(err, crdset.ErrUsage) || ctx.Err() != nil {
			return err
		}
		var failure []notice.Notice
		if err == nil {
			r.retries.Forget(key)
		} else {
			requeueAfter = sooner(requeueAfter, r.retryDelay(key))
		}
		if err != nil && !errors.Is(err, errUnfinished) {
			failure = append(failure, notice.Warning(notice.AboutCatalog(r.catalog.Name()), reasonFailed, err.Error()))
		}
		r.notices.Report(ctx, string(key)+"/failure", failure...)
		if requeueAfter > 0 {
			r.queue.AddAfter(key, requeueAfter)
		}
		r.log.V(2).Info("Finished a task", "task", key, "requeueAfter", requeueAfter)
		r.queue.Done(key)
	}
}

// retryDelay grows furthest for a migration, each try of which reads every object.
func (r *reconciler) retryDelay(key task) time.Duration {
	if key == taskMigrate {
		return r.retries.When(key)
	}
	return min(r.retries.When(key), slowestRetry)
}

func (r *reconciler) enqueue(tasks ...task) {
	for _, key := range tasks {
		r.queue.Add(key)
	}
}

func (r *reconciler) isLeader() bool { return r.electedAt.Load() != nil }

// writes reports whether this replica installs the selection, or only verifies it.
func (r *reconciler) writes() bool {
	return r.options.Management == Install && (r.isLeader() || !r.settled.Load())
}

// sooner returns the shorter of two delays, of which zero means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

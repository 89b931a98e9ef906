package integration_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// BenchmarkStart measures from a kind's being served to its controller's set-up (start), and to
// its first reconcile. "Served" is the start of the last look that did not find the kind, so the
// figures err on the long side. Run it with -benchtime=20x.
func BenchmarkStart(b *testing.B) {
	for _, mayWatch := range []bool{true, false} {
		b.Run(fmt.Sprint("watch=", mayWatch), func(b *testing.B) {
			c := newCluster(b, testcluster.Shared(b))
			proxy := testproxy.New(b, c.config)
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if !mayWatch && strings.HasSuffix(r.URL.Path, "/customresourcedefinitions") {
					testproxy.Fail(w, http.StatusForbidden, "no rights on CRDs")
					return
				}
				next.ServeHTTP(w, r)
			})
			var toStart, toReconcile []time.Duration
			for b.Loop() {
				o := c.operator(proxy.Config, manager.Options{})
				started, reconciled := make(chan time.Time, 1), make(chan time.Time, 100)
				must(b, o.gate.Add("widget", func(mgr ctrl.Manager) error {
					started <- time.Now()
					return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
						reconciled <- time.Now()
						return ctrl.Result{}, nil
					}))
				}, &Widget{}))
				stop := o.run()
				time.Sleep(rand.N(4 * time.Second)) // to land anywhere between two polls
				served := time.Now()
				c.Create(c.widget)
				for look := time.Now(); !c.Listed(crdadmin.Kind(c.widget)); look = time.Now() {
					served = look
					time.Sleep(time.Millisecond)
				}
				c.apply(c.widget, "w")
				toStart = append(toStart, (<-started).Sub(served))
				toReconcile = append(toReconcile, (<-reconciled).Sub(served))
				stop()
				c.Delete(c.widget)
			}
			b.ReportMetric(0, "ns/op")
			for name, times := range map[string][]time.Duration{"start": toStart, "reconcile": toReconcile} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
				b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-max-ms")
			}
		})
	}
}

// BenchmarkManyControllers starts 300 controllers, each for a kind of its own that has one object.
// It measures from making the manager to the last first reconcile, and then the live heap and
// stacks. Each iteration does that with and without the gate, in turns; the figures are medians.
// The server is another process. Run it with -benchtime=5x.
func BenchmarkManyControllers(b *testing.B) {
	c := newCluster(b, testcluster.SharedKube(b))
	crds := make([]*crdadmin.CRD, 300)
	for i := range crds {
		crds[i] = testcrd.New(fmt.Sprintf("g%d.%s", i/10, c.group), fmt.Sprint("Kind", i))
	}
	c.Install(crds...)
	for _, crd := range crds {
		c.apply(crd, "one")
	}
	c.startControllers(b, crds, false) // warms the server up

	milliseconds, megabytes := map[bool][]float64{}, map[bool][]float64{}
	for gatedFirst := true; b.Loop(); gatedFirst = !gatedFirst {
		for _, gated := range []bool{gatedFirst, !gatedFirst} {
			took, bytes := c.startControllers(b, crds, gated)
			milliseconds[gated] = append(milliseconds[gated], took.Seconds()*1000)
			megabytes[gated] = append(megabytes[gated], bytes/1e6)
		}
	}
	b.ReportMetric(0, "ns/op")
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for unit, values := range map[string]map[bool][]float64{"ms": milliseconds, "MB": megabytes} {
		b.ReportMetric(median(values[true]), "gated-"+unit)
		b.ReportMetric(median(values[false]), "ungated-"+unit)
		b.ReportMetric(median(values[true])/median(values[false]), unit+"-ratio")
	}
}

func (c *cluster) startControllers(b *testing.B, crds []*crdadmin.CRD, gated bool) (took time.Duration, bytes float64) {
	time.Sleep(2 * time.Second) // for the last manager's goroutines to end
	before, began := liveBytes(), time.Now()

	options := manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: ptr.To(true)}}
	if gated {
		options = ctrlgate.Prepare(options)
	}
	mgr, err := manager.New(c.config, options)
	must(b, err)
	add := func(_ string, setup func(ctrl.Manager) error) error { return setup(mgr) }
	if gated {
		gate, err := ctrlgate.New(mgr)
		must(b, err)
		add = func(name string, setup func(ctrl.Manager) error) error { return gate.Add(name, setup) }
	}
	var unreconciled, running sync.WaitGroup
	for _, crd := range crds {
		unreconciled.Add(1)
		done := sync.OnceFunc(unreconciled.Done)
		must(b, add(crd.Name, func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(blank(crd)).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
				done()
				return ctrl.Result{}, nil
			}))
		}))
	}
	ctx, cancel := context.WithCancel(b.Context())
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			b.Error(err)
		}
	})
	unreconciled.Wait()
	return time.Since(began), liveBytes() - before
}

// BenchmarkAbsentKinds starts 600 controllers whose kinds are all absent. It measures from making the
// manager until each runs, or is known to wait, and then the live heap and stacks, and the requests of
// ten polls. The server is another process. Run it with -benchtime=1x.
func BenchmarkAbsentKinds(b *testing.B) {
	for _, gated := range []bool{false, true} {
		b.Run(fmt.Sprint("gated=", gated), func(b *testing.B) {
			c := newCluster(b, testcluster.SharedKube(b))
			var requests atomic.Int64
			c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next, &requests} })
			var groups []string
			for i := range 60 {
				groups = append(groups, fmt.Sprintf("g%d.%s", i, c.group))
			}
			for b.Loop() {
				before, began := liveBytes(), time.Now()
				requests.Store(0)
				var unstarted atomic.Int64
				logger := funcr.New(func(_, line string) {
					if strings.Contains(line, `"Starting workers"`) || strings.Contains(line, `"Waiting for kinds"`) {
						unstarted.Add(-1)
					}
				}, funcr.Options{})
				o := c.plain(c.config, ctrlgate.Prepare(manager.Options{Logger: logger, Controller: config.Controller{SkipNameValidation: ptr.To(true)}}, groups...))
				add := func(_ string, setup func(ctrl.Manager) error, _ ...client.Object) error { return setup(o) }
				if gated {
					gate, err := ctrlgate.New(o)
					must(b, err)
					add = gate.Add
				}
				for i := range 600 {
					crd := testcrd.New(groups[i/10], fmt.Sprint("Kind", i))
					unstarted.Add(1)
					must(b, add(crd.Name, new(recorder).setup(crd.Name, blank(crd))))
				}
				stop := o.run()
				testcluster.Eventually(b, "every controller", func() bool { return unstarted.Load() == 0 })
				b.ReportMetric(time.Since(began).Seconds()*1000, "ready-ms")
				b.ReportMetric(float64(requests.Load()), "requests-to-ready")
				time.Sleep(15 * time.Second) // for the checks that follow the start of the watch on CRDs
				requests.Store(0)
				time.Sleep(40 * time.Second)
				b.ReportMetric(float64(requests.Load()), "requests-in-10-polls")
				b.ReportMetric((liveBytes()-before)/1e6, "MB")
				stop()
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

type counter struct {
	next     http.RoundTripper
	requests *atomic.Int64
}

func (c counter) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return c.next.RoundTrip(r)
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

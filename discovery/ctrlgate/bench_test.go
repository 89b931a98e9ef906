package ctrlgate_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdset/go-crdset/discovery"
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
			o := c.operator(proxy.Config, manager.Options{}, ctrlgate.WithGateOptions(discovery.WithGracePeriod(0)))
			started, reconciled := make(chan time.Time, 1), make(chan time.Time, 100)
			must(b, o.gate.Add("widget", func(mgr ctrl.Manager) error {
				started <- time.Now()
				return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
					reconciled <- time.Now()
					return ctrl.Result{}, nil
				}))
			}, &Widget{}))
			o.run()

			var toStart, toReconcile []time.Duration
			for b.Loop() {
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
				c.Delete(c.widget)
				o.await("widget", discovery.Waiting)
				for len(reconciled) > 0 {
					<-reconciled
				}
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
	live := func() float64 {
		runtime.GC()
		runtime.GC() // empties sync.Pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	time.Sleep(2 * time.Second) // for the last manager's goroutines to end
	before, began := live(), time.Now()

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
	return time.Since(began), live() - before
}

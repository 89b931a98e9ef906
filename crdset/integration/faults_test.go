package integration_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestTransientFaultsAreRetried(t *testing.T) {
	status := func(code int32, retryAfter string) testproxy.Interceptor {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			if retryAfter != "" {
				w.Header().Set("Retry-After", retryAfter)
			}
			testproxy.Fail(w, code, "try again")
		}
	}
	for _, tc := range []struct {
		name             string
		fault            testproxy.Interceptor
		times, throttled int
		backoff          time.Duration
	}{
		{"fifteen 429s", status(429, ""), 15, 15, 0},
		{"fifteen 429s with Retry-After", status(429, "0"), 15, 15, 0},
		{"Retry-After is honoured", status(429, "1"), 1, 1, time.Second},
		{"500s", status(500, ""), 5, 0, 0},
		{"a load balancer's page", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, "<html>", http.StatusBadGateway)
		}, 3, 0, 0},
		{"resets", func(http.ResponseWriter, *http.Request, http.Handler) { testproxy.Reset() }, 8, 0, 0},
		{"a reply cut after the write landed", func(_ http.ResponseWriter, r *http.Request, next http.Handler) { testproxy.CutReply(r, next) }, 1, 0, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			var faults atomic.Int32
			f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if int(faults.Add(1)) <= tc.times {
					tc.fault(w, r, next)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			retries := 0
			report := f.install(f.all("1.0.0", f.crd("Widget")), crdset.WithProgress(func(e crdset.Event) {
				// The wait has retries of its own if the server's cache lags.
				if e.Type == crdset.EventRetry && e.Stage == crdset.StageWriting {
					retries++
				}
			}))
			f.wantActions(report, actions{"widgets": crdset.Create})
			if backoff := report.CRDs[0].Timings.Backoff; retries != tc.times || report.ServerThrottled != tc.throttled || backoff < max(tc.backoff, 1) {
				t.Errorf("%d retries, %d throttled, %s of back-off", retries, report.ServerThrottled, backoff)
			}
			if tc.throttled > 0 {
				wantFinding(t, report.Findings, crdset.Warning, "the server throttled")
			}
		})
	}
}

func TestAFailureSkipsItsDependentsAndTheRestGoOn(t *testing.T) {
	f := newFixture(t)
	cat := f.catalog("1.0.0", []*crd{f.crd("Base"), f.crd("Child"), f.crd("Grandchild"), f.crd("Fan")},
		requires("Child", "Base"), requires("Grandchild", "Child"), recommends("Fan", "Base"))
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if f.short(r.URL.Path) == "bases" {
			testproxy.Fail(w, http.StatusBadRequest, "not this one")
		} else {
			next.ServeHTTP(w, r)
		}
	})
	report, err := f.try(crdset.Install, f.resolve(cat, "*"))
	wantError(t, err, nil, "not this one")
	if failed := new(crdset.CRDError); !errors.As(err, &failed) || failed.Name != f.name("Base") || !apierrors.IsBadRequest(err) {
		t.Errorf("the error %v does not carry the CRD and the server's status", err)
	}
	got := map[string]crdset.Status{}
	for _, result := range report.CRDs {
		got[f.short(result.Name)] = result.Status
	}
	want := map[string]crdset.Status{"bases": crdset.Failed, "childs": crdset.Skipped, "grandchilds": crdset.Skipped, "fans": crdset.Done}
	if diff := cmp.Diff(want, got); diff != "" || f.exists("Child") {
		t.Error(diff, f.exists("Child"))
	}
}

func TestAServerThatIsNotThereIsReportedSoon(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	report, err := crdset.Install(t.Context(), &rest.Config{Host: closed.URL}, set, shortPauses)
	wantError(t, err, nil, "does not answer; check the kubeconfig")
	if report == nil {
		t.Error("no report came with the error")
	}
}

func TestRandomFaultsEndInTheSameState(t *testing.T) {
	for seed := range uint64(rounds(2, 20)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			faulty := newFixture(t)
			clean := fixtureOn(t, faulty.admin)
			for _, f := range []*fixture{faulty, clean} {
				old := f.many(6)
				old[0].Spec.Names.ShortNames = []string{"gone"}
				f.foreign(old[0])
				f.install(f.all("1.0.0", old[1:]...))
				for i := range old {
					f.put(fmt.Sprint("K", i), "object", fields{"size": "large"})
				}
			}
			next := func(f *fixture) *catalog.Set {
				crds := f.many(10)
				for _, c := range crds {
					with(without(c, "color"), "added", props{Type: "string"})
				}
				return f.resolve(f.catalog("2.0.0", crds, requires("K1", "K7"), requires("K7", "K0"), requires("K8", "K9")), "*")
			}
			clean.install(next(clean), crdset.WithAdopt())

			random := rand.New(rand.NewPCG(seed, 2))
			for range 4 {
				ctx, cancel := context.WithCancel(t.Context())
				faulty.proxy.Intercept(randomFaults(rand.New(rand.NewPCG(random.Uint64(), 3)), 1+random.IntN(45), cancel))
				if _, err := crdset.Install(ctx, faulty.proxy.Config, next(faulty), crdset.WithAdopt(), shortPauses); err != nil && ctx.Err() == nil {
					t.Errorf("a run that was not cancelled failed: %v", err)
				}
				cancel()
			}
			faulty.proxy.Intercept(nil)
			faulty.install(next(faulty), crdset.WithAdopt())

			must(faulty.try(crdset.Verify, next(faulty)))(t)
			for i := range 10 {
				kind := fmt.Sprint("K", i)
				got, want := faulty.live(kind), clean.live(kind)
				got.Spec.Group = strings.Replace(got.Spec.Group, faulty.group, clean.group, 1)
				if diff := cmp.Diff(want.Spec, got.Spec); diff != "" {
					t.Errorf("%s: %s", kind, diff)
				}
				if i < 6 {
					faulty.wantSpec(kind, "v1", "object", fields{"size": "large"})
				}
			}
		})
	}
}

// randomFaults spoils two requests in five, and cancels the run at one of them.
func randomFaults(random *rand.Rand, cancelAt int, cancel func()) testproxy.Interceptor {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		fault := random.IntN(10)
		if cancelAt--; cancelAt == 0 {
			cancel()
		}
		mu.Unlock()
		switch fault {
		case 0:
			testproxy.Fail(w, http.StatusTooManyRequests, "slow down")
		case 1:
			testproxy.Fail(w, http.StatusInternalServerError, "broken")
		case 2:
			testproxy.CutReply(r, next)
		case 3:
			time.Sleep(20 * time.Millisecond)
			fallthrough
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func TestARepairThatStopsHalfWayIsFinishedByTheNextRun(t *testing.T) {
	f := newFixture(t)
	set := f.all("1.0.0", f.crd("Widget"))
	f.install(set)
	f.edit("Widget", `{"spec":{"names":{"categories":["stray"]}}}`)
	f.onWrites(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("force") {
			testproxy.Fail(w, http.StatusBadRequest, "the apply is refused")
		} else {
			next.ServeHTTP(w, r)
		}
	})
	_, err := f.try(crdset.Install, set)
	wantError(t, err, nil, "the apply is refused")

	f.proxy.Intercept(nil)
	f.wantActions(must(f.try(crdset.Plan, set))(t), actions{"widgets": crdset.Update})
	if f.install(set); len(f.live("Widget").Spec.Names.Categories) > 0 {
		t.Error("the edit is still there")
	}
}

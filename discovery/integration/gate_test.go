package integration_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

// The tests here run on synctest's clock, with the default timing.
const (
	poll  = 4 * time.Second
	grace = 30 * time.Second
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAFunctionFollowsItsKinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(widget)
		gate := newGate(t, fake)
		causes := make(chan error, 2)
		must(t, gate.Add("both", func(ctx context.Context) error {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return nil
		}, widget, gadget, gadget))
		run(t, gate)

		pass(time.Hour)
		if got, want := statusOf(gate, "both").String(), "both: Waiting: tools.example.com/v1/Gadget is absent: no CRD or API serves it"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		fake.Add(gadget)
		pass(poll)
		wantStatus(t, gate, "both", discovery.Running, 1)
		pass(time.Hour)
		wantStatus(t, gate, "both", discovery.Running, 1)

		fake.Remove(widget)
		pass(poll + grace - time.Millisecond)
		wantStatus(t, gate, "both", discovery.Running, 1)
		pass(time.Millisecond)
		wantStatus(t, gate, "both", discovery.Waiting, 1)
		var gone *discovery.NotServedError
		if !errors.As(<-causes, &gone) || len(gone.Results) != 1 || gone.Results[0].Kind != widget {
			t.Errorf("the context's cause is %v", gone)
		}

		fake.Add(widget)
		pass(poll)
		wantStatus(t, gate, "both", discovery.Running, 2)
	})
}

func TestOnlyAnUnbrokenAbsenceStopsAFunction(t *testing.T) {
	breaks := map[string]func(*discoverytest.Client){
		"servers disagree": func(fake *discoverytest.Client) { fake.Add(widget) },
		"a check fails":    func(fake *discoverytest.Client) { fake.Fail(widget.Group, http.StatusInternalServerError) },
	}
	for name, interrupt := range breaks {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake := discoverytest.New(widget)
				gate := newGate(t, fake)
				must(t, gate.Add("w", block, widget))
				run(t, gate)
				pass(0)
				for range 10 {
					fake.Recover(widget.Group)
					fake.Remove(widget)
					pass(grace - poll)
					interrupt(fake)
					pass(poll)
				}
				wantStatus(t, gate, "w", discovery.Running, 1)
			})
		})
	}
}

func TestNothingStartsOnAKindThatIsOnlyRemembered(t *testing.T) {
	doubts := map[string]func(*discoverytest.Client){
		"within the grace period": func(fake *discoverytest.Client) { fake.Remove(widget) },
		"unknown":                 func(fake *discoverytest.Client) { fake.Fail(widget.Group, http.StatusServiceUnavailable) },
	}
	for name, doubt := range doubts {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake := discoverytest.New(widget)
				gate := newGate(t, fake)
				must(t, gate.Add("early", block, widget))
				run(t, gate)
				pass(0)
				doubt(fake)
				pass(poll)
				must(t, gate.Add("late", block, widget))
				pass(poll)
				wantStatus(t, gate, "early", discovery.Running, 1)
				wantStatus(t, gate, "late", discovery.Waiting, 0)
			})
		})
	}
}

func TestAFailingFunctionBacksOffAndHarmsNoOther(t *testing.T) {
	failures := map[string]func() error{
		"error": func() error { return errors.New("boom") },
		"panic": func() error { panic("boom") },
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := newGate(t, discoverytest.New(widget))
				var calls []time.Time
				var previous context.Context
				must(t, gate.Add("bad", func(ctx context.Context) error {
					if previous != nil && previous.Err() == nil {
						t.Error("the last attempt's context is still live")
					}
					previous, calls = ctx, append(calls, time.Now())
					return fail()
				}, widget))
				must(t, gate.Add("good", block, widget))
				stop := run(t, gate)
				pass(10 * time.Minute)

				wantStatus(t, gate, "good", discovery.Running, 1)
				bad := statusOf(gate, "bad")
				must(t, gate.Ready(nil))
				stop()
				if bad.Phase != discovery.Failing || bad.Failures != len(calls) || !strings.Contains(bad.String(), "boom") || len(calls) < 20 {
					t.Errorf("got %q with %d failures in %d calls", bad, bad.Failures, len(calls))
				}
				for i, want := 1, 100*time.Millisecond; i < len(calls); i, want = i+1, min(2*want, 30*time.Second) {
					if gap := calls[i].Sub(calls[i-1]); gap < want || gap > min(want*12/10, 30*time.Second) {
						t.Errorf("retry %d came after %v, want about %v", i, gap, want)
					}
				}
			})
		})
	}
}

func TestALongRunResetsTheBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newGate(t, discoverytest.New(widget))
		var calls atomic.Int64
		trip := make(chan struct{})
		must(t, gate.Add("w", func(ctx context.Context) error {
			switch call := calls.Add(1); {
			case call == 10:
				<-trip
			case call > 10:
				return block(ctx)
			}
			return errors.New("boom")
		}, widget))
		run(t, gate)
		pass(time.Hour)
		close(trip)
		pass(time.Second)
		wantStatus(t, gate, "w", discovery.Running, 11)
	})
}

func TestAFunctionThatIsDoneRunsAgainOnlyWhenItsKindReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(widget)
		gate := newGate(t, fake, discovery.WithGracePeriod(0))
		must(t, gate.Add("once", func(context.Context) error { return nil }, widget))
		run(t, gate)
		pass(time.Hour)
		wantStatus(t, gate, "once", discovery.Done, 1)
		fake.Remove(widget)
		pass(poll)
		fake.Add(widget)
		pass(poll)
		wantStatus(t, gate, "once", discovery.Done, 2)
	})
}

func TestTheGateAwaitsAFunctionThatIsSlowToStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(widget)
		gate := newGate(t, fake, discovery.WithGracePeriod(0))
		must(t, gate.Add("slow", func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return nil
		}, widget))
		must(t, gate.Add("quick", block, widget))
		stop := run(t, gate)
		pass(0)
		fake.Remove(widget)
		pass(poll)
		fake.Add(widget)
		pass(poll)
		wantStatus(t, gate, "slow", discovery.Stopping, 1)
		wantStatus(t, gate, "quick", discovery.Running, 2)
		pass(time.Minute)
		wantStatus(t, gate, "slow", discovery.Running, 2)

		began := time.Now()
		stop()
		if took := time.Since(began); took != time.Minute {
			t.Errorf("Run returned after %v", took)
		}
	})
}

func TestAFunctionAddedLaterDoesNotWaitForAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newGate(t, discoverytest.New(widget))
		run(t, gate)
		pass(time.Second)
		must(t, gate.Add("w", block, widget))
		pass(0)
		wantStatus(t, gate, "w", discovery.Running, 1)
	})
}

func TestFunctionsStandByUntilTheStartSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		elected := make(chan struct{})
		gate := newGate(t, discoverytest.New(widget), discovery.WithStartSignal(elected))
		must(t, gate.Add("w", block, widget))
		run(t, gate)
		pass(time.Hour)
		wantStatus(t, gate, "w", discovery.Standby, 0)
		close(elected)
		pass(0)
		wantStatus(t, gate, "w", discovery.Running, 1)
	})
}

func TestAThousandGatedKindsCostOneRequestAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kinds := manyKinds(50, 20)
		fake := discoverytest.New(kinds[:500]...)
		gate := newGate(t, fake)
		for _, kind := range kinds {
			must(t, gate.Add(kind.Kind, block, kind))
		}
		run(t, gate)
		pass(10 * poll)
		wantStatus(t, gate, "Kind499", discovery.Running, 1)
		wantStatus(t, gate, "Kind500", discovery.Waiting, 0)
		if got := fake.Requests(); got != 11 {
			t.Errorf("%d requests for the first check and ten polls", got)
		}
	})
}

func TestTheGateHonoursRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		gate := newGate(t, inMemory(t, func(*http.Request) (*http.Response, error) {
			requests.Add(1)
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"20"}}, Body: io.NopCloser(strings.NewReader(""))}, nil
		}), discovery.WithoutCRDWatch())
		must(t, gate.Add("w", block, widget))
		run(t, gate)
		pass(time.Minute)
		if got := requests.Load(); got != 4 {
			t.Errorf("%d requests in a minute, want 4", got)
		}
	})
}

func TestOnlyMandatoryKindsHoldReadinessBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New()
		gate := newGate(t, fake)
		must(t, gate.Add("optional", block, gizmo))
		wantPage := func(code int, text string) {
			t.Helper()
			page := httptest.NewRecorder()
			gate.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/readyz", nil))
			if body := page.Body.String(); page.Code != code || !strings.Contains(body, text) || !strings.Contains(body, "optional: Waiting") {
				t.Fatalf("got %d %q, want %d with %q", page.Code, body, code, text)
			}
		}
		wantPage(http.StatusOK, "ready")

		err := gate.Require(t.Context(), widget, gadget)
		if !errors.As(err, new(*discovery.NotServedError)) {
			t.Errorf("got %v", err)
		}
		wantError(t, err, "Widget is absent", "Gadget is absent", "install their CRDs")
		run(t, gate)
		wantPage(http.StatusServiceUnavailable, "Widget is absent")

		fake.Add(widget, gadget)
		pass(poll)
		wantPage(http.StatusOK, "ready")

		fake.Fail(widget.Group, http.StatusInternalServerError)
		pass(time.Hour)
		wantPage(http.StatusOK, "ready")

		fake.Remove(gadget)
		pass(poll + grace)
		wantPage(http.StatusServiceUnavailable, "Gadget is absent")
	})
}

func TestNothingStartsOnWhatWasSeenBeforeRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(widget)
		gate := newGate(t, fake)
		must(t, gate.Require(t.Context(), widget))
		must(t, gate.Add("w", block, widget))
		fake.Remove(widget)
		run(t, gate)
		pass(0)
		wantStatus(t, gate, "w", discovery.Waiting, 0)
	})
}

func TestServedCachesAnswersButNotFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(widget)
		gate := newGate(t, fake)
		ask := func(want string, wantRequests int) {
			t.Helper()
			before := fake.Requests()
			served, err := gate.Served(t.Context(), widget)
			got := fmt.Sprint(served)
			if errors.As(err, new(*discovery.NotServedError)) {
				got = "error"
			}
			if requests := fake.Requests() - before; got != want || requests != wantRequests {
				t.Fatalf("got %s (%v) in %d requests, want %s in %d", got, err, requests, want, wantRequests)
			}
		}
		stop := run(t, gate)
		pass(0)
		fake.Fail(widget.Group, http.StatusServiceUnavailable)
		ask("error", 1)
		fake.Recover(widget.Group)
		ask("true", 1)
		ask("true", 0)

		fake.Fail(widget.Group, http.StatusServiceUnavailable)
		pass(time.Hour)
		ask("true", 0)
		fake.Recover(widget.Group)
		fake.Remove(widget)
		pass(poll)
		ask("true", 0)
		pass(grace)
		ask("false", 0)

		stop()
		fake.Add(widget)
		ask("true", 1)
	})
}

func TestWatchReportsEachSettledChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New(gadget)
		gate := newGate(t, fake)
		run(t, gate)
		enough := errors.New("enough")
		var got []string
		ended := make(chan error, 1)
		go func() {
			ended <- gate.Watch(t.Context(), func(_ context.Context, result discovery.Result) error {
				if got = append(got, result.Kind.Kind+" "+result.State.String()); len(got) == 4 {
					return enough
				}
				return nil
			}, widget, gadget)
		}()
		go func() {
			if err := gate.Watch(t.Context(), func(ctx context.Context, _ discovery.Result) error { <-ctx.Done(); return nil }, widget); err != nil {
				t.Errorf("the stuck watch: %v", err)
			}
		}()
		pass(poll)
		fake.Add(widget)
		pass(poll)
		fake.Fail(gadget.Group, http.StatusServiceUnavailable)
		fake.Remove(widget)
		pass(grace / 2)
		fake.Recover(gadget.Group)
		fake.Add(widget)
		pass(poll)
		fake.Remove(gadget)
		pass(poll + grace)

		if err := <-ended; !errors.Is(err, enough) {
			t.Errorf("got %v", err)
		}
		if diff := cmp.Diff([]string{"Widget Absent", "Gadget Present", "Widget Present", "Gadget Absent"}, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestTheGateRefusesBadUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New()
		_, err := discovery.NewGate(nil)
		wantError(t, err, "client is nil")
		_, err = discovery.NewGate(fake, discovery.WithPollInterval(0))
		wantError(t, err, "must be positive")
		_, err = discovery.NewGate(fake, discovery.WithGracePeriod(-1))
		wantError(t, err, "zero or more")

		gate, noVersion := newGate(t, fake), schema.GroupVersionKind{Kind: "Widget"}
		must(t, gate.Add("w", block, widget))
		wantError(t, gate.Add("w", block, gadget), "name is taken")
		wantError(t, gate.Add("", block, widget), "needs a name")
		wantError(t, gate.Add("x", nil, widget), "nil")
		wantError(t, gate.Add("x", block), "at least one kind")
		wantError(t, gate.Add("x", block, noVersion), "malformed")
		wantError(t, gate.Require(t.Context(), noVersion), "malformed")
		wantError(t, gate.Watch(t.Context(), nil, widget), "needs a callback")
		_, err = gate.Served(t.Context(), noVersion)
		wantError(t, err, "malformed")

		run(t, gate)()
		wantError(t, gate.Run(t.Context()), "already been run")
		wantError(t, gate.Add("x", block, widget), "has stopped")
	})
}

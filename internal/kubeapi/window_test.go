package kubeapi_test

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/internal/kubeapi"
)

// simulatedServer works on a few requests at a time, each for as long as its size takes, and
// queues the rest.
type simulatedServer struct {
	// roundTrip is the time that a request spends on the network, or in a webhook.
	roundTrip time.Duration
	workers   chan struct{}
	// seats, if set, is how many requests it takes at once. It answers others with 429.
	seats int

	mu                   sync.Mutex
	random               *rand.Rand
	present, mostPresent int
	// busy multiplies the time that work takes.
	busy float64
	// queued is how long each request waited for a worker, as another client's would have.
	queued []time.Duration
	// worked is the time that its workers have spent on requests.
	worked time.Duration
}

func newSimulatedServer(roundTrip time.Duration, workers int) *simulatedServer {
	return &simulatedServer{roundTrip: roundTrip, workers: make(chan struct{}, workers), random: rand.New(rand.NewPCG(17, 1)), busy: 1}
}

func (s *simulatedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "hangs") {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	s.mu.Lock()
	s.present++
	s.mostPresent = max(s.mostPresent, s.present)
	seated := s.seats == 0 || s.present <= s.seats
	// 2 ms, and 1 ms for each 4 KB, give or take a quarter.
	work := time.Duration(float64(2*time.Millisecond+time.Duration(r.ContentLength)*250) * s.busy * (0.75 + s.random.Float64()/2))
	s.mu.Unlock()

	response := answer(r, http.StatusTooManyRequests)
	var queued time.Duration
	if seated {
		time.Sleep(s.roundTrip)
		arrived := time.Now()
		s.workers <- struct{}{}
		queued = time.Since(arrived)
		time.Sleep(work)
		<-s.workers
		response.StatusCode = http.StatusOK
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if seated {
		s.worked += work
	}
	s.present--
	s.queued = append(s.queued, queued)
	return response, nil
}

func (s *simulatedServer) client(t *testing.T, most int) *kubeapi.Client {
	t.Helper()
	limits := kubeapi.DefaultLimits()
	limits.Concurrency, limits.PerSecond = most, 1e6
	client, err := kubeapi.New(&rest.Config{Host: "http://127.0.0.1", Transport: s}, limits)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// mixedSizes returns sizes from 2 KB to 400 KB, as many of each order of magnitude.
func mixedSizes(n int) (sizes []int) {
	random := rand.New(rand.NewPCG(5, 8))
	for range n {
		sizes = append(sizes, int(2000*math.Pow(200, random.Float64())))
	}
	return sizes
}

// applyAll writes CRDs of these sizes, in about this order, and returns how long it took.
func applyAll(t *testing.T, client *kubeapi.Client, sizes []int) time.Duration {
	t.Helper()
	start, bytes := time.Now(), make([]byte, slices.Max(sizes))
	var all sync.WaitGroup
	for _, size := range sizes {
		all.Go(func() {
			if _, err := client.ApplyCRD(t.Context(), "things.example.com", bytes[:size], false, false); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
	}
	all.Wait()
	return time.Since(start)
}

// quickest is the least time in which any client could write CRDs of these sizes with 16 in flight.
func (s *simulatedServer) quickest(sizes []int) time.Duration {
	var work time.Duration
	for _, size := range sizes {
		work += 2*time.Millisecond + time.Duration(size)*250
	}
	return max(work/time.Duration(cap(s.workers)), (work+time.Duration(len(sizes))*s.roundTrip)/16)
}

func TestTheNumberInFlightFollowsTheServer(t *testing.T) {
	orders := map[string][]int{"mixed": mixedSizes(600), "small first": mixedSizes(600), "large first": mixedSizes(600)}
	slices.Sort(orders["small first"])
	slices.SortFunc(orders["large first"], func(a, b int) int { return b - a })
	for _, tc := range []struct {
		name        string
		roundTrip   time.Duration
		workers     int
		least, most int
		// queue bounds the mean length of the server's queue, where another client's requests would wait.
		// The bounds leave room for the order in which requests that wake together are sent.
		queue float64
	}{
		{"near, with one core", 200 * time.Microsecond, 1, 1, 4, 3},
		{"near, with two cores", 200 * time.Microsecond, 2, 1, 6, 3},
		{"near and large", 200 * time.Microsecond, 32, 16, 16, 0.5},
		{"distant", 50 * time.Millisecond, 2, 3, 16, 6},
		{"distant and large", 50 * time.Millisecond, 32, 16, 16, 0.5},
		{"behind a slow webhook", 2 * time.Second, 2, 16, 16, 0.5},
	} {
		for order, sizes := range orders {
			t.Run(tc.name+", "+order, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					server := newSimulatedServer(tc.roundTrip, tc.workers)
					client := server.client(t, 16)
					took, quickest := applyAll(t, client, sizes), server.quickest(sizes)
					var queued time.Duration
					for _, d := range server.queued {
						queued += d
					}
					queue := float64(queued) / float64(took) // by Little's law
					t.Logf("settled at %d; %.2f times the least time; %.1f requests queued", client.Concurrency(), float64(took)/float64(quickest), queue)
					if got := client.Concurrency(); got < tc.least || got > tc.most || server.mostPresent > 16 {
						t.Errorf("settled at %d, want %d to %d; at most %d were in flight", got, tc.least, tc.most, server.mostPresent)
					}
					// Finding the floor and the width takes a few round trips of the largest request.
					if took > quickest*12/10+8*(tc.roundTrip+100*time.Millisecond) || queue > tc.queue {
						t.Errorf("took %s, where %s is possible, with %.1f requests queued on average", took, quickest, queue)
					}
				})
			})
		}
	}
}

func TestAThrottlingServerGetsFewerRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(50*time.Millisecond, 32)
		server.seats = 4
		client := server.client(t, 16)
		applyAll(t, client, mixedSizes(600))
		if got := client.Concurrency(); got < 2 || got > 5 || client.Rejections() > 30 {
			t.Errorf("settled at %d for 4 seats, after %d rejections", got, client.Rejections())
		}
	})
}

func TestTheWindowNarrowsWhileAServerIsBusyAndWidensAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(50*time.Millisecond, 8)
		client := server.client(t, 16)
		var settled []int
		for _, busy := range []float64{1, 20, 1} {
			server.busy = busy
			applyAll(t, client, mixedSizes(400))
			settled = append(settled, client.Concurrency())
		}
		if settled[0] != 16 || settled[1] > 3 || settled[2] != 16 {
			t.Errorf("settled at %v", settled)
		}
	})
}

func TestAServerThatIsSlowForOtherReasonsDoesNotPinTheWindowAtOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(50*time.Millisecond, 32)
		client := server.client(t, 16)
		sizes := slices.Repeat([]int{2000}, 200)
		applyAll(t, client, sizes[:9])
		server.roundTrip = 90 * time.Millisecond
		if took, serial := applyAll(t, client, sizes), 200*server.roundTrip; took > serial/2 {
			t.Errorf("took %s, and one at a time takes %s", took, serial)
		}
	})
}

func TestAServerThatIsSlowWithOneRequestIsLeftTimeForOthers(t *testing.T) {
	for _, tc := range []struct {
		name string
		busy float64
		// least and most bound the share of the time in which the server has no request.
		least, most float64
	}{
		{"as quick as ever", 1, 0, 0.05},
		{"ten times slower", 10, 0.4, 0.5},
		{"so slow that the longest rest is short", 400, 0.05, 0.15},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newSimulatedServer(0, 1)
				client := server.client(t, 16)
				sizes := slices.Repeat([]int{2000}, 300)
				applyAll(t, client, sizes)
				server.busy, server.worked = tc.busy, 0
				took := applyAll(t, client, sizes)
				if idle := 1 - float64(server.worked)/float64(took); idle < tc.least || idle > tc.most {
					t.Errorf("the server was idle for %.2f of the time, want %.2f to %.2f", idle, tc.least, tc.most)
				}
			})
		})
	}
}

func TestConcurrencyIsAnUpperBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(50*time.Millisecond, 32)
		client := server.client(t, 3)
		applyAll(t, client, mixedSizes(100))
		if server.mostPresent != 3 || client.Concurrency() != 3 {
			t.Errorf("%d were in flight, and it settled at %d", server.mostPresent, client.Concurrency())
		}
	})
}

func TestAShortRunTakesOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newSimulatedServer(time.Second/2, 32).client(t, 16)
		if took := applyAll(t, client, mixedSizes(8)); took >= time.Second {
			t.Errorf("took %s", took)
		}
	})
}

func TestARequestThatHangsDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(0, 1)
		client := server.client(t, 16)
		applyAll(t, client, mixedSizes(100))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range client.Concurrency() {
			go func() { _, _ = client.ApplyCRD(ctx, "hangs.example.com", nil, false, false) }()
		}
		synctest.Wait()
		if took := applyAll(t, client, mixedSizes(10)); took > 5*time.Second {
			t.Errorf("took %s", took)
		}
	})
}

func TestRewritesOfObjectsHaveAWindowOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulatedServer(0, 1)
		client := server.client(t, 16)
		applyAll(t, client, mixedSizes(50))
		server.roundTrip = 100 * time.Millisecond // this kind has a conversion webhook
		var all sync.WaitGroup
		for range 200 {
			all.Go(func() {
				resource := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "things"}
				if _, err := client.PatchObject(t.Context(), resource, &metav1.ObjectMeta{Name: "one"}, kubeapi.MetadataPatch{}, false); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if got := client.Concurrency(); got != 16 {
			t.Errorf("settled at %d", got)
		}
	})
}

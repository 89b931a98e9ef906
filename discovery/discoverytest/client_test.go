package discoverytest_test

import (
	"net/http"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

var (
	_ clientdiscovery.AggregatedDiscoveryInterface = (*discoverytest.Client)(nil)

	policy = schema.GroupVersionKind{Group: "toys.example.com", Version: "v1", Kind: "Policy"}
	pod    = schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
)

func check(t *testing.T, fake *discoverytest.Client, kind schema.GroupVersionKind) discovery.Result {
	return discovery.NewChecker(fake).Check(t.Context(), kind)[0]
}

func TestTheFakeHasEveryMethodOfTheRealClientAndNoField(t *testing.T) {
	actual, fake := reflect.TypeFor[*clientdiscovery.DiscoveryClient](), reflect.TypeFor[*discoverytest.Client]()
	for i := range actual.NumMethod() {
		method := actual.Method(i)
		if _, ok := fake.MethodByName(method.Name); !ok {
			t.Errorf("%s is missing", method.Name)
		}
	}
	for _, field := range reflect.VisibleFields(fake.Elem()) {
		if field.IsExported() {
			t.Errorf("%s is exported", field.Name)
		}
	}
}

func TestLagDelaysEachChangeToOneKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := discoverytest.New()
		fake.Lag(policy, 2*time.Second)
		want := func(after time.Duration, kind schema.GroupVersionKind, state discovery.State) {
			t.Helper()
			time.Sleep(after)
			if got := check(t, fake, kind); got.State != state {
				t.Fatalf("got %v, want %v", got, state)
			}
		}
		fake.Add(policy, pod)
		want(0, pod, discovery.Present)
		want(time.Second, policy, discovery.Absent)
		fake.Remove(policy)
		want(time.Second, policy, discovery.Present)
		want(time.Second, policy, discovery.Absent)

		// A change that is still on its way must not undo a later one.
		fake.Add(policy)
		fake.Lag(policy, 0)
		fake.Remove(policy)
		want(time.Hour, policy, discovery.Absent)
	})
}

func TestFailGivesItsCodeToOneGroupUntilRecover(t *testing.T) {
	for code, is := range map[int]func(error) bool{
		http.StatusForbidden:           apierrors.IsForbidden,
		http.StatusServiceUnavailable:  apierrors.IsServiceUnavailable,
		http.StatusInternalServerError: apierrors.IsInternalError,
	} {
		fake := discoverytest.New(policy, pod)
		fake.Fail(policy.Group, code)
		if got := check(t, fake, policy); got.State != discovery.Unknown || !is(got.Err) {
			t.Errorf("%d: got %v", code, got)
		}
		_, lists, err := fake.ServerGroupsAndResources()
		if failed, _ := clientdiscovery.GroupDiscoveryFailedErrorGroups(err); len(lists) != 1 || failed[policy.GroupVersion()] == nil {
			t.Errorf("%d: got %v, %v", code, lists, err)
		}
		fake.Recover(policy.Group)
		if got := check(t, fake, policy); got.State != discovery.Present {
			t.Errorf("%d: after Recover, got %v", code, got)
		}
	}
}

func TestFailWorksOnAGroupWithNoKinds(t *testing.T) {
	fake := discoverytest.New()
	fake.Fail(policy.Group, http.StatusServiceUnavailable)
	if got := check(t, fake, policy); !apierrors.IsServiceUnavailable(got.Err) {
		t.Errorf("got %v", got)
	}
}

func TestTheFakeFeedsClientGosMapper(t *testing.T) {
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discoverytest.New(policy, pod)))
	for kind, want := range map[schema.GroupVersionKind]string{policy: "policies", pod: "pods"} {
		if mapping, err := mapper.RESTMapping(kind.GroupKind()); err != nil || mapping.Resource.Resource != want {
			t.Errorf("got %v, %v, want %s", mapping, err, want)
		}
	}
}

func TestTheFakeCanChangeWhileInUse(t *testing.T) {
	// A failing group with no kind turns aggregated discovery off, and a check then takes two requests.
	fake := discoverytest.New(pod, policy.GroupVersion().WithKind("Lasting"))
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for range 50 {
				fake.Add(policy)
				fake.Lag(policy, time.Microsecond)
				fake.Fail(policy.Group, http.StatusServiceUnavailable)
				if got := check(t, fake, pod); got.State != discovery.Present {
					t.Errorf("got %v", got)
				}
				fake.Recover(policy.Group)
				fake.Remove(policy)
			}
		})
	}
	users.Wait()
	if got := fake.Requests(); got != 200 {
		t.Errorf("counted %d of 200 requests", got)
	}
}

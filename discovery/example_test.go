package discovery_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

var (
	server         = schema.GroupVersionKind{Group: "sql.example.com", Version: "v1", Kind: "Server"}
	network        = schema.GroupVersionKind{Group: "network.example.com", Version: "v1", Kind: "VirtualNetwork"}
	virtualService = schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: "VirtualService"}
)

func ExampleChecker_Check() {
	ctx := context.Background()
	client := discoverytest.New(server, virtualService) // in production, a clientset's Discovery()
	client.Fail(virtualService.Group, http.StatusServiceUnavailable)

	checker := discovery.NewChecker(client)
	for _, result := range checker.Check(ctx, server, network, virtualService) {
		fmt.Println(result.Kind.Kind, result.State)
	}
	// Output:
	// Server Present
	// VirtualNetwork Absent
	// VirtualService Unknown
}

func ExampleChecker_Wait() {
	client := discoverytest.New()
	client.Lag(server, 20*time.Millisecond)
	client.Add(server)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(discovery.NewChecker(client).Wait(ctx, server))
	// Output: <nil>
}

func ExampleFilter() {
	ctx, checker := context.Background(), discovery.NewChecker(discoverytest.New(server))
	objects := []*unstructured.Unstructured{{}, {}}
	objects[0].SetGroupVersionKind(server)
	objects[1].SetGroupVersionKind(virtualService)

	served, skipped, err := discovery.Filter(ctx, checker, nil, objects)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("apply:", served[0].GetKind())
	fmt.Println("skip:", skipped[0].Result)
	// Output:
	// apply: Server
	// skip: networking.istio.io/v1/VirtualService is absent: no CRD or API serves it
}

// A kind whose plural is not the regular one.
func ExampleTolerateAs() {
	config := &rest.Config{Host: "https://127.0.0.1:6443"} // in production, from rest.InClusterConfig
	mouse := schema.GroupVersionKind{Group: "pets.example.com", Version: "v1", Kind: "Mouse"}

	config, err := discovery.TolerateAs(config, map[schema.GroupVersionKind]string{mouse: "mice"})
	if err != nil {
		log.Fatal(err)
	}
	client := dynamic.NewForConfigOrDie(config)
	fmt.Println(client.Resource(mouse.GroupVersion().WithResource("mice")).List(context.Background(), metav1.ListOptions{}))
}

func ExampleGate() {
	client := discoverytest.New(server)
	gate, err := discovery.NewGate(client, discovery.WithGracePeriod(0), discovery.WithPollInterval(time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	err = gate.Add("sql", func(ctx context.Context) error {
		fmt.Println("started")
		client.Remove(server)
		<-ctx.Done()
		fmt.Println("stopped:", context.Cause(ctx))
		stop()
		return nil
	}, server)
	if err != nil {
		log.Fatal(err)
	}
	if err := gate.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// started
	// stopped: sql.example.com/v1/Server is absent: no CRD or API serves it
}

func ExampleGate_Require() {
	gate, err := discovery.NewGate(discoverytest.New(server.GroupKind().WithVersion("v2")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(gate.Require(context.Background(), server, network))
	// Output: mandatory kinds are not served (install their CRDs first): sql.example.com/v1/Server is absent: it is served only as v2; network.example.com/v1/VirtualNetwork is absent: no CRD or API serves it
}

func ExampleGate_Served() {
	gate, err := discovery.NewGate(discoverytest.New(server))
	if err != nil {
		log.Fatal(err)
	}
	istio, err := gate.Served(context.Background(), virtualService)
	if err != nil {
		log.Fatal(err) // a reconciler would return it, and be called again
	}
	fmt.Println("create a VirtualService:", istio)
	// Output: create a VirtualService: false
}

func ExampleGate_Watch() {
	client := discoverytest.New()
	gate, err := discovery.NewGate(client, discovery.WithPollInterval(time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { _ = gate.Run(ctx) }()

	err = gate.Watch(ctx, func(_ context.Context, result discovery.Result) error {
		fmt.Println(result.Kind.Kind, result.State)
		if result.State == discovery.Present {
			stop()
		}
		client.Add(virtualService)
		return nil
	}, virtualService)
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// VirtualService Absent
	// VirtualService Present
}

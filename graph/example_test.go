package graph_test

import (
	"fmt"
	"log"

	"github.com/crdset/go-crdset/graph"
)

func ExampleGraph_Closure() {
	g, err := graph.New([]string{"database", "server", "network", "queue"}, []graph.Dependency{
		{From: []string{"database"}, To: []string{"server"}, Strength: graph.Requires},
		{From: []string{"server"}, To: []string{"network"}, Strength: graph.Recommends},
	})
	if err != nil {
		log.Fatal(err)
	}
	closure, err := g.Closure(graph.Query{Include: []string{"database"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(closure.Graph().Order())
	for _, edge := range closure.Why("network") {
		fmt.Println(edge.From, edge.Strength, edge.To)
	}
	// Output:
	// [network server database]
	// database requires server
	// server recommends network
}

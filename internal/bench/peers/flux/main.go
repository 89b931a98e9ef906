// Command flux installs a file of CRDs with Flux's ssa.ApplyAllStaged.
//
//	flux KUBECONFIG FILE
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: flux KUBECONFIG FILE")
	}
	if err := apply(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func apply(kubeconfig, path string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	objects, err := utils.ReadObjects(file)
	if err != nil {
		return err
	}
	// The caching reader makes one list for each poll, where the direct one makes a get for each CRD.
	poller := polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{
		ClusterReaderFactory: engine.ClusterReaderFactoryFunc(clusterreader.NewCachingClusterReader),
	})
	manager := ssa.NewResourceManager(c, poller, ssa.Owner{Field: "flux", Group: "bench.example.com"})
	manager.SetConcurrency(16)
	options := ssa.DefaultApplyOptions()
	// A poll downloads every CRD, so the interval grows with them, up to Flux's default.
	options.WaitInterval = min(20*time.Millisecond+time.Duration(len(objects))*time.Millisecond, options.WaitInterval)
	options.WaitTimeout = 10 * time.Minute
	_, err = manager.ApplyAllStaged(context.Background(), objects, options)
	return err
}

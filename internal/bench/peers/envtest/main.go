// Command envtest installs a file of CRDs with controller-runtime's envtest.InstallCRDs.
//
//	envtest KUBECONFIG FILE
package main

import (
	"log"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: envtest KUBECONFIG FILE")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	_, err = envtest.InstallCRDs(config, envtest.CRDInstallOptions{
		Paths: os.Args[2:], ErrorIfPathMissing: true, MaxTime: 10 * time.Minute, PollInterval: 20 * time.Millisecond,
	})
	if err != nil {
		log.Fatal(err)
	}
}

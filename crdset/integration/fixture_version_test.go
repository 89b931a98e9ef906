package integration_test

import (
	"strconv"

	"k8s.io/client-go/discovery"
)

// skipBefore skips a test on a server older than Kubernetes 1.minor, which brought the feature.
func (f *fixture) skipBefore(minor int, feature string) {
	f.Helper()
	version := must(discovery.NewDiscoveryClientForConfigOrDie(f.admin).ServerVersion())(f)
	if got, err := strconv.Atoi(version.Minor); err == nil && got > 0 && got < minor {
		f.Skipf("Kubernetes 1.%d has no %s", got, feature)
	}
}

package localcluster

import (
	_ "unsafe" // for go:linkname

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"k8s.io/klog/v2"
)

// etcdClientLogger is the API server's own variable. Its logger warns on standard error of every
// etcd call that is cancelled, as some are at a stop, and no option or environment variable
// reaches it. If a new k8s.io/apiserver renames it, the warnings come back and a test fails.
//
//go:linkname etcdClientLogger k8s.io/apiserver/pkg/storage/storagebackend/factory.etcd3ClientLogger
var etcdClientLogger *zap.Logger

// Both loggers are global, and setting one while anything else in the process logs is a data race.
func init() {
	klog.SetLogger(logr.Discard())
	etcdClientLogger = zap.NewNop()
}

// Package ctrlinstall keeps an operator's CRDs installed from inside its controller-runtime
// manager. [Add] joins a catalog, a gate and the manager; package crdset does every write.
//
// It holds back only the controllers that were added through the gate. Any other starts at once,
// and is protected only in that a write which an older CRD would prune fails.
//
// # The selection
//
// It is the union of the operator's own selection and, with [Options.Selections], of the
// CRDSelection objects that name its catalog. Each is resolved alone, so an exclusion or a typo
// in one changes nothing for another. One that turns invalid keeps what it had.
//
// A kind of the catalog that nobody selects reads as empty. When the operator creates an object
// of it, its CRD is installed first, and the create goes on.
//
// # How it works
//
// The installer is a reconciler with a work queue. Its keys are a fixed list of tasks, and each
// has a worker, so that a long prune, migration or upgrade delays nothing else. Watches and timers
// only put tasks in the queue. The tasks share three things:
//
//	claims    what the selections ask for; an immutable value that one task replaces
//	liveCRDs  the metadata of the cluster's CRDs, from an informer
//	verdicts  package crdset's last word on each CRD, from which the gate's holds, the
//	          conditions of CRDSelections, the metrics and the pod's health all follow
//
// It starts before the manager waits for its caches, since an informer may need a CRD to be written
// before it can sync. So a replica writes until its caches have synced and its selection is ready.
// From then on only the leader writes, and the others verify. Any replica installs on demand.
//
// # Dependencies
//
// [ReadDependencies] finds, with no cluster, which kinds the operator's controllers own and watch.
// [WriteDependencies] puts them in the catalog, and [CheckDependencies] tests that it has them.
package ctrlinstall

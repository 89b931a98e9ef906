// Package ctrlgate runs controller-runtime controllers only while their kinds are served. A
// kubebuilder SetupWithManager function needs no change.
//
// It does not protect controllers that are not gated. When a gated kind is gone, its informers
// are removed from the manager's cache, and with them every handler and index that was added
// outside the gate. So gate each controller that uses such a kind, or have it use
// [Gate.Source]. For the same reason, gated kinds do not work with the client's experimental
// EnableReadYourWritesConsistency. Nor can they be in cache.Options.ByObject, which the manager
// refuses for a missing kind.
//
// The set-up function runs again at each start, on the leader only, after the manager has
// started. Register webhooks, health checks and metrics outside it.
//
// While the manager runs, controller-runtime's metrics registry has these series, each with
// the label name:
//
//	crdset_gate_phase           1 for the current value of the label phase, 0 for the others
//	crdset_gate_missing_kinds   kinds that the last check did not find served
//	crdset_gate_starts_total    calls of the set-up function
//	crdset_gate_failures_total  failures of the set-up function or of what it added
package ctrlgate

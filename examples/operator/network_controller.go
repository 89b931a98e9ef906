package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NetworkReconciler marks each VirtualNetwork ready. It knows nothing of the gate.
type NetworkReconciler struct{ client.Client }

// SetupWithManager is as kubebuilder writes it.
func (r *NetworkReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&VirtualNetwork{}).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *NetworkReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var network VirtualNetwork
	if err := r.Get(ctx, request.NamespacedName, &network); err != nil || network.Status.Phase == phaseReady {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	network.Status.Phase = phaseReady
	return ctrl.Result{}, r.Status().Update(ctx, &network)
}

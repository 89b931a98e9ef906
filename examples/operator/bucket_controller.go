package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BucketReconciler marks each Bucket ready. It knows nothing of the gate.
type BucketReconciler struct{ client.Client }

// SetupWithManager is as kubebuilder writes it.
func (r *BucketReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Bucket{}).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *BucketReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var bucket Bucket
	if err := r.Get(ctx, request.NamespacedName, &bucket); err != nil || bucket.Status.Phase == phaseReady {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	bucket.Status.Phase = phaseReady
	return ctrl.Result{}, r.Status().Update(ctx, &bucket)
}

package main

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
)

const byNetwork = "spec.network"

// ServerReconciler marks a Server ready once its network is, and gives it a Bucket if it wants
// backups. Where Istio is installed, it also keeps a VirtualService; only for that does it need the gate.
type ServerReconciler struct {
	client.Client
	Gate *ctrlgate.Gate
}

// SetupWithManager registers the controller, its index and its watches.
func (r *ServerReconciler) SetupWithManager(mgr ctrl.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &Server{}, byNetwork, func(object client.Object) []string {
		return []string{object.(*Server).Spec.Network}
	})
	if err != nil {
		return err
	}
	toOwner := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &Server{})
	return ctrl.NewControllerManagedBy(mgr).
		For(&Server{}).
		Watches(&VirtualNetwork{}, handler.EnqueueRequestsFromMapFunc(r.serversOn)).
		WatchesRawSource(r.Gate.Source(virtualService(), toOwner)).
		WatchesRawSource(r.Gate.OnChange(virtualService(), r.allServers)).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *ServerReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var server Server
	if err := r.Get(ctx, request.NamespacedName, &server); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.updatePhase(ctx, &server); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.createBucket(ctx, &server); err != nil {
		return ctrl.Result{}, err
	}
	istio, err := r.Gate.Served(ctx, virtualService())
	if err != nil || !istio {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.applyRoute(ctx, &server)
}

func (r *ServerReconciler) updatePhase(ctx context.Context, server *Server) error {
	var network VirtualNetwork
	if err := r.Get(ctx, client.ObjectKey{Namespace: server.Namespace, Name: server.Spec.Network}, &network); client.IgnoreNotFound(err) != nil {
		return err
	}
	phase := phaseWaitingForNetwork
	if network.Status.Phase == phaseReady {
		phase = phaseReady
	}
	if server.Status.Phase == phase {
		return nil
	}
	server.Status.Phase = phase
	return r.Status().Update(ctx, server)
}

// createBucket is plain controller-runtime code, although no edge leads from Server to Bucket. Without
// that CRD the Get finds nothing, and the Create installs it.
func (r *ServerReconciler) createBucket(ctx context.Context, server *Server) error {
	if !server.Spec.Backups {
		return nil
	}
	bucket := &Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace, Name: server.Name + "-backups"}}
	if err := r.Get(ctx, client.ObjectKeyFromObject(bucket), bucket); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(r.Create(ctx, bucket))
}

func (r *ServerReconciler) applyRoute(ctx context.Context, server *Server) error {
	route := virtualService()
	route.SetNamespace(server.Namespace)
	route.SetName(server.Name)
	if err := ctrl.SetControllerReference(server, route, r.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	destination := map[string]any{"destination": map[string]any{"host": server.Name}}
	route.Object["spec"] = map[string]any{
		"hosts": []any{server.Name},
		"tcp":   []any{map[string]any{"route": []any{destination}}},
	}
	return r.Apply(ctx, client.ApplyConfigurationFromUnstructured(route), client.FieldOwner("example-operator"), client.ForceOwnership)
}

func (r *ServerReconciler) serversOn(ctx context.Context, network client.Object) []ctrl.Request {
	requests, err := r.requests(ctx, client.InNamespace(network.GetNamespace()), client.MatchingFields{byNetwork: network.GetName()})
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list the network's servers")
	}
	return requests
}

func (r *ServerReconciler) allServers(ctx context.Context, _ discovery.Result) ([]ctrl.Request, error) {
	return r.requests(ctx)
}

func (r *ServerReconciler) requests(ctx context.Context, opts ...client.ListOption) ([]ctrl.Request, error) {
	var servers List[*Server]
	if err := r.List(ctx, &servers, opts...); err != nil {
		return nil, err
	}
	requests := make([]ctrl.Request, len(servers.Items))
	for i, server := range servers.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(server)
	}
	return requests, nil
}

func virtualService() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: "VirtualService"})
	return object
}

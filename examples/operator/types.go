package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A real operator has a package for each API group, and generates the copy functions.

const (
	phaseReady             = "Ready"
	phaseWaitingForNetwork = "WaitingForNetwork"
)

// Status is the status of every kind here.
type Status struct {
	Phase string `json:"phase,omitempty"`
}

// VirtualNetwork is a network that servers join.
type VirtualNetwork struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            Status `json:"status"`
}

// Server is a database server.
type Server struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              ServerSpec `json:"spec"`
	Status            Status     `json:"status"`
}

// ServerSpec says what a Server should be.
type ServerSpec struct {
	Network string `json:"network,omitempty"`
	Backups bool   `json:"backups,omitempty"`
}

// Bucket is storage that depends on nothing.
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            Status `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (n *VirtualNetwork) DeepCopyObject() runtime.Object {
	return &VirtualNetwork{n.TypeMeta, *n.DeepCopy(), n.Status}
}

// DeepCopyObject implements runtime.Object.
func (s *Server) DeepCopyObject() runtime.Object {
	return &Server{s.TypeMeta, *s.DeepCopy(), s.Spec, s.Status}
}

// DeepCopyObject implements runtime.Object.
func (b *Bucket) DeepCopyObject() runtime.Object {
	return &Bucket{b.TypeMeta, *b.DeepCopy(), b.Status}
}

// List is the list type of each kind.
type List[T runtime.Object] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object {
	out := &List[T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, item.DeepCopyObject().(T))
	}
	return out
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	register(scheme, "network.example.com", "v1", "VirtualNetwork", &VirtualNetwork{})
	register(scheme, "sql.example.com", "v1", "Server", &Server{})
	register(scheme, "storage.example.com", "v1", "Bucket", &Bucket{})
	register(scheme, "messaging.example.com", "v1", "Queue", &QueueV1{})
	register(scheme, "messaging.example.com", "v2", "Queue", &Queue{})
	return scheme
}

func register[T runtime.Object](scheme *runtime.Scheme, group, version, kind string, object T) {
	gv := schema.GroupVersion{Group: group, Version: version}
	scheme.AddKnownTypeWithName(gv.WithKind(kind), object)
	scheme.AddKnownTypeWithName(gv.WithKind(kind+"List"), &List[T]{})
	metav1.AddToGroupVersion(scheme, gv)
}

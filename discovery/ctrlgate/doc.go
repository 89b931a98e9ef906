// Package ctrlgate lets a controller-runtime operator run on any subset of its CRDs.
//
// [Prepare] is the whole change for most operators: while a CRD of the API groups that it is given
// is absent, its kind reads as empty, and its controllers run idle.
//
// A [Gate] saves those idle controllers, and keeps controllers off a schema that is too old. Give
// each kubebuilder SetupWithManager function to [Gate.Add]. A gated controller starts once its kinds
// are served, and is never stopped: when a kind goes, its informer stays, empty. So no event is
// missed and no finalizer is stranded.
//
// It does not guarantee that every API server of the cluster agrees, or that a kind is still served
// when you use it.
//
// # How it works
//
// Prepare puts one transport below the manager's clients and cache, which answers for absent kinds.
// Its REST mapper guesses the plural and the scope of a kind that it has never seen. The transport
// corrects the plural. A client asks for the scope at each request, so it follows by itself. A cache
// does not, so a kind that turns out to have the other scope gets a second cache, with the same
// handlers and indexes, and its informers in the first stay empty.
package ctrlgate

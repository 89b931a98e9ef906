// Package discovery tells whether a cluster serves a kind, and runs code while it does.
//
// It does not guarantee that a kind is still served when you use it, that every API server
// of the cluster agrees, or that you are allowed to read the kind's objects. It knows only
// what API discovery says, which any authenticated user may read.
//
// A [Checker] asks now. Its answer has three states, because a failed request says nothing
// about a kind: code that took a 503 for "not installed" would skip work, or undo it.
//
// A [Gate] keeps asking. It starts and stops functions as their kinds come and go, and keeps
// an answer at hand for reconcilers. For a controller-runtime manager, use package ctrlgate;
// in unit tests, package discoverytest.
package discovery

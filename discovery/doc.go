// Package discovery lets a client-go program run without some of its CRDs.
//
// [Tolerate] is the whole change for most programs: while a CRD is absent, its kind reads as empty.
//
// A [Checker] asks whether a kind is served now. Its answer has three states, because a failed
// request says nothing about a kind: code that took a 503 for "not installed" would skip work, or
// undo it. A [Gate] keeps asking. It starts and stops functions as their kinds come and go.
//
// Neither guarantees that a kind is still served when you use it, that every API server of the
// cluster agrees, or that you are allowed to read the kind's objects. They know only what API
// discovery says, which any authenticated user may read.
//
// For a controller-runtime manager, use package ctrlgate; in unit tests, package discoverytest.
package discovery

// Package gatelink joins a ctrlgate.Gate to the discovery.Gate inside it, outside the public API.
package gatelink

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Link is given to discovery.NewGate in place of a client. Result is discovery.Result.
type Link[Result any] struct {
	apis.Client
	// Monitor is the one that the manager's clients have.
	Monitor *apis.Monitor
	// IsGone reports whether a kind that has left discovery is proven absent, and so needs no grace period.
	IsGone func(context.Context, *apis.Reading, schema.GroupVersionKind) bool

	// NewGate sets the rest.

	// Latest tracks the kinds and returns their last results, with holds and fields applied, and a
	// channel that is closed once they may be out of date.
	Latest func(...schema.GroupVersionKind) ([]Result, <-chan struct{})
	// Lacking returns the fields of WithFields that the kind's schema was last seen to lack.
	Lacking func(schema.GroupVersionKind) []string
}

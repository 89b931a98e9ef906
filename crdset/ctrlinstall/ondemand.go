package ctrlinstall

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/fence"
)

// onDemand is the operator as package demand sees it.
type onDemand struct{ *reconciler }

func (d onDemand) Selection() (*catalog.Set, error) {
	switch {
	case d.options.Management != Install:
		return nil, fmt.Errorf("the operator installs no CRD while CRD management is %s; install this one with the others", d.options.Management)
	case !d.options.onDemand():
		return nil, errors.New("the operator installs no CRD on demand; add this one to its selection")
	}
	return d.claims.Load().own.set, nil
}

// MayReturn is true for a CRD that is selected, and for one that this installation's own prune removed.
func (d onDemand) MayReturn(name string) bool {
	if d.claims.Load().has(name) {
		return true
	}
	last := d.crds.lastSeen(name)
	return last != nil && d.identity.is(fence.Holder(&last.ObjectMeta))
}

func (d onDemand) WasInstalled(name string) bool {
	return d.crds.lastSeen(name) != nil || d.verdicts.wasEverReady(name)
}

func (d onDemand) Install(ctx context.Context, names []string, kind schema.GroupVersionKind) (*crdset.Report, error) {
	d.noteUse(kind)
	// No prune may take the CRDs while they are installed, or before the write that follows has landed.
	d.pruning.spare(names, d.clock.Now())
	defer func() { d.pruning.spare(names, d.clock.Now()) }()
	return d.create(ctx, names)
}

package crdset

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/crdset/internal/decision"
)

// target is a CRD of the catalog on its way to the cluster.
type target struct {
	*entry
	want decision.Wanted
	// required is true if the run cannot do without it: it is selected, or required by one that is.
	required bool
	// keptOnly is true if it is here only because the catalog installed it earlier.
	keptOnly bool
	needs    []schema.GroupVersionKind

	write decision.Write
	// check is the verdict on a change of the spec. It is zero if the spec stays.
	check schemaCheck
	// readBack is true if the server may store less than it is sent.
	readBack bool

	// revision is the latest that the run has seen, or nil if the CRD does not exist.
	revision *metav1.ObjectMeta
	// unserved says what of that revision the server may have yet to take up.
	unserved change
	// changedVersion, if set, is a version whose published schema shows that change.
	changedVersion string

	writtenAt time.Time
	writes    int
}

// change is a write that a server takes up some time after it has accepted it.
type change int

const (
	noChange change = iota
	// recreated means that discovery may still list an earlier CRD of that name.
	recreated
	specChanged
)

// saw records a revision that was read from storage, or that a write returned.
func (t *target) saw(revision *metav1.ObjectMeta) {
	switch {
	case t.revision == nil:
	case revision == nil || revision.UID != t.revision.UID || revision.DeletionTimestamp != nil:
		t.unserved = recreated
	case revision.Generation != t.revision.Generation:
		t.unserved = specChanged
	}
	t.revision = nil
	if revision != nil {
		// A copy, so that the whole CRD around it can be freed.
		t.revision = ptr.To(*revision)
	}
}

func (t *target) toWrite() bool {
	return t.Status == Pending && (t.Action == Create || t.Action == Update)
}

func (t *target) toAwait() bool { return t.Status == Written || t.Status == Pending && !t.toWrite() }

func (t *target) leftAlone() bool { return t.Action == External || t.Action == Newer }

// Package decision plans one CRD: from what the catalog wants and what was read of the cluster, to
// an action. It makes no request.
//
// It says whether a spec changes, and not whether that loses data, which takes the live objects.
package decision

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

type crd = apiextensionsv1.CustomResourceDefinition

// Download is the action when metadata is not enough: decide again with the whole CRD.
const Download report.Action = ""

// Live is what has been read of a CRD on the cluster.
type Live struct {
	Metadata *metav1.ObjectMeta // nil if it does not exist
	Whole    *crd               // nil unless it was downloaded
}

// Downloaded returns the Live for a whole CRD, which is nil if it does not exist.
func Downloaded(whole *crd) Live {
	if whole == nil {
		return Live{}
	}
	return Live{Metadata: &whole.ObjectMeta, Whole: whole}
}

// Policy is what the caller has chosen for this CRD.
type Policy struct {
	Adopt, AllowDowngrade bool
	// Resend plans a write for a CRD of which the server did not store everything.
	Resend bool
	// SkipAdditions does without the live schemas if the catalog knows that it only adds to them.
	SkipAdditions bool
}

// Decision is the plan for one CRD. If a finding blocks, the action must not be carried out.
type Decision struct {
	Action report.Action
	Reason string
	// Owner is empty if the CRD is the catalog's own.
	Owner    string
	Findings []catalog.Finding
	// Next is the CRD as it would be written, if that changes a live spec.
	Next *crd
	// OnlyAdds is true if the live spec changes, and no object can object. Next is then nil.
	OnlyAdds bool
	Write    Write
}

// Write is how to carry out a decision.
type Write struct {
	// Manifest has the catalog's marks, and what is carried over from the live CRD.
	Manifest definition.Manifest
	// KeepMarks are written even if the CRD is blocked, as the first step of an adoption.
	KeepMarks map[string]string
	// CA, if set, is all that is written, to the webhook of a CRD that is otherwise left alone.
	CA []byte
	// Handover, if not nil, replaces the managedFields before the apply.
	Handover []metav1.ManagedFieldsEntry
	// HandoverLater is true if a handover is needed, and can only follow the apply.
	HandoverLater bool
	// DropAnnotations are removed before the apply, to make room.
	DropAnnotations []string
	// ChangesListKind is true if a name changes that discovery does not show.
	ChangesListKind bool
}

// Decide plans one CRD.
func Decide(want Wanted, live Live, p Policy) (Decision, error) {
	if live.Metadata == nil || live.Metadata.DeletionTimestamp != nil {
		return create(want, live.Metadata != nil), nil
	}
	check := checkOwner(want, live.Metadata, p)
	decide := reconcile
	if check.action != "" {
		decide = leaveAlone
	}
	d, err := decide(want, live, check, p)
	if d.Action != Download {
		d.Findings = append(d.Findings, want.unservedVersions()...)
	}
	return d, err
}

func create(want Wanted, terminating bool) Decision {
	goal := want.goalFor(Live{})
	d := Decision{
		Action: report.Create, Reason: "not on the cluster", Findings: append(want.unservedVersions(), goal.missingCA(Live{})...),
		Write: Write{Manifest: goal.manifest},
	}
	if terminating {
		d.Reason = "being deleted; it is created once it is gone"
	}
	return d
}

package await

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// A write that changes a spec carries ChangeAnnotation, as RUN/GENERATION. Once the run has its
// proof, it adds RUN to the ProvenAnnotation of one CRD. So a record costs one write for a whole run.
const (
	ChangeAnnotation = definition.Prefix + "change"
	// ProvenAnnotation holds runs, separated by spaces. A ~ before one means that only OpenAPI showed its changes.
	ProvenAnnotation = definition.Prefix + "proven"
	// longAgo is the run of a change that was older than longestLag when crdset first wrote the CRD.
	longAgo = "old"
	// longestLag is how long a change by another tool, which leaves no record, stays in doubt.
	longestLag = time.Minute
)

// Certainty is how well a CRD's spec is known to be in force on the servers.
type Certainty int

// The certainties, from the least.
const (
	// Unproven means that crdset changed the spec, and has recorded no proof.
	Unproven Certainty = iota
	// Recent means that another tool has just changed the CRD.
	Recent
	// Likely means that OpenAPI showed the change, or that it is old.
	Likely
	Proven
)

// NewRunID returns a name for one run's changes.
func NewRunID() string { return strings.ToLower(rand.Text()[:8]) }

// Change returns the value of [ChangeAnnotation] for a run's change that gives a CRD that generation.
func Change(runID string, generation int64) string { return fmt.Sprintf("%s/%d", runID, generation) }

// RunOf returns the run that gave a CRD its present spec, or "" if that is not known.
func RunOf(crd *metav1.ObjectMeta) string {
	runID, _, _ := strings.Cut(crd.Annotations[ChangeAnnotation], "/")
	if runID == "" || crd.Annotations[ChangeAnnotation] != Change(runID, crd.Generation) {
		return ""
	}
	return runID
}

// LastChange returns when anyone last changed a CRD, to the second and by the server's clock.
func LastChange(crd *metav1.ObjectMeta) (last time.Time) {
	for _, e := range crd.ManagedFields {
		if e.Subresource == "" && e.Time != nil && e.Time.After(last) {
			last = e.Time.Time
		}
	}
	return last
}

// Record holds the runs whose changes are known to be in force.
type Record map[string]Certainty

// ReadRecord returns what a cluster's CRDs record of the runs that made their present specs.
func ReadRecord(crds map[string]*metav1.ObjectMeta) Record {
	recorded, record := Record{longAgo: Likely}, Record{}
	for _, crd := range crds {
		for entry := range strings.FieldsSeq(crd.Annotations[ProvenAnnotation]) {
			if runID, weak := strings.CutPrefix(entry, "~"); weak {
				recorded[runID] = max(recorded[runID], Likely)
			} else {
				recorded[runID] = Proven
			}
		}
	}
	for _, crd := range crds {
		if runID := RunOf(crd); recorded[runID] != Unproven {
			record[runID] = recorded[runID]
		}
	}
	return record
}

// Of returns how well a CRD's spec is known to be in force. A first spec replaced no handler.
func (r Record) Of(crd *metav1.ObjectMeta, now time.Time) Certainty {
	switch runID := RunOf(crd); {
	case crd.Generation <= 1:
		return Proven
	case runID != "":
		return r[runID]
	case now.Sub(LastChange(crd)) < longestLag:
		return Recent
	}
	return Likely
}

// Kept returns the value of [ChangeAnnotation] for a write that leaves the spec as it is, or "".
// Without one, that write would pass for a recent change.
func (r Record) Kept(crd *metav1.ObjectMeta, now time.Time) string {
	if RunOf(crd) != "" {
		return crd.Annotations[ChangeAnnotation]
	}
	if r.Of(crd, now) == Likely {
		return Change(longAgo, crd.Generation)
	}
	return ""
}

// Save adds these runs to the record, on one CRD, and returns its new revision or, if it is gone, nil.
// Change, unless it is empty, replaces that CRD's [ChangeAnnotation] if it is for its present spec.
func (r Record) Save(ctx context.Context, api *kubeapi.Client, name, change string, certainty Certainty, runIDs ...string) (crd *metav1.ObjectMeta, err error) {
	err = kubeapi.RetryStale(func() error {
		if crd, err = api.CRDMetadata(ctx, name); crd == nil {
			return err
		}
		// This may replace the only annotation that has the earlier runs.
		all := ReadRecord(map[string]*metav1.ObjectMeta{name: crd})
		maps.Copy(all, r)
		for _, runID := range runIDs {
			all[runID] = max(all[runID], certainty)
		}
		annotations := map[string]*string{ProvenAnnotation: ptr.To(all.String())}
		if strings.HasSuffix(change, Change("", crd.Generation)) {
			annotations[ChangeAnnotation] = &change
		}
		crd, err = api.PatchCRDMetadata(ctx, name, kubeapi.MetadataPatch{ResourceVersion: crd.ResourceVersion, Annotations: annotations})
		return err
	})
	return crd, err
}

// String returns the record as [ProvenAnnotation] holds it.
func (r Record) String() string {
	var entries []string
	for _, runID := range slices.Sorted(maps.Keys(r)) {
		switch {
		case runID == "" || runID == longAgo:
		case r[runID] == Proven:
			entries = append(entries, runID)
		default:
			entries = append(entries, "~"+runID)
		}
	}
	return strings.Join(entries, " ")
}

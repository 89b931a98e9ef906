package ctrlinstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdset/go-crdset/crdset/internal/notice"
)

// Flux and Helm read Reconciling and Stalled, which are there only while they are true.
const (
	conditionReady       = "Ready"
	conditionReconciling = "Reconciling"
	conditionStalled     = "Stalled"

	// maxNamedCRDs and maxMessageBytes keep a condition readable, and within the schema's limit.
	maxNamedCRDs    = 5
	maxMessageBytes = 8192

	// rolloutTime is how long a name that this release does not know may wait for the next release
	// to lead. It is below the five minutes that Helm waits, so that a typo is still reported as one.
	rolloutTime = 3 * time.Minute
)

type selectionStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	CRDs               []string           `json:"crds,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// publishStatus is the task that shows the verdicts, in the metrics and on each CRDSelection.
func (r *reconciler) publishStatus(ctx context.Context) (requeueAfter time.Duration, err error) {
	r.metrics.recordStates(r.verdicts.count())
	if !r.isLeader() {
		return 0, nil
	}
	for _, object := range r.claims.Load().objects {
		untilStalled, writeErr := r.writeStatus(ctx, object)
		// After a conflict, the informer brings the newer object.
		if writeErr != nil && !apierrors.IsConflict(writeErr) && !apierrors.IsNotFound(writeErr) {
			err = errors.Join(err, fmt.Errorf("writing the status of the CRDSelection %s: %w", object.GetName(), writeErr))
		}
		requeueAfter = sooner(requeueAfter, untilStalled)
	}
	return requeueAfter, err
}

// writeStatus writes nothing if the object already says so.
func (r *reconciler) writeStatus(ctx context.Context, object selectionObject) (untilStalled time.Duration, err error) {
	var old selectionStatus
	fields, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &old); err != nil {
		return 0, err
	}
	status, untilStalled := nextStatus(old, object, r.readyCondition(object), r.clock.Now())
	if equality.Semantic.DeepEqual(old, status) {
		return untilStalled, nil
	}
	changed := object.DeepCopy()
	if changed.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&status); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = r.objects.client.UpdateStatus(ctx, changed, metav1.UpdateOptions{FieldManager: "crdset"})
	return untilStalled, err
}

func (r *reconciler) readyCondition(object selectionObject) metav1.Condition {
	if object.err != nil {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonInvalid, Message: object.err.Error()}
	}
	condition := metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonServed}
	var waiting []string
	for _, name := range object.crds {
		v := r.verdicts.ofClaimed(name)
		if v.served() {
			continue
		}
		condition.Status, waiting = metav1.ConditionFalse, append(waiting, name+" "+v.reason)
		if v.state == stateBlocked {
			condition.Reason = reasonBlocked
		} else if condition.Reason == reasonServed {
			condition.Reason = reasonNotServed
		}
	}
	summary := fmt.Sprintf("%d of %d CRDs are served", len(object.crds)-len(waiting), len(object.crds))
	condition.Message = strings.Join(append([]string{summary}, waiting[:min(len(waiting), maxNamedCRDs)]...), ". ")
	return condition
}

// nextStatus also returns how long it is until the object counts as stalled, if it is to.
func nextStatus(old selectionStatus, object selectionObject, ready metav1.Condition, now time.Time) (_ selectionStatus, untilStalled time.Duration) {
	status := selectionStatus{ObservedGeneration: object.GetGeneration(), CRDs: object.crds, Conditions: slices.Clone(old.Conditions)}
	if old.ObservedGeneration != status.ObservedGeneration {
		// The time of this condition is the start of the wait, which another leader can then continue.
		meta.RemoveStatusCondition(&status.Conditions, conditionReconciling)
		meta.RemoveStatusCondition(&status.Conditions, conditionStalled)
	}
	if object.namesUnknown && !meta.IsStatusConditionTrue(status.Conditions, conditionStalled) {
		untilStalled = rolloutTime
		if since := meta.FindStatusCondition(status.Conditions, conditionReconciling); since != nil {
			untilStalled = max(0, since.LastTransitionTime.Add(rolloutTime).Sub(now))
		}
	}
	ready.Type, ready.Message = conditionReady, notice.Truncate(ready.Message, maxMessageBytes)
	ready.ObservedGeneration, ready.LastTransitionTime = object.GetGeneration(), metav1.NewTime(now)
	meta.SetStatusCondition(&status.Conditions, ready)
	setWhile := func(conditionType string, holds bool) {
		if !holds {
			meta.RemoveStatusCondition(&status.Conditions, conditionType)
			return
		}
		condition := ready
		condition.Type, condition.Status = conditionType, metav1.ConditionTrue
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	stalled := object.err != nil && untilStalled == 0
	setWhile(conditionStalled, stalled)
	setWhile(conditionReconciling, !stalled && ready.Status != metav1.ConditionTrue)
	return status, untilStalled
}

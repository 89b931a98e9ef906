package install

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// write sends one CRD, behind a fence if objects could lose data meanwhile. With watched, it first
// opens the watch that will prove a change of the spec.
func (a applier) write(ctx context.Context, o outcome, record await.Record, watched bool) (outcome, error) {
	if o.decided.Write.CA != nil {
		return a.writeCA(ctx, o, watched)
	}
	rules := o.upgrade.verdict.Fence
	if len(rules) == 0 || run.NeverServed(o.outline) {
		return a.lookAndSend(ctx, o, o.live, record, watched)
	}
	live, err := a.run.API.CRD(ctx, o.name)
	if live == nil || live.ResourceVersion != o.live.ResourceVersion {
		return o, cmp.Or(err, kubeapi.Stale(o.name, "it has changed since it was read"))
	}
	err = a.fencer.During(ctx, live, func(crd *kubeapi.CRD) { judge.Raise(crd, rules) }, func(fenced *metav1.ObjectMeta) (err error) {
		o, err = a.lookAndSend(ctx, o, fenced, record, watched)
		return err
	})
	return o, err
}

// lookAndSend takes the last look at the objects, and then writes over that revision.
func (a applier) lookAndSend(ctx context.Context, o outcome, over *metav1.ObjectMeta, record await.Record, watched bool) (outcome, error) {
	watch := a.watch(ctx, o, over, watched)
	planned := o.upgrade.verdict
	verdict := planned
	if o.upgrade.lastLook != nil {
		verdict = a.fencer.Servers.Judge(ctx, o.upgrade.lastLook, o.outline)
	}
	switch {
	case ctx.Err() != nil:
		return o, context.Cause(ctx)
	case report.Blocks(verdict.Findings):
		o.Findings = slices.DeleteFunc(slices.Clone(o.Findings), func(f catalog.Finding) bool { return slices.Contains(planned.Findings, f) })
		o.Result = report.Because(report.With(o.Result, verdict.Findings...), verdict.Cause)
		return o, nil
	case len(verdict.Fence) > 0 && len(planned.Fence) == 0:
		return o, kubeapi.Stale(o.name, "its objects have changed, and it now needs a fence")
	}
	marks := map[string]string{}
	if len(verdict.Removed) > 0 {
		marks[decision.RemovedAnnotation] = decision.WithRemoved(over, slices.Concat(o.want.Retired, verdict.Removed))
	}
	if o.upgrade.changesSpec {
		marks[await.ChangeAnnotation] = await.Change(a.runID, over.Generation+1)
	} else if over != nil && record.Kept(over, time.Now()) != "" {
		marks[await.ChangeAnnotation] = record.Kept(over, time.Now())
	}
	write := o.decided.Write
	write.Manifest = write.Manifest.With(definition.Overrides{Annotations: marks})
	sent := time.Now()
	stored, err := a.send(ctx, write, over)
	if err == nil && write.HandoverLater {
		stored, err = a.handOverAndSendAgain(ctx, write.Manifest, stored)
	}
	if err != nil {
		return o, err
	}
	o = o.written(&run.WithoutSchemas(stored).ObjectMeta, over, watch, sent)
	o.converts = schemadiff.HasWebhook(stored) && (over == nil || o.change != nil)
	return a.checkStored(ctx, o, stored), nil
}

// watch returns nil if none can be opened. Await then finds another proof.
func (a applier) watch(ctx context.Context, o outcome, over *metav1.ObjectMeta, wanted bool) *await.Watch {
	if !wanted {
		return nil
	}
	crd := *o.outline
	crd.ObjectMeta = *over
	watch, _ := a.fencer.Servers.Watch(ctx, &crd)
	return watch
}

func (o outcome) written(revision, over *metav1.ObjectMeta, watch *await.Watch, sent time.Time) outcome {
	o.Status, o.revision, o.lacks, o.lacksUnknown, o.upgrade = report.Written, revision, nil, false, upgrade{}
	if over != nil && revision.Generation != over.Generation {
		o.change = &change{revision: revision, sent: sent}
		if revision.Generation == over.Generation+1 {
			o.change.watch = watch
		}
	}
	return o
}

func (a applier) send(ctx context.Context, write decision.Write, over *metav1.ObjectMeta) (*kubeapi.CRD, error) {
	if write.Handover != nil || len(write.DropAnnotations) > 0 {
		// The digest goes too, so that after a crash here the next run still applies the CRD.
		patch := kubeapi.MetadataPatch{ResourceVersion: over.ResourceVersion, ManagedFields: write.Handover, Annotations: map[string]*string{definition.DigestAnnotation: nil}}
		for _, key := range write.DropAnnotations {
			patch.Annotations[key] = nil
		}
		var err error
		if over, err = a.run.API.PatchCRDMetadata(ctx, over.Name, patch); err != nil {
			return nil, err
		}
	}
	return applyManifest(ctx, a.run.API, write.Manifest, over, false)
}

// handOverAndSendAgain removes from the spec what an earlier owner left, once the apply is in. After
// a conflict the next round sees an edit, and hands it over.
func (a applier) handOverAndSendAgain(ctx context.Context, m definition.Manifest, stored *kubeapi.CRD) (*kubeapi.CRD, error) {
	handover, err := decision.Handover(m, stored)
	if err != nil || handover == nil {
		return stored, err
	}
	return a.send(ctx, decision.Write{Manifest: m, Handover: handover}, &stored.ObjectMeta)
}

// writeCA changes nothing else in a CRD that a newer release wrote.
func (a applier) writeCA(ctx context.Context, o outcome, watched bool) (outcome, error) {
	watch, sent := a.watch(ctx, o, o.live, watched), time.Now()
	revision, err := a.run.API.PatchCRD(ctx, o.live, kubeapi.FieldManager,
		kubeapi.Operation{Op: "add", Path: "/spec/conversion/webhook/clientConfig/caBundle", Value: o.decided.Write.CA})
	if err != nil {
		return o, err
	}
	return o.written(revision, o.live, watch, sent), nil
}

// checkStored compares what the server stored with what it was sent. It marks a CRD of which
// something was left out, since its digest alone would say "up to date" for good.
func (a applier) checkStored(ctx context.Context, o outcome, stored *kubeapi.CRD) outcome {
	marked := stored.Annotations[decision.NotStoredAnnotation]
	if o.Action == report.Update && o.outline == nil && marked == "" {
		return o // only its marks were written
	}
	sent, err := o.decided.Write.Manifest.Typed()
	if err == nil {
		var value *string
		if fields := decision.NotStored(sent, stored); fields != "" {
			value, o.Result, o.lacks = &fields, report.With(o.Result, decision.NotStoredFinding(fields)), decision.Lacks(stored, sent)
		}
		if ptr.Deref(value, "") != marked {
			_, err = a.run.API.PatchCRDMetadata(ctx, o.name, kubeapi.MetadataPatch{Annotations: map[string]*string{decision.NotStoredAnnotation: value}})
		}
	}
	if err != nil {
		o.Result = a.run.Fail(ctx, o.Result, err)
	}
	return o
}

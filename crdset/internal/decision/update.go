package decision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
)

// reconcile plans a live CRD that the catalog may write.
func reconcile(want Wanted, live Live, check ownerCheck, p Policy) (Decision, error) {
	g, meta := want.goalFor(live), live.Metadata
	d := Decision{
		Action: report.Update, Owner: check.owner, Findings: g.missingCA(live),
		Write: Write{Manifest: g.manifest},
	}
	// The digest says what was applied, and the managedFields that nobody has edited it since.
	notStored, known, adds := meta.Annotations[NotStoredAnnotation], g.sameDigest(meta), false
	if !known && live.Whole == nil && notStored == "" {
		known, adds = want.Manifest.Extends(meta.Annotations[definition.DigestAnnotation], g.overrides)
	}
	known = known && (!adds || p.SkipAdditions) && check.owner == "" && ownership.Intact(meta.ManagedFields, g.manifest.SpecPaths())
	switch {
	case known && g.hasMarks(meta) && (notStored == "" || !p.Resend):
		d.Action, d.Reason = report.Unchanged, "up to date"
		if notStored != "" {
			d.Findings = append(d.Findings, NotStoredFinding(notStored))
		}
		return d, nil
	case known && (!g.manifest.LeavesCAToOthers() || !ownership.OwnsCA(meta.ManagedFields)):
		d.Reason, d.OnlyAdds = updateReason(g, meta, !adds), adds
		if g.hasMarks(meta) {
			d.Reason = "sent again, since the server did not store all of it"
		}
		d.makeRoom(g, meta)
		return d, nil
	case live.Whole == nil:
		return Decision{Action: Download}, nil
	}
	return compare(g, live.Whole, d)
}

// compare finishes a plan that takes both specs.
func compare(g goal, live *crd, d Decision) (Decision, error) {
	next, err := g.manifest.Typed()
	if err != nil {
		return d, err
	}
	meta, same := &live.ObjectMeta, SameSpec(g.manifest, live, next)
	if same && g.hasMarks(meta) {
		d.Action, d.Reason = report.Unchanged, "up to date"
		return d, nil
	}
	d.Reason = updateReason(g, meta, same)
	if d.Owner != "" {
		d.adopt(meta)
	}
	if !same {
		d.Next = next
	}
	// An override can move a Service, and turn it into a URL, but cannot turn a URL into a Service.
	if from, to := definition.WebhookAddress(live), definition.WebhookAddress(next); from.Name != "" && to.URL != "" && g.keepsWebhook {
		d.Findings = append(d.Findings, catalog.Finding{Severity: catalog.Blocking, Path: "spec.conversion", Message: fmt.Sprintf(
			"the conversion webhook would move from %s to %s; state its URL in the selection's overrides, or clear the webhook's override", from, to)})
	}
	d.makeRoom(g, meta)
	d.Write.ChangesListKind = live.Spec.Names.ListKind != next.Spec.Names.ListKind
	d.Write.Handover, err = Handover(g.manifest, live)
	// A handover leaves the old bundle version in place, which Gateway API's admission policy may refuse.
	if from := BundleOf(meta.Annotations).Version; d.Write.Handover != nil && from != "" && from != BundleOf(g.annotations).Version {
		d.Write.Handover, d.Write.HandoverLater = nil, true
	}
	return d, err
}

// adopt refuses while the earlier owner could still delete the CRD.
func (d *Decision) adopt(live *metav1.ObjectMeta) {
	d.Reason = "adopted from " + d.Owner
	for _, obstacle := range ownership.Obstacles(live) {
		d.Findings = append(d.Findings, report.Findingf(catalog.Blocking, "", "it cannot be adopted yet: %s", obstacle))
		d.Write.KeepMarks = ownership.KeepMarks(live)
	}
	if ownership.IsFromFiles(live) {
		d.Findings = append(d.Findings, report.Findingf(catalog.Info, "", "take it out of the files that %s applied, since `kubectl delete -f` and its like heed no mark", d.Owner))
	}
}

// Handover returns the managedFields under which an apply of the manifest replaces the whole spec,
// but for a CA that someone else supplies. It returns nil if the apply would do so already.
func Handover(m definition.Manifest, live *crd) ([]metav1.ManagedFieldsEntry, error) {
	return ownership.Handover(live, m.SpecPaths(), othersSupplyCA(m, live))
}

func updateReason(g goal, live *metav1.ObjectMeta, sameSpec bool) string {
	from := live.Annotations[definition.VersionAnnotation]
	reason := "the catalog's definition changed"
	switch newVersion := release.Compare(from, g.Version) != 0; {
	case sameSpec && newVersion:
		reason = "same spec, restamped"
	case sameSpec:
		reason = "its labels or annotations differ"
	case g.sameDigest(live):
		reason = "edited on the cluster"
	}
	if from != "" && g.Version != "" && from != g.Version {
		reason += fmt.Sprintf(" (%s to %s)", from, g.Version)
	}
	return reason
}

// makeRoom handles a CRD whose annotations, with the catalog's, would be over the server's limit.
// kubectl and other tools keep a copy of the whole CRD in one, which is out of date after the write.
func (d *Decision) makeRoom(g goal, live *metav1.ObjectMeta) {
	after := map[string]string{}
	maps.Copy(after, live.Annotations)
	maps.Copy(after, g.annotations)
	for _, key := range []string{
		"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original", "banzaicloud.com/last-applied", "objectset.rio.cattle.io/applied",
	} {
		if _, sent := g.annotations[key]; !sent && after[key] != "" && validation.ValidateAnnotationsSize(after) != nil {
			delete(after, key)
			d.Write.DropAnnotations = append(d.Write.DropAnnotations, key)
			d.Findings = append(d.Findings, catalog.Finding{Severity: catalog.Warning, Path: "metadata.annotations", Message: key + " is removed, since it leaves no room for the catalog's annotations"})
		}
	}
	if validation.ValidateAnnotationsSize(after) == nil {
		return
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(key string) bool {
		return ownership.Applied(live.ManagedFields, "metadata", "annotations", key) || g.annotations[key] != ""
	})
	if len(others) > 0 {
		largest := slices.MaxFunc(others, func(a, b string) int { return cmp.Compare(len(after[a]), len(after[b])) })
		d.Findings = append(d.Findings, catalog.Finding{Severity: catalog.Blocking, Path: "metadata.annotations", Message: fmt.Sprintf(
			"with the catalog's they would be over the server's limit; remove the largest with `kubectl annotate crd %s %s-`", live.Name, largest)})
	}
}

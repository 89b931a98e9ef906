package decision

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// RemovedAnnotation lists, one to a line, the paths that releases have retired or harmlessly
// removed. An older release is ready without them.
const RemovedAnnotation = definition.Prefix + "removed"

func removed(live *metav1.ObjectMeta) []string {
	if live == nil {
		return nil
	}
	return strings.FieldsFunc(live.Annotations[RemovedAnnotation], func(r rune) bool { return r == '\n' })
}

// WithRemoved returns the value of [RemovedAnnotation] that adds these paths to a live CRD's, which may be nil.
func WithRemoved(live *metav1.ObjectMeta, paths []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(append(removed(live), paths...)))), "\n")
}

// Lacks returns, as warnings, all that a live CRD would not keep of the wanted one. Whoever wrote
// it, it is ready only if there is nothing.
func Lacks(live, wanted *crd) []catalog.Finding {
	findings := judge.Lacks(live, wanted, removed(&live.ObjectMeta))
	for i := range findings {
		findings[i].Severity = catalog.Warning
	}
	return findings
}

// Shortfall sums up what [Lacks] returned.
func Shortfall(lacks []catalog.Finding) string {
	if len(lacks) == 1 {
		return lacks[0].String()
	}
	return fmt.Sprintf("%s, and %d more", lacks[0], len(lacks)-1)
}

// leaveAlone plans a CRD that the catalog may not write. It has to keep all that the catalog's would.
func leaveAlone(want Wanted, live Live, check ownerCheck, _ Policy) (Decision, error) {
	d := Decision{Action: check.action, Reason: check.reason, Owner: check.owner}
	if live.Whole == nil {
		g, meta := want.goalFor(live), live.Metadata
		if !check.blocks && g.sameDigest(meta) && ownership.Intact(meta.ManagedFields, g.manifest.SpecPaths()) && meta.Annotations[NotStoredAnnotation] == "" {
			return d, nil
		}
		return Decision{Action: Download}, nil
	}
	next, err := want.Manifest.Typed()
	if err != nil {
		return d, err
	}
	if obstacle := replacementObstacle(want, live.Whole); obstacle != "" && check.action == report.Newer {
		check.remedy, check.code = "use that version", ""
	} else if obstacle != "" {
		check.remedy, check.code = "change it there; it cannot be adopted, since "+obstacle, ""
	}
	lacks := Lacks(live.Whole, next)
	switch d.Findings = lacks; {
	case check.blocks:
		d.Findings = append(d.Findings, check.finding(catalog.Blocking, ""))
	case len(lacks) > 0:
		d.Findings = append(d.Findings, check.finding(catalog.Blocking, ", and it does not keep all of this catalog's ("+Shortfall(lacks)+")"))
	case check.code == report.CodeOtherInstallation:
		d.Findings = append(d.Findings, check.finding(catalog.Warning, ""))
	case check.action == report.External && !SameSpec(want.Manifest, live.Whole, next):
		d.Findings = append(d.Findings, check.finding(catalog.Info, ", and it differs from this catalog's, but keeps all its fields"))
	}
	if check.action == report.Newer && check.owner == "" && definition.WebhookAddress(live.Whole) != (definition.Address{}) {
		d.serveWebhook(want, live)
	}
	return d, nil
}

// serveWebhook plans for a release that was rolled back, and now serves the webhook of a newer one's CRD.
func (d *Decision) serveWebhook(want Wanted, live Live) {
	storage, _ := apihelpers.GetCRDStorageVersion(live.Whole) // the server accepts no CRD without one
	if !slices.ContainsFunc(want.Definition().Versions, func(v definition.Version) bool { return v.Name == storage }) && !slices.Contains(want.Manifest.Omitted(), storage) {
		d.Findings = append(d.Findings, report.Findingf(catalog.Warning, report.CodeNoConversion,
			"its objects are stored as %s, which this release's conversion webhook does not know; use the newer release", storage))
	}
	ca := want.Overrides.CABundle
	if len(ca) == 0 || bytes.Equal(ca, definition.CABundle(live.Whole)) {
		return
	}
	outline, _ := want.goalFor(live).manifest.Outline() // the catalog has checked it
	if at := definition.WebhookAddress(live.Whole); at != definition.WebhookAddress(outline) {
		d.Findings = append(d.Findings, report.Findingf(catalog.Warning, report.CodeNoConversion,
			"this run's CA is not written, since the conversion webhook is now at %s; state that address, or use the newer release", at))
		return
	}
	d.Write.CA, d.Reason = ca, d.Reason+"; only the CA of its webhook is written"
}

package decision

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
)

const (
	// NotStoredAnnotation names the fields that the server left out when the CRD was last written.
	NotStoredAnnotation = definition.Prefix + "not-stored"
	// installationAnnotation names the installation of the catalog that last wrote the CRD.
	installationAnnotation = definition.Prefix + "installation"
)

// goal is the CRD as it would be written over a live one, marks included.
type goal struct {
	Wanted
	manifest definition.Manifest
	digest   string
	// overrides are the run's, and those that the live CRD keeps.
	overrides           definition.Overrides
	labels, annotations map[string]string
	// optional are the annotations that go with any write, and are no reason for one.
	optional map[string]string
	// keepsWebhook is true if the webhook is to stay at an address that the run does not state.
	keepsWebhook bool
}

func (w Wanted) goalFor(live Live) goal {
	g := goal{Wanted: w, manifest: w.Manifest, digest: w.Manifest.Digest(), optional: map[string]string{}}
	overrides, marks := w.Overrides, map[string]string{}
	// With the same digest, the run states all that the CRD was written with.
	if live.Metadata != nil && (!g.sameDigest(live.Metadata) || live.Whole != nil) {
		earlier := earlierOverrides(w, live)
		overrides, g.keepsWebhook = earlier.under(w.Overrides, live.Metadata), earlier.address() != definition.Address{} && w.Overrides.WebhookURL == ""
		g.manifest = g.manifest.With(overrides)
		// An apply without the CA that an earlier apply set would remove it.
		if live.Whole != nil && g.manifest.LeavesCAToOthers() && definition.IsCA(definition.CABundle(live.Whole)) && ownership.OwnsCA(live.Whole.ManagedFields) {
			g.manifest = g.manifest.With(definition.Overrides{CABundle: definition.CABundle(live.Whole)})
		}
		g.digest = g.manifest.Digest()
	}
	g.overrides, marks[definition.DigestAnnotation] = overrides, g.digest
	g.optional[definition.VersionAnnotation], g.optional[installationAnnotation] = w.Version, w.Installation
	g.optional[overridesAnnotation] = recordOverrides(g.manifest, overrides, w.NewestOnly)
	g.optional[RemovedAnnotation] = WithRemoved(live.Metadata, w.Retired)
	if live.Metadata != nil {
		marks[ownership.AdoptedFromAnnotation] = ownership.EarlierCatalogs(live.Metadata, w.Catalog)
		g.optional[installationAnnotation] = cmp.Or(w.Installation, live.Metadata.Annotations[installationAnnotation])
		if ownership.HasOtherTools(live.Metadata) {
			maps.Copy(g.optional, ownership.KeepMarks(live.Metadata))
		}
	}
	maps.Copy(marks, g.optional)
	maps.DeleteFunc(marks, func(_, value string) bool { return value == "" })
	g.manifest = g.manifest.With(definition.Overrides{Labels: map[string]string{definition.OwnerLabel: w.Catalog}, Annotations: marks})
	g.labels, g.annotations = g.manifest.Marks()
	return g
}

func (g goal) sameDigest(live *metav1.ObjectMeta) bool {
	return live.Annotations[definition.DigestAnnotation] == g.digest
}

// hasMarks reports whether the live CRD's labels and annotations need no write.
func (g goal) hasMarks(live *metav1.ObjectMeta) bool {
	for key, value := range g.labels {
		if got, ok := live.Labels[key]; !ok || got != value {
			return false
		}
	}
	for key, value := range g.annotations {
		_, optional := g.optional[key]
		if got, ok := live.Annotations[key]; (!ok || got != value) && !optional {
			return false
		}
	}
	return g.stampSuffices(live.Annotations[definition.VersionAnnotation])
}

// stampSuffices reports whether the version stamp of a CRD with the right digest can stay. The
// stamp exists to keep out older releases that define the CRD differently. If it is at or after the
// CRD's last change, it keeps out all of those.
func (g goal) stampSuffices(stamp string) bool {
	age := release.Compare(stamp, g.Version)
	switch {
	case age == 0:
		return true
	case BundleOf(g.annotations).Version != "":
		// The bundle version keeps older ones out, and Gateway API's admission policy refuses any
		// write to a CRD of an old bundle.
		return true
	}
	return age < 0 && g.ChangedIn != "" && release.Compare(stamp, g.ChangedIn) >= 0
}

// missingCA warns of a conversion webhook that the server will have no CA for.
func (g goal) missingCA(live Live) []catalog.Finding {
	if !g.manifest.LeavesCAToOthers() {
		return nil
	}
	annotations := []map[string]string{g.annotations}
	hasCA := false
	if live.Metadata != nil {
		annotations, hasCA = append(annotations, live.Metadata.Annotations), ownership.HasCA(live.Metadata.ManagedFields)
	}
	if live.Whole != nil {
		hasCA = definition.IsCA(definition.CABundle(live.Whole))
	}
	if hasCA || slices.ContainsFunc(annotations, asksForInjection) {
		return nil
	}
	return []catalog.Finding{{Severity: catalog.Warning, Code: report.CodeNoCA, Path: "spec.conversion", Message: "the conversion webhook has no CA, and no annotation asks for one to be injected; " +
		"unless the API server trusts its certificate already, conversion fails until you or the operator supply the CA"}}
}

// asksForInjection knows the annotations of cert-manager and of OpenShift's service CA.
func asksForInjection(annotations map[string]string) bool {
	return slices.ContainsFunc([]string{
		definition.InjectCAAnnotation, "cert-manager.io/inject-ca-from-secret", "cert-manager.io/inject-apiserver-ca", "service.beta.openshift.io/inject-cabundle",
	}, func(key string) bool { return annotations[key] != "" })
}

package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/internal/crd/definition"
)

// AdoptedFromAnnotation lists the catalogs that owned a CRD before, sorted and joined by commas.
const AdoptedFromAnnotation = definition.Prefix + "adopted-from"

// The marks that Helm, Flux and Argo CD heed on a live object before they delete it.
const (
	helmPolicy  = "helm.sh/resource-policy"
	fluxPrune   = "kustomize.toolkit.fluxcd.io/prune"
	argoOptions = "argocd.argoproj.io/sync-options"
)

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// AdoptedFrom returns the catalogs that owned the CRD before its present owner.
func AdoptedFrom(crd *metav1.ObjectMeta) []string {
	return commaList(crd.Annotations[AdoptedFromAnnotation])
}

// EarlierCatalogs returns the value of [AdoptedFromAnnotation] once that catalog has written the CRD.
func EarlierCatalogs(crd *metav1.ObjectMeta, catalog string) string {
	names := append(AdoptedFrom(crd), crd.Labels[definition.OwnerLabel])
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == catalog })
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
}

// WasAdopted reports whether crdset took the CRD over from another tool or catalog.
func WasAdopted(crd *metav1.ObjectMeta) bool {
	return crd.Annotations[AdoptedFromAnnotation] != "" || crd.Annotations[fluxPrune] != "" && Applied(crd.ManagedFields, "metadata", "annotations", fluxPrune)
}

// HasOtherTools reports whether a tool other than crdset has installed the CRD, now or before.
func HasOtherTools(crd *metav1.ObjectMeta) bool {
	return crd.Labels[definition.OwnerLabel] == "" || crd.Annotations[fluxPrune] != "" || deliveredBy(crd).Name != ""
}

// KeepMarks returns the annotations that keep Helm, Flux and Argo CD from deleting a CRD. All three
// are always given, since Argo CD can track a CRD without leaving a sign of its own.
func KeepMarks(crd *metav1.ObjectMeta) map[string]string {
	options := slices.DeleteFunc(commaList(crd.Annotations[argoOptions]), func(option string) bool {
		return strings.HasPrefix(option, "Prune=") || strings.HasPrefix(option, "Delete=")
	})
	return map[string]string{helmPolicy: "keep", fluxPrune: "disabled", argoOptions: strings.Join(append(options, "Prune=false", "Delete=false"), ",")}
}

// Obstacles returns each way in which an earlier owner could delete a CRD and its objects although
// it has the [KeepMarks], with the steps that end it.
func Obstacles(crd *metav1.ObjectMeta) (obstacles []string) {
	if helm := helmRelease(crd); helm.Name != "" && !helmKeeps(crd) {
		obstacles = append(obstacles, "`helm uninstall` would delete it and its objects, since it is in the stored manifest of "+helm.Name+". "+
			"This install marks it to be kept by an upgrade; then upgrade the release to a chart, or with values, that leave its CRDs out, "+
			"run `kubectl annotate crd "+crd.Name+" "+helmReleaseName+"-`, and install again")
	}
	for _, hook := range []string{"helm.sh/hook", "argocd.argoproj.io/hook"} {
		if crd.Annotations[hook] != "" {
			obstacles = append(obstacles, "Helm and Argo CD delete a hook, with its objects, before they run it again; "+
				"take the CRD out of the chart or the files that have it, and run `kubectl annotate crd "+crd.Name+" "+hook+"-`")
		}
	}
	for _, ref := range crd.OwnerReferences {
		obstacles = append(obstacles, "deleting "+ref.Kind+" "+ref.Name+" would delete it and its objects; "+
			"run `kubectl patch crd "+crd.Name+` --type merge -p '{"metadata":{"ownerReferences":null}}'`+"`")
	}
	return obstacles
}

// IsFromFiles reports whether a CRD came from a tool, such as kubectl, that heeds no mark and
// deletes only when a person tells it to. Helm never deletes what is in a chart's crds folder.
func IsFromFiles(crd *metav1.ObjectMeta) bool {
	owner := Of(crd)
	return crd.Labels[definition.OwnerLabel] == "" && deliveredBy(crd).Name == "" && !owner.Is("helm")
}

// helmKeeps reports whether the release's own manifest has the keep policy. That is so if Helm
// wrote the annotation, and cannot be known if someone else did.
func helmKeeps(crd *metav1.ObjectMeta) bool {
	managers := managersOf(crd.ManagedFields, "metadata", "annotations", helmPolicy)
	return crd.Annotations[helmPolicy] == "keep" && (slices.Contains(managers, "helm") || slices.Contains(managers, "helm-controller"))
}

package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog"
)

const (
	argoPrefix         = "argocd.argoproj.io/"
	argoSyncOptions    = argoPrefix + "sync-options"
	argoCompareOptions = argoPrefix + "compare-options"
	argoSyncWave       = argoPrefix + "sync-wave"
	argoHook           = argoPrefix + "hook"
	helmHook           = "helm.sh/hook"
	fluxPrefix         = "kustomize.toolkit.fluxcd.io/"
)

// dropAnnotations removes those whose keys start with prefix.
func (d document) dropAnnotations(prefix string) {
	maps.DeleteFunc(d.annotations, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
}

// markToKeep leaves Argo CD and Flux no reason to delete the CRD. Every output has these marks,
// since whoever renders it may not know which tool will apply it.
func (d document) markToKeep() {
	// Argo CD deletes a hook, Helm's or its own, before each sync, whatever its sync options say.
	d.dropAnnotations(helmHook)
	d.dropAnnotations(argoHook)
	// With force, either tool deletes a CRD whose change the server refuses.
	d.setOptions(argoSyncOptions, []string{"Prune=false", "Delete=false"}, "Force")
	d.setForFlux("force", "")
	d.setForFlux("prune", "disabled")
}

func (d document) markForArgoCD(overrides catalog.Overrides) {
	d.setOptions(argoSyncOptions, []string{"ServerSideApply=true"}, "Replace") // which would overrule it
	// A CRD that leaves the selection is never pruned, and would keep its Application out of sync.
	d.setOptions(argoCompareOptions, []string{"IgnoreExtraneous"})
	d.annotations[argoSyncWave] = cmp.Or(overrides.Annotations[argoSyncWave], "-1")
}

// setOptions puts options in an annotation that lists them, and keeps the others but for unwanted.
func (d document) setOptions(annotation string, options []string, unwanted ...string) {
	name := func(option string) string {
		name, _, _ := strings.Cut(option, "=")
		return name
	}
	for _, option := range options {
		unwanted = append(unwanted, name(option))
	}
	for option := range strings.SplitSeq(d.annotations[annotation], ",") {
		option = strings.TrimSpace(option)
		if option != "" && !slices.Contains(unwanted, name(option)) {
			options = append(options, option)
		}
	}
	d.annotations[annotation] = strings.Join(options, ",")
}

// setForFlux sets an annotation, or removes it for an empty value. Flux heeds a label of that name too.
func (d document) setForFlux(key, value string) {
	delete(d.labels, fluxPrefix+key)
	delete(d.annotations, fluxPrefix+key)
	if value != "" {
		d.annotations[fluxPrefix+key] = value
	}
}

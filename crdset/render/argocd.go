package render

import (
	"cmp"
	"strings"

	"github.com/crdset/go-crdset/catalog"
)

const (
	argoSyncOptions = "argocd.argoproj.io/sync-options"
	argoSyncWave    = "argocd.argoproj.io/sync-wave"
)

func annotateForArgoCD(annotations map[string]string, overrides catalog.Overrides) {
	syncOptions := []string{"ServerSideApply=true", "Prune=false", "Delete=false"}
	for option := range strings.SplitSeq(annotations[argoSyncOptions], ",") {
		option = strings.TrimSpace(option)
		switch key, _, _ := strings.Cut(option, "="); key {
		case "", "ServerSideApply", "Prune", "Delete":
		case "Replace", "Force": // one overrules server-side apply, and the other deletes the CRD first
		default:
			syncOptions = append(syncOptions, option)
		}
	}
	annotations[argoSyncOptions] = strings.Join(syncOptions, ",")
	annotations[argoSyncWave] = cmp.Or(overrides.Annotations[argoSyncWave], "-1")
}

package ownership_test

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/ownership"
)

func TestOwnersAndWhatNoMarkStops(t *testing.T) {
	const (
		release  = `"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "ops"`
		keep     = `"helm.sh/resource-policy": "keep"`
		ownsKeep = `"fieldsV1": {"f:metadata": {"f:annotations": {"f:helm.sh/resource-policy": {}}}}`
		ownsSpec = `"fieldsV1": {"f:spec": {"f:versions": {}}}`
		flux     = `"kustomize.toolkit.fluxcd.io/name": "crds", "kustomize.toolkit.fluxcd.io/namespace": "flux"`
		argo     = `"argocd.argoproj.io/tracking-id": "infra:x"`
	)
	for _, tc := range []struct {
		metadata, name, id string
		risks              []string
	}{
		{`"annotations": {` + release + `}`, "Helm release ops/db", "helm:ops/db", []string{"helm uninstall"}},
		{`"annotations": {` + release + `,` + keep + `}, "managedFields": [{"manager": "helm", ` + ownsKeep + `}]`, "Helm release ops/db", "helm", nil},
		{`"annotations": {` + release + `,` + keep + `}, "managedFields": [{"manager": "kubectl-annotate", ` + ownsKeep + `}]`, "Helm release ops/db", "helm", []string{"helm uninstall"}},
		{`"labels": {` + flux + `}`, "Flux Kustomization flux/crds", "flux:flux/crds", nil},
		{`"labels": {` + flux + `}, "annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}`, "Flux Kustomization flux/crds", "flux", nil},
		{`"annotations": {` + argo + `, "argocd.argoproj.io/sync-options": "Prune=false,Delete=false", "helm.sh/hook": "pre-install"}`, "Argo CD application infra", "argocd:infra", []string{"helm.sh/hook"}},
		{`"annotations": {` + release + `,` + argo + `}, "ownerReferences": [{"kind": "Addon", "name": "a"}]`, "Helm release ops/db", "Helm release ops/db", []string{"helm uninstall", "Addon a"}},
		{`"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-namespace": "team"}`, "manager Helm", "helm:team/db", nil},
		{`"labels": {"crdset.io/owner": "rival"}`, "catalog rival", "catalog:rival", nil},
		{`"labels": {"crdset.io/owner": "rival"}, "annotations": {` + release + `}`, "catalog rival", "catalog:rival", []string{"helm uninstall"}},
		{`"labels": {"app.kubernetes.io/managed-by": "kustomize"}, "managedFields": [{"manager": "kubectl-client-side-apply", ` + ownsSpec + `}]`, "manager kustomize", "kubectl", nil},
		{`"managedFields": [{"manager": "pulumi", ` + ownsSpec + `}]`, "field manager pulumi", "manager:pulumi", nil},
	} {
		var crd metav1.ObjectMeta
		if err := json.Unmarshal([]byte("{"+tc.metadata+"}"), &crd); err != nil {
			t.Fatal(err)
		}
		owner, risks := ownership.Of(&crd), ownership.Obstacles(&crd)
		if owner.Name != tc.name || !owner.Is(tc.id) || owner.Is("helm:ops/other") || ownership.CheckID(tc.id) != nil || len(risks) != len(tc.risks) {
			t.Errorf("%s: got %+v, with the risks %q", tc.metadata, owner, risks)
			continue
		}
		for i, words := range tc.risks {
			if !strings.Contains(risks[i], words) {
				t.Errorf("%s: %q does not mention %q", tc.metadata, risks[i], words)
			}
		}
	}
}

func TestBadOwnerIDs(t *testing.T) {
	for _, id := range []string{"", "helm:db", "helm:", "kubectl:a", "catalog", "argo"} {
		if ownership.CheckID(id) == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

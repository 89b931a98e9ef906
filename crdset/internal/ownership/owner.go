package ownership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/internal/crd/definition"
)

// Owner is whoever installed a CRD.
type Owner struct {
	// Name is a phrase such as "Helm release ops/prometheus".
	Name string
	// ids are the short ways in which a user may name the owner, such as "helm" and "helm:ops/prometheus".
	ids []string
	// anyRelease is "helm:NAMESPACE/" once the name of a CRD's release was removed, as an adoption asks.
	anyRelease string
}

const (
	helmReleaseName      = "meta.helm.sh/release-name"
	helmReleaseNamespace = "meta.helm.sh/release-namespace"
)

// IsOwnedBy reports whether the catalog of that name installed the CRD, or has adopted it.
func IsOwnedBy(crd *metav1.ObjectMeta, catalog string) bool {
	return crd != nil && crd.Labels[definition.OwnerLabel] == catalog
}

// Of reads a CRD's owner from the marks that the usual tools leave. A catalog's label comes first,
// since an adopted CRD keeps the earlier tool's marks.
func Of(crd *metav1.ObjectMeta) Owner {
	if name := crd.Labels[definition.OwnerLabel]; name != "" {
		return Owner{Name: "catalog " + name, ids: []string{"catalog:" + name}}
	}
	if owner := deliveredBy(crd); owner.Name != "" {
		return owner
	}
	label, manager := crd.Labels["app.kubernetes.io/managed-by"], versionsManager(crd)
	owner := Owner{Name: "an unknown installer", ids: append(managerIDs(label), managerIDs(manager)...)}
	if namespace := crd.Annotations[helmReleaseNamespace]; namespace != "" {
		owner.anyRelease, owner.ids = "helm:"+namespace+"/", append(owner.ids, "helm")
	}
	switch {
	case len(crd.OwnerReferences) > 0:
		owner.Name = crd.OwnerReferences[0].Kind + " " + crd.OwnerReferences[0].Name
	case label != "":
		owner.Name = "manager " + label
	case manager != "":
		owner.Name = "field manager " + manager
	}
	return owner
}

// deliveredBy returns the Helm release, Flux object or Argo CD application that has a CRD, if any.
func deliveredBy(crd *metav1.ObjectMeta) Owner {
	for _, recognise := range []func(*metav1.ObjectMeta) Owner{fluxHelmRelease, fluxKustomization, helmRelease, argoApplication} {
		if owner := recognise(crd); owner.Name != "" {
			return owner
		}
	}
	return Owner{}
}

// Is reports whether a user's name for an owner means this one.
func (o Owner) Is(id string) bool {
	return id == o.Name || slices.Contains(o.ids, id) || o.anyRelease != "" && strings.HasPrefix(id, o.anyRelease)
}

// CheckID returns an error if id cannot be the name of any owner.
func CheckID(id string) error {
	tool, name, named := strings.Cut(id, ":")
	namespace, rest, _ := strings.Cut(name, "/")
	valid := strings.Contains(id, " ") // as an Owner's Name
	switch tool {
	case "kubectl":
		valid = !named
	case "helm", "flux":
		valid = !named || namespace != "" && rest != ""
	case "argocd":
		valid = !named || name != ""
	case "catalog", "manager":
		valid = name != ""
	}
	if !valid {
		return fmt.Errorf("%q is not an owner; use kubectl, helm[:NAMESPACE/RELEASE], flux[:NAMESPACE/NAME], argocd[:APPLICATION], catalog:NAME or manager:NAME", id)
	}
	return nil
}

func named(phrase, tool, name string) Owner {
	return Owner{Name: phrase + " " + name, ids: []string{tool, tool + ":" + name}}
}

func helmRelease(crd *metav1.ObjectMeta) Owner {
	release := crd.Annotations[helmReleaseName]
	if release == "" {
		return Owner{}
	}
	return named("Helm release", "helm", crd.Annotations[helmReleaseNamespace]+"/"+release)
}

func fluxHelmRelease(crd *metav1.ObjectMeta) Owner {
	return fluxObject(crd, "Flux HelmRelease", "helm.toolkit.fluxcd.io/")
}

func fluxKustomization(crd *metav1.ObjectMeta) Owner {
	return fluxObject(crd, "Flux Kustomization", "kustomize.toolkit.fluxcd.io/")
}

func fluxObject(crd *metav1.ObjectMeta, phrase, prefix string) Owner {
	name := crd.Labels[prefix+"name"]
	if name == "" {
		return Owner{}
	}
	return named(phrase, "flux", crd.Labels[prefix+"namespace"]+"/"+name)
}

func argoApplication(crd *metav1.ObjectMeta) Owner {
	tracked, _, _ := strings.Cut(crd.Annotations["argocd.argoproj.io/tracking-id"], ":")
	if application := cmp.Or(tracked, crd.Labels["argocd.argoproj.io/instance"]); application != "" {
		return named("Argo CD application", "argocd", application)
	}
	// Argo CD does not put its tracking marks on CRDs in every version, but its writes show.
	if slices.ContainsFunc(crd.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "argocd-") }) {
		return Owner{Name: "Argo CD", ids: []string{"argocd"}}
	}
	return Owner{}
}

// versionsManager returns the field manager that wrote spec.versions, or "".
func versionsManager(crd *metav1.ObjectMeta) string {
	if managers := managersOf(crd.ManagedFields, "spec", "versions"); len(managers) > 0 {
		return managers[0]
	}
	return ""
}

// managerIDs knows that kubectl has a field manager for each of its commands.
func managerIDs(manager string) []string {
	if manager == "" {
		return nil
	}
	ids := []string{"manager:" + manager}
	if strings.EqualFold(manager, "helm") {
		ids = append(ids, "helm")
	}
	if manager == "kubectl" || strings.HasPrefix(manager, "kubectl-") {
		ids = append(ids, "kubectl")
	}
	return ids
}

package fence

import (
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// A fence is one patch of three marks, which later releases must still recognise:
//
//   - validation rules, which refuse what the coming write would lose;
//   - in each served version, a printer column. A list shows the columns of the same handler that
//     validates, so it tells that the rules are in force;
//   - an annotation, which shows the fence in a list of metadata.
//
// The column and the annotation hold a token that tells this fence from any other.
const (
	annotation       = definition.Prefix + "fence"
	holderAnnotation = definition.Prefix + "fence-holder"
	column           = "crdset-fence"
	// typeColumn records that the fence gave the schema's root its type. The server accepts a
	// rule at a root that has none, and never applies it.
	typeColumn     = "crdset-fence-type"
	closingRule    = "false"
	closingMessage = "crdset is removing this kind; if that removal has died, the catalog's next install or removal lifts this rule"
	// manager takes spec.versions from the installer's manager. So a release that knows
	// nothing of fences sees an edit, and its apply undoes it.
	manager = "crdset-fence"
	// lifetime is how long others leave a fence standing. Only progress depends on it: the write
	// that a fence protects holds for the fenced revision alone.
	lifetime = time.Minute
)

// Has reports whether a CRD, which may be nil, is fenced.
func Has(crd *metav1.ObjectMeta) bool { return crd != nil && crd.Annotations[annotation] != "" }

// Holder returns the installation that raised a CRD's fence, or "".
func Holder(crd *metav1.ObjectMeta) string { return crd.Annotations[holderAnnotation] }

// Expired reports whether a CRD has a fence that others may lift.
func Expired(crd *metav1.ObjectMeta, now time.Time) bool {
	return Has(crd) && !slices.ContainsFunc(crd.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && e.Time != nil && now.Sub(e.Time.Time).Abs() < lifetime
	})
}

// Finding says that a CRD is fenced.
func Finding() catalog.Finding {
	return report.Findingf(catalog.Warning, report.CodeFenced, "another run has fenced it, so it may refuse objects; "+
		"if that run has died, the catalog's next install or removal lifts the fence once it is a minute old")
}

// Closed gives a CRD the rule that no object passes.
func Closed(crd *kubeapi.CRD) {
	for i, v := range crd.Spec.Versions {
		if root := rootOf(v); v.Served {
			root.XValidations = append(root.XValidations, apiextensionsv1.ValidationRule{Rule: closingRule, Message: closingMessage})
			if root.Type == "" {
				root.Type = "object"
				addColumn(&crd.Spec.Versions[i], typeColumn, "")
			}
		}
	}
}

func mark(crd *kubeapi.CRD, token, holder string) {
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, annotation, token)
	if holder != "" {
		crd.Annotations[holderAnnotation] = holder
	}
	for i, v := range crd.Spec.Versions {
		if v.Served {
			addColumn(&crd.Spec.Versions[i], column, token)
		}
	}
}

func addColumn(v *apiextensionsv1.CustomResourceDefinitionVersion, name, token string) {
	v.AdditionalPrinterColumns = append(v.AdditionalPrinterColumns, apiextensionsv1.CustomResourceColumnDefinition{
		Name: name, Type: "string", Description: token, Priority: 1, JSONPath: ".metadata.name",
	})
}

// Without returns a CRD, which may be nil, as it will be once its fence is lifted.
func Without(crd *kubeapi.CRD) *kubeapi.CRD {
	if crd == nil || !Has(&crd.ObjectMeta) {
		return crd
	}
	crd = crd.DeepCopy()
	delete(crd.Annotations, annotation)
	delete(crd.Annotations, holderAnnotation)
	judge.Lift(crd)
	for i := range crd.Spec.Versions {
		v := &crd.Spec.Versions[i]
		root := rootOf(*v)
		root.XValidations = slices.DeleteFunc(root.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
			return rule.Rule == closingRule && rule.Message == closingMessage
		})
		v.AdditionalPrinterColumns = slices.DeleteFunc(v.AdditionalPrinterColumns, func(c apiextensionsv1.CustomResourceColumnDefinition) bool {
			if c.Name == typeColumn {
				root.Type = ""
			}
			return c.Name == column || c.Name == typeColumn
		})
	}
	return crd
}

func rootOf(v apiextensionsv1.CustomResourceDefinitionVersion) *apiextensionsv1.JSONSchemaProps {
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
		return &apiextensionsv1.JSONSchemaProps{}
	}
	return v.Schema.OpenAPIV3Schema
}

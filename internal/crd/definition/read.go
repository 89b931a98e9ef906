package definition

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdset/go-crdset/internal/input/yamlread"
)

const (
	apiVersion = "apiextensions.k8s.io/v1"
	kind       = "CustomResourceDefinition"
)

// IsCRD reports whether a document is meant to be a CRD, sound or not.
func IsCRD(doc yamlread.Document) bool {
	if doc.Kind == "" {
		return strings.HasPrefix(doc.APIVersion, "apiextensions.k8s.io/") || doc.Scalar("spec", "names", "plural") != ""
	}
	return strings.EqualFold(strings.TrimSpace(doc.Kind), kind) || doc.APIVersion == apiVersion && doc.Kind != "ConversionReview"
}

// IsPatch reports whether a document that IsCRD accepts is only a part of one, as a kustomize
// patch is.
func IsPatch(doc yamlread.Document) bool {
	return doc.Scalar("spec", "group") == "" && doc.Scalar("spec", "names", "kind") == ""
}

// Read checks a CRD and removes what a server, or crdset itself, wrote into it. It also
// returns the CRD as Go types see it.
func Read(doc yamlread.Document) (*Definition, *apiextensionsv1.CustomResourceDefinition, error) {
	fail := func(message string, path ...string) error {
		return &yamlread.Error{File: doc.File, Line: doc.Line(path...), Message: message}
	}
	switch {
	case doc.APIVersion == "apiextensions.k8s.io/v1beta1":
		return nil, nil, fail("apiVersion v1beta1 is no longer served; regenerate it as v1", "apiVersion")
	case doc.APIVersion != apiVersion:
		return nil, nil, fail(fmt.Sprintf("apiVersion is %q; a CRD's is %s", doc.APIVersion, apiVersion), "apiVersion")
	case doc.Kind != kind:
		return nil, nil, fail(fmt.Sprintf("kind is %q; a CRD's is %s", doc.Kind, kind), "kind")
	}
	whole, _, err := doc.CRD()
	if err != nil {
		return nil, nil, err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := json.Unmarshal(whole, crd); err != nil {
		return nil, nil, unreadable(doc, err)
	}
	if message, path := firstFault(crd); message != "" {
		return nil, nil, fail(message, strings.Split(path, ".")...)
	}
	outline, versions, err := split(whole)
	if err != nil {
		return nil, nil, err
	}
	clean(outline)
	d := describe(crd)
	d.Outline, err = encode(outline)
	if err != nil {
		return nil, nil, err
	}
	if yamlread.HasHelmAction(d.Outline) {
		line := cmp.Or(doc.HelmActionLine("metadata"), doc.HelmActionLine("spec"), doc.Line())
		return nil, nil, &yamlread.Error{File: doc.File, Line: line, Message: yamlread.TemplateRemedy}
	}
	d.setVersions(versions)
	return d, crd, nil
}

func unreadable(doc yamlread.Document, err error) error {
	fault := &yamlread.Error{File: doc.File, Line: doc.Line(), Message: fmt.Sprintf("%v; correct that value", err)}
	path := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
	if ca := doc.Scalar(path...); strings.Contains(ca, "{{") {
		fault.Line, fault.Message = doc.Line(path...), yamlread.TemplateRemedy
	} else if errors.As(err, new(base64.CorruptInputError)) {
		fault.Line, fault.Message = doc.Line(path...), "caBundle is not base64; remove it, since crdset never sends a file's CA bundle"
	}
	return fault
}

// firstFault finds what would make a CRD useless to a catalog. Lint looks deeper.
func firstFault(crd *apiextensionsv1.CustomResourceDefinition) (message, path string) {
	spec := crd.Spec
	storage := 0
	for _, v := range spec.Versions {
		if v.Storage {
			storage++
		}
	}
	approval, _ := apihelpers.GetAPIApprovalState(crd.Annotations)
	switch name := spec.Names.Plural + "." + spec.Group; {
	case strings.Contains(crd.Name+name+spec.Names.Kind, "{{"):
		return yamlread.TemplateRemedy, "metadata.name"
	case spec.Group == "" || spec.Names.Kind == "" || spec.Names.Plural == "":
		return "spec.group, spec.names.kind and spec.names.plural are all needed; add the missing one", "spec.names"
	case crd.Name != name:
		return fmt.Sprintf("the name is %q; it must be plural.group, %q", crd.Name, name), "metadata.name"
	case len(validation.IsDNS1123Subdomain(name)) > 0 || !strings.Contains(spec.Group, "."):
		return fmt.Sprintf("%q is not a valid name; use lower-case DNS labels, and a group with a dot", name), "metadata.name"
	case len(validation.IsDNS1035Label(strings.ToLower(spec.Names.Kind))) > 0:
		return fmt.Sprintf("%q is not a valid kind; use letters and digits", spec.Names.Kind), "spec.names.kind"
	case spec.Scope != apiextensionsv1.NamespaceScoped && spec.Scope != apiextensionsv1.ClusterScoped:
		return fmt.Sprintf("the scope of %s is %q; make it Namespaced or Cluster", name, spec.Scope), "spec.scope"
	case storage != 1:
		return fmt.Sprintf("%s has %d storage versions; set `storage: true` on exactly one", name, storage), "spec.versions"
	case apihelpers.IsProtectedCommunityGroup(spec.Group) && approval != apihelpers.APIApproved && approval != apihelpers.APIApprovalBypassed:
		return fmt.Sprintf("the group %s is reserved for Kubernetes; set the annotation %s to its review's URL, or use a group of your own",
			spec.Group, apiextensionsv1.KubeAPIApprovedAnnotation), "spec.group"
	}
	return "", ""
}

func describe(crd *apiextensionsv1.CustomResourceDefinition) *Definition {
	defaulted := apiextensionsv1.CustomResourceDefinitionSpec{Names: crd.Spec.Names}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&defaulted)
	d := &Definition{Name: crd.Name, Group: crd.Spec.Group, Names: defaulted.Names, Scope: string(crd.Spec.Scope)}
	for _, v := range crd.Spec.Versions {
		version := Version{Name: v.Name, Served: v.Served, Storage: v.Storage, Deprecated: v.Deprecated}
		if v.DeprecationWarning != nil {
			version.DeprecationWarning = *v.DeprecationWarning
		}
		d.Versions = append(d.Versions, version)
	}
	return d
}

// clean removes what belongs to one live copy of a CRD. An owner reference to another
// cluster's object would even have the CRD garbage-collected.
func clean(outline object) {
	delete(outline, "status")
	metadata := child(outline, "metadata")
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink", "ownerReferences", "namespace",
	} {
		delete(metadata, key)
	}
	for _, key := range []string{"labels", "annotations"} {
		marks := child(metadata, key)
		maps.DeleteFunc(marks, func(name string, _ any) bool {
			return strings.HasPrefix(name, Prefix) || name == "kubectl.kubernetes.io/last-applied-configuration"
		})
		for name, value := range marks {
			if value == nil {
				marks[name] = ""
			}
		}
		if len(marks) == 0 {
			delete(metadata, key)
		}
	}
	finalizers, _ := metadata["finalizers"].([]any)
	metadata["finalizers"] = slices.DeleteFunc(finalizers, func(f any) bool { return f == apiextensionsv1.CustomResourceCleanupFinalizer })
	if len(metadata["finalizers"].([]any)) == 0 {
		delete(metadata, "finalizers")
	}
	delete(clientConfig(outline), "caBundle")
}

func clientConfig(outline object) object {
	return child(outline, "spec", "conversion", "webhook", "clientConfig")
}

// IsCA tells a CA bundle from a placeholder such as "\n".
func IsCA(bundle []byte) bool { return x509.NewCertPool().AppendCertsFromPEM(bundle) }

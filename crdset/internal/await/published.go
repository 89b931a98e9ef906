package await

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/internal/kubeapi"
)

// document is what is read of a group-version's OpenAPI v3 document.
type document struct {
	Paths      map[string]struct{} `json:"paths"`
	Components struct {
		Schemas map[string]json.RawMessage `json:"schemas"`
	} `json:"components"`
}

// Published returns a CRD as the server's OpenAPI shows it, in the versions that the given one
// serves: its scope, its schemas and its subresources. Any user may read that. It runs a little
// ahead of the handler, so it stands in for a proof only where none can be had.
func Published(ctx context.Context, api *kubeapi.Client, like *kubeapi.CRD) (*kubeapi.CRD, error) {
	crd := &kubeapi.CRD{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: like.Spec.Group, Names: like.Spec.Names, Scope: like.Spec.Scope, Conversion: like.Spec.Conversion,
	}}
	for _, v := range like.Spec.Versions {
		if !v.Served {
			continue
		}
		data, err := api.OpenAPI(ctx, schema.GroupVersion{Group: crd.Spec.Group, Version: v.Name})
		var doc document
		if err == nil {
			err = json.Unmarshal(data, &doc)
		}
		if err == nil {
			err = doc.addTo(crd, v.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return crd, nil
}

// addTo gives a CRD that version, if the document has it.
func (doc document) addTo(crd *kubeapi.CRD, version string) error {
	domain := strings.Split(crd.Spec.Group, ".")
	slices.Reverse(domain)
	raw, found := doc.Components.Schemas[strings.Join(append(domain, version, crd.Spec.Names.Kind), ".")]
	if !found {
		return nil
	}
	var root apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(raw, &root); err != nil {
		return err
	}
	has := func(path string) bool {
		_, found := doc.Paths["/apis/"+crd.Spec.Group+"/"+version+path]
		return found
	}
	object := "/" + crd.Spec.Names.Plural + "/{name}"
	crd.Spec.Scope = apiextensionsv1.ClusterScoped
	if !has(object) {
		object, crd.Spec.Scope = "/namespaces/{namespace}"+object, apiextensionsv1.NamespaceScoped
	}
	subresources := &apiextensionsv1.CustomResourceSubresources{}
	if has(object + "/status") {
		subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
	}
	if has(object + "/scale") {
		subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{}
	}
	crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
		Name: version, Served: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root}, Subresources: subresources,
	})
	return nil
}

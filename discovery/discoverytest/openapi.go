package discoverytest

import (
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

type kindSchema struct {
	apiextensionsv1.JSONSchemaProps
	Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// openAPI answers with the schemas of a group-version's OpenAPI v3 document, and none of its paths.
func (s server) openAPI(r *http.Request, gv schema.GroupVersion) (*http.Response, error) {
	var document struct {
		Components struct {
			Schemas map[string]kindSchema `json:"schemas"`
		} `json:"components"`
	}
	document.Components.Schemas = map[string]kindSchema{}
	for _, served := range s.state.current().resources(gv) {
		props := served.schema
		if props == nil {
			props = &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}
		}
		kind := metav1.GroupVersionKind(gv.WithKind(served.names.Kind))
		document.Components.Schemas[kind.Kind] = kindSchema{*props, []metav1.GroupVersionKind{kind}}
	}
	if len(document.Components.Schemas) == 0 {
		return refuse(r, http.StatusNotFound, "the server could not find the requested resource")
	}
	return respond(r, http.StatusOK, runtime.ContentTypeJSON, document)
}

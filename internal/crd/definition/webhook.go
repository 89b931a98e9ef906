package definition

import (
	"cmp"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// Address is where a conversion webhook listens: at a Service or at a URL. It is zero if there is none.
type Address struct {
	Namespace, Name, URL string
	Port                 int32
}

func (a Address) String() string {
	return cmp.Or(a.URL, fmt.Sprintf("%s/%s:%d", a.Namespace, a.Name, a.Port))
}

// WebhookAddress takes nil, or a CRD that has the server's defaults.
func WebhookAddress(crd *apiextensionsv1.CustomResourceDefinition) Address {
	config := clientConfigOf(crd)
	service := ptr.Deref(config.Service, apiextensionsv1.ServiceReference{})
	return Address{service.Namespace, service.Name, ptr.Deref(config.URL, ""), ptr.Deref(service.Port, 0)}
}

// CABundle returns the CA bundle of a CRD's conversion webhook, if it has one.
func CABundle(crd *apiextensionsv1.CustomResourceDefinition) []byte {
	return clientConfigOf(crd).CABundle
}

func clientConfigOf(crd *apiextensionsv1.CustomResourceDefinition) (none apiextensionsv1.WebhookClientConfig) {
	if crd == nil || crd.Spec.Conversion == nil || crd.Spec.Conversion.Webhook == nil {
		return none
	}
	return ptr.Deref(crd.Spec.Conversion.Webhook.ClientConfig, none)
}

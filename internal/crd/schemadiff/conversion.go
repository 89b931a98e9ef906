package schemadiff

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

func (r *report) conversion(live, next *apiextensionsv1.CustomResourceConversion) {
	r.renamed(ConversionChanged, "conversion strategy", string(strategyOf(live)), string(strategyOf(next)))
	if was, is := webhookOf(live), webhookOf(next); was != "" && is != "" && was != is {
		r.add(ConversionChanged, Breaks, nil, "conversion webhook moved from %s to %s", was, is)
	}
}

func strategyOf(c *apiextensionsv1.CustomResourceConversion) apiextensionsv1.ConversionStrategyType {
	if c == nil || c.Strategy == "" {
		return apiextensionsv1.NoneConverter
	}
	return c.Strategy
}

// webhookOf returns the webhook's address. Its CA bundle is left out, as others inject that.
func webhookOf(c *apiextensionsv1.CustomResourceConversion) string {
	if c == nil || c.Webhook == nil || c.Webhook.ClientConfig == nil {
		return ""
	}
	if s := c.Webhook.ClientConfig.Service; s != nil {
		return fmt.Sprintf("%s.%s.svc:%d%s", s.Name, s.Namespace, ptr.Deref(s.Port, 443), ptr.Deref(s.Path, ""))
	}
	return ptr.Deref(c.Webhook.ClientConfig.URL, "")
}

// HasWebhook reports whether a webhook converts between a CRD's versions.
func HasWebhook(c *apiextensionsv1.CustomResourceDefinition) bool {
	return strategyOf(c.Spec.Conversion) != apiextensionsv1.NoneConverter
}

package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdset/go-crdset/internal/definition"
)

// Overrides fit each CRD to a cluster. Zero fields change nothing.
type Overrides struct {
	// WebhookService changes the Service of each CRD whose conversion webhook has one.
	WebhookService Service `json:"webhookService,omitzero"`
	// InjectCAFrom, as NAMESPACE/NAME, replaces cert-manager's inject-ca-from annotation where it stands.
	InjectCAFrom string `json:"injectCAFrom,omitempty"`
	// CABundle is PEM for each conversion webhook. Without it, a live CRD keeps the CA that it has.
	CABundle    []byte            `json:"-"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Service is where a conversion webhook listens.
type Service struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Port      int32  `json:"port,omitempty"`
}

func (o Overrides) forDefinition() definition.Overrides {
	return definition.Overrides{
		ServiceNamespace: o.WebhookService.Namespace, ServiceName: o.WebhookService.Name, ServicePort: o.WebhookService.Port,
		InjectCAFrom: o.InjectCAFrom, CABundle: o.CABundle, Labels: o.Labels, Annotations: o.Annotations,
	}
}

func (o Overrides) validate() error {
	var faults []string
	check := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, "overrides."+fmt.Sprintf(format, args...))
		}
	}
	isLabel := func(s string) bool { return len(validation.IsDNS1123Label(s)) == 0 }
	service := o.WebhookService
	const dnsLabel = "use lower-case letters, digits and \"-\""
	check(service.Namespace == "" || isLabel(service.Namespace), "webhookService.namespace is %q; %s", service.Namespace, dnsLabel)
	check(service.Name == "" || isLabel(service.Name), "webhookService.name is %q; %s", service.Name, dnsLabel)
	check(service.Port >= 0 && service.Port <= 65535, "webhookService.port is %d; use 1 to 65535", service.Port)
	namespace, name, _ := strings.Cut(o.InjectCAFrom, "/")
	check(o.InjectCAFrom == "" || isLabel(namespace) && len(validation.IsDNS1123Subdomain(name)) == 0,
		"injectCAFrom is %q; write the Certificate as NAMESPACE/NAME", o.InjectCAFrom)
	check(len(o.CABundle) == 0 || definition.IsCA(o.CABundle), "CABundle holds no certificate; pass PEM, not base64")
	for _, key := range slices.Concat(slices.Collect(maps.Keys(o.Labels)), slices.Collect(maps.Keys(o.Annotations))) {
		check(!strings.HasPrefix(key, definition.Prefix), "labels and annotations cannot set %q; use a prefix of your own", key)
	}
	for _, err := range append(metavalidation.ValidateLabels(o.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(o.Annotations, field.NewPath("annotations"))...) {
		check(false, "%v", err)
	}
	if len(faults) == 0 {
		return nil
	}
	slices.Sort(faults)
	return errors.New(strings.Join(faults, "\n"))
}

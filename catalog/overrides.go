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

	"github.com/crdset/go-crdset/catalog/internal/lintchecks"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// Overrides fit each CRD to a cluster. Zero fields change nothing.
type Overrides struct {
	// WebhookService changes the Service of each CRD whose conversion webhook has one.
	WebhookService Service `json:"webhookService,omitzero"`
	// WebhookURL replaces the address of each conversion webhook, whether that is a URL or a
	// Service. It cannot be used together with WebhookService.
	WebhookURL string `json:"webhookURL,omitempty"`
	// InjectCAFrom, as NAMESPACE/NAME, replaces cert-manager's inject-ca-from annotation on the CRDs that have it.
	InjectCAFrom string `json:"injectCAFrom,omitempty"`
	// CABundle is PEM for each conversion webhook. Without it, a live CRD keeps the CA that it has.
	CABundle    []byte            `json:"-"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Clear drops overrides that an earlier run left on a live CRD, which otherwise keeps what a run
	// does not state. Its values are "webhook", "injectCAFrom", "labels" and "annotations".
	Clear []string `json:"clear,omitempty"`
	// Versions is [AllVersions] or [NewestVersions]. The server's cost follows the number of versions.
	Versions string `json:"versions,omitempty"`
	// KeepVersions adds to NewestVersions. Each is GROUP/VERSION or GROUP/VERSION/KIND.
	KeepVersions []string `json:"keepVersions,omitempty"`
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
		WebhookURL: o.WebhookURL, InjectCAFrom: o.InjectCAFrom, CABundle: o.CABundle, Labels: o.Labels, Annotations: o.Annotations,
	}
}

// validate reports every fault. Where gives the place of a path of keys, or "".
func (o Overrides) validate(where func(path ...string) string) error {
	var faults []error
	fail := func(path []string, format string, args ...any) {
		faults = append(faults, errors.New(at(where(path...), "overrides."+fmt.Sprintf(format, args...))))
	}
	isLabel := func(s string) bool { return len(validation.IsDNS1123Label(s)) == 0 }
	service := o.WebhookService
	for _, f := range []struct{ key, value string }{{"namespace", service.Namespace}, {"name", service.Name}} {
		if f.value != "" && !isLabel(f.value) {
			fail([]string{"webhookService", f.key}, `webhookService.%s is %q; use lower-case letters, digits and "-"`, f.key, f.value)
		}
	}
	if service.Port < 0 || service.Port > 65535 {
		fail([]string{"webhookService", "port"}, "webhookService.port is %d; use 1 to 65535", service.Port)
	}
	if o.WebhookURL != "" && !lintchecks.IsWebhookURL(o.WebhookURL) {
		fail([]string{"webhookURL"}, "webhookURL is %q; use an https URL with no user, query or fragment", o.WebhookURL)
	}
	if o.WebhookURL != "" && service != (Service{}) {
		fail([]string{"webhookURL"}, "webhookURL and webhookService are both set, and a webhook has one address; keep one")
	}
	namespace, name, _ := strings.Cut(o.InjectCAFrom, "/")
	if o.InjectCAFrom != "" && (!isLabel(namespace) || len(validation.IsDNS1123Subdomain(name)) > 0) {
		fail([]string{"injectCAFrom"}, "injectCAFrom is %q; write the Certificate as NAMESPACE/NAME", o.InjectCAFrom)
	}
	if len(o.CABundle) > 0 && !definition.IsCA(o.CABundle) {
		fail(nil, "CABundle holds no certificate; pass PEM, not base64")
	}
	clearable := []string{definition.ClearWebhook, definition.ClearInjectCAFrom, definition.ClearLabels, definition.ClearAnnotations}
	for _, name := range o.Clear {
		if !slices.Contains(clearable, name) {
			fail([]string{"clear"}, "clear has %q; use %s", name, strings.Join(clearable, ", "))
		}
	}
	if !slices.Contains([]string{"", AllVersions, NewestVersions}, o.Versions) {
		fail([]string{"versions"}, "versions is %q; use %s or %s", o.Versions, AllVersions, NewestVersions)
	}
	checkMarks := func(kind string, marks map[string]string, validate func(map[string]string, *field.Path) field.ErrorList) {
		for _, key := range slices.Sorted(maps.Keys(marks)) {
			if strings.HasPrefix(key, definition.Prefix) {
				fail([]string{kind, key}, "%s cannot set %q; use a prefix of your own", kind, key)
			}
			for _, err := range validate(map[string]string{key: marks[key]}, field.NewPath(kind)) {
				fail([]string{kind, key}, "%v", err)
			}
		}
	}
	checkMarks("labels", o.Labels, metavalidation.ValidateLabels)
	checkMarks("annotations", o.Annotations, apivalidation.ValidateAnnotations)
	if len(faults) == 0 {
		if err := apivalidation.ValidateAnnotationsSize(o.Annotations); err != nil {
			fail([]string{"annotations"}, "%v; shorten them", err)
		}
	}
	return errors.Join(faults...)
}

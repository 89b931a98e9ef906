// Package lintchecks finds, with no server, most of what a server would refuse in a CRD.
//
// The server's own validation package would link much of the API server, and a CEL compiler,
// into every operator. Only its check for structural schemas is light enough to use here.
package lintchecks

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// StorageLimit is etcd's default limit on one value.
const StorageLimit = 1536 << 10

// maxRefusals keeps a fault that repeats through a large schema from filling the report.
const maxRefusals = 100

// Result is what Check found.
type Result struct {
	// Refusals each start with a field's path.
	Refusals      []string
	UnknownFields []string
	// LostFields are erased by a write through another version.
	LostFields []schemadiff.Change
	// BroadRetired are the retired paths that stand for fields which are still there.
	BroadRetired []string
	// StoredSize is about what the CRD takes in etcd.
	StoredSize int
}

// Check reads a whole CRD, and the paths that its catalog has retired.
func Check(d *definition.Definition, retired []string) (Result, error) {
	data, err := d.JSON()
	if err != nil {
		return Result{}, err
	}
	doc, _, err := yamlread.Single(d.Name, data)
	if err != nil {
		return Result{}, err
	}
	var c checker
	_, c.UnknownFields, err = doc.CRD()
	if err != nil {
		return Result{}, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := json.Unmarshal(data, &crd); err != nil {
		return Result{}, err
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&crd)
	c.StoredSize = storedSize(&crd, len(data))

	c.add(metavalidation.ValidateLabels(crd.Labels, field.NewPath("metadata", "labels")))
	c.add(apivalidation.ValidateAnnotations(crd.Annotations, field.NewPath("metadata", "annotations")))
	c.require(!crd.Spec.PreserveUnknownFields, "spec.preserveUnknownFields", "use x-kubernetes-preserve-unknown-fields in the schema")
	c.names(crd.Spec.Names)
	c.conversion(crd.Spec.Conversion)
	c.versions(crd.Spec.Versions)
	slices.Sort(c.Refusals)
	if more := len(c.Refusals) - maxRefusals; more > 0 {
		c.Refusals = append(slices.Clone(c.Refusals[:maxRefusals]), fmt.Sprintf("spec: it has %d more faults", more))
	}
	c.LostFields = schemadiff.Check(&crd)
	c.BroadRetired = slices.DeleteFunc(slices.Clone(retired), func(path string) bool { return !isBroad(&crd, path) })
	return c.Result, nil
}

// storedSize allows for the server keeping one copy of a schema that all versions share.
func storedSize(crd *apiextensionsv1.CustomResourceDefinition, size int) int {
	versions := crd.Spec.Versions
	if slices.ContainsFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !reflect.DeepEqual(v.Schema, versions[0].Schema)
	}) {
		return size
	}
	return size / max(1, len(versions))
}

type checker struct{ Result }

func (c *checker) add(errs field.ErrorList) {
	for _, err := range errs {
		c.Refusals = append(c.Refusals, fmt.Sprintf("%.300s", err))
	}
}

func (c *checker) require(ok bool, path, remedy string) {
	if !ok {
		c.Refusals = append(c.Refusals, path+": "+remedy)
	}
}

func (c *checker) label(path, name string) {
	c.require(len(validation.IsDNS1035Label(name)) == 0, path,
		fmt.Sprintf("%q must be at most 63 lower-case letters, digits and \"-\", starting with a letter", name))
}

func (c *checker) names(names apiextensionsv1.CustomResourceDefinitionNames) {
	c.label("spec.names.plural", names.Plural)
	c.label("spec.names.singular", names.Singular)
	c.label("spec.names.listKind", strings.ToLower(names.ListKind))
	for _, name := range names.ShortNames {
		c.label("spec.names.shortNames", name)
	}
	for _, name := range names.Categories {
		c.label("spec.names.categories", name)
	}
	c.require(names.Kind != names.ListKind, "spec.names.listKind", "it must differ from the kind")
}

func (c *checker) conversion(conversion *apiextensionsv1.CustomResourceConversion) {
	const path = "spec.conversion"
	webhook := conversion.Webhook
	if conversion.Strategy != apiextensionsv1.WebhookConverter {
		c.require(conversion.Strategy == apiextensionsv1.NoneConverter, path+".strategy", "it must be None or Webhook")
		c.require(webhook == nil || webhook.ClientConfig == nil && len(webhook.ConversionReviewVersions) == 0,
			path+".webhook", "it needs `strategy: Webhook`")
		return
	}
	if webhook == nil || webhook.ClientConfig == nil {
		c.require(false, path+".webhook.clientConfig", "the Webhook strategy needs it")
		return
	}
	c.require(slices.Contains(webhook.ConversionReviewVersions, "v1") || slices.Contains(webhook.ConversionReviewVersions, "v1beta1"),
		path+".webhook.conversionReviewVersions", "it must list v1 or v1beta1")
	for i, version := range webhook.ConversionReviewVersions {
		c.label(path+".webhook.conversionReviewVersions", version)
		c.require(!slices.Contains(webhook.ConversionReviewVersions[:i], version), path+".webhook.conversionReviewVersions", version+" is listed twice")
	}
	config := webhook.ClientConfig
	c.require((config.URL == nil) != (config.Service == nil), path+".webhook.clientConfig", "it needs either url or service")
	if config.URL != nil {
		c.require(IsWebhookURL(*config.URL), path+".webhook.clientConfig.url", "it must be an https URL with no user, query or fragment")
	}
	if service := config.Service; service != nil {
		c.require(service.Name != "" && service.Namespace != "", path+".webhook.clientConfig.service", "it needs a name and a namespace")
		c.require(service.Path == nil || isServicePath(*service.Path), path+".webhook.clientConfig.service.path",
			`it must start with "/", and its parts must be lower-case letters, digits, "-" and "."`)
		c.require(len(validation.IsValidPortNum(int(*service.Port))) == 0, path+".webhook.clientConfig.service.port", "it must be 1 to 65535")
	}
}

// IsWebhookURL reports whether a server accepts text as the URL of a conversion webhook.
func IsWebhookURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil && u.RawQuery+u.Fragment == ""
}

// isServicePath accepts the paths that a server accepts for a webhook's Service.
func isServicePath(path string) bool {
	if path == "" || path == "/" {
		return true
	}
	steps, rooted := strings.CutPrefix(path, "/")
	return rooted && !slices.ContainsFunc(strings.Split(strings.TrimSuffix(steps, "/"), "/"),
		func(step string) bool { return len(validation.IsDNS1123Subdomain(step)) > 0 })
}

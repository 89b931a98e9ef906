package definition

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Overrides are changes to an outline. Zero fields change nothing.
type Overrides struct {
	ServiceNamespace, ServiceName string
	ServicePort                   int32
	WebhookURL                    string // replaces a Service too
	InjectCAFrom                  string
	CABundle                      []byte
	Labels, Annotations           map[string]string
}

// What a user can clear on a live CRD, which otherwise keeps the overrides that a run does not state.
const (
	ClearWebhook      = "webhook"
	ClearInjectCAFrom = "injectCAFrom"
	ClearLabels       = "labels"
	ClearAnnotations  = "annotations"
)

// Manifest is a definition with overrides applied. It is immutable.
type Manifest struct {
	// definition is whole, or else a copy with only the selected versions.
	definition, whole *Definition
	outline           node
}

// Apply returns the definition with overrides.
func (d *Definition) Apply(o Overrides) (Manifest, error) {
	outline := parseOutline(d.Outline)
	metadata := outline.at("metadata")
	isMarks := func(key string) bool { return !metadata.at(key).isSet() || metadata.at(key).isObject() }
	if metadata.at("name").text() != d.Name || !isMarks("labels") || !isMarks("annotations") || !outline.at("spec", "names").isObject() {
		return Manifest{}, fmt.Errorf("the outline of %s is faulty", d.Name)
	}
	return Manifest{d, d, outline}.With(o), nil
}

// With returns a copy with more overrides.
func (m Manifest) With(o Overrides) Manifest {
	m = m.withWebhook(o)
	if m.outline.at("metadata", "annotations", InjectCAAnnotation).isSet() {
		m.outline = m.outline.withText(o.InjectCAFrom, "metadata", "annotations", InjectCAAnnotation)
	}
	return m.withMarks("labels", o.Labels).withMarks("annotations", o.Annotations)
}

func (m Manifest) clientConfig() node {
	return m.outline.at("spec", "conversion", "webhook", "clientConfig")
}

func (m Manifest) withWebhook(o Overrides) Manifest {
	config := m.clientConfig()
	if !config.isObject() || o.WebhookURL+o.ServiceNamespace+o.ServiceName == "" && o.ServicePort == 0 && len(o.CABundle) == 0 {
		return m
	}
	config = config.withText(base64.StdEncoding.EncodeToString(o.CABundle), "caBundle")
	if o.WebhookURL != "" {
		config = config.withText(o.WebhookURL, "url").withoutKey("service")
	}
	if config.at("service").isObject() {
		config = config.withText(o.ServiceNamespace, "service", "namespace").withText(o.ServiceName, "service", "name")
		if o.ServicePort != 0 {
			config = config.with(node{raw: strconv.AppendInt(nil, int64(o.ServicePort), 10)}, "service", "port")
		}
	}
	m.outline = m.outline.with(config, "spec", "conversion", "webhook", "clientConfig")
	return m
}

func (m Manifest) withMarks(key string, added map[string]string) Manifest {
	if len(added) == 0 {
		return m
	}
	marks := m.outline.at("metadata", key)
	for name, value := range added {
		marks = marks.with(stringNode(value), name)
	}
	m.outline = m.outline.with(marks, "metadata", key)
	return m
}

// Guarded returns a copy that a server applies only to that revision of that object.
func (m Manifest) Guarded(uid, resourceVersion string) Manifest {
	m.outline = m.outline.withText(uid, "metadata", "uid").withText(resourceVersion, "metadata", "resourceVersion")
	return m
}

// Definition returns the CRD that the manifest was made from, with only the versions that it keeps.
func (m Manifest) Definition() *Definition { return m.definition }

// JSON returns the whole CRD, with spec.versions last. It is the one method that reads the schemas.
func (m Manifest) JSON() ([]byte, error) {
	versions, err := m.definition.ReadVersions()
	if err != nil {
		return nil, err
	}
	start := append(m.outline.withoutKey("spec").appendFields(nil), `,"spec":`...)
	return slices.Concat(m.spec().appendFields(start), []byte(versionsKey), versions, []byte(tail)), nil
}

// Typed returns the whole CRD as Go types see it, with the server's defaults.
func (m Manifest) Typed() (*apiextensionsv1.CustomResourceDefinition, error) { return typed(m.JSON()) }

// Outline is Typed with only the names and roles of its versions. It reads no schema.
func (m Manifest) Outline() (*apiextensionsv1.CustomResourceDefinition, error) {
	crd, err := typed(m.outline.with(m.spec(), "spec").appendJSON(nil), nil)
	for _, v := range m.definition.Versions {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: v.Name, Served: v.Served, Storage: v.Storage})
	}
	return crd, err
}

func typed(data []byte, err error) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err == nil {
		err = kjson.Unmarshal(data, crd)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	return crd, err
}

// Marks returns the labels and the annotations.
func (m Manifest) Marks() (labels, annotations map[string]string) {
	of := func(key string) map[string]string {
		fields := m.outline.at("metadata", key).fields
		marks := make(map[string]string, len(fields))
		for _, field := range fields {
			marks[field.key] = field.text() // to the server too, null is ""
		}
		return marks
	}
	return of("labels"), of("annotations")
}

// HasWebhook reports whether the CRD has a conversion webhook.
func (m Manifest) HasWebhook() bool { return m.spec().at("conversion", "webhook").isObject() }

// LeavesCAToOthers reports whether the CRD has a conversion webhook, and no CA for it.
func (m Manifest) LeavesCAToOthers() bool {
	return m.HasWebhook() && !m.clientConfig().at("caBundle").isSet()
}

// SpecPaths returns the path from the root to each field of the spec that an apply would own.
func (m Manifest) SpecPaths() [][]string {
	const usualPaths, usualDepth = 16, 6
	paths := m.spec().appendLeafPaths(make([][]string, 0, usualPaths), append(make([]string, 0, usualDepth), "spec"))
	return append(paths, []string{"spec", "versions"})
}

func (n node) appendLeafPaths(paths [][]string, prefix []string) [][]string {
	for _, field := range n.fields {
		if len(field.fields) > 0 {
			paths = field.appendLeafPaths(paths, append(prefix, field.key))
		} else {
			paths = append(paths, slices.Concat(prefix, []string{field.key}))
		}
	}
	return paths
}

// LeafPaths returns the paths to the values under o that are not objects with fields.
func LeafPaths(prefix []string, o map[string]any) (paths [][]string) {
	for key := range o {
		path := append(slices.Clip(prefix), key)
		if nested := child(o, key); len(nested) > 0 {
			paths = append(paths, LeafPaths(path, nested)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// Digest identifies the CRD and the overrides that changed it. Whether a server's default is
// spelled out makes no difference, so a CRD read back from a cluster keeps its digest.
//
// Live CRDs carry this value: a change to the method makes every user's next install rewrite them all.
func (m Manifest) Digest() string {
	const usualSize = 1024
	outline := m.outline.with(specWithoutDefaults(m.spec()), "spec")
	return Sum(append(outline.appendJSON(make([]byte, 0, usualSize)), m.definition.Digest...))
}

func specWithoutDefaults(spec node) node {
	kind := spec.at("names", "kind").text()
	names := spec.at("names").without(func(field node) bool {
		switch field.key {
		case "singular":
			return field.text() == strings.ToLower(kind)
		case "listKind":
			return field.text() == kind+"List"
		case "shortNames", "categories":
			return !field.isSet() || string(field.raw) == "[]"
		}
		return false
	})
	conversion := spec.at("conversion").without(func(field node) bool {
		return field.key == "strategy" && field.text() == string(apiextensionsv1.NoneConverter)
	})
	if service := conversion.at("webhook", "clientConfig", "service"); string(service.at("port").raw) == "443" {
		conversion = conversion.with(service.withoutKey("port"), "webhook", "clientConfig", "service")
	}
	spec = spec.with(names, "names")
	if spec.at("conversion").isObject() {
		spec = spec.with(conversion, "conversion")
	}
	return spec.without(func(field node) bool {
		return field.key == "conversion" && len(field.fields) == 0 || field.key == "preserveUnknownFields" && string(field.raw) == "false"
	})
}

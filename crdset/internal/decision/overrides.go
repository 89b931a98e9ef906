package decision

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// overridesAnnotation holds an overridesRecord as JSON.
const overridesAnnotation = definition.Prefix + "overrides"

// overridesRecord tells a later run which of a CRD's values came from overrides, and not from the
// catalog. Of labels and annotations it has the keys, since their values stand beside it.
type overridesRecord struct {
	ServiceNamespace string   `json:"serviceNamespace,omitempty"`
	ServiceName      string   `json:"serviceName,omitempty"`
	ServicePort      int32    `json:"servicePort,omitempty"`
	URL              string   `json:"url,omitempty"`
	InjectCAFrom     string   `json:"injectCAFrom,omitempty"`
	Labels           []string `json:"labels,omitempty"`
	Annotations      []string `json:"annotations,omitempty"`
	Versions         string   `json:"versions,omitempty"`
}

// recordOverrides returns the annotation's value, or "" if the CRD needs none. One with a webhook,
// labels or annotations always has one, since the lack of it means that any of those may be an override.
func recordOverrides(m definition.Manifest, o definition.Overrides, newestOnly bool) string {
	record := overridesRecord{Labels: slices.Sorted(maps.Keys(o.Labels)), Annotations: slices.Sorted(maps.Keys(o.Annotations))}
	if newestOnly {
		record.Versions = catalog.NewestVersions
	}
	hasWebhook := m.HasWebhook()
	if hasWebhook {
		record.ServiceNamespace, record.ServiceName, record.ServicePort, record.URL = o.ServiceNamespace, o.ServiceName, o.ServicePort, o.WebhookURL
	}
	labels, annotations := m.Marks()
	if o.InjectCAFrom != "" {
		record.InjectCAFrom = annotations[definition.InjectCAAnnotation] // empty if the override has no bearing
	}
	data, _ := json.Marshal(record) // it has only strings and numbers
	if string(data) == "{}" && !hasWebhook && len(labels)+len(annotations) == 0 {
		return ""
	}
	return string(data)
}

// HasNewestOnly reports whether a CRD was written by a run that asked only for its newest versions.
func HasNewestOnly(live *metav1.ObjectMeta) bool {
	var record overridesRecord
	return json.Unmarshal([]byte(live.Annotations[overridesAnnotation]), &record) == nil && record.Versions == catalog.NewestVersions
}

// earlierOverrides returns what a live CRD has in place of the catalog's values, but for what the run clears.
func earlierOverrides(w Wanted, live Live) (record overridesRecord) {
	if json.Unmarshal([]byte(live.Metadata.Annotations[overridesAnnotation]), &record) != nil {
		record = inferOverrides(w, live)
	}
	if live.Whole != nil && ownership.OthersSetWebhook(live.Metadata.ManagedFields) {
		record.keepAddress(w, live.Whole)
	}
	if from := live.Metadata.Annotations[definition.InjectCAAnnotation]; from != "" && !ownership.Applied(live.Metadata.ManagedFields, "metadata", "annotations", definition.InjectCAAnnotation) {
		record.InjectCAFrom = from
	}
	for _, cleared := range w.Clear {
		switch cleared {
		case definition.ClearWebhook:
			record.ServiceNamespace, record.ServiceName, record.ServicePort, record.URL = "", "", 0, ""
		case definition.ClearInjectCAFrom:
			record.InjectCAFrom = ""
		case definition.ClearLabels:
			record.Labels = nil
		case definition.ClearAnnotations:
			record.Annotations = nil
		}
	}
	return record
}

func (record *overridesRecord) address() definition.Address {
	return definition.Address{Namespace: record.ServiceNamespace, Name: record.ServiceName, URL: record.URL, Port: record.ServicePort}
}

// keepAddress records where a live CRD's webhook is, if the catalog has it elsewhere.
func (record *overridesRecord) keepAddress(w Wanted, live *crd) {
	outline, _ := w.Manifest.Outline() // the catalog has checked it
	if a := definition.WebhookAddress(live); a != definition.WebhookAddress(outline) {
		record.ServiceNamespace, record.ServiceName, record.ServicePort, record.URL = a.Namespace, a.Name, a.Port, a.URL
	}
}

// under fills in what o does not state.
func (record *overridesRecord) under(o definition.Overrides, live *metav1.ObjectMeta) definition.Overrides {
	if o.ServiceNamespace == "" && o.ServiceName == "" && o.ServicePort == 0 {
		o.WebhookURL = cmp.Or(o.WebhookURL, record.URL)
	}
	o.ServiceNamespace = cmp.Or(o.ServiceNamespace, record.ServiceNamespace)
	o.ServiceName = cmp.Or(o.ServiceName, record.ServiceName)
	o.ServicePort = cmp.Or(o.ServicePort, record.ServicePort)
	o.InjectCAFrom = cmp.Or(o.InjectCAFrom, record.InjectCAFrom)
	o.Labels = withLiveValues(o.Labels, record.Labels, live.Labels)
	o.Annotations = withLiveValues(o.Annotations, record.Annotations, live.Annotations)
	return o
}

func withLiveValues(stated map[string]string, keys []string, live map[string]string) map[string]string {
	merged := map[string]string{}
	for _, key := range keys {
		if value, ok := live[key]; ok && !strings.HasPrefix(key, definition.Prefix) {
			merged[key] = value
		}
	}
	maps.Copy(merged, stated)
	return merged
}

// inferOverrides stands in for a missing record. The webhook stays where it is, and so do the
// labels and annotations that crdset applied and the catalog does not have. One to which the
// catalog gives another value stays only if the version and the digest prove that the catalog has not changed.
func inferOverrides(w Wanted, live Live) (record overridesRecord) {
	digest := live.Metadata.Annotations[definition.DigestAnnotation]
	outline, err := w.Manifest.Outline()
	if err != nil || live.Whole == nil || w.Manifest.Digest() == digest {
		return record
	}
	if from := live.Metadata.Annotations[definition.InjectCAAnnotation]; from != outline.Annotations[definition.InjectCAAnnotation] {
		record.InjectCAFrom = from
	}
	record.keepAddress(w, live.Whole)
	record.Labels = appliedDifferences(live.Metadata, "labels", live.Metadata.Labels, outline.Labels)
	record.Annotations = appliedDifferences(live.Metadata, "annotations", live.Metadata.Annotations, outline.Annotations)
	if live.Metadata.Annotations[definition.VersionAnnotation] != w.Version || w.Manifest.With(record.under(w.Overrides, live.Metadata)).Digest() != digest {
		record.Labels = slices.DeleteFunc(record.Labels, func(key string) bool { return metav1.HasLabel(outline.ObjectMeta, key) })
		record.Annotations = slices.DeleteFunc(record.Annotations, func(key string) bool { return metav1.HasAnnotation(outline.ObjectMeta, key) })
	}
	return record
}

// appliedDifferences returns the keys that crdset applied with a value that is not the catalog's.
func appliedDifferences(crd *metav1.ObjectMeta, field string, live, shipped map[string]string) (keys []string) {
	isKeepMark := func(key string) bool { return ownership.HasOtherTools(crd) && ownership.KeepMarks(crd)[key] != "" }
	for key, value := range live {
		if want, has := shipped[key]; (!has || want != value) && key != definition.InjectCAAnnotation && !strings.HasPrefix(key, definition.Prefix) && !isKeepMark(key) && ownership.Applied(crd.ManagedFields, "metadata", field, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

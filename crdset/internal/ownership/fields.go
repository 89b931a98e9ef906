package ownership

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

func pathOf(keys ...string) fieldpath.Path {
	path := make(fieldpath.Path, len(keys))
	for i := range keys {
		path[i].FieldName = &keys[i]
	}
	return path
}

func setOf(paths ...[]string) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, keys := range paths {
		set.Insert(pathOf(keys...))
	}
	return set
}

func caBundle() []string {
	return []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
}

func isCrdsetApply(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == kubeapi.FieldManager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
}

// fieldsOf returns an entry's fields, and those of them that are under spec.
func fieldsOf(e metav1.ManagedFieldsEntry) (all, spec *fieldpath.Set, err error) {
	all, spec = fieldpath.NewSet(), fieldpath.NewSet()
	if e.FieldsV1 == nil || e.Subresource != "" { // a write to status owns nothing of the spec
		return all, spec, nil
	}
	raw, _ := e.FieldsV1.MarshalJSON() // the accessor that every supported release has; a failure shows below
	if err := all.FromJSON(bytes.NewReader(raw)); err != nil {
		return nil, nil, fmt.Errorf("reading the managedFields of %s: %w", e.Manager, err)
	}
	root := pathOf("spec")[0]
	if all.Members.Has(root) {
		spec.Members.Insert(root)
	}
	if below, ok := all.Children.Get(root); ok {
		*spec.Children.Descend(root) = *below
	}
	return all, spec, nil
}

// claims returns the fields of the spec that crdset's applies own, and those that others own.
func claims(entries []metav1.ManagedFieldsEntry) (applied, others *fieldpath.Set, err error) {
	applied, others = fieldpath.NewSet(), fieldpath.NewSet()
	for _, e := range entries {
		_, spec, err := fieldsOf(e)
		switch {
		case err != nil:
			return nil, nil, err
		case isCrdsetApply(e): // the server keeps one such entry
			applied = spec
		default:
			others = others.Union(spec)
		}
	}
	return applied.Leaves(), others.Leaves(), nil
}

// Intact reports whether the spec must still be what crdset applied: it owns every path that it
// sends, and nobody owns another, caBundle aside. An edit or a removal changes who owns a field.
func Intact(entries []metav1.ManagedFieldsEntry, sent [][]string) bool {
	applied, others, err := claims(entries)
	if err != nil {
		return false
	}
	for _, keys := range sent {
		if !applied.Has(pathOf(keys...)) {
			return false
		}
	}
	return others.Empty() || others.Difference(setOf(sent...)).Difference(setOf(caBundle())).Empty()
}

// OwnsCA reports whether the CA bundle came from an apply by crdset, so that one without it would remove it.
func OwnsCA(entries []metav1.ManagedFieldsEntry) bool {
	applied, _, err := claims(entries)
	return err != nil || applied.Has(pathOf(caBundle()...))
}

// HasCA reports whether anyone has written a CA bundle, or a placeholder for one.
func HasCA(entries []metav1.ManagedFieldsEntry) bool {
	return len(managersOf(entries, caBundle()...)) > 0
}

// managersOf returns the field managers that own a path.
func managersOf(entries []metav1.ManagedFieldsEntry, path ...string) (managers []string) {
	for _, e := range entries {
		if all, _, err := fieldsOf(e); err == nil && all.Has(pathOf(path...)) {
			managers = append(managers, e.Manager)
		}
	}
	return managers
}

// Applied reports whether crdset's last apply set the field at a path.
func Applied(entries []metav1.ManagedFieldsEntry, path ...string) bool {
	i := slices.IndexFunc(entries, isCrdsetApply)
	return i >= 0 && len(managersOf(entries[i:i+1], path...)) > 0
}

// OthersSetWebhook reports whether someone other than crdset has set the conversion webhook's address.
func OthersSetWebhook(entries []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc([][]string{{"url"}, {"service", "name"}, {"service", "namespace"}, {"service", "port"}}, func(keys []string) bool {
		path := append([]string{"spec", "conversion", "webhook", "clientConfig"}, keys...)
		return len(managersOf(entries, path...)) > 0 && !Applied(entries, path...)
	})
}

// Handover returns the managedFields under which the next apply replaces the whole spec, or nil
// if it would already. With keepCA, the CA bundle stays with whoever has it.
//
// An apply removes only what its own manager owned. Taking the fields over, and not deleting
// them first, keeps the change in one step: a CRD is never left with its old versions and no
// webhook to convert them.
func Handover(live *apiextensionsv1.CustomResourceDefinition, sent [][]string, keepCA bool) ([]metav1.ManagedFieldsEntry, error) {
	outline := live.Spec
	outline.Versions = nil
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&outline)
	if err != nil {
		return nil, err
	}
	applied, others, err := claims(live.ManagedFields)
	if err != nil {
		return nil, err
	}
	spared := fieldpath.NewSet()
	if keepCA {
		spared = setOf(caBundle())
	}
	present := setOf(definition.LeafPaths([]string{"spec"}, spec)...).Difference(spared)
	unowned := present.Difference(applied).Difference(defaulted(live))
	if unowned.Union(others).Difference(setOf(sent...)).Difference(spared).Empty() {
		return nil, nil
	}

	entry := metav1.ManagedFieldsEntry{
		Manager: kubeapi.FieldManager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: apiextensionsv1.SchemeGroupVersion.String(), FieldsType: "FieldsV1",
	}
	var entries []metav1.ManagedFieldsEntry
	for _, e := range live.ManagedFields {
		all, spec, err := fieldsOf(e)
		switch {
		case err != nil:
			return nil, err
		case isCrdsetApply(e):
			entry, present = e, present.Union(all)
		case spec.Empty():
			entries = append(entries, e)
		default:
			if entries, err = appendEntry(entries, e, all.Difference(spec.Difference(spared))); err != nil {
				return nil, err
			}
		}
	}
	return appendEntry(entries, entry, present)
}

// defaulted returns the fields that hold the server's default, which no manager need own.
func defaulted(live *apiextensionsv1.CustomResourceDefinition) *fieldpath.Set {
	names, conversion := live.Spec.Names, live.Spec.Conversion
	set := fieldpath.NewSet()
	add := func(isDefault bool, keys ...string) {
		if isDefault {
			set.Insert(pathOf(keys...))
		}
	}
	add(names.Singular == strings.ToLower(names.Kind), "spec", "names", "singular")
	add(names.ListKind == names.Kind+"List", "spec", "names", "listKind")
	add(conversion != nil && conversion.Strategy == apiextensionsv1.NoneConverter, "spec", "conversion", "strategy")
	if conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil {
		service := conversion.Webhook.ClientConfig.Service
		add(service != nil && service.Port != nil && *service.Port == 443, "spec", "conversion", "webhook", "clientConfig", "service", "port")
	}
	return set
}

func appendEntry(entries []metav1.ManagedFieldsEntry, e metav1.ManagedFieldsEntry, fields *fieldpath.Set) ([]metav1.ManagedFieldsEntry, error) {
	if fields.Empty() {
		return entries, nil
	}
	raw, err := fields.ToJSON()
	if err != nil {
		return nil, err
	}
	e.FieldsV1 = &metav1.FieldsV1{}
	return append(entries, e), e.FieldsV1.UnmarshalJSON(raw)
}

package judge

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// Lacks returns what a live CRD fails to keep of the wanted one: the scope, the kind, a served version,
// a subresource, a field other than the excused ones, or a field's type. One that only adds to it lacks
// nothing. If live marks no storage version, as when it is rebuilt from OpenAPI, only its served
// versions' own schemas are compared.
func Lacks(live, wanted *apiextensionsv1.CustomResourceDefinition, excused []string) (findings []catalog.Finding) {
	add := func(version, path, message string) {
		findings = append(findings, catalog.Finding{Severity: catalog.Blocking, Code: report.CodeLacks, Version: version, Path: path, Message: message})
	}
	if live.Spec.Scope != "" && live.Spec.Scope != wanted.Spec.Scope {
		add("", "spec.scope", "the live CRD is "+string(live.Spec.Scope)+", not "+string(wanted.Spec.Scope))
	}
	if live.Spec.Names.Kind != "" && live.Spec.Names.Kind != wanted.Spec.Names.Kind {
		add("", "spec.names.kind", "the live CRD's kind is "+live.Spec.Names.Kind+", not "+wanted.Spec.Names.Kind)
	}
	storage := schemadiff.Storage(live)
	for _, want := range schemadiff.Served(wanted) {
		have := schemadiff.Version(live, want.Name)
		if have == nil || !have.Served {
			add(want.Name, "", "the live CRD does not serve this version")
			continue
		}
		var none apiextensionsv1.CustomResourceSubresources
		wants, has := ptr.Deref(want.Subresources, none), ptr.Deref(have.Subresources, none)
		if wants.Status != nil && has.Status == nil {
			add(want.Name, "", "the live CRD has no status subresource")
		}
		if wants.Scale != nil && has.Scale == nil {
			add(want.Name, "", "the live CRD has no scale subresource")
		}
		own := schemadiff.Between(wanted, want, live, have)
		for _, change := range own {
			if message := lack(change, excused); message != "" {
				add(want.Name, change.Path, "the live CRD "+message)
			}
		}
		if storage == nil || storage == have || schemadiff.HasWebhook(live) {
			continue
		}
		// What the wanted CRD's own storage version drops is not missed.
		if to := schemadiff.Storage(wanted); to != nil && !schemadiff.HasWebhook(wanted) {
			own = append(own, schemadiff.Between(wanted, want, wanted, to)...)
		}
		for _, change := range schemadiff.Between(wanted, want, live, storage) {
			if change.Effect == schemadiff.Prunes && !prunes(own, change.At) && lack(change, excused) != "" {
				add(want.Name, change.Path, "the live CRD's storage version "+storage.Name+" "+lack(change, excused))
			}
		}
	}
	return findings
}

// lack words a difference that keeps a value from being stored, and returns "" for any other.
func lack(change schemadiff.Change, excused []string) string {
	switch {
	case change.Effect < schemadiff.Alters, change.Effect == schemadiff.Prunes && slices.Contains(excused, change.Path):
		return ""
	case change.Kind == schemadiff.FieldRemoved:
		return "lacks this field"
	case change.Kind == schemadiff.UnknownPruned, change.Kind == schemadiff.SchemaRemoved:
		return "prunes these fields"
	case change.Kind == schemadiff.TypeChanged:
		return "defines it differently (" + change.Message + ")"
	default:
		return ""
	}
}

// Loses returns the first of the paths, as [Lacks] gives them, at which an object of a version of the
// wanted CRD holds more than a harmless value. It returns "" if there is none.
func Loses(wanted *apiextensionsv1.CustomResourceDefinition, version string, paths []string, object map[string]any) string {
	if schemadiff.Version(wanted, version) == nil {
		return ""
	}
	e, err := newServer(wanted, Terms{}).endpoint(version)
	if err != nil {
		return cmp.Or(paths...) // unknown is unsafe
	}
	first := len(paths)
	var walk func(value any, at schemadiff.Path)
	walk = func(value any, at schemadiff.Path) {
		p := locate(e.schema, at)
		if i := slices.IndexFunc(paths, func(path string) bool { return path != "" && p.isNamed(path) }); i >= 0 && !p.isHarmless(value) {
			first = min(first, i)
		}
		if p.schema == nil {
			return
		}
		switch value := value.(type) {
		case fields:
			for name, inner := range value {
				if len(at) > 0 || !slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
					walk(inner, key(at, name))
				}
			}
		case []any:
			for i, inner := range value {
				walk(inner, item(at, i))
			}
		}
	}
	walk(object, nil)
	return cmp.Or(paths[first:]...)
}

package patchschema

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// builtIn reads Kubernetes' merge keys from the struct tags that kubectl's own patches obey.
func builtIn() (definitions, error) {
	// Not client-go's global scheme: programs add their own types to that.
	scheme := runtime.NewScheme()
	if err := clientscheme.AddToScheme(scheme); err != nil {
		return nil, err
	}
	types := maps.Clone(scheme.AllKnownTypes())
	// These two are built in but not in client-go. Users write no merged list outside their metadata.
	for _, kind := range []schema.GroupVersionKind{
		apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"),
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	} {
		types[kind] = reflect.TypeFor[metav1.PartialObjectMetadata]()
	}
	d := definitions{}
	for _, kind := range slices.SortedFunc(maps.Keys(types), func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) }) {
		if t := types[kind]; kind.Version != runtime.APIVersionInternal && d.of(t) != nil {
			root := d[definitionName(t)]
			root.Kinds = append(root.Kinds, metav1.GroupVersionKind(kind))
		}
	}
	maps.DeleteFunc(d, func(_ string, n *node) bool { return n == nil })
	return d, nil
}

type definitions map[string]*node

func definitionName(t reflect.Type) string {
	return strings.ReplaceAll(t.PkgPath(), "/", ".") + "." + t.Name()
}

func (d definitions) of(t reflect.Type) *node {
	switch t.Kind() {
	case reflect.Pointer:
		return d.of(t.Elem())
	case reflect.Map:
		return object(nil, d.of(t.Elem()))
	case reflect.Struct:
		name := definitionName(t)
		if _, seen := d[name]; !seen {
			d[name] = nil // ends the walk of a type that holds itself
			d[name] = object(d.fields(t), nil)
		}
		if d[name] != nil {
			return &node{Ref: "#/definitions/" + name}
		}
	}
	return nil
}

func (d definitions) fields(t reflect.Type) map[string]*node {
	properties := map[string]*node{}
	for i := range t.NumField() {
		field := t.Field(i)
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(properties, d.fields(field.Type))
		case name == "" || name == "-":
		case field.Type.Kind() == reflect.Slice && slices.Contains(strings.Split(field.Tag.Get("patchStrategy"), ","), "merge"):
			properties[name] = mergedList(d.of(field.Type.Elem()), mergeKeys(field)...)
		default:
			properties[name] = d.of(field.Type)
		}
	}
	return properties
}

// mergeKeys adds the second keys that kustomize honours, and that Kubernetes states only in
// comments. Without them, port 53 over TCP and over UDP would become one.
func mergeKeys(list reflect.StructField) []string {
	keys := strings.Fields(list.Tag.Get("patchMergeKey"))
	switch list.Type.Elem() {
	case reflect.TypeFor[corev1.ContainerPort](), reflect.TypeFor[corev1.ServicePort]():
		return append(keys, "protocol")
	case reflect.TypeFor[corev1.TopologySpreadConstraint]():
		return append(keys, "whenUnsatisfiable")
	}
	return keys
}

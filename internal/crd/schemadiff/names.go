package schemadiff

import (
	"cmp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// names compares the words by which clients find the resource.
func (r *report) names(live, next *apiextensionsv1.CustomResourceDefinitionSpec) {
	was, is := live.Names, next.Names
	r.renamed(NamesChanged, "scope", string(live.Scope), string(next.Scope))
	r.renamed(NamesChanged, "kind", was.Kind, is.Kind)
	r.renamed(NamesChanged, "list kind", cmp.Or(was.ListKind, was.Kind+"List"), cmp.Or(is.ListKind, is.Kind+"List"))
	r.renamed(NamesChanged, "singular name", cmp.Or(was.Singular, strings.ToLower(was.Kind)), cmp.Or(is.Singular, strings.ToLower(is.Kind)))
	r.offered(NamesChanged, "short name", was.ShortNames, is.ShortNames)
	r.offered(NamesChanged, "category", was.Categories, is.Categories)
}

func (r *report) renamed(kind Kind, what, live, next string) {
	if live != next {
		r.add(kind, Breaks, nil, "%s changed from %s to %s", what, live, next)
	}
}

// offered compares a set of things that clients may rely on.
func (r *report) offered(kind Kind, what string, live, next []string) {
	for _, name := range missing(live, next) {
		r.add(kind, Breaks, nil, "%s %s removed", what, name)
	}
	for _, name := range missing(next, live) {
		r.add(kind, Loosens, nil, "%s %s added", what, name)
	}
}

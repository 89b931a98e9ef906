package render_test

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
)

func ExampleYAML() {
	cat, err := catalog.LoadPath("../../examples/quickstart/catalog")
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{}) // the default groups
	if err != nil {
		log.Fatal(err)
	}
	stream, err := render.YAML(set, render.WithArgoCD())
	if err != nil {
		log.Fatal(err)
	}
	head, _, _ := strings.Cut(string(stream), "spec:")
	fmt.Print(head)
	// Output:
	// # Written by crdset render. To change this file, render again.
	// ---
	// apiVersion: apiextensions.k8s.io/v1
	// kind: CustomResourceDefinition
	// metadata:
	//   annotations:
	//     argocd.argoproj.io/compare-options: IgnoreExtraneous
	//     argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
	//     argocd.argoproj.io/sync-wave: "-1"
	//     crdset.io/version: "1.0.0"
	//     kustomize.toolkit.fluxcd.io/prune: disabled
	//   name: projects.core.example.com
}

func ExampleHelm() {
	cat, err := catalog.LoadPath("../../examples/quickstart/catalog")
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{}) // the default groups
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "chart")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// The sql group is not selected. It is in the chart, behind --set sql.enabled=true.
	if err := render.Helm(set, dir); err != nil {
		fmt.Println(err)
	}
	for _, pattern := range []string{"*.yaml", "files/*.sql.*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		fmt.Println(strings.Join(names, " "))
	}
	// Output:
	// Chart.yaml values.yaml
	// files/databases.sql.example.com.yaml files/servers.sql.example.com.yaml
}

func ExampleKustomize() {
	cat, err := catalog.LoadPath("../../examples/quickstart/catalog")
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{}) // the default groups
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "base")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	if err := render.Kustomize(set, dir); err != nil {
		fmt.Println(err)
	}
	for _, pattern := range []string{"?*.[jy]*", "crds/*", "components/*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		fmt.Println(strings.Join(names, " "))
	}
	// Output:
	// kustomization.yaml openapi.json references.yaml
	// crds/projects.core.example.com.yaml
	// components/compute components/sql components/storage
}

func ExampleRBAC() {
	cat, err := catalog.LoadPath("../../examples/quickstart/catalog")
	if err != nil {
		log.Fatal(err)
	}
	set, err := cat.Resolve(catalog.Selection{}) // the default groups
	if err != nil {
		log.Fatal(err)
	}
	role, err := render.RBAC(set)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(role))
	// Output:
	// # Written by crdset render. To change this file, render again.
	// kind: ClusterRole
	// apiVersion: rbac.authorization.k8s.io/v1
	// metadata:
	//   name: sample-operator
	//   labels:
	//     crdset.io/owner: sample-operator
	// rules:
	// - verbs:
	//   - get
	//   - create
	//   - patch
	//   apiGroups:
	//   - apiextensions.k8s.io
	//   resources:
	//   - customresourcedefinitions
	//   resourceNames:
	//   - projects.core.example.com
	// - verbs:
	//   - get
	//   - list
	//   - watch
	//   apiGroups:
	//   - core.example.com
	//   resources:
	//   - projects
}

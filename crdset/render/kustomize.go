package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render/internal/patchschema"
	"github.com/crdset/go-crdset/crdset/render/internal/yamlwrite"
	"github.com/crdset/go-crdset/internal/outdir"
)

// Kustomize writes to dir a base with the set's CRDs, for an overlay to list under resources.
// In that overlay, a renamed object's inferred references follow it, patches merge keyed lists,
// and cluster-scoped kinds get no namespace. Kustomize heeds one openapi file in a build, so the
// last two hold only if no kustomization above or before the base has its own.
//
// Each group that has a condition is a Component in components/GROUP, which adds to the base what
// the group needs. Any of them can be used together. A group that requires an excluded CRD has none.
func Kustomize(set *catalog.Set, dir string, opts ...Option) error {
	r, err := newRenderer(set, dir, opts)
	if err != nil {
		return err
	}
	groups := optionalGroups(set)
	k := kustomizer{r, outdir.Files{}}
	if err := k.addBase(groups); err != nil {
		return err
	}
	for _, group := range groups {
		if group.conflict == nil {
			k.addComponent(componentPath(group), slices.DeleteFunc(group.closure, set.Has))
		}
	}
	return outdir.Write(dir, k.files)
}

type kustomization struct {
	APIVersion     string            `json:"apiVersion"`
	Kind           string            `json:"kind"`
	Resources      []string          `json:"resources,omitzero"`
	Components     []string          `json:"components,omitempty"`
	Patches        []patch           `json:"patches,omitempty"`
	Configurations []string          `json:"configurations,omitempty"`
	OpenAPI        map[string]string `json:"openapi,omitempty"`
}

type patch struct {
	Target selector `json:"target"`
	Patch  string   `json:"patch"`
}

type selector struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// kustomizer lists the files of a base and its Components. It holds no CRD: each is rendered as it is written.
type kustomizer struct {
	*renderer
	files outdir.Files
}

func (k *kustomizer) addCRDs(folder string, names []string) (resources []string) {
	resources = crdPaths("crds/", names)
	for i, name := range names {
		k.files[folder+resources[i]] = func() ([]byte, error) {
			data, err := k.yaml(name, nil)
			if err != nil {
				return nil, err
			}
			return data, checkKustomizable(name, data)
		}
	}
	return resources
}

// addBase describes the Components' kinds too, since there can be only one openapi file.
func (k *kustomizer) addBase(groups []optionalGroup) error {
	const referencesFile, schemaFile = "references.yaml", "openapi.json"
	schemas, err := patchschema.New()
	if err != nil {
		return err
	}
	references := referenceFields{}
	for _, name := range withGroups(k.set.Names(), groups) {
		manifest, err := k.manifest(name)
		if err != nil {
			return err
		}
		crd, err := manifest.Typed()
		if err != nil {
			return err
		}
		schemas.Add(crd)
		references.add(k.set.Catalog(), crd)
	}
	k.files[referencesFile], k.files[schemaFile] = generatedFile(references.config(k.set.Catalog())), schemas.JSON
	base, err := generated(kustomization{
		APIVersion: "kustomize.config.k8s.io/v1beta1", Kind: "Kustomization",
		Resources: k.addCRDs("", k.set.Names()), Configurations: []string{referencesFile}, OpenAPI: map[string]string{"path": schemaFile},
	})
	for _, group := range groups {
		if group.conflict != nil {
			base = fmt.Appendf(base, "# There is no %s: %s\n", componentPath(group), yamlwrite.Text(group.conflict.Error()))
		}
	}
	k.files["kustomization.yaml"] = outdir.Bytes(base)
	return err
}

func componentPath(group optionalGroup) string { return "components/" + fileName(group.Name) }

// addComponent works around kustomize's refusal of a resource that it already has. Two groups
// often need the same CRD, so a Component first takes out of the build any copy of its CRDs,
// then adds its own. Those are two inner Components, since one alone adds before it patches.
func (k *kustomizer) addComponent(folder string, names []string) {
	parts := map[string]kustomization{"": {Resources: []string{}}}
	if len(names) > 0 {
		patterns := make([]string, len(names))
		for i, name := range names {
			patterns[i] = regexp.QuoteMeta(name)
		}
		parts = map[string]kustomization{
			"": {Components: []string{"dedupe", "add"}},
			"/dedupe": {Patches: []patch{{
				Target: selector{apiextensionsv1.GroupName, "CustomResourceDefinition", "^(" + strings.Join(patterns, "|") + ")$"},
				Patch:  "$patch: delete\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: each-target\n",
			}}},
			"/add": {Resources: k.addCRDs(folder+"/add/", names)},
		}
	}
	for path, part := range parts {
		part.APIVersion, part.Kind = "kustomize.config.k8s.io/v1alpha1", "Component"
		k.files[folder+path+"/kustomization.yaml"] = generatedFile(part)
	}
}

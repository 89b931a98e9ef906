package integration_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func everyFormat() []string {
	return []string{"cat crds.yaml", "helm template x ./chart", "kustomize build base"}
}

func TestNothingIsLeftByWhichAGitOpsToolWouldDeleteOrAlterACRD(t *testing.T) {
	const argo, flux = "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/"
	const description = "Defaults to ${HOME}."
	for _, tc := range []struct {
		name                        string
		options                     []render.Option
		labels, annotations         map[string]string
		wantLabels, wantAnnotations map[string]string
	}{
		{
			name: "Argo CD", options: []render.Option{render.WithArgoCD()},
			annotations: map[string]string{
				"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "before-hook-creation",
				argo + "hook": "PreSync", argo + "hook-delete-policy": "HookSucceeded",
				argo + "sync-options": "Force=true", argo + "compare-options": "ServerSideDiff=true,IgnoreExtraneous", "note": "kept",
			},
			wantAnnotations: map[string]string{
				argo + "sync-options": "ServerSideApply=true,Prune=false,Delete=false", argo + "sync-wave": "-1",
				argo + "compare-options": "IgnoreExtraneous,ServerSideDiff=true", flux + "prune": "disabled", "note": "kept",
			},
		},
		{
			name: "Flux", options: []render.Option{render.WithFlux()},
			labels:          map[string]string{flux + "force": "enabled", "team": "data"},
			annotations:     map[string]string{"helm.sh/hook": "pre-install", flux + "force": "enabled", flux + "prune": "enabled", "note": "kept"},
			wantLabels:      map[string]string{"team": "data"},
			wantAnnotations: map[string]string{flux + "prune": "disabled", flux + "substitute": "disabled", argo + "sync-options": "Prune=false,Delete=false", "note": "kept"},
		},
		{
			name:   "no option",
			labels: map[string]string{flux + "prune": "enabled"},
			annotations: map[string]string{
				"helm.sh/hook": "pre-install", argo + "hook": "PreSync", argo + "sync-options": "Replace=true,Force=true,Prune=true", flux + "force": "enabled",
			},
			wantAnnotations: map[string]string{flux + "prune": "disabled", argo + "sync-options": "Prune=false,Delete=false,Replace=true"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			widget := testcrd.New("example.com", "Widget")
			widget.Labels, widget.Annotations = tc.labels, tc.annotations
			widget.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = description
			s := testshell.New(t, nil)
			renderAll(t, s, setOf(t, everything(), []*crd{widget}), tc.options...)
			for _, script := range everyFormat() {
				got := decode[crd](t, s.Run(script))[0]
				delete(got.Annotations, "helm.sh/resource-policy")
				same(t, script, tc.wantAnnotations, got.Annotations)
				same(t, script, tc.wantLabels, got.Labels)
				same(t, script, description, got.Spec.Versions[0].Schema.OpenAPIV3Schema.Description)
			}
		})
	}
}

// spelledOut has values that a server does not return as they are written.
const spelledOut = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP, creationTimestamp: null, labels: {}}
spec:
  group: GROUP
  scope: Namespaced
  preserveUnknownFields: false
  names: {kind: Widget, plural: widgets, shortNames: [], categories: []}
  versions:
  - {name: v0, served: true, additionalPrinterColumns: [], subresources: {}, schema: {openAPIV3Schema: {type: object, properties: {}}}}
  - name: v1
    served: true
    storage: true
    deprecated: false
    additionalPrinterColumns: [{name: A, type: string, jsonPath: .a, priority: 0, description: ""}]
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: []
        properties:
          a: {type: string, nullable: false, description: "", default: "", minLength: 0, enum: []}
          b: {type: integer, minimum: 0, exclusiveMinimum: false, default: 9007199254740993}
          big: {type: integer, maximum: 9223372036854775807}
          c: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: false, default: {d: false, e: []}}
status: {storedVersions: []}
`

type rawSpec struct {
	Spec map[string]any `json:"spec"`
}

// drift returns the keys of desired whose values live does not have. As in Argo CD, a list is one value.
func drift(t *testing.T, desired, live map[string]any) (keys []string) {
	t.Helper()
	for key, value := range desired {
		if nested, ok := value.(map[string]any); ok {
			liveNested, _ := live[key].(map[string]any)
			keys = append(keys, drift(t, nested, liveNested)...)
			continue
		}
		want, err := json.Marshal(value)
		check(t, err)
		got, err := json.Marshal(live[key])
		check(t, err)
		if string(want) != string(got) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestAGitOpsToolSeesNoDifferenceAfterItsApply(t *testing.T) {
	s, group := testshell.New(t, testcluster.SharedKube(t)), testcluster.Group()
	s.Write("widget.yaml", strings.ReplaceAll(spelledOut, "GROUP", group))
	set := resolve(t, s.Path("widget.yaml"), everything())
	apply := func(script string) (desired, live map[string]any) {
		const dryRun = " | kubectl apply --server-side --dry-run=server -f - -o yaml"
		return decode[rawSpec](t, s.Run(script))[0].Spec, decode[rawSpec](t, s.Run(script+dryRun))[0].Spec
	}
	renderAll(t, s, set)
	desired, want := apply("cat crds.yaml")
	same(t, "drift without an option", []string{"categories", "preserveUnknownFields", "shortNames", "versions"}, drift(t, desired, want))
	for name, option := range map[string]render.Option{"Argo CD": render.WithArgoCD(), "Flux": render.WithFlux()} {
		renderAll(t, s, set, option)
		for _, script := range everyFormat() {
			desired, live := apply(script)
			same(t, fmt.Sprintf("drift for %s after %s", name, script), nil, drift(t, desired, live))
			same(t, fmt.Sprintf("the stored spec for %s after %s", name, script), want, live)
		}
	}
}

func TestAFieldFromANewerKubernetesSurvivesGitOpsRendering(t *testing.T) {
	s := testshell.Shell{T: t, Dir: t.TempDir()}
	s.Write("widget.yaml", strings.NewReplacer("GROUP", "example.com", "minLength: 0", "x-kubernetes-future: {a: false}").Replace(spelledOut))
	stream, err := render.YAML(resolve(t, s.Path("widget.yaml"), everything()), render.WithArgoCD())
	check(t, err)
	if want := "x-kubernetes-future: a: false"; !strings.Contains(strings.Join(strings.Fields(string(stream)), " "), want) {
		t.Errorf("the output lacks %q:\n%s", want, stream)
	}
}

func TestAnAnnotationThatStartsWithATabArrivesAsWritten(t *testing.T) {
	widget := testcrd.New("example.com", "Widget")
	widget.Annotations = map[string]string{"note": "\ttab\nx", "other": "a, b: <no value> }"}
	widget.Finalizers = []string{"example.com/a", "example.com/b"}
	s := testshell.New(t, nil)
	renderAll(t, s, setOf(t, catalog.Selection{Include: []string{"*"}}, []*crd{widget}))
	s.Write("kustomization.yaml", "resources: [base]\nnamePrefix: a-\nnamespace: app\nlabels: [{pairs: {team: data}}]\n")
	for _, script := range append(everyFormat(), "kustomize build .") {
		got := decode[crd](t, s.Run(script))[0]
		for key, want := range widget.Annotations {
			same(t, script, want, got.Annotations[key])
		}
		same(t, script, widget.Finalizers, got.Finalizers)
	}
}

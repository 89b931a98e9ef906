package integration_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func TestYAMLIsInDependencyOrder(t *testing.T) {
	set := setOf(t, everything(), []*crd{testcrd.New("example.com", "A"), testcrd.New("example.com", "B"), testcrd.New("example.com", "C")},
		catalog.WithDependencies(
			catalog.Dependency{From: []string{"A"}, Requires: []string{"C"}},
			catalog.Dependency{From: []string{"C"}, Recommends: []string{"B"}}))
	stream, err := render.YAML(set)
	check(t, err)
	var kinds []string
	for _, c := range decode[crd](t, string(stream)) {
		kinds = append(kinds, c.Spec.Names.Kind)
	}
	same(t, "order", []string{"B", "C", "A"}, kinds)
}

func TestSecondRenderEqualsAFirst(t *testing.T) {
	for name, write := range map[string]func(*catalog.Set, string, ...render.Option) error{"helm": render.Helm, "kustomize": render.Kustomize} {
		t.Run(name, func(t *testing.T) {
			fresh, used := testshell.Shell{T: t, Dir: t.TempDir()}, testshell.Shell{T: t, Dir: t.TempDir()}
			small := catalog.Selection{Exclude: []string{"compute", "vault.example.com"}}
			for _, s := range []testshell.Shell{fresh, used} {
				s.Write("files/mine.yaml", "mine")
				s.Write("crds/mine.yaml", "mine")
			}
			check(t, write(resolve(t, sampleCatalog, everything()), used.Dir))
			check(t, write(resolve(t, sampleCatalog, small), used.Dir))
			check(t, write(resolve(t, sampleCatalog, small), fresh.Dir))
			same(t, "files", readTree(t, fresh.Dir), readTree(t, used.Dir))
			same(t, "the user's file", "mine", readTree(t, used.Dir)["crds/mine.yaml"])

			used.Write("Chart.yaml", "mine")
			used.Write("kustomization.yaml", "mine")
			if err := write(resolve(t, sampleCatalog, small), used.Dir); !errors.Is(err, render.ErrForeignFile) {
				t.Errorf("got %v, want ErrForeignFile", err)
			}
		})
	}
}

func TestOverridesAndArgoCDReachEveryFormat(t *testing.T) {
	const options, wave = "argocd.argoproj.io/sync-options", "argocd.argoproj.io/sync-wave"
	widget := testcrd.New("example.com", "Widget")
	widget.Annotations = map[string]string{options: "Replace=true, Validate=false,Prune=confirm", wave: "3"}
	widget.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: "Webhook", Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "hook"}},
	}}
	webhookNamespace := func(c crd) string { return c.Spec.Conversion.Webhook.ClientConfig.Service.Namespace }
	for wantWave, annotations := range map[string]map[string]string{"-1": {"note": "{{ .Release.Name }}"}, "-7": {wave: "-7"}} {
		s, selection := testshell.New(t, nil), everything()
		selection.Overrides = catalog.Overrides{
			WebhookService: catalog.Service{Namespace: "ops"}, Labels: map[string]string{"on": "0755"}, Annotations: annotations,
		}
		renderAll(t, s, setOf(t, selection, []*crd{widget}, catalog.WithVersion("1.10.0")), render.WithArgoCD())
		want := map[string]string{options: "ServerSideApply=true,Prune=false,Delete=false,Validate=false", wave: wantWave}
		want["argocd.argoproj.io/compare-options"] = "IgnoreExtraneous"
		want["kustomize.toolkit.fluxcd.io/prune"], want["crdset.io/version"] = "disabled", "1.10.0"
		maps.Copy(want, annotations)
		for _, script := range []string{"cat crds.yaml", "helm template x ./chart", "kustomize build base"} {
			got := decode[crd](t, s.Run(script))[0]
			delete(got.Annotations, "helm.sh/resource-policy")
			same(t, script, want, got.Annotations)
			same(t, script, selection.Overrides.Labels, got.Labels)
			same(t, script, "ops", webhookNamespace(got))
		}
		// The manual warns of this.
		s.Write("kustomization.yaml", "namespace: app\nresources: [base]\n")
		same(t, "under an overlay's namespace", "app", webhookNamespace(decode[crd](t, s.Run("kustomize build ."))[0]))
	}
}

func TestUnusualSets(t *testing.T) {
	long := testcrd.New(strings.Repeat(strings.Repeat("a", 59)+".", 4)+"io", "Widgetone")
	for name, set := range map[string]*catalog.Set{
		"empty":            setOf(t, catalog.Selection{}, []*crd{long}),
		"the longest name": setOf(t, everything(), []*crd{long}),
	} {
		t.Run(name, func(t *testing.T) {
			s := testshell.New(t, nil)
			renderAll(t, s, set)
			s.Write("parent/Chart.yaml", "{apiVersion: v2, name: parent, version: 1.0.0}")
			for _, script := range []string{
				"cat crds.yaml", "kustomize build base", "helm lint --strict chart >&2; helm template x ./chart",
				"helm package chart -d parent/charts >&2; helm template x ./parent",
			} {
				if got := crdNames(t, s.Run(script)); !slices.Equal(got, set.Names()) {
					t.Errorf("%s gives %v, want %v", script, got, set.Names())
				}
			}
		})
	}
}

func TestNilSetIsAnError(t *testing.T) {
	_, yamlErr := render.YAML(nil)
	_, rbacErr := render.RBAC(nil)
	for _, err := range []error{yamlErr, rbacErr, render.Helm(nil, t.TempDir()), render.Kustomize(nil, t.TempDir())} {
		if err == nil || !strings.Contains(err.Error(), "Catalog.Resolve") {
			t.Errorf("got %v, want an error with the remedy", err)
		}
	}
}

func TestARenderKeepsTheVersionsOfTheOutputThatItReplaces(t *testing.T) {
	s := testshell.New(t, nil)
	release := func(versions ...string) {
		widget := testcrd.New("example.com", "Widget", versions...)
		widget.APIVersion, widget.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
		for i := range widget.Spec.Versions {
			widget.Spec.Versions[i].Storage = i == len(versions)-1
		}
		data, err := json.Marshal(widget)
		check(t, err)
		s.Write("widget.json", string(data))
		s.Run(`for output in "yaml --out crds.yaml" "helm --out chart" "kustomize --out base"; do
			crdset render $output -c widget.json Widget --versions newest
		done`)
	}
	expect := func(want ...string) {
		t.Helper()
		for _, script := range everyFormat() {
			var got []string
			for _, v := range decode[crd](t, s.Run(script))[0].Spec.Versions {
				got = append(got, v.Name)
			}
			same(t, script, want, got)
		}
	}
	release("v1", "v2")
	expect("v2")
	release("v1", "v2", "v3", "v4")
	expect("v2", "v4")
}

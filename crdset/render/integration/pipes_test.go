package integration_test

import (
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/internal/input/helmvalues"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

// These tests give crdset what the real Helm and kustomize make.

func TestRenderedOutputLoadsAgainWithNoWarning(t *testing.T) {
	s, set := testshell.New(t, nil), resolve(t, sampleCatalog, everything())
	renderAll(t, s, set)
	const list = "crdset resolve '*' -o name "
	for _, script := range []string{
		list + "-c chart", list + "-c base", "helm package chart >/dev/null; " + list + "-c sample-operator-crds-*.tgz",
		"helm template chart | " + list + "-c -", "kustomize build base | " + list + "-c -",
	} {
		stdout, stderr, err := s.Try(script)
		check(t, err)
		same(t, script, set.Names(), strings.Fields(stdout))
		same(t, script, "", stderr)
	}
}

func TestThePipeThatAMessageShowsGivesTheCRDWithItsWebhook(t *testing.T) {
	const conversion = "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: %s, name: hook}}}}\n"
	object := testcrd.New("example.com", "Widget")
	object.APIVersion, object.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
	data, err := yaml.Marshal(object)
	check(t, err)
	widget, _, _ := strings.Cut(string(data), "\nstatus:")

	s := testshell.New(t, nil)
	for name, text := range map[string]string{
		"config/crd/bases/widget.yaml":      widget,
		"config/crd/kustomization.yaml":     "resources: [bases/widget.yaml]\npatches: [{path: patches/webhook.yaml}]\n",
		"config/default/kustomization.yaml": "namespace: ops\nresources: [../crd]\n",
		"config/crd/patches/webhook.yaml": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
			"spec:\n" + strings.Replace(conversion, "%s", "system", 1),
		"my chart/Chart.yaml":            "{apiVersion: v2, name: shop, version: 1.0.0}",
		"my chart/values.yaml":           "namespace: ops\n",
		"my chart/templates/widget.yaml": widget + "\n" + strings.Replace(conversion, "%s", "{{ .Values.namespace }}", 1),
	} {
		s.Write(name, text)
	}
	s.Run("helm package 'my chart'")
	for _, input := range []string{"config/crd", "config/crd/bases", "'my chart'", "shop-1.0.0.tgz"} {
		_, stderr, _ := s.Try("crdset list -c " + input)
		advice := regexp.MustCompile("`([^`]*)`[^`]*\nhint: [^`]*`([^`]*)`").FindStringSubmatch(stderr)
		if advice == nil {
			t.Fatalf("%s: no tool and hint in %q", input, stderr)
		}
		pipe := advice[1] + " | crdset render yaml '*' " + advice[2]
		same(t, pipe, "ops", decode[crd](t, s.Run(pipe))[0].Spec.Conversion.Webhook.ClientConfig.Service.Namespace)
	}
}

func TestARepeatedKeyInValuesMeansWhatItDoesToHelm(t *testing.T) {
	const values = "sql: {enabled: true, backups: true}\nstorage: {enabled: true, enabled: false}\nsql: {backups: false}\n"
	s := testshell.New(t, nil)
	s.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	s.Write("chart/templates/values.yaml", "{{ toYaml .Values }}")
	s.Write("values.yaml", values)
	got, _, err := helmvalues.ReadFile("values.yaml", []byte(values))
	check(t, err)
	same(t, "values", decode[helmvalues.Values](t, s.Run("helm template chart -f values.yaml"))[0], got)
}

func TestAChartsOutputLoadsThoughItsSubchartsShareACRD(t *testing.T) {
	const widget = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com, labels: {chart: "{{ .Chart.Name }}"}},
  spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true}]}}`
	s := testshell.New(t, nil)
	for dir, name := range map[string]string{"chart": "shop", "chart/charts/till": "till"} {
		s.Write(dir+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
		s.Write(dir+"/templates/crd.yaml", widget)
		s.Write(dir+"/templates/other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}")
	}
	same(t, "CRDs", "widgets.example.com\n", s.Run("helm template --include-crds chart | crdset resolve -c - '*' -o name"))
}

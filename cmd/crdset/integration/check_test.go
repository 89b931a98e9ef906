package integration_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// widgetOf returns a Widget as a chart of this version has it.
func widgetOf(version string, edit func(fields map[string]apiextensionsv1.JSONSchemaProps)) *apiextensionsv1.CustomResourceDefinition {
	crd := testcrd.New("a.example.com", "Widget")
	crd.Labels = map[string]string{"app.kubernetes.io/version": version, "app.kubernetes.io/managed-by": "Helm"}
	testcrd.SpecFields(crd, 0)["unused"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	if edit != nil {
		edit(testcrd.SpecFields(crd, 0))
	}
	return crd
}

func TestCheckJudgesAnyonesCRDsWithReadRights(t *testing.T) {
	scratch(t, nil)
	c := newKubeCluster(t)
	if _, err := c.client().Create(t.Context(), widgetOf("1.1.0", nil), metav1.CreateOptions{FieldManager: "helm"}); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "wait a.example.com/v1/Widget")
	c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
	checkWith := func(rules ...rbacv1.PolicyRule) string {
		return "check -c - --kubeconfig " + testcluster.Kubeconfig(t, testproxy.New(t, testcluster.Identity(t, c.direct, rules...)).Config)
	}
	crds := rbacv1.PolicyRule{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: []string{"get", "list"}}
	args := checkWith(crds, rbacv1.PolicyRule{APIGroups: []string{"a.example.com"}, Resources: []string{"widgets"}, Verbs: []string{"list"}})
	chart := func(version string, edit func(map[string]apiextensionsv1.JSONSchemaProps)) string {
		return "---\n# Source: chart/templates/account.yaml\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a}\n" + crdFile(t, widgetOf(version, edit))
	}
	without := func(field string) string {
		return chart("1.2.0", func(fields map[string]apiextensionsv1.JSONSchemaProps) { delete(fields, field) })
	}
	blocked := func(finding, hint string) outcome {
		return outcome{1, "CRD …\nwidgets.a.example.com  blocked\nwidgets.a.example.com\n  blocking: " + finding + "\n⋮1 CRD: 1 blocked\n", "error: 1 CRD blocked\nhint: " + hint + "\n"}
	}
	runSteps(t, []step{
		{name: "the same release passes", args: args, stdin: chart("1.1.0", nil), want: ok("CRD …\nwidgets…\n1 CRD: 1 unchanged\n")},
		{name: "what is harmless is not mentioned", args: args, stdin: without("unused"), want: ok("CRD …\nwidgets…\n1 CRD: 1 update\n")},
		{name: "unless all is asked for", args: args + " --all", stdin: without("unused"), want: ok("⋮  info: v1 spec.unused: …\n1 CRD: 1 update\n")},
		{name: "a loss fails", args: args, stdin: without("color"), want: blocked("v1 spec.color: …default/one…", "…`--allow-data-loss-for widgets.a.example.com`")},
		{name: "unless it is allowed", args: args + " --allow-data-loss-for Widget", stdin: without("color"), want: ok("⋮  warning: v1 spec.color: …\n⋮1 CRD: 1 update\n")},
		{name: "objects that cannot be read fail", args: checkWith(crds), stdin: without("unused"), want: blocked("v1 spec.unused: …cannot be read…", "…")},
		{name: "a step back fails", args: args, stdin: chart("1.0.0", nil), want: blocked("it would go back from 1.1.0 to 1.0.0…", "…`--allow-downgrade`")},
		{name: "unless that is allowed", args: args + " --allow-downgrade", stdin: chart("1.0.0", nil), want: ok("⋮1 CRD: 1 unchanged\n")},
		{name: "a new default is a warning", args: args, want: ok("⋮  warning: v1 spec.weight: …default/one…\n⋮1 CRD: 1 update\n"),
			stdin: chart("1.2.0", func(fields map[string]apiextensionsv1.JSONSchemaProps) {
				fields["weight"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Default: &apiextensionsv1.JSON{Raw: []byte("1")}}
			})},
		{name: "a pipe that failed is no pass", args: args, want: outcome{2, "", "error: …\n⋮"}},
		{name: "it takes no selection", args: args + " Widget", want: refusedUsage("check", "check takes no arguments: …")},
	})
}

func TestChecksHintMigratesAndLeavesTheOwner(t *testing.T) {
	scratch(t, files{
		"first.yaml":  crdFile(t, testcrd.New("a.example.com", "Widget", "v1")),
		"second.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v2", "v1")),
		"next.yaml":   crdFile(t, testcrd.New("a.example.com", "Widget", "v2")),
	})
	c := newCluster(t)
	mustRun(t, "install -c first.yaml --name other *")
	c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
	mustRun(t, "install -c second.yaml --name other *")
	before := c.crds(t)[0].Labels
	wantSettled(t, hinted(t, 1, "check -c next.yaml")+" -c next.yaml")
	wantSettled(t, "check -c next.yaml")
	if diff := cmp.Diff(before, c.crds(t)[0].Labels); diff != "" {
		t.Errorf("labels (-before +after):\n%s", diff)
	}
}

package integration_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/testing/corpus"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func renderAll(t *testing.T, s testshell.Shell, set *catalog.Set, opts ...render.Option) {
	t.Helper()
	stream, err := render.YAML(set, opts...)
	check(t, err)
	s.Write("crds.yaml", string(stream))
	check(t, render.Helm(set, s.Path("chart"), opts...))
	check(t, render.Kustomize(set, s.Path("base"), opts...))
}

// compareWays installs the set in each way in turn, on a cluster that has none of it.
func compareWays(t *testing.T, set *catalog.Set, suffix string) map[string]apiextensionsv1.CustomResourceDefinitionSpec {
	t.Helper()
	s := testshell.New(t, testcluster.SharedKube(t))
	renderAll(t, s, set)
	takeSpecs := func(wantMarks bool) map[string]apiextensionsv1.CustomResourceDefinitionSpec {
		specs := map[string]apiextensionsv1.CustomResourceDefinitionSpec{}
		for name, live := range liveCRDs(s, suffix) {
			specs[name] = live.Spec
			marks, err := json.Marshal([]map[string]string{live.Labels, live.Annotations})
			check(t, err)
			same(t, name+" has crdset's marks", wantMarks, strings.Contains(string(marks), "crdset.io/owner"))
		}
		s.Run("kubectl delete crd " + strings.Join(set.Names(), " "))
		return specs
	}
	_, err := crdset.Install(t.Context(), s.Config, set)
	check(t, err)
	want := takeSpecs(true)
	same(t, "installed", set.Names(), slices.Sorted(maps.Keys(want)))
	for _, script := range []string{
		"kubectl apply --server-side -f crds.yaml",
		"helm lint --strict chart; helm install ways ./chart; helm uninstall ways",
		"kustomize build base | kubectl apply --server-side -f -",
	} {
		s.Run(script)
		same(t, script, want, takeSpecs(false))
	}
	return want
}

func TestFourWaysLeaveTheSameCRDs(t *testing.T) {
	set := resolve(t, corpus.Path(t, "kcc.zip"), catalog.Selection{Include: []string{"SQLInstance"}})
	if specs := compareWays(t, set, ".cnrm.cloud.google.com"); len(specs) < 5 {
		t.Errorf("got %d CRDs, want SQLInstance and its four dependencies", len(specs))
	}
}

func TestAwkwardTextArrivesAsWritten(t *testing.T) {
	group := testcluster.Group()
	widget := testcrd.New(group, "Widget")
	fields := testcrd.SpecFields(widget, 0)
	words := []string{"y", "N", "on", "no", "null", "~", "=", "1e3", "0755", "0x1F", "1_000", "12:30", "2001-01-01", ".inf", "a: b", "#", "*x"}
	choice := apiextensionsv1.JSONSchemaProps{Type: "string"}
	for _, word := range words {
		fields[word] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: word}
		choice.Enum = append(choice.Enum, apiextensionsv1.JSON{Raw: []byte(`"` + word + `"`)})
	}
	choice.Enum = append(choice.Enum, apiextensionsv1.JSON{Raw: []byte(`"\u003c\u003c"`)}) // "<<", as the server spells it
	fields["choice"] = choice
	fields["big"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Default: &apiextensionsv1.JSON{Raw: []byte("9007199254740993")}}
	for name, text := range map[string]string{
		"template":  `{{ .Values.x }} {{- fail "evaluated" }} <no value> }}`,
		"separator": "a\n---\nb\n...\n--- c\n",
		"space":     "  lead\ttab\r\n trail  \n\n",
		"unicode":   "é 日本 😀 \u00a0 \u200b \u2028 \ufeff \x1b \\u0041 \"",
		"escapes":   `^[^\x7F\u0085]\\u007f`,
	} {
		fields[name] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: text}
	}
	specs := compareWays(t, setOf(t, everything(), []*crd{widget}), "."+group)
	same(t, "schema", widget.Spec.Versions[0].Schema, specs[widget.Name].Versions[0].Schema)
}

func TestTextThatToolsWouldAlterIsRefused(t *testing.T) {
	with := func(field, description string) *catalog.Set {
		widget := testcrd.New("example.com", "Widget")
		testcrd.SpecFields(widget, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: description}
		return setOf(t, everything(), []*crd{widget})
	}
	dir := t.TempDir()
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "widgets.example.com has "+want) {
			t.Errorf("got %v, want a refusal of %s", err, want)
		}
	}
	for text, want := range map[string]string{"a\u0085b": "U+0085", "\\\x7f": "U+007F", "\u009f": "U+009F", "\uffff": "U+FFFF"} {
		set := with("size", text)
		_, err := render.YAML(set)
		refused(err, "the character "+want)
		refused(render.Helm(set, dir), "the character "+want)
		refused(render.Kustomize(set, dir), "the character "+want)
	}
	refused(render.Kustomize(with("<<", "merge"), dir), `a key "<<"`)
	same(t, "files after the refusals", map[string]string{}, readTree(t, dir))

	stream, err := render.YAML(with("<<", "merge"))
	check(t, err)
	same(t, "<< in plain YAML", "merge", testcrd.SpecFields(&decode[crd](t, string(stream))[0], 0)["<<"].Description)
}

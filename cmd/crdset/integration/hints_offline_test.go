package integration_test

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// describedAs returns the file of a CRD with this description.
func describedAs(t *testing.T, description string) string {
	t.Helper()
	crd := testcrd.New("a.example.com", "Widget")
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = description
	return crdFile(t, crd)
}

func TestHintsSettleWhatNeedsNoCluster(t *testing.T) {
	t.Run("lint finds a CRD too large", func(t *testing.T) {
		scratch(t, files{"large.yaml": describedAs(t, strings.Repeat("long", 400<<10))})
		hinted(t, 1, "lint -c large.yaml -o json")
		mustRun(t, hinted(t, 1, "lint -c large.yaml")+" -c large.yaml --out small.zip")
		wantSettled(t, "lint -c small.zip")
	})
	t.Run("a chart is too large", func(t *testing.T) {
		noise := make([]byte, 500_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
		scratch(t, files{"large.yaml": describedAs(t, base64.StdEncoding.EncodeToString(noise))})
		mustRun(t, hinted(t, 1, "render helm * --out chart -c large.yaml")+" -c large.yaml --out small.zip")
		wantSettled(t, "render helm * --out chart -c small.zip")
	})
	t.Run("a role has no name", func(t *testing.T) {
		scratch(t, nil)
		mustRun(t, "pack -c catalog/core.yaml --out core.zip")
		for _, rbac := range []string{"render rbac -c catalog/core.yaml * ", "render rbac -c core.zip --operator "} {
			wantSettled(t, rbac+hinted(t, 2, rbac))
		}
		check(t, "markers need no name", refusedInput("…cannot prune…"), run(t, "render rbac -c core.zip --markers --prune --verify-only", ""))
	})
}

func TestInputThatNeedsAToolSaysHowToPipeItIn(t *testing.T) {
	widget := crdFile(t, testcrd.New("a.example.com", "Widget"))
	scratch(t, files{
		"chart/Chart.yaml":           "name: shop\n",
		"chart/templates/crd.yaml":   "{{- if .Values.crds }}\n" + widget + "{{- end }}\n",
		"patch.yaml":                 "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.a.example.com}\nspec: {conversion: {strategy: Webhook}}\n",
		"patched/widget.yaml":        widget,
		"patched/kustomization.yaml": "resources: [widget.yaml]\npatches: [{target: {kind: CustomResourceDefinition}, patch: '[{op: remove, path: /spec/scope}]'}]\n",
	})
	const hint = "hint: to load a tool's output, pipe it in and give `-c -` in place of the path"
	runSteps(t, []step{
		{name: "a URL", args: "list -c https://127.0.0.1:1/a.yaml", want: refusedInput("…`curl -fsSL https://127.0.0.1:1/a.yaml`\n" + hint)},
		{name: "a template", args: "list -c chart", want: refusedInput("…`helm template --include-crds chart`\n" + hint)},
		{name: "a patch", args: "list -c patch.yaml", want: refusedInput("…`kustomize build FOLDER`\n" + hint)},
		{name: "a kustomization", args: "list -c patched", want: outcome{0, "⋮", "warning: …`kustomize build patched`\n" + hint + "\n"}},
		{name: "lint", args: "lint -c patched", want: outcome{0, "warning: …`kustomize build patched`\n⋮", hint + "\n"}},
		{name: "diff has no -c", args: "diff catalog chart", want: refusedInput("…\nhint: …give `-` in place of the path")},
		{name: "the hint works", args: "lint -c -", stdin: widget, want: ok("1 CRD: 0 errors, 0 warnings\n")},
	})
}

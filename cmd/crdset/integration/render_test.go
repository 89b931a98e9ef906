package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/cmd/crdset/internal/cli"
)

func TestRender(t *testing.T) {
	sample, err := filepath.Abs("../../../examples/quickstart/catalog")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := os.WriteFile("values.yaml", []byte("mine: true\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	// The steps share a folder. Want is looked for in the file if one is named, and else in the output.
	for _, step := range []struct {
		args       string
		code       int
		file, want string
	}{
		{"yaml sql", 0, "", "name: servers.sql.example.com"},
		{"yaml --argocd", 0, "", "ServerSideApply=true"},
		{"yaml --out new/crds.yaml", 0, "new/crds.yaml", "name: projects.core.example.com"},
		{"yaml --out new/crds.yaml --set sql.enabled=true", 0, "new/crds.yaml", "name: servers.sql.example.com"},
		{"yaml --out values.yaml", 1, "values.yaml", "mine: true"},
		{"yaml --out new", 1, "", "is in the way"},
		{"yaml sqll", 2, "", "sqll"},
		{"rbac sql --name other", 0, "", "name: other"},
		{"yaml --flux", 0, "", "kustomize.toolkit.fluxcd.io/prune"},
		{"rbac --operator", 0, "", "topics.messaging.example.com"},
		{"rbac --selections", 0, "", "crdselections"},
		{"rbac --prune", 0, "", "delete"},
		{"rbac --markers", 0, "", "// +kubebuilder:rbac:"},
		{"rbac --markers --out rbac.go", 2, "", "drop --out"},
		{"rbac --prune --verify-only", 2, "", "error: "},
		{"rbac --operator sql", 2, "", "leave the selection out"},
		{"rbac --argocd", 2, "", "unknown flag"},
		{"rbac * -c " + filepath.Join(sample, "core.yaml"), 2, "", "--name"},
		{"helm --out chart --argocd", 0, "chart/files/servers.sql.example.com.yaml", "Prune=false"},
		{"helm --out .", 1, "", "values.yaml was not written by crdset"},
		{"helm", 2, "", "name it with --out"},
		{"kustomize sql --out base", 0, "base/kustomization.yaml", "crds/servers.sql.example.com.yaml"},
		{"kustomize --out -", 2, "", "name it with --out"},
		{"json", 2, "", "yaml, helm, kustomize or rbac"},
		{"", 2, "", "yaml, helm, kustomize or rbac"},
	} {
		args := append([]string{"render"}, strings.Fields(step.args)...)
		if !strings.Contains(step.args, " -c ") {
			args = append(args, "-c", sample)
		}
		var stdout, stderr strings.Builder
		code := cli.Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
		got := stdout.String()
		if code != 0 {
			if got != "" {
				t.Errorf("render %s failed, and printed %q for a pipe to apply", step.args, got)
			}
			got = stderr.String()
		}
		if step.file != "" {
			data, _ := os.ReadFile(step.file) // a missing file lacks what is wanted
			got = string(data)
		}
		if code != step.code || !strings.Contains(got, step.want) {
			t.Errorf("render %s: exit %d, want %d and %q in:\n%s\n%s", step.args, code, step.code, step.want, got, &stderr)
		}
	}
}

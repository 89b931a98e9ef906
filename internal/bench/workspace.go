package main

import (
	"context"
	"path/filepath"
	"strings"
)

// workspace is a folder with the programs and their inputs.
type workspace struct {
	dir, assets, earlier string
	inputs               map[inputName]input
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func prepare(ctx context.Context, dir string, s settings) (*workspace, error) {
	w := &workspace{dir: dir, assets: s.assets, earlier: s.earlier}
	own := []string{"go", "build", "-o", dir, "./launch"}
	for _, peer := range []string{"envtest", "flux"} {
		if strings.Contains(s.tools, peer) {
			own = append(own, "./peers/"+peer)
		}
	}
	for _, command := range [][]string{
		// crdset is built in its own module, with the versions that its users get.
		{"go", "build", "-C", "../..", "-o", dir, "./cmd/crdset"},
		own,
	} {
		if _, err := output(ctx, command...); err != nil {
			return nil, err
		}
	}
	return w, w.writeInputs(ctx, s)
}

// command is how a tool installs the input. kubectl's cache lives and dies with the kubeconfig.
func (w *workspace) command(tool, kubeconfig string, in input) []string {
	switch tool {
	case crdsetTool:
		return []string{w.path(tool), "install", "--kubeconfig", kubeconfig, "-c", in.pack, in.terms}
	case earlierTool:
		return append([]string{w.earlier}, w.command(crdsetTool, kubeconfig, in)[1:]...)
	case "kubectl":
		return []string{filepath.Join(w.assets, tool), "apply", "--kubeconfig", kubeconfig, "--cache-dir", kubeconfig + ".cache",
			"--server-side", "--force-conflicts", "--validate=false", "-f", in.file}
	}
	return []string{w.path(tool), kubeconfig, in.file}
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// workspace is a folder with the programs and their inputs.
type workspace struct {
	dir, assets  string
	all, closure input
}

// input is some CRDs: terms for crdset, which reads a pack, and a file of just those for a peer.
type input struct {
	terms, file string
	crds        int
	kinds       []schema.GroupVersionKind
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func prepare(ctx context.Context, dir string, s settings) (w *workspace, err error) {
	w = &workspace{dir: dir, assets: s.assets}
	for _, command := range [][]string{
		// crdset is built in its own module, with the versions that its users get.
		{"go", "build", "-C", "../..", "-o", dir, "./cmd/crdset"},
		{"go", "build", "-o", dir, "./launch", "./peers/..."},
		{w.path("crdset"), "pack", "-c", s.catalog, "--name", "bench", "--out", w.path("pack.zip")},
	} {
		if _, err := output(ctx, command...); err != nil {
			return nil, err
		}
	}
	if w.all, err = w.render(ctx, "*", "all.yaml"); err != nil {
		return nil, err
	}
	w.closure, err = w.render(ctx, s.terms, "closure.yaml")
	return w, err
}

func (w *workspace) render(ctx context.Context, terms, file string) (input, error) {
	in := input{terms: terms, file: w.path(file)}
	stream, err := output(ctx, w.path("crdset"), "render", "yaml", "-c", w.path("pack.zip"), terms)
	if err != nil {
		return in, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(stream)); ; {
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Served bool
				}
			}
		}
		if err := decoder.Decode(&crd); errors.Is(err, io.EOF) {
			return in, os.WriteFile(in.file, stream, 0o600)
		} else if err != nil {
			return in, err
		}
		if crd.Spec.Group != "" { // the stream opens with a comment
			in.crds++
		}
		for _, v := range crd.Spec.Versions {
			if v.Served {
				in.kinds = append(in.kinds, schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind})
			}
		}
	}
}

// command is how a tool installs the input. kubectl's cache lives and dies with the kubeconfig.
func (w *workspace) command(tool, kubeconfig string, in input) []string {
	switch tool {
	case ours:
		return []string{w.path(tool), "install", "--kubeconfig", kubeconfig, "-c", w.path("pack.zip"), in.terms}
	case "kubectl":
		return []string{filepath.Join(w.assets, tool), "apply", "--kubeconfig", kubeconfig, "--cache-dir", kubeconfig + ".cache",
			"--server-side", "--force-conflicts", "--validate=false", "-f", in.file}
	}
	return []string{w.path(tool), kubeconfig, in.file}
}

func output(ctx context.Context, command ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%q: %w\n%s", command, err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	return out, nil
}

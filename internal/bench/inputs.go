package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

type crd = apiextensionsv1.CustomResourceDefinition

// inputName is a selection of the catalog, or a later release of it.
type inputName string

const (
	closure      inputName = "closure"
	firstRelease inputName = "1.0.0"
	tenChanged   inputName = "1.1.0"
	allChanged   inputName = "1.2.0"
	// allChangedAgain is packed with no previous pack.
	allChangedAgain inputName = "1.3.0"
)

// input is some CRDs: a pack and terms for crdset, and a file of just those CRDs for a peer.
type input struct {
	pack, terms, file string
	crds              int
	kinds             []schema.GroupVersionKind
}

func (w *workspace) writeInputs(ctx context.Context, s settings) error {
	w.inputs = map[inputName]input{}
	catalogPack, err := w.pack(ctx, firstRelease, "catalog.zip", "-c", s.catalog)
	if err != nil {
		return err
	}
	selected, err := w.render(ctx, catalogPack, s.terms)
	if err != nil {
		return err
	}
	if err := w.add(closure, catalogPack, s.terms, selected); err != nil {
		return err
	}
	all, err := w.render(ctx, catalogPack, "*")
	if err != nil {
		return err
	}
	// Each release is packed from the peers' file, so that only the added fields differ between them.
	var previous []string
	for _, release := range []struct {
		name    inputName
		changes int
		field   string
	}{{firstRelease, 0, ""}, {tenChanged, min(10, len(all)), "addedFirst"}, {allChanged, len(all), "addedSecond"}, {allChangedAgain, len(all), "addedThird"}} {
		if release.name != firstRelease && !slices.Contains(strings.Split(s.cases, ","), "all") {
			break
		}
		if release.name == allChangedAgain {
			previous = nil
		}
		for i := range release.changes {
			addField(all[i*len(all)/release.changes], release.field)
		}
		name := string(release.name) + ".zip"
		if err := w.add(release.name, w.path(name), "*", all); err != nil {
			return err
		}
		pack, err := w.pack(ctx, release.name, name, append(previous, "-c", w.inputs[release.name].file)...)
		if err != nil {
			return err
		}
		previous = []string{"--previous", pack}
	}
	return nil
}

func (w *workspace) pack(ctx context.Context, release inputName, name string, flags ...string) (string, error) {
	command := []string{w.path(crdsetTool), "pack", "--name", "bench", "--catalog-version", string(release), "--out", w.path(name)}
	// In some real CRDs the versions differ, and no webhook converts them. The last flag is the input.
	if _, err := os.Stat(filepath.Join(flags[len(flags)-1], "catalog.yaml")); err != nil {
		if err := os.WriteFile(w.path("catalog.yaml"), []byte("acceptLossyVersions: '*'\n"), 0o600); err != nil {
			return "", err
		}
		command = append(command, "--catalog-file", w.path("catalog.yaml"))
	}
	_, err := output(ctx, append(command, flags...)...)
	return w.path(name), err
}

func (w *workspace) render(ctx context.Context, pack, terms string) (crds []*crd, err error) {
	stream, err := output(ctx, w.path(crdsetTool), "render", "yaml", "-c", pack, terms)
	if err != nil {
		return nil, err
	}
	for decoder := yamlstream.NewYAMLToJSONDecoder(bytes.NewReader(stream)); ; {
		var one crd
		err := decoder.Decode(&one)
		switch {
		case errors.Is(err, io.EOF):
			return crds, nil
		case err != nil:
			return nil, err
		case one.Name != "": // the stream opens with a comment
			crds = append(crds, &one)
		}
	}
}

// add writes the peers' file of an input.
func (w *workspace) add(name inputName, pack, terms string, crds []*crd) error {
	in := input{pack: pack, terms: terms, file: w.path(string(name) + ".yaml"), crds: len(crds)}
	for _, one := range crds {
		for _, v := range one.Spec.Versions {
			if v.Served {
				in.kinds = append(in.kinds, schema.GroupVersionKind{Group: one.Spec.Group, Version: v.Name, Kind: one.Spec.Names.Kind})
			}
		}
	}
	w.inputs[name] = in
	return writeCRDs(in.file, crds...)
}

func writeCRDs(path string, crds ...*crd) error {
	var stream []byte
	for _, one := range crds {
		text, err := yaml.Marshal(one)
		if err != nil {
			return err
		}
		stream = append(append(stream, "---\n"...), text...)
	}
	return os.WriteFile(path, stream, 0o600)
}

func addField(to *crd, name string) {
	for _, v := range to.Spec.Versions {
		root := v.Schema.OpenAPIV3Schema
		if root.Properties == nil {
			root.Properties = map[string]props{}
		}
		root.Properties[name] = props{Type: "string"}
	}
}

// Package kustomization tells whether a kustomization changes the CRDs that it lists. It builds
// nothing: crdset reads the files as they are, and says so when `kustomize build` would differ.
package kustomization

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/internal/input/filetree"
	"github.com/crdset/go-crdset/internal/input/yamlread"
	"github.com/crdset/go-crdset/internal/outdir"
)

const crdKind = "CustomResourceDefinition"

// IsName reports whether kustomize takes a file of this name for a folder's kustomization.
func IsName(name string) bool { return slices.Contains(fileNames(), name) }

func fileNames() []string {
	return []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
}

// A Kustomization is what matters here of one.
type Kustomization struct {
	// Name is the file's path in its file system.
	Name string
	// Resources are relative to its folder.
	Resources   []string
	PatchesCRDs bool
	// PatchesConversion is set if one of those patches speaks of spec.conversion, or cannot be read.
	// A Component never has it: its patches count for the kustomization that uses it.
	PatchesConversion bool
	// Err is set if it has patches and cannot be parsed. Resources is then every word of the file.
	Err error
}

type file struct {
	Kind                  string   `json:"kind"`
	Resources             []string `json:"resources"`
	Bases                 []string `json:"bases"`
	Components            []string `json:"components"`
	Patches               []patch  `json:"patches"`
	PatchesJSON6902       []patch  `json:"patchesJson6902"`
	PatchesStrategicMerge []string `json:"patchesStrategicMerge"` // a path, or the patch itself
	Transformers          []string `json:"transformers"`          // likewise
	Replacements          []struct {
		Path    string `json:"path"`
		Targets []struct {
			Select     *selector `json:"select"`
			FieldPaths []string  `json:"fieldPaths"`
		} `json:"targets"`
	} `json:"replacements"`
}

type patch struct {
	Path   string    `json:"path"`
	Patch  string    `json:"patch"`
	Target *selector `json:"target"`
}

// A selector's fields are regular expressions.
type selector struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// Read returns the kustomization of a folder, and false if it has none, or a faulty one with no patches.
func Read(fsys fs.FS, dir string) (Kustomization, bool) {
	name, f, err := readFile(fsys, dir)
	if err != nil {
		text := readText(fsys, name)
		return Kustomization{Name: name, Resources: pathWord.FindAllString(string(text), -1), PatchesCRDs: true, Err: err}, patchKey.Match(text)
	}
	patches := f.crdPatches(fsys, dir, map[string]bool{})
	return Kustomization{
		Name: name, Resources: slices.Concat(f.Resources, f.Bases), PatchesCRDs: len(patches) > 0,
		PatchesConversion: f.Kind != "Component" && slices.ContainsFunc(patches, func(text string) bool { return text == "" || conversion.MatchString(text) }),
	}, name != ""
}

var (
	// These two find a key outside a comment.
	conversion = regexp.MustCompile(`(?m)^[^#\n]*\bconversion["']?(?:[:/.,}]|\s*$)`)
	patchKey   = regexp.MustCompile(`(?m)^[^#\n]*\b(?:patches|components|replacements|transformers)`)
	pathWord   = regexp.MustCompile(`[-\w./]+`)
)

func readFile(fsys fs.FS, dir string) (string, file, error) {
	for _, name := range fileNames() {
		text := readText(fsys, path.Join(dir, name))
		var f file
		if text == nil {
			continue
		}
		err := yaml.Unmarshal(text, &f)
		if outdir.HasHeader(text) {
			f.Patches = nil // those that crdset renders only remove repeats
		}
		return path.Join(dir, name), f, err
	}
	return "", file{}, nil
}

// crdPatches returns the text of each patch that may change a CRD, those of components too.
func (f file) crdPatches(fsys fs.FS, dir string, seen map[string]bool) (texts []string) {
	read := func(name string) string { return string(readText(fsys, path.Join(dir, name))) }
	addIfAboutCRDs := func(text string) {
		if strings.Contains(text, crdKind) {
			texts = append(texts, text)
		}
	}
	for _, p := range slices.Concat(f.Patches, f.PatchesJSON6902) {
		if p.Target == nil {
			addIfAboutCRDs(p.Patch + read(p.Path))
		} else if p.Target.maySelectCRDs() {
			texts = append(texts, p.Patch+read(p.Path))
		}
	}
	for _, r := range f.Replacements {
		for _, target := range r.Targets {
			if target.Select.maySelectCRDs() {
				texts = append(texts, strings.Join(target.FieldPaths, "\n")+"\n")
			}
		}
		addIfAboutCRDs(read(r.Path))
	}
	for _, pathOrText := range slices.Concat(f.PatchesStrategicMerge, f.Transformers) {
		addIfAboutCRDs(cmp.Or(read(pathOrText), pathOrText))
	}
	for _, name := range f.Components {
		if inner := path.Join(dir, name); !seen[inner] {
			seen[inner] = true
			_, component, err := readFile(fsys, inner)
			if err != nil {
				texts = append(texts, "") // a patch that cannot be read
			}
			texts = append(texts, component.crdPatches(fsys, inner, seen)...)
		}
	}
	return texts
}

func (s *selector) maySelectCRDs() bool {
	matches := func(pattern, text string) bool {
		matched, _ := regexp.MatchString("^(?:"+pattern+")$", text) // kustomize refuses a bad pattern
		return pattern == "" || matched
	}
	// Every CRD's name has a dot.
	return s != nil && matches(s.Kind, crdKind) && matches(s.Group, apiextensionsv1.GroupName) && (s.Name == "" || strings.Contains(s.Name, "."))
}

// readText returns nil for whatever is not a regular file of text, or is too large for a patch.
func readText(fsys fs.FS, name string) []byte {
	info, err := fs.Stat(fsys, name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > 4*yamlread.LargeSize {
		return nil
	}
	data, err := filetree.Read(fsys, name, name)
	if err != nil {
		return nil
	}
	f, _ := yamlread.NewFile(name, data)
	return f.Text
}

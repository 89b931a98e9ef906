package catalog

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog/internal/kustomization"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// Patches usually add a CRD's conversion webhook. Installing the CRD without it makes the server
// misread the objects of other versions, so no patch is passed over in silence.

func patchError(where, dir string) error {
	return yamlread.NeedsTool(fmt.Errorf("%s: this CRD has no spec.group or spec.names; if it is a kustomize patch, load the output of `%s`",
		where, commandLine("kustomize build", dir)))
}

// checkPatches refuses a kustomization that patches in a conversion webhook, and warns of its other
// patches to CRDs. Dir is the folder to build.
func (f *parsedFile) checkPatches(k kustomization.Kustomization, file, dir string) {
	remedy := "load the output of `" + commandLine("kustomize build", dir) + "`"
	switch {
	case k.Err != nil:
		f.errs = append(f.errs, fmt.Errorf("%s: %w; correct it, since its patches may add a conversion webhook", file, k.Err))
	case k.PatchesConversion:
		f.errs = append(f.errs, yamlread.NeedsTool(fmt.Errorf(
			"%s: it patches in a conversion webhook, without which objects lose fields; %s", file, remedy)))
	case k.PatchesCRDs:
		f.notes = append(f.notes, newFinding(Warning, RuleUnappliedPatch, file, "its patches to the CRDs are not applied; "+remedy))
	}
}

// checkKustomizations judges the kustomizations of a folder. It also judges the patches in files,
// which were parsed from names.
func checkKustomizations(f folder, names []string, files []parsedFile) (verdict parsedFile) {
	found := map[string]kustomization.Kustomization{}
	for _, name := range slices.Concat(f.Files, f.Others) {
		if !kustomization.IsName(path.Base(name)) {
			continue
		}
		if k, ok := kustomization.Read(f.fsys, path.Dir(name)); ok && k.Name == name {
			found[path.Dir(name)] = k
			verdict.checkPatches(k, f.label(name), f.buildDir(path.Dir(name)))
		}
	}
	for i, name := range names {
		file := &files[i]
		for _, where := range file.patches {
			switch k, ok := governing(found, name); {
			case !ok:
				file.errs = append(file.errs, patchError(where, "FOLDER"))
			case k.PatchesConversion: // it is refused already
			case k.PatchesCRDs:
				file.errs = append(file.errs, patchError(where, f.buildDir(path.Dir(k.Name))))
			default:
				file.notes = append(file.notes, newFinding(Info, RuleSkipped, where, "skipped: a patch that "+f.label(k.Name)+" does not use"))
			}
		}
	}
	return verdict
}

// governing returns the nearest kustomization above a file that patches CRDs, or else the
// outermost. Kustomize lets no other use the file as a patch.
func governing(byDir map[string]kustomization.Kustomization, name string) (nearest kustomization.Kustomization, found bool) {
	for dir := name; dir != "." && !nearest.PatchesCRDs; {
		dir = path.Dir(dir)
		if k, ok := byDir[dir]; ok {
			nearest, found = k, true
		}
	}
	return nearest, found
}

// buildDir returns the folder to give `kustomize build` for the CRDs of the kustomization in dir.
func (f folder) buildDir(dir string) string {
	if f.isArchive || f.origin == "" {
		return projectOverlay(f.fsys, dir)
	}
	return diskBuildDir(f.label(dir))
}

func diskBuildDir(dir string) string {
	parent := filepath.Join(dir, "..")
	if absolute, err := filepath.Abs(dir); err == nil && projectOverlay(os.DirFS(parent), filepath.Base(absolute)) == "default" {
		return filepath.Join(parent, "default")
	}
	return dir
}

// projectOverlay returns dir, or the overlay named "default" beside it if that lists dir. In a
// kubebuilder project only config/default gives the webhook's Service its real name and namespace.
func projectOverlay(fsys fs.FS, dir string) string {
	overlay := path.Join(path.Dir(dir), "default")
	k, _ := kustomization.Read(fsys, overlay)
	if slices.ContainsFunc(k.Resources, func(resource string) bool { return path.Join(overlay, resource) == dir }) {
		return overlay
	}
	return dir
}

// checkKustomizationsAbove judges a kustomization one or two folders above a path on disk that
// lists it and patches CRDs, as kubebuilder's config/crd does for config/crd/bases.
func (l *loader) checkKustomizationsAbove(input string) {
	absolute, err := filepath.Abs(input)
	if err != nil {
		return
	}
	dir, below := input, ""
	for range 2 {
		dir, below, absolute = filepath.Join(dir, ".."), path.Join(filepath.Base(absolute), below), filepath.Dir(absolute)
		k, ok := kustomization.Read(os.DirFS(dir), ".")
		listsInput := func(resource string) bool {
			resource = path.Clean(resource) + "/"
			return strings.HasPrefix(resource, below+"/") || strings.HasPrefix(below, resource)
		}
		if ok && slices.ContainsFunc(k.Resources, listsInput) {
			var verdict parsedFile
			verdict.checkPatches(k, filepath.Join(dir, k.Name), diskBuildDir(dir))
			l.files = append(l.files, verdict)
		}
	}
}

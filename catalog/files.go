package catalog

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/catalog/internal/inferedges"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/input/nearest"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// maxSkippedNotes bounds the notes of each severity on one file's other objects.
const maxSkippedNotes = 100

// rawFile is a file that is yet to be parsed.
type rawFile struct {
	name string
	data []byte
	// chart is what `helm template` takes to render the chart that the file is in, if it is in one.
	chart string
}

// parsedFile is what one file gave.
type parsedFile struct {
	// origin is the input, or the chart within one, that the file belongs to.
	origin string
	crds   []parsedCRD
	// dependencies are the documents of the kind Dependencies, which add to catalog.yaml's.
	dependencies []yamlread.Document
	// patches are the places of documents that are only a part of a CRD.
	patches []string
	notes   []Finding
	errs    []error
}

type parsedCRD struct {
	*definition.Definition
	references inferedges.Scanned
	where      string
}

func isConfigName(name string) bool {
	return strings.EqualFold(name, "catalog.yaml") || strings.EqualFold(name, "catalog.yml")
}

func isDependencies(doc yamlread.Document) bool {
	return doc.Kind == dependenciesKind && strings.HasPrefix(doc.APIVersion, definition.Prefix)
}

func dependencyDocuments(files []parsedFile) (docs []yamlread.Document) {
	for _, file := range files {
		docs = append(docs, file.dependencies...)
	}
	return docs
}

func skippedFile(name, why string) parsedFile {
	return parsedFile{notes: []Finding{newFinding(Info, RuleSkipped, name, "skipped: "+why)}}
}

// parse may be called concurrently.
func (l *loader) parse(raw rawFile) (file parsedFile) {
	name, chart := raw.name, raw.chart
	text, err := yamlread.NewFile(name, raw.data)
	if err != nil {
		return parsedFile{errs: []error{err}}
	}
	matters := mayMatter(text.Text, chart != "")
	if !matters && len(text.Text) >= yamlread.LargeSize && !mayBeOwnFormat(text) {
		return skippedFile(name, "it mentions no CRD")
	}
	text.Wanted = func(doc yamlread.Document) bool { return definition.IsCRD(doc) || isDependencies(doc) }
	noted, unlisted := map[Severity]int{}, 0
	for doc, err := range text.Objects() {
		switch {
		case err != nil && !matters && chart != "":
			return skippedFile(name, "a part of the chart that holds no CRD")
		case err != nil && !matters:
			file.notes = append(file.notes, newFinding(Warning, RuleSkipped, "", fmt.Sprintf("skipped, since it mentions no CRD: %v", err)))
		case err != nil:
			file.errs = append(file.errs, err)
		case definition.IsCRD(doc):
			file.add(doc)
			l.countCRD()
		case isDependencies(doc):
			file.dependencies = append(file.dependencies, doc)
		default:
			if note := skipped(doc); noted[note.Severity] < maxSkippedNotes {
				noted[note.Severity]++
				file.notes = append(file.notes, note)
			} else {
				unlisted++
			}
		}
	}
	if unlisted > 0 {
		file.notes = append(file.notes, newFinding(Info, RuleSkipped, name, fmt.Sprintf("skipped: %d more values that are not CRDs", unlisted)))
	}
	if len(file.crds)+len(file.dependencies)+len(file.patches)+len(file.notes)+len(file.errs) == 0 {
		return skippedFile(name, "empty")
	}
	if chart != "" && len(file.errs)+len(file.patches) > 0 && isTemplate(text) {
		return parsedFile{errs: []error{unrendered(text, chart)}}
	}
	return file
}

func (f *parsedFile) add(doc yamlread.Document) {
	if definition.IsPatch(doc) {
		f.patches = append(f.patches, yamlread.Place(doc.File, doc.Line("spec")))
		return
	}
	d, typed, err := definition.Read(doc)
	if err != nil {
		f.errs = append(f.errs, err)
		return
	}
	where := yamlread.Place(doc.File, doc.Line())
	f.crds = append(f.crds, parsedCRD{d, inferedges.Scan(typed), where})
	if definition.IsCA(definition.CABundle(typed)) {
		f.notes = append(f.notes, newFinding(Warning, RuleSkipped, where,
			"the caBundle of "+d.Name+" is left out; have it injected, or give it as an override, as --ca-file does"))
	}
}

// isTemplate reports whether Helm would change a file of a chart as it renders it.
func isTemplate(file yamlread.File) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(file.Name), "/"), "templates") && bytes.Contains(file.Text, []byte("{{"))
}

func unrendered(template yamlread.File, chart string) error {
	before, _, _ := bytes.Cut(template.Text, []byte("{{"))
	return yamlread.NeedsTool(&yamlread.Error{File: template.Name, Line: 1 + bytes.Count(before, []byte("\n")),
		Message: fmt.Sprintf("%s: `%s`", yamlread.TemplateRemedy, commandLine("helm template --include-crds", chart))})
}

// An object's kind is at the start of a line or, in flow style, after a brace or a comma.
var crdKindKey = regexp.MustCompile(`(?m)(?:^(?:- )?|^ *- |[{,]\s*)["']?kind["']?: *["']?CustomResourceDefinition`)

// mayMatter keeps a file that has nothing to do with the catalog from failing it, or from taking
// memory. A chart's roles and values often speak of CRDs, so in a chart that is not enough.
func mayMatter(text []byte, inChart bool) bool {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
	}
	return mentions("openAPIV3Schema") || mentions(formatVersion) && mentions(dependenciesKind, "dependencies") ||
		mentions("CustomResourceDefinition", "apiextensions") && (!inChart || crdKindKey.Match(text))
}

// mayBeOwnFormat reports whether a file may be meant for crdset, so that skipping it deserves a warning.
func mayBeOwnFormat(file yamlread.File) bool {
	return filepath.Base(file.Name) == pack.IndexName || bytes.Contains(file.Text, []byte(formatVersion))
}

func skipped(doc yamlread.Document) Finding {
	where := yamlread.Place(doc.File, doc.Line())
	switch base := filepath.Base(doc.File); {
	case base == pack.IndexName:
		return newFinding(Warning, RuleSkipped, where, "skipped: the index of an unzipped pack, with its groups and edges; use the pack itself")
	case doc.Kind == catalogKind && (doc.APIVersion == "" || doc.APIVersion == formatVersion),
		doc.Kind == "" && strings.HasPrefix(strings.ToLower(base), "catalog."):
		return newFinding(Warning, RuleSkipped, where, "skipped: a catalog's settings count only in catalog.yaml, at its root")
	case strings.HasPrefix(doc.APIVersion, definition.Prefix) && doc.Kind != selectionKind && doc.Kind != selectionObjectKind:
		return newFinding(Warning, RuleSkipped, where, fmt.Sprintf("skipped: its kind is %.60q; %s", doc.Kind, kindRemedy(doc.Kind)))
	case doc.Kind == dependenciesKind && doc.Has("dependencies"):
		return newFinding(Warning, RuleSkipped, where, fmt.Sprintf(
			"skipped: its apiVersion is %.60q; if these are the catalog's dependencies, write %s", doc.APIVersion, formatVersion))
	case doc.Kind == "":
		return newFinding(Info, RuleSkipped, where, "skipped: not a CRD")
	}
	return newFinding(Info, RuleSkipped, where, fmt.Sprintf("skipped: its kind is %.60q, not a CRD", doc.Kind))
}

// kindRemedy is for a document with crdset's apiVersion, and a kind that a catalog does not read.
func kindRemedy(kind string) string {
	spellings := map[string][]string{}
	for _, known := range []string{catalogKind, dependenciesKind, selectionKind, selectionObjectKind} {
		spellings[strings.ToLower(known)] = []string{known}
	}
	if near := nearest.Names(kind, spellings); len(near) > 0 && near[0] != kind {
		return "did you mean " + near[0] + "?"
	}
	return fmt.Sprintf("a catalog reads %s here, and %s in catalog.yaml", dependenciesKind, catalogKind)
}

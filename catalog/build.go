package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/catalog/internal/inferedges"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/terms"
)

// builder turns CRDs and catalog.yaml into an index.
type builder struct {
	matcher
	file string // catalog.yaml, for messages
	out  pack.Index
	// inferred is sorted by From and To. It goes into out once all that is ignored is known.
	inferred []inferedges.Edge
	ignored  map[[2]string]bool // From and To
}

func build(origin string, cfg config, files []parsedFile, o options) (*Catalog, error) {
	crds, notes, err := merge(origin, files)
	if err != nil {
		return nil, err
	}
	cfg.add(o)
	b := builder{file: cfg.file, ignored: map[[2]string]bool{}}
	for _, crd := range crds {
		b.out.CRDs = append(b.out.CRDs, crd.Definition)
	}
	b.index = terms.NewIndex(b.out.CRDs)
	b.identify(cfg.Name, cfg.Version)
	b.out.Tolerant = cfg.Tolerant
	b.declareGroups(cfg.Groups)
	if cfg.Infer == nil || *cfg.Infer {
		b.infer(crds)
	}
	for _, d := range cfg.Dependencies {
		b.declareDependency(d)
	}
	b.declareGenerated(dependencyDocuments(files))
	for _, r := range cfg.Retired {
		b.declareRetired(r)
	}
	b.out.Lossy = b.all(placed(b.file, cfg.AcceptLossyVersions))
	if err := b.err(); err != nil {
		return nil, err
	}
	b.addInferred()
	return assemble(b.out, append(notes, b.warnings...))
}

func (b *builder) failf(where located, format string, args ...any) {
	b.errs = append(b.errs, errors.New(at(place(b.file, where), fmt.Sprintf(format, args...))))
}

// remember keeps a finding for Lint. It names no line, so that a comment does not change a pack.
func (b *builder) remember(f Finding) {
	b.out.LintRows = append(b.out.LintRows, pack.LintRow{Severity: string(f.Severity), Rule: string(f.Code), Where: f.Where, Message: f.Message})
}

func (b *builder) identify(name, semver located) {
	b.out.Name, b.out.Version = strings.TrimSpace(name.Text), strings.TrimSpace(semver.Text)
	if len(validation.IsValidLabelValue(b.out.Name)) > 0 {
		b.failf(name, "the catalog's name %q cannot be a label's value; use at most 63 letters, digits, and inner \"-\", \"_\" or \".\"", name.Text)
	}
	if _, err := version.ParseSemantic(b.out.Version); b.out.Version != "" && err != nil {
		b.failf(semver, "the catalog's version %q is not a semantic version; write three numbers, like 1.10.0", semver.Text)
	}
}

func hasSorted(sorted []string, name string) bool {
	_, ok := slices.BinarySearch(sorted, name)
	return ok
}

// some writes a list that may be long.
func some(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

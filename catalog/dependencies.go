package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// readGenerated reads a document of kind Dependencies. A program writes it, and it stands apart
// so that the program never has to touch catalog.yaml.
func readGenerated(doc yamlread.Document) ([]dependencyConfig, error) {
	var cfg struct {
		header
		Dependencies []dependencyConfig `json:"dependencies"`
	}
	if err := decodeSettings(doc, dependenciesKind, &cfg); err != nil {
		return nil, err
	}
	for i := range cfg.Dependencies {
		d := &cfg.Dependencies[i]
		d.file, d.line, d.generated = doc.File, doc.ItemLine("dependencies", i), true
	}
	return cfg.Dependencies, nil
}

// declareGenerated adds what the input's Dependencies documents say, in an order that does not
// depend on the names of their files.
func (b *builder) declareGenerated(docs []yamlread.Document) {
	first := len(b.out.Dependencies)
	for _, doc := range docs {
		list, err := readGenerated(doc)
		if err != nil {
			b.errs = append(b.errs, err)
		}
		for _, d := range list {
			b.declareDependency(d)
		}
	}
	slices.SortFunc(b.out.Dependencies[first:], func(x, y pack.Dependency) int {
		return cmp.Or(cmp.Compare(x.Controller, y.Controller), slices.Compare(x.From, y.From),
			slices.Compare(x.Requires, y.Requires), slices.Compare(x.Recommends, y.Recommends), slices.Compare(x.Needs, y.Needs))
	})
}

func (b *builder) declareDependency(d dependencyConfig) {
	fail := func(line int, message string) {
		b.errs = append(b.errs, errors.New(at(place(d.file, located{Line: line}), message)))
	}
	from := placed(d.file, d.From)
	if len(from) == 0 {
		fail(d.line, "a dependency has no `from`; name the CRDs that it is about")
		return
	}
	where := "dependency from " + from[0].text
	out := pack.Dependency{
		From: b.matchIn(d, d.From), Requires: b.matchIn(d, d.Requires), Recommends: b.matchIn(d, d.Recommends),
		Controller: strings.TrimSpace(d.Controller.Text),
	}
	if !isOneLine(out.Controller) {
		fail(d.Controller.Line, fmt.Sprintf("%q cannot name a controller; use one line of printable text", out.Controller))
	}
	for _, need := range placed(d.file, d.Needs) {
		kind, err := kindref.Parse(need.text)
		if err != nil {
			b.errs = append(b.errs, errors.New(at(need.where, err.Error())))
		}
		out.Needs = append(out.Needs, kindref.Format(kind))
		if findKind(b.index, kind.GroupKind()) != nil {
			b.remember(newFinding(Warning, RuleDeadEdge, where, need.text+" is in this catalog, and `needs` never installs; use `requires`"))
		}
	}
	for _, t := range placed(d.file, d.Ignore) {
		if !b.ignore(out.From, b.one(t).CRDs) {
			b.remember(newFinding(Warning, RuleDeadEdge, where, "no inferred edge leads to "+t.text+"; remove it from `ignore`"))
		}
	}
	// A controller's entry with no target is no fault: that controller watches no other kind.
	if len(d.Ignore)+len(d.Needs) == 0 && out.Controller == "" && !givesEdge(out) {
		b.remember(newFinding(Warning, RuleDeadEdge, where, "it leads to no other CRD; give it a target, or remove it"))
	}
	b.out.Dependencies = append(b.out.Dependencies, out)
}

// matchIn resolves terms of a dependency. In a generated file a bad term is only a warning,
// since the program that would correct the file may have to load the catalog first.
func (b *builder) matchIn(d dependencyConfig, list []located) []string {
	if !d.generated {
		return b.all(placed(d.file, list))
	}
	var names []string
	for _, t := range placed(d.file, list) {
		found, _ := b.index.Match(t.text, nil)
		if len(found.CRDs) == 0 {
			b.warnings = append(b.warnings, newFinding(Warning, RuleDeadEdge, t.where,
				fmt.Sprintf("%q is not a CRD of the catalog; generate this file again", t.text)))
		}
		names = append(names, found.CRDs...)
	}
	return sortedSet(names)
}

// EdgesKnown reports whether a closure can be trusted to hold what its controllers need. It can if
// the catalog is tolerant, if its author declared an edge, or if inferred edges join most of its
// CRDs. Edges from controllers do not count, since a controller also uses kinds that it does not watch.
func (c *Catalog) EdgesKnown() bool {
	if c.index.Tolerant || len(c.index.CRDs) == 1 {
		return true
	}
	joined := map[string]bool{}
	for _, d := range c.index.Dependencies {
		switch {
		case d.Controller != "" || !givesEdge(d):
		case d.Field == "":
			return true
		default:
			for _, name := range slices.Concat(d.From, d.Requires) {
				joined[name] = true
			}
		}
	}
	for _, r := range c.index.References {
		if r.From != r.To {
			joined[r.From], joined[r.To] = true, true
		}
	}
	return 2*len(joined) > len(c.index.CRDs)
}

// givesEdge reports whether a dependency leads from some CRD to another.
func givesEdge(d pack.Dependency) bool {
	if len(d.From) == 0 {
		return false
	}
	isOther := func(name string) bool { return len(d.From) > 1 || name != d.From[0] }
	return slices.ContainsFunc(d.Requires, isOther) || slices.ContainsFunc(d.Recommends, isOther)
}

func isOneLine(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/manifest"
	"github.com/crdset/go-crdset/internal/source"
	"github.com/crdset/go-crdset/internal/values"
)

// selectionFlags say which CRDs of which catalog. They mean the same in every command.
type selectionFlags struct {
	*catalogFlags
	file                                          singlePath
	include, exclude, valueFiles, sets, manifests []string
	noDefaults, noRecommends                      bool
	// allIfEmpty takes no selection to mean the whole catalog. Only commands that change nothing do.
	allIfEmpty bool
}

func addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	f := &selectionFlags{catalogFlags: addCatalogFlags(cmd)}
	flags := cmd.Flags()
	flags.VarP(&f.file, "file", "f", "selection file, or - for standard input; terms and flags add to it")
	flags.StringArrayVar(&f.include, "include", nil, "select `TERM`, as an argument does")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "leave `TERM` out")
	flags.BoolVar(&f.noDefaults, "no-defaults", false, "leave the default groups out")
	flags.BoolVar(&f.noRecommends, "no-recommends", false, "follow only requirements; inferred edges are recommendations")
	flags.StringArrayVar(&f.valueFiles, "values", nil, "Helm values `FILE`, for the groups' conditions")
	flags.StringArrayVar(&f.sets, "set", nil, "Helm value as `KEY=VALUE`, such as sql.enabled=true")
	flags.StringArrayVar(&f.manifests, "for", nil, "select the kinds that the manifests at `PATH` use, or - for standard input")
	cmd.ValidArgsFunction = f.completeTerms
	for _, name := range []string{"include", "exclude"} {
		_ = cmd.RegisterFlagCompletionFunc(name, f.completeTerms) // the flag exists
	}
	return f
}

// singlePath is a flag that refuses a second value, which would silently replace the first.
type singlePath string

func (p *singlePath) String() string { return string(*p) }

func (p *singlePath) Type() string { return "FILE" }

func (p *singlePath) Set(value string) error {
	if *p != "" || value == "" {
		return errors.New("give one file")
	}
	*p = singlePath(value)
	return nil
}

// resolve loads the catalog and resolves the selection. It prints their warnings.
func (f *selectionFlags) resolve(cmd *cobra.Command, terms []string) (*catalog.Set, error) {
	selection, err := f.selection(cmd, terms)
	if err != nil {
		return nil, badInput(err)
	}
	cat, err := f.load(cmd)
	if err != nil {
		return nil, err
	}
	set, err := cat.Resolve(selection)
	if err != nil {
		return nil, badInput(err)
	}
	printCatalogFindings(cmd.ErrOrStderr(), append(set.Notes(), f.unusedSets(cat)...), 10, "")
	return set, nil
}

func (f *selectionFlags) selection(cmd *cobra.Command, terms []string) (s catalog.Selection, err error) {
	paths := slices.Concat([]string{string(f.file)}, f.valueFiles, f.manifests)
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return s, errors.New("standard input can be read only once; give a file for the others")
	}
	if f.file != "" {
		name, data, err := readInput(cmd, string(f.file))
		if err != nil {
			return s, err
		}
		if s, err = catalog.ReadSelection(name, bytes.NewReader(data)); err != nil {
			return s, err
		}
	}
	s.Include, s.Exclude = slices.Concat(s.Include, terms, f.include), append(s.Exclude, f.exclude...)
	s.NoDefaults, s.NoRecommends = s.NoDefaults || f.noDefaults, s.NoRecommends || f.noRecommends
	if f.allIfEmpty && f.file == "" && len(s.Include)+len(f.valueFiles)+len(f.sets)+len(f.manifests) == 0 {
		s.Include = []string{"*"}
	}
	if s.Values, err = f.values(cmd, s.Values); err != nil {
		return s, err
	}
	for _, path := range f.manifests {
		kinds, err := kindsAt(cmd, path)
		if err != nil {
			return s, err
		}
		// Most likely the command before the pipe has failed.
		if len(kinds) == 0 {
			return s, fmt.Errorf("--for %s holds no Kubernetes object; give manifests that have apiVersion and kind", path)
		}
		s.Kinds = append(s.Kinds, kinds...)
	}
	return s, nil
}

func (f *selectionFlags) values(cmd *cobra.Command, all values.Values) (values.Values, error) {
	for _, path := range f.valueFiles {
		name, data, err := readInput(cmd, path)
		if err != nil {
			return nil, err
		}
		more, err := values.Read(name, data)
		if err != nil {
			return nil, err
		}
		all = values.Merge(all, more)
	}
	settings, err := values.ParseSet(strings.Join(f.sets, ","))
	for _, setting := range settings {
		all = values.Merge(all, setting.Values())
	}
	return all, err
}

// unusedSets catches a mistyped --set. A values file is not checked, since it is a whole chart's.
func (f *selectionFlags) unusedSets(cat *catalog.Catalog) (findings []catalog.Finding) {
	settings, _ := values.ParseSet(strings.Join(f.sets, ",")) // checked with the selection
	for _, setting := range settings {
		if !slices.ContainsFunc(cat.Groups(), func(g catalog.Group) bool {
			paths, _ := values.ConditionPaths(g.Condition) // checked with the catalog
			return slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, setting.Path) })
		}) {
			findings = append(findings, catalog.Finding{Severity: catalog.Warning, Where: "--set " + strings.Join(setting.Path, "."),
				Message: "no group has this condition; `crdset list` shows them"})
		}
	}
	return findings
}

// readInput reads a file, or standard input for "-", and returns a name for messages.
func readInput(cmd *cobra.Command, path string) (name string, data []byte, err error) {
	name, r := "standard input", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, r = path, file
	}
	data, err = manifest.ReadAll(name, r)
	return name, data, err
}

// kindsAt returns the kinds of the objects in a file, a folder or standard input.
func kindsAt(cmd *cobra.Command, path string) (kinds []schema.GroupVersionKind, err error) {
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		listing, err := source.List(os.DirFS(path))
		if err != nil {
			return nil, err
		}
		paths = nil
		for _, name := range listing.Files {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	for _, path := range paths {
		name, data, err := readInput(cmd, path)
		if err != nil {
			return nil, err
		}
		for doc, err := range manifest.Objects(name, data) {
			if err != nil {
				return nil, err
			}
			if doc.Kind != "" && doc.APIVersion != "" {
				kinds = append(kinds, schema.FromAPIVersionAndKind(doc.APIVersion, doc.Kind))
			}
		}
	}
	return kinds, nil
}

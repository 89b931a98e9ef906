package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
)

// selectionFlags say which CRDs of which catalog. They mean the same in every command.
type selectionFlags struct {
	*catalogFlags
	overrides                                       overrideFlags
	file                                            singlePath
	include, exclude, valueFiles, sets, objectFiles []string
	noDefaults, noRecommends                        bool
	recommendsDepth                                 int
	prefer                                          []string
	// inUse is set by --in-use, which asks the cluster.
	inUse   bool
	cluster *clusterFlags
	// allIfEmpty takes no selection to mean the whole catalog. Only commands that change nothing do.
	allIfEmpty bool
	// mayBeEmpty is for a command that has work to do with nothing selected.
	mayBeEmpty bool
	// deletesRest is for a command that deletes what is not selected. It takes no empty values file.
	deletesRest bool
}

func addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	return addSelectionFlagsFor(cmd, addCatalogFlags(cmd))
}

func addSelectionFlagsFor(cmd *cobra.Command, from *catalogFlags) *selectionFlags {
	f := &selectionFlags{catalogFlags: from}
	flags := cmd.Flags()
	flags.VarP(&f.file, "file", "f", "selection file or CRDSelection object, or - for standard input; terms and flags add to it")
	flags.StringArrayVar(&f.include, "include", nil, "select `TERM`, as an argument does")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "leave `TERM` out")
	flags.BoolVar(&f.noDefaults, "no-defaults", false, "leave the default groups out")
	flags.BoolVar(&f.noRecommends, "no-recommends", false, "follow only requirements; inferred edges are recommendations")
	flags.IntVar(&f.recommendsDepth, "recommends-depth", 0, "follow at most `N` recommendations in a row (default: all)")
	flags.Var(nonBlank(&f.prefer), "prefer-group", "take a bare word that has several meanings from this API `GROUP`; repeats, best first")
	flags.StringArrayVar(&f.valueFiles, "values", nil, "Helm values `FILE`, for the groups' conditions")
	flags.StringArrayVar(&f.sets, "set", nil, "Helm value as `KEY=VALUE`, such as sql.enabled=true")
	flags.StringArrayVar(&f.objectFiles, "for", nil, "select the kinds that the objects at `PATH` have or refer to, or - for standard input")
	cmd.ValidArgsFunction = f.completeTerms
	for _, name := range []string{"include", "exclude"} {
		_ = cmd.RegisterFlagCompletionFunc(name, f.completeTerms) // the flag exists
	}
	return f
}

// addInUse adds --in-use to a command that has a cluster.
func (f *selectionFlags) addInUse(cmd *cobra.Command, cluster *clusterFlags) {
	f.cluster = cluster
	cmd.Flags().BoolVar(&f.inUse, "in-use", false, "also select the catalog's kinds that have objects on the cluster")
}

func namesInUse(cmd *cobra.Command, cluster *clusterFlags, cat *catalog.Catalog) ([]string, error) {
	config, err := cluster.config()
	if err != nil {
		return nil, err
	}
	defer showBusy(stderr(cmd), func() string { return "looking for objects" })()
	return crdset.InUse(cmd.Context(), config, cat, cluster.limits()...)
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
	set, err := cat.Resolve(selection) // before any request, which a bad term would waste
	if err != nil {
		return nil, badInput(err)
	}
	if f.inUse {
		selection.CRDs, err = namesInUse(cmd, f.cluster, cat)
		if err != nil {
			return nil, err
		}
		set, err = cat.Resolve(selection)
		if err != nil {
			return nil, badInput(err)
		}
	}
	notes := slices.DeleteFunc(set.Notes(), func(note catalog.Finding) bool {
		return f.meansAll(terms) && note.Code == catalog.RuleDeprecated ||
			f.mayBeEmpty && note.Code == catalog.RuleEmptySelection ||
			f.deletesRest && note.Code == catalog.RuleNoEdges // the plan has it, just before the question
	})
	printCatalogFindings(stderr(cmd), append(notes, f.unusedSets(cat)...), 10, "")
	return set, nil
}

// meansAll reports whether the whole catalog stands in for a selection that was not given.
func (f *selectionFlags) meansAll(terms []string) bool {
	return f.allIfEmpty && !f.selects(terms)
}

// selects reports whether anything was given that brings CRDs in.
func (f *selectionFlags) selects(terms []string) bool {
	return f.file != "" || f.inUse || len(slices.Concat(terms, f.include, f.valueFiles, f.sets, f.objectFiles)) > 0
}

func (f *selectionFlags) selection(cmd *cobra.Command, terms []string) (s catalog.Selection, err error) {
	paths := slices.Concat([]string{string(f.file)}, f.paths, f.valueFiles, f.objectFiles)
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return s, errors.New("standard input can be read only once; give a file for the others")
	}
	// A blank term is likelier an unset variable than a wish for the defaults.
	if slices.ContainsFunc(slices.Concat(terms, f.include, f.sets), func(text string) bool { return strings.Trim(text, " \t\r\n,;") == "" }) {
		return s, errors.New("an argument is empty; name a group or a CRD, or leave it out for just the default groups")
	}
	if f.file != "" {
		name, data, err := readInput(cmd, string(f.file))
		if err != nil {
			return s, err
		}
		s, err = catalog.ReadSelection(name, bytes.NewReader(data))
		if err != nil {
			return s, err
		}
	}
	s.Include, s.Exclude = slices.Concat(s.Include, terms, f.include), append(s.Exclude, f.exclude...)
	s.NoDefaults, s.NoRecommends = s.NoDefaults || f.noDefaults, s.NoRecommends || f.noRecommends
	s.Prefer = slices.Concat(f.prefer, s.Prefer)
	if cmd.Flags().Changed("recommends-depth") {
		if f.recommendsDepth < 0 {
			return s, fmt.Errorf("--recommends-depth is %d; give 0 or more, or leave it out for no limit", f.recommendsDepth)
		}
		s.RecommendsDepth, s.NoRecommends = f.recommendsDepth, s.NoRecommends || f.recommendsDepth == 0
	}
	if f.meansAll(terms) {
		s.Include = []string{"*"}
	}
	if err := f.overrides.applyTo(&s.Overrides); err != nil {
		return s, err
	}
	s.Values, err = f.values(cmd, terms, s.Values)
	if err != nil {
		return s, err
	}
	for _, path := range f.objectFiles {
		if err := addObjects(cmd, &s, path); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (f *selectionFlags) values(cmd *cobra.Command, terms []string, all helmvalues.Values) (helmvalues.Values, error) {
	onlyValues := f.file == "" && !f.inUse && len(slices.Concat(terms, f.include, f.sets, f.objectFiles)) == 0
	for _, path := range f.valueFiles {
		name, data, err := readInput(cmd, path)
		if err != nil {
			return nil, err
		}
		more, warnings, err := helmvalues.ReadFile(name, data)
		if err != nil {
			return nil, err
		}
		for _, warning := range warnings {
			stderr(cmd).message(0, "warning", warning)
		}
		all = helmvalues.Merge(all, more)
		if len(more) == 0 && f.deletesRest || len(all) == 0 && onlyValues && path == f.valueFiles[len(f.valueFiles)-1] {
			return nil, fmt.Errorf("%s states no values; check what wrote it, or leave it out for just the default groups", name)
		}
	}
	settings, err := helmvalues.ParseSet(strings.Join(f.sets, ","))
	for _, setting := range settings {
		all = helmvalues.Merge(all, setting.Values())
	}
	return all, err
}

// unusedSets catches a mistyped --set. A values file is not checked, since it is a whole chart's.
func (f *selectionFlags) unusedSets(cat *catalog.Catalog) (findings []catalog.Finding) {
	settings, _ := helmvalues.ParseSet(strings.Join(f.sets, ",")) // checked with the selection
	for _, setting := range settings {
		if !slices.ContainsFunc(cat.Groups(), func(g catalog.Group) bool {
			paths, _ := helmvalues.ConditionPaths(g.Condition) // checked with the catalog
			return slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, setting.Path) })
		}) {
			findings = append(findings, catalog.Finding{Severity: catalog.Warning, Where: "--set " + strings.Join(setting.Path, "."),
				Message: "no group has this condition; `crdset list` shows them"})
		}
	}
	return findings
}

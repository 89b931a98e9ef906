package cli

import (
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

func newDiff() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "diff OLD NEW [TERM...]",
		SuggestFor: []string{"compare"},
		Short:      "Compare two releases of a catalog; exit with 1 if a change is risky",
		Long: `Diff shows what came, went and changed, riskiest first. It exits with 1 if a change could harm an
object or keep a CRD from being installed, and by default also if it could surprise a client.
OLD and NEW are each what -c takes; one may be - for standard input. A selection narrows the report.`,
		Example: `  crdset diff crds-1.4.0.zip crds --fail-on block
  kustomize build config/default | crdset diff crds-1.4.0.zip - -o markdown`,
		Args: takes(2, math.MaxInt, "two catalogs, OLD and NEW; `crdset plan` compares one with a cluster"),
	}
	output, all := addFormat(cmd, "text", "json", "markdown"), addAll(cmd)
	failOn := &format{"warning", []string{"block", "warning"}}
	cmd.Flags().Var(failOn, "fail-on", "the mildest `LEVEL` of change that fails: block or warning")
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(failOn.choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	selecting := addSelectionFlagsFor(cmd, &catalogFlags{})
	selecting.allIfEmpty, cmd.ValidArgsFunction = true, nil
	cmd.Flags().Var(&selecting.catalogFile, "catalog-file", "NEW's catalog.yaml `FILE`, if it lies elsewhere than the CRDs")
	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		report, err := diffReleases(cmd, args, selecting)
		if err != nil {
			return badInput(err)
		}
		view := newDiffView(report, *all)
		switch output.value {
		case "json":
			err = printJSON(stdout(cmd), report)
		case "markdown":
			view.printMarkdown(stdout(cmd))
		default:
			view.printText(stdout(cmd))
		}
		switch {
		case err != nil:
			return err
		case view.blocking > 0:
			return errors.New("an upgrade to the new catalog could harm objects or be blocked")
		case view.warnings > 0 && failOn.value == "warning":
			return errors.New("the new catalog has warnings; --fail-on block lets them pass")
		}
		return nil
	})
	return cmd
}

func diffReleases(cmd *cobra.Command, args []string, selecting *selectionFlags) (*crdset.Report, error) {
	selecting.paths = args[:2] // so that standard input is read only once
	terms := args[2:]
	selection, err := selecting.selection(cmd, terms)
	if err != nil {
		return nil, err
	}
	from, err := (&catalogFlags{paths: args[:1]}).load(cmd)
	if err != nil {
		return nil, err
	}
	to, err := (&catalogFlags{paths: args[1:2], catalogFile: selecting.catalogFile}).load(cmd)
	if err != nil {
		return nil, err
	}
	done := showBusy(stderr(cmd), func() string { return "comparing" })
	report, err := crdset.Diff(from, to)
	done()
	if err != nil || selecting.meansAll(terms) && len(selection.Exclude) == 0 {
		return report, err
	}
	return report, narrow(report, selection, from, to)
}

// narrow keeps what is about the CRDs that a selection has in either release. A selection that only
// the old release can resolve is a finding, since its user's next install fails.
func narrow(report *crdset.Report, selection catalog.Selection, from, to *catalog.Catalog) error {
	selected := map[string]bool{}
	resolve := func(cat, other *catalog.Catalog) error {
		s := selection
		s.Exclude = slices.DeleteFunc(slices.Clone(s.Exclude), func(term string) bool {
			_, errHere := cat.Match(term)
			_, errThere := other.Match(term)
			return errHere != nil && errThere == nil
		})
		set, err := cat.Resolve(s)
		if err == nil {
			for _, name := range set.Names() {
				selected[name] = true
			}
		}
		return err
	}
	errFrom, errTo := resolve(from, to), resolve(to, from)
	if errFrom != nil && errTo != nil {
		return errTo
	}
	isLeftOut := func(name string) bool {
		_, was := from.CRD(name)
		_, is := to.CRD(name)
		return (was || is) && !selected[name]
	}
	report.CRDs = slices.DeleteFunc(report.CRDs, func(r crdset.Result) bool { return isLeftOut(r.Name) })
	report.Findings = slices.DeleteFunc(report.Findings, func(f crdset.Finding) bool { return isLeftOut(f.Where) })
	if errTo != nil {
		report.Findings = append(report.Findings, crdset.Finding{Severity: crdset.Blocking, Message: "the selection no longer resolves: " + errTo.Error()})
	}
	return nil
}

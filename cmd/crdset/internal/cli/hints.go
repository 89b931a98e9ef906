package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// maxHintNames is how many CRDs a hint spells out as a flag's value.
const maxHintNames = 3

const smallerPack = "`crdset pack --strip-descriptions` writes a smaller catalog"

// reportedError is a run's error with its report, from which hints take the CRDs' names.
type reportedError struct {
	error
	report *crdset.Report
}

func (e reportedError) Unwrap() error { return e.error }

// remedy is the way out of a kind of refusal or warning. The library names no flag, so this does.
type remedy struct {
	code crdset.Code
	// flag settles it in a command that has the flag, and withFlag says so. A %s stands for the CRDs.
	flag, withFlag string
	// otherwise is said by the other commands.
	otherwise string
	// forTheRun replaces otherwise if the finding is about no one CRD.
	forTheRun string
}

func remedies() []remedy {
	return []remedy{
		{code: crdset.CodeNeedsMigration,
			otherwise: "run `crdset migrate` with the same catalog, selection and --adopt, if given, and then this command again"},
		{code: crdset.CodeDataLoss, flag: "allow-data-loss-for",
			withFlag: "to go ahead and lose that data, add `--allow-data-loss-for %s`"},
		{code: crdset.CodeExternal, flag: "adopt-for",
			withFlag:  "to take over what someone else installed, add `--adopt-for %s`",
			otherwise: "to take over what someone else installed, first run `crdset install %[1]s --adopt-for %[1]s` with this catalog",
			forTheRun: "to take over what the cluster has of the catalog, save what `crdset export` prints, and run `crdset install --adopt -f FILE` with it"},
		{code: crdset.CodeHasObjects, flag: "in-use",
			withFlag: "to keep the kinds that have objects, and what they depend on, add `--in-use`"},
		{code: crdset.CodeNewer, flag: "allow-downgrade",
			withFlag: "use the newer catalog, or add `--allow-downgrade`"},
		{code: crdset.CodeNoCA, flag: "ca-file",
			withFlag: "to give the conversion webhook its CA, add `--ca-file FILE`"},
		{code: crdset.CodeTooLarge,
			otherwise: smallerPack + " to install from"},
		{code: crdset.CodeNoCatalogName, flag: "name",
			withFlag: "name the catalog with `--name NAME`, and keep that name from then on"},
	}
}

// printHints names the flag or command that settles each refusal and warning. Either of report
// and err may be nil.
func printHints(log *output, cmd *cobra.Command, report *crdset.Report, err error) {
	for _, r := range remedies() {
		names, found := crdsWithCode(report, r.code)
		if !found && !errors.Is(err, r.code) {
			continue
		}
		text := r.otherwise
		if len(names) == 0 {
			text = cmp.Or(r.forTheRun, text)
		}
		if flag := cmd.Flags().Lookup(r.flag); flag != nil {
			text = r.withFlag
			if flag.Changed && err == nil { // the user has followed this hint
				continue
			}
		}
		if strings.Contains(text, "%") {
			terms := "TERM"
			if len(names) > 0 && len(names) <= maxHintNames {
				terms = strings.Join(names, ",")
			}
			text = fmt.Sprintf(text, terms)
		}
		if text != "" {
			log.message(0, "hint", text)
		}
	}
	if apierrors.IsForbidden(err) && slices.Contains([]string{"plan", "install", "verify"}, cmd.Name()) {
		log.message(0, "hint", "`crdset render rbac`, with the same catalog and selection, prints a role that is enough")
	}
	if errors.Is(err, render.ErrTooLarge) {
		log.message(0, "hint", smallerPack+" to render from")
	}
	if errors.Is(err, yamlread.ErrNeedsTool) {
		log.message(0, "hint", pipeHint(cmd))
	}
}

// printCatalogHints is printHints for a catalog's findings.
func printCatalogHints(cmd *cobra.Command, findings []catalog.Finding) {
	has := func(rule catalog.Code) bool {
		return slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Code == rule })
	}
	if has(catalog.RuleSize) {
		stderr(cmd).message(0, "hint", smallerPack+" to install from")
	}
	if has(catalog.RuleUnappliedPatch) {
		stderr(cmd).message(0, "hint", pipeHint(cmd))
	}
}

func pipeHint(cmd *cobra.Command) string {
	if cmd.Flags().Lookup("catalog") == nil { // diff takes its catalogs as arguments
		return "to load a tool's output, pipe it in and give `-` in place of the path"
	}
	return "to load a tool's output, pipe it in and give `-c -` in place of the path"
}

// crdsWithCode returns the CRDs that are refused or warned of with this code. Found is also set
// if that is so of the run as a whole.
func crdsWithCode(report *crdset.Report, code crdset.Code) (names []string, found bool) {
	if report == nil {
		return nil, false
	}
	hasCode := func(f crdset.Finding) bool { return f.Code == code && f.Severity != crdset.Info }
	for _, crd := range report.CRDs {
		if slices.ContainsFunc(crd.Findings, hasCode) || errors.Is(crd.Err, code) {
			names = append(names, crd.Name)
		}
	}
	return names, len(names) > 0 || slices.ContainsFunc(report.Findings, hasCode)
}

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

// remedy is the way out of a kind of refusal or warning. The library names no flag, so this does.
type remedy struct {
	code crdset.Code
	// flag settles it in a command that has the flag, and withFlag says so. A %s stands for the CRDs.
	flag, withFlag string
	// otherwise is said by the other commands.
	otherwise string
	// forTheRun replaces otherwise if the finding is about no one CRD.
	forTheRun string
	// afterWarning is set if a warning calls for it too, and not only a refusal.
	afterWarning bool
}

func remedies() []remedy {
	return []remedy{
		{code: crdset.CodeNeedsMigration, flag: "adopt",
			withFlag:  "run `crdset migrate` with the same catalog, selection, --versions and --adopt, and try again",
			otherwise: "run `crdset migrate %[1]s --adopt --name any` with the same catalog; it changes no owner"},
		{code: crdset.CodeDataLoss, flag: "allow-data-loss-for",
			withFlag: "to accept that harm, add `--allow-data-loss-for %s`"},
		{code: crdset.CodeExternal, flag: "adopt-for", afterWarning: true,
			withFlag:  "to take over what someone else installed, add `--adopt-for %s`",
			otherwise: "to take it over, first run `crdset install %[1]s --adopt-for %[1]s` with this catalog",
			forTheRun: "to take them over, save what `crdset export` prints, and run `crdset install --adopt -f FILE`"},
		{code: crdset.CodeHasObjects, flag: "in-use",
			withFlag: "to keep the kinds that have objects, and what they depend on, add `--in-use`"},
		{code: crdset.CodeStillNeeded, flag: "include",
			withFlag: "to keep what may be needed, add `--include %s`"},
		{code: catalog.RuleNoEdges,
			otherwise: "`crdset status --in-use` lists the kinds that have objects; name them in place of --in-use"},
		{code: crdset.CodeNewer, flag: "allow-downgrade",
			withFlag: "to go back to the older release, add `--allow-downgrade`"},
		{code: crdset.CodeFenced, flag: "timeout",
			withFlag: "try again in a minute, or wait for the other run with a longer `--timeout`"},
		{code: crdset.CodeNoCA, flag: "ca-file", afterWarning: true,
			withFlag: "to give the conversion webhook its CA, add `--ca-file FILE`"},
		{code: crdset.CodeNoConversion, flag: "webhook-url", afterWarning: true,
			withFlag: "start the conversion webhook or, if it runs elsewhere, give `--webhook-url` and `--ca-file`"},
		{code: crdset.CodeTooLarge,
			otherwise: smallerPack + " to install from"},
		{code: crdset.CodeNoCatalogName, flag: "name",
			withFlag: "name the catalog with `--name NAME`, and keep that name from then on"},
	}
}

// printHints names the flag or command that settles each refusal and warning. Either of report
// and err may be nil.
func printHints(log *output, cmd *cobra.Command, report *crdset.Report, err error) {
	log = log.fitted()
	for _, r := range remedies() {
		names, found := r.crdsIn(report)
		if !found && !errors.Is(err, r.code) {
			continue
		}
		text := r.otherwise
		if cmd.Flags().Lookup(r.flag) != nil {
			text = r.withFlag
		} else if len(names) == 0 {
			text = cmp.Or(r.forTheRun, text)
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
	if report != nil && report.ServerThrottled > 0 {
		log.message(0, "hint", "to spare the server, lower `--concurrency` or `--rate-limit`")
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

// crdsIn returns the CRDs that call for the remedy. Found is also set if the run as a whole does.
func (r remedy) crdsIn(report *crdset.Report) (names []string, found bool) {
	if report == nil {
		return nil, false
	}
	hasCode := func(f crdset.Finding) bool {
		return f.Code == r.code && (f.Severity == crdset.Blocking || f.Severity == crdset.Warning && r.afterWarning)
	}
	for _, crd := range report.CRDs {
		if slices.ContainsFunc(crd.Findings, hasCode) || errors.Is(crd.Err, r.code) {
			names = append(names, crd.Name)
		}
	}
	return names, len(names) > 0 || slices.ContainsFunc(report.Findings, hasCode)
}

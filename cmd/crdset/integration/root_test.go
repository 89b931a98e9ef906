package integration_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// commands returns every command as help lists it, such as "render helm".
func commands(t *testing.T, parent string) (all []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(mustRun(t, parent+" --help"), -1) {
		name := strings.TrimSpace(parent + " " + match[1])
		if all = append(all, name); name == "render" {
			all = append(all, commands(t, name)...)
		}
	}
	return all
}

// flags returns the flags that a command's help lists, long and short.
func flags(t *testing.T, command string) (all []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+) `).FindAllStringSubmatch(mustRun(t, command+" --help"), -1) {
		all = append(all, strings.Fields(match[1]+" "+match[2])...)
	}
	return slices.DeleteFunc(all, func(flag string) bool { return flag == "-h" || flag == "--help" })
}

// A released flag is a promise: add to this table, and never take from it.
func TestCommandsKeepTheirFlags(t *testing.T) {
	const (
		input     = "-c --catalog --catalog-file --name --catalog-version "
		selection = input + "-f --file --include --exclude --no-defaults --no-recommends --recommends-depth --prefer-group --values --set --for "
		webhook   = "--ca-file --webhook-url --clear-override --versions --keep-version "
		connect   = "--kubeconfig --context --timeout "
		output    = "-o --output "
		work      = connect + output + "--all -v --verbose --concurrency --rate-limit "
		adopt     = "--adopt --adopt-for --adopt-from "
		dataLoss  = "--allow-data-loss --allow-data-loss-for "
		install   = selection + webhook + work + "--in-use " + adopt + "--allow-downgrade " + dataLoss
		removal   = "--dry-run --allow-downgrade -y --yes"
		rendering = selection + webhook + "--out --argocd --flux"
	)
	want := map[string]string{
		"": "--version", "help": "", "version": "", "completion": "", "render": "",
		"list":             input + output,
		"resolve":          selection + output + "--all --versions --keep-version",
		"why":              selection,
		"dependents":       input + output + "--all",
		"graph":            selection + output,
		"lint":             selection + connect + output + "--cluster --all",
		"diff":             output + "--all --fail-on " + strings.TrimPrefix(selection, input) + "--catalog-file",
		"pack":             input + "--out --check --strip-descriptions --previous",
		"render yaml":      rendering,
		"render helm":      rendering,
		"render kustomize": rendering,
		"render rbac":      selection + "--out --operator --verify-only --selections --prune --markers",
		"plan":             install + "--server-dry-run",
		"install":          install + "--dry-run",
		"check":            input + work + "--allow-downgrade " + dataLoss,
		"verify":           install,
		"wait":             connect,
		"export":           input + connect + "--in-use",
		"status":           input + connect + output + "--all --in-use",
		"migrate":          selection + "--versions --keep-version " + work + "--in-use --dry-run " + adopt + dataLoss,
		"remove":           input + work + removal,
		"prune":            selection + work + "--in-use " + removal,
	}
	got := map[string]string{}
	for _, command := range append(commands(t, ""), "") {
		got[command] = strings.Join(flags(t, command), " ")
	}
	if diff := cmp.Diff(want, got, cmpopts.AcyclicTransformer("Fields", strings.Fields)); diff != "" {
		t.Errorf("flags (-want +got):\n%s", diff)
	}
}

func TestHelpHasExamplesThatParse(t *testing.T) {
	for _, command := range slices.DeleteFunc(commands(t, ""), func(name string) bool { return name == "help" }) {
		help := run(t, "help "+command, "")
		check(t, "help "+command, ok("⋮Examples:\n⋮  …crdset "+command+"…\n⋮"), help)
		_, examples, _ := strings.Cut(help.Stdout, "Examples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		for _, match := range regexp.MustCompile(`crdset ([^|>)\n]+)`).FindAllStringSubmatch(examples, -1) {
			// With --help, the flags are parsed and nothing is run.
			check(t, match[0], ok("⋮"), run(t, match[1]+" --help", ""))
		}
	}
}

func TestCommandLine(t *testing.T) {
	runSteps(t, []step{
		{name: "no arguments show the help", want: ok(mustRun(t, "--help"))},
		{name: "version", args: "--version", want: ok("crdset version …\n")},
		{name: "version as a command", args: "version", want: ok(mustRun(t, "--version"))},
		{name: "mistyped command", args: "instal -c catalog", want: refusedUsage("", `unknown command "instal" for "crdset"; did you mean install?`)},
		{name: "another tool's word", args: "uninstall", want: refusedUsage("", `unknown command "uninstall" for "crdset"; did you mean …remove…?`)},
		{name: "help for no command", args: "help nothing", want: refusedUsage("help", `unknown command "nothing" for "crdset"`)},
		{name: "unknown flag", args: "install --force", want: refusedUsage("install", "unknown flag: --force")},
		{name: "unknown format", args: "plan -o yaml", want: refusedUsage("plan", `invalid argument "yaml" for "-o, --output" flag: use one of text, json`)},
		{name: "term for a whole catalog", args: "export sql", want: refusedUsage("export", "export takes no arguments: it covers the whole catalog, which -c names")},
		{name: "selection as why's argument", args: "why Key sql", want: refusedUsage("why", "why takes one CRD; give the selection with --include or -f")},
		{name: "nothing to remove", args: "remove", want: refusedUsage("remove", "remove takes the CRDs to delete, such as sql or '*'")},
		{name: "nothing to wait for", args: "wait", want: refusedUsage("wait", "wait takes the kinds to wait for, such as cert-manager.io/v1/Certificate")},
	})
}

func TestCompletion(t *testing.T) {
	scratch(t, nil)
	// The last line, :4, tells the shell to offer no files.
	offers := func(words string) outcome { return outcome{0, strings.ReplaceAll(words, " ", "\n") + ":4\n", "⋮"} }
	runSteps(t, []step{
		{name: "has a script for bash", args: "completion bash", want: ok("# bash completion V2 for crdset…\n⋮")},
		{name: "has a script for zsh", args: "completion zsh", want: ok("#compdef crdset\n⋮")},
		{name: "gives an unknown shell nothing to run", args: "completion csh", want: refusedUsage("completion", "completion needs a shell as its argument: bash, zsh, fish or powershell")},
		{name: "offers groups", args: "__complete install -c catalog sq", want: offers("sql sql.example.com ")},
		{name: "offers kinds", args: "__complete remove -c catalog Key", want: offers("Key KeyRing ")},
		{name: "offers terms for a flag", args: "__complete prune -c catalog --exclude top", want: offers("topics.messaging.example.com ")},
		{name: "works after a selection file", args: "__complete plan -c catalog -f selection.yaml Top", want: offers("Topic ")},
		{name: "offers nothing without a catalog", args: "__complete install sq", want: offers("")},
		{name: "offers formats", args: "__complete graph -o ''", want: offers("dot mermaid tsv ")},
	})
}

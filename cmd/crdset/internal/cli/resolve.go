package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
)

func newResolve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve [TERM...]",
		Short: "Show the CRDs that a selection needs, and why",
		Example: `  crdset resolve -c crds sql
  crdset resolve -c crds -f selection.yaml -o name`,
	}
	flags, format, all := addSelectionFlags(cmd), addFormat(cmd, "text", "name", "json"), addAll(cmd)
	flags.overrides.addVersions(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		switch out := stdout(cmd); format.value {
		case "json":
			return printClosureJSON(out, set)
		case "name":
			for _, name := range set.Names() {
				printf(out, "%s\n", name)
			}
		default:
			t := newTable("CRD", "WHY")
			for _, name := range set.Names() {
				t.add(name, set.Reason(name))
			}
			t.printCRDs(out, *all)
			printf(out, "%d of %s%s\n", len(set.Names()), count(len(set.Catalog().Names()), "CRD"), versionsSaved(set))
		}
		return nil
	})
	return cmd
}

// versionsSaved ends a summary line, if the selection asks for only the newest versions.
func versionsSaved(set *catalog.Set) string {
	if set.Selection().Overrides.Versions != catalog.NewestVersions {
		return ""
	}
	kept, all := 0, 0
	for _, name := range set.Names() {
		crd, _ := set.Catalog().CRD(name)
		kept, all = kept+len(set.Versions(name)), all+len(crd.Versions)
	}
	return fmt.Sprintf(", with %d of their %s (%d saved)", kept, count(all, "version"), all-kept)
}

func printClosureJSON(w io.Writer, set *catalog.Set) error {
	type edge struct {
		From       string `json:"from"`
		To         string `json:"to"`
		Strength   string `json:"strength"`
		Path       string `json:"path,omitempty"`
		Controller string `json:"controller,omitempty"`
	}
	type member struct {
		Name     string   `json:"name"`
		Required bool     `json:"required"`
		Reason   string   `json:"reason"`
		Digest   string   `json:"digest"`
		Versions []string `json:"versions"`
		Chain    []edge   `json:"chain"`
	}
	members := jsonList[member]{w: w, key: "crds"} // the chains of a long path can outgrow memory
	for _, name := range set.Names() {
		manifest, err := set.Manifest(name)
		if err != nil {
			return err
		}
		m := member{name, set.Required(name), set.Reason(name), manifest.Digest(), set.Versions(name), []edge{}}
		for _, e := range set.Why(name) {
			link := edge{From: e.From, To: e.To, Strength: e.Strength.String(), Path: e.Note}
			if controller, ok := strings.CutPrefix(e.Note, "controller "); ok {
				link.Path, link.Controller = "", controller
			}
			m.Chain = append(m.Chain, link)
		}
		if err := members.add(m); err != nil {
			return err
		}
	}
	members.end()
	return nil
}

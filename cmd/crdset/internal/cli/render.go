package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/outdir"
)

func newRender() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render yaml|helm|kustomize|rbac",
		Short: "Write the selection for kubectl, Helm or kustomize, or the role that installs it",
		Example: `  crdset render yaml -c crds sql | kubectl apply --server-side -f -
  crdset render helm -c crds --out chart
  crdset render kustomize -c crds sql --out crds --argocd
  crdset render rbac -c crds sql`,
		// Cobra would answer a missing or mistyped format with help and success, which a pipe would apply.
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("render needs a format as its first argument: yaml, helm, kustomize or rbac")
		},
	}
	withCRDs := []*cobra.Command{
		newRenderYAML(),
		newRenderFolder("helm", "Write a chart that upgrades the CRDs and never deletes them", render.Helm),
		newRenderFolder("kustomize", "Write a base with the CRDs, their references and their merge keys", render.Kustomize),
	}
	for _, format := range withCRDs {
		format.Flags().Bool("argocd", false, "annotate the CRDs for Argo CD: server-side apply, an early wave, no drift")
		format.Flags().Bool("flux", false, "annotate the CRDs for Flux: no variable substitution, no drift")
	}
	cmd.AddCommand(withCRDs...)
	cmd.AddCommand(newRenderRBAC())
	return cmd
}

func renderOptions(cmd *cobra.Command) (opts []render.Option) {
	if argoCD, _ := cmd.Flags().GetBool("argocd"); argoCD {
		opts = append(opts, render.WithArgoCD())
	}
	if flux, _ := cmd.Flags().GetBool("flux"); flux {
		opts = append(opts, render.WithFlux())
	}
	return opts
}

// outFile is the --out of a command that renders one file.
type outFile struct{ path string }

func addOutFile(cmd *cobra.Command) *outFile {
	f := &outFile{}
	cmd.Flags().StringVar(&f.path, "out", "-", "write to `FILE`, or - for standard output")
	return f
}

func (f *outFile) write(cmd *cobra.Command, data []byte, crds int) error {
	switch f.path {
	case "":
		return badInput(errors.New("--out is empty; name a file, or - for standard output"))
	case "-":
		_, err := stdout(cmd).Write(data)
		return err
	}
	if err := outdir.WriteFile(f.path, data, "a file that crdset rendered", outdir.HasHeader); err != nil {
		return err
	}
	printf(stdout(cmd), "wrote %s, for %s\n", f.path, count(crds, "CRD"))
	return nil
}

func newRenderYAML() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "yaml [TERM...]",
		Short:   "Print the CRDs as one stream, for kubectl apply --server-side",
		Example: "  crdset render yaml -c crds sql | kubectl apply --server-side -f -",
	}
	flags := addSelectionFlags(cmd)
	flags.overrides.add(cmd)
	out := addOutFile(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		opts := renderOptions(cmd)
		// Any other file is refused when it is to be replaced.
		if info, err := os.Stat(out.path); err == nil && out.path != "-" && info.Mode().IsRegular() {
			if previous, _ := os.ReadFile(out.path); outdir.HasHeader(previous) {
				opts = append(opts, render.WithPrevious(previous))
			}
		}
		data, err := render.YAML(set, opts...)
		if err != nil {
			return err
		}
		return out.write(cmd, data, len(set.Names()))
	})
	return cmd
}

func newRenderFolder(format, short string, write func(*catalog.Set, string, ...render.Option) error) *cobra.Command {
	cmd := &cobra.Command{Use: format + " [TERM...] --out FOLDER", Short: short, Example: "  crdset render " + format + " -c crds sql --out crds"}
	flags := addSelectionFlags(cmd)
	flags.overrides.add(cmd)
	out := cmd.Flags().String("out", "", "the `FOLDER` to write; files that crdset did not write there are left alone")
	cmd.RunE = runs(func(cmd *cobra.Command, terms []string) error {
		if *out == "" || *out == "-" {
			return badInput(errors.New("render " + format + " writes a folder; name it with --out"))
		}
		set, err := flags.resolve(cmd, terms)
		if err != nil {
			return err
		}
		if err := write(set, *out, renderOptions(cmd)...); err != nil {
			return err
		}
		printf(stdout(cmd), "wrote %s, with %s selected\n", *out, count(len(set.Names()), "CRD"))
		return nil
	})
	return cmd
}

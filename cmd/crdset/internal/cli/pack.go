package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/outdir"
)

func newPack() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pack --out FILE",
		Short: "Write the catalog as one zip for an operator to embed",
		Example: `  crdset pack -c crds --out crds.zip
  crdset pack -c crds --out crds.zip --check
  crdset pack -c crds --catalog-version 1.5.0 --previous crds-1.4.0.zip --out crds.zip`,
		Args: wholeCatalog(),
	}
	flags := addCatalogFlags(cmd)
	out := cmd.Flags().String("out", "", "the pack's `FILE`")
	check := cmd.Flags().Bool("check", false, "write nothing, and exit with 1 unless the file is current")
	strip := cmd.Flags().Bool("strip-descriptions", false, "leave the schemas' descriptions out")
	var previous singlePath
	cmd.Flags().Var(&previous, "previous", "the last release's `PACK`, so that an upgrade writes only the CRDs that changed")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		if *out == "" || *out == "-" {
			return badInput(errors.New("pack writes a file; name it with --out"))
		}
		cat, err := flags.load(cmd)
		if err != nil {
			return err
		}
		var opts []catalog.PackOption
		if *strip {
			opts = append(opts, catalog.WithoutDescriptions())
		}
		if previous != "" {
			last, err := openPrevious(string(previous))
			if err != nil {
				return badInput(fmt.Errorf("--previous: %w", err))
			}
			opts = append(opts, catalog.WithPrevious(last))
		}
		data, err := cat.Pack(opts...)
		if errors.Is(err, catalog.RuleLossyVersions) {
			return err // it fails as lint does
		}
		if err != nil {
			return badInput(err)
		}
		verb := "wrote"
		if *check {
			verb, err = "current:", checkPack(*out, data)
		} else {
			err = outdir.WriteFile(*out, data, "a pack", pack.Recognise)
		}
		if err == nil {
			printf(stdout(cmd), "%s %s, %s in %d KiB\n", verb, *out, count(len(cat.Names()), "CRD"), (len(data)+1023)>>10)
		}
		return err
	})
	return cmd
}

// openPrevious takes only a pack, since a folder has no history and may not be what was released.
func openPrevious(path string) (*catalog.Catalog, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give the pack of the last release, or leave the flag out for the first", err)
	}
	if !pack.Recognise(data) {
		return nil, fmt.Errorf("%s is not a pack; give the file that `crdset pack` wrote for the last release", path)
	}
	return catalog.Open(data)
}

func checkPack(path string, want []byte) error {
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) && pack.Recognise(got) {
		// Another Go version may have compressed the same content differently.
		var cat *catalog.Catalog
		cat, err = catalog.Open(got)
		if err == nil {
			got, err = cat.Pack()
		}
	}
	if err != nil {
		return fmt.Errorf("%s is not current: %w; run this command without --check", path, err)
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%s is not current; run this command without --check", path)
	}
	return nil
}

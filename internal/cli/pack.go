package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/pack"
)

func newPack() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pack --out FILE",
		Short: "Write the catalog as one zip for an operator to embed",
		Example: `  crdset pack -c config/crd --out crds.zip
  crdset pack -c config/crd --out crds.zip --check`,
		Args: cobra.NoArgs,
	}
	flags := addCatalogFlags(cmd)
	out := cmd.Flags().String("out", "", "the pack's `FILE`")
	check := cmd.Flags().Bool("check", false, "write nothing, and exit with 1 unless the file is current")
	strip := cmd.Flags().Bool("strip-descriptions", false, "leave the schemas' descriptions out")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		cat, err := flags.load(cmd)
		if err != nil {
			return err
		}
		var opts []catalog.PackOption
		if *strip {
			opts = append(opts, catalog.WithoutDescriptions())
		}
		data, err := cat.Pack(opts...)
		if err != nil {
			return badInput(err)
		}
		verb := "wrote"
		if *check {
			verb, err = "current:", checkPack(*out, data)
		} else {
			err = writePack(*out, data)
		}
		if err == nil {
			printf(cmd.OutOrStdout(), "%s %s, %s in %d KiB\n", verb, *out, count(len(cat.Names()), "CRD"), (len(data)+1023)>>10)
		}
		return err
	})
	return cmd
}

func checkPack(path string, want []byte) error {
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) && pack.Recognise(got) {
		// Another Go version may have compressed the same content differently.
		var cat *catalog.Catalog
		if cat, err = catalog.Open(got); err == nil {
			got, err = cat.Pack()
		}
	}
	if err != nil {
		return fmt.Errorf("%s is not current: %w", path, err)
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%s is not current; run this command without --check", path)
	}
	return nil
}

// writePack replaces the file in one step, and only if it is a pack.
func writePack(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return badInput(fmt.Errorf("%s is not a file; give --out a file's name", path))
	}
	if old, err := os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(old) > 0 && !pack.Recognise(old) {
		return badInput(fmt.Errorf("%s exists and is not a pack; give --out another name, or delete it", path))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".crdset-pack-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Close(), os.Chmod(temp.Name(), 0o644)); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

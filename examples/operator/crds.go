package main

import (
	"embed"
	"fmt"

	"github.com/crdset/go-crdset/catalog"
)

// With hundreds of CRDs, embed the output of `crdset pack` and call catalog.Open instead.
//
//go:embed crds
var crdFiles embed.FS

// selectCRDs returns the CRDs that the pattern names, and all that they depend on.
func selectCRDs(pattern string) (*catalog.Set, error) {
	cat, err := catalog.Load(crdFiles)
	if err != nil {
		return nil, err
	}
	var selection catalog.Selection
	if pattern != "" {
		selection.Include = []string{pattern}
	}
	set, err := cat.Resolve(selection)
	if err != nil {
		return nil, fmt.Errorf("%w: --crd-pattern: %w", errUsage, err)
	}
	return set, nil
}

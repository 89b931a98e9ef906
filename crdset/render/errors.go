package render

import (
	"errors"

	"github.com/crdset/go-crdset/internal/outdir"
)

var (
	// ErrTooLarge means that Helm could not load the chart, or store its release.
	ErrTooLarge = errors.New("the chart is too large for Helm")
	// ErrForeignFile means that writing a folder would replace or remove someone else's work.
	ErrForeignFile = outdir.ErrForeign

	errNoSet = errors.New("the set is nil; get one from Catalog.Resolve")
)

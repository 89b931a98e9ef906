package crdset

import "github.com/crdset/go-crdset/catalog"

// Code names a reason for a refusal or a warning that the caller can act on. It is the Code of a
// [Finding], and a run's error wraps the code of each refusal in it:
//
//	if errors.Is(err, crdset.CodeNeedsMigration) { … }
//
// More may be added.
type Code = catalog.Code

// The codes, each with its way out.
const (
	// CodeDataLoss means that objects would lose data, or cannot be read to tell.
	// [WithAllowDataLossFor] goes ahead.
	CodeDataLoss Code = "data-loss"
	// CodeNeedsMigration means that objects still depend on an old version. [Migrate] moves them off it.
	CodeNeedsMigration Code = "needs-migration"
	// CodeExternal means that someone else installed the CRD. [WithAdopt] takes it over.
	CodeExternal Code = "external"
	// CodeNewer means that a later release installed the CRD. [WithAllowDowngrade] goes ahead.
	CodeNewer Code = "newer"
	// CodeNoCA means that nothing supplies the CA of a conversion webhook. The selection's
	// overrides can.
	CodeNoCA Code = "no-ca"
	// CodeTooLarge means that the server cannot store the CRD. A pack without descriptions is smaller.
	CodeTooLarge Code = "too-large"
	// CodeNoCatalogName means that the catalog has no name to mark its CRDs with. catalog.WithName gives one.
	CodeNoCatalogName Code = "no-catalog-name"
)

// codedError adds a code to an error, and nothing to its message.
type codedError struct {
	error
	code Code
}

func withCode(code Code, err error) error { return &codedError{err, code} }

func (e *codedError) Unwrap() []error { return []error{e.error, e.code} }

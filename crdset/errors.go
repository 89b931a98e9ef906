package crdset

import (
	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
)

// Errors to test for with [errors.Is]. An API server's own error is wrapped too, where there is one.
var (
	// ErrBlocked means that a change was refused to keep data safe, or because it could not work.
	// It does not mean that nothing was written: the report says what was done.
	ErrBlocked = report.ErrBlocked
	// ErrNotReady means that a CRD does not store objects as the catalog defines them, or did not go away in time.
	ErrNotReady = report.ErrNotReady
	// ErrDrift means that the cluster is not as [Install] would leave it.
	ErrDrift = report.ErrDrift
	// ErrDeclined means that the function given to [WithConfirm] said no.
	ErrDeclined = report.ErrDeclined
	// ErrUsage means that the call was wrong, and no request was made.
	ErrUsage = report.ErrUsage
)

// CRDError is the failure of one CRD, with its Name and its Err. [errors.As] finds the first, and
// the report has them all.
type CRDError = report.CRDError

// Code is the kind of a [Finding]. A run's error wraps the code of each refusal in it:
//
//	if errors.Is(err, crdset.CodeNeedsMigration) { … }
//
// More may be added.
type Code = catalog.Code

// The codes that a caller can act on, each with its way out.
const (
	// CodeDataLoss means that objects would be harmed, or cannot be read to tell. [WithAllowDataLossFor] goes ahead.
	CodeDataLoss = report.CodeDataLoss
	// CodeNeedsMigration means that objects still depend on an old version. [Migrate] moves them off it.
	CodeNeedsMigration = report.CodeNeedsMigration
	// CodeExternal means that someone else installed the CRD. [WithAdopt] takes it over.
	CodeExternal = report.CodeExternal
	// CodeNewer means that a later release installed the CRD. [WithAllowDowngrade] goes ahead.
	CodeNewer = report.CodeNewer
	// CodeOtherInstallation means that another installation wrote the CRD with other overrides. See [WithInstallation].
	CodeOtherInstallation = report.CodeOtherInstallation
	// CodeLacks means that the live CRD does not keep a version, a field or a subresource of the catalog's.
	CodeLacks = report.CodeLacks
	// CodeFenced means that another run is removing or upgrading the CRD. Try again.
	CodeFenced = report.CodeFenced
	// CodeNoCA means that nothing supplies the CA of a conversion webhook. The selection's overrides can.
	CodeNoCA = report.CodeNoCA
	// CodeNoConversion means that the CRD's objects do not convert until its webhook answers.
	CodeNoConversion = report.CodeNoConversion
	// CodeTooLarge means that the server cannot store the CRD. A pack without descriptions is smaller.
	CodeTooLarge = report.CodeTooLarge
	// CodeNoCatalogName means that the catalog has no name to mark its CRDs with. catalog.WithName gives one.
	CodeNoCatalogName = report.CodeNoCatalogName
	// CodeHasObjects means that a CRD to be deleted has objects. Delete them first.
	CodeHasObjects = report.CodeHasObjects
	// CodeStillNeeded means that something may rely on a CRD to be deleted. The message says what.
	CodeStillNeeded = report.CodeStillNeeded
)

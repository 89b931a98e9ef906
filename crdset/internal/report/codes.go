package report

import "github.com/crdset/go-crdset/catalog"

// The codes of findings on a cluster. Package crdset documents them.
const (
	CodeDataLoss          catalog.Code = "data-loss"
	CodeNeedsMigration    catalog.Code = "needs-migration"
	CodeExternal          catalog.Code = "external"
	CodeNewer             catalog.Code = "newer"
	CodeOtherInstallation catalog.Code = "other-installation"
	CodeLacks             catalog.Code = "lacks"
	CodeNotStored         catalog.Code = "not-stored"
	CodeFenced            catalog.Code = "fenced"
	CodeNoCA              catalog.Code = "no-ca"
	CodeNoConversion      catalog.Code = "no-conversion"
	CodeTooLarge          catalog.Code = "too-large"
	CodeNoCatalogName     catalog.Code = "no-catalog-name"
	CodeHasObjects        catalog.Code = "has-objects"
	CodeStillNeeded       catalog.Code = "still-needed"
)

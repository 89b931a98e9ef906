// Package render writes a [catalog.Set] as files for kubectl, Helm, kustomize, Argo CD and Flux,
// and as the role that installing it takes. It is for teams that will not let an operator write CRDs.
//
// It never sees a cluster, so it gives none of the installer's guarantees: the tool that applies
// the files will downgrade a CRD, or drop a field that objects still use, without a word. Plan
// with package crdset first.
//
// The same set gives the same bytes. CRDs have the selection's overrides, the catalog's version, and
// the marks that keep Argo CD and Flux from deleting them. They have no owner, so the installer
// leaves them alone. A CRD with text that the tools would alter, such as the control character
// U+0085, is refused.
//
// # Folders
//
// [Helm] and [Kustomize] list what they write in a file named .crdset-files. A later call
// replaces or removes those files and no others, and follows no link inside the folder. If a
// file that it would change is not on the list, or was edited, it changes nothing and returns
// [ErrForeignFile]. Two calls must not write to one folder at once.
package render

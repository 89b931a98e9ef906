// Package fieldowners moves an object's managedFields from one API version to another, and keeps
// who owns what. It makes no request.
package fieldowners

import (
	"bytes"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// A Move says which entries go where.
type Move struct {
	// To is the apiVersion that entries move to.
	To string
	// Stay are the other apiVersions whose entries are left alone.
	Stay []string
}

// Moves reports whether an entry would move.
func (m Move) Moves(e metav1.ManagedFieldsEntry) bool {
	return e.APIVersion != m.To && !slices.Contains(m.Stay, e.APIVersion)
}

// Apply returns the entries after the move. Each keeps its paths. Nothing tells which field a webhook
// made from which, so a renamed one has no owner until a client applies it.
func (m Move) Apply(entries []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	var moved []metav1.ManagedFieldsEntry
	for _, e := range entries {
		if m.Moves(e) {
			e.APIVersion = m.To
		}
		// A manager has an entry for each version that it updated through. Of two that come to
		// look alike, the server would keep only one.
		i := slices.IndexFunc(moved, func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == e.Manager && other.Operation == e.Operation && other.Subresource == e.Subresource && other.APIVersion == e.APIVersion
		})
		if i < 0 {
			moved = append(moved, e)
		} else if err := merge(&moved[i], e); err != nil {
			return nil, err
		}
	}
	return moved, nil
}

func merge(into *metav1.ManagedFieldsEntry, other metav1.ManagedFieldsEntry) error {
	a, err := pathsOf(*into)
	if err != nil {
		return err
	}
	b, err := pathsOf(other)
	if err != nil {
		return err
	}
	if into.Time == nil || into.Time.Before(other.Time) {
		into.Time = other.Time
	}
	return setPaths(into, a.Union(b))
}

func pathsOf(e metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := fieldpath.NewSet()
	if e.FieldsV1 == nil {
		return set, nil
	}
	raw, err := e.FieldsV1.MarshalJSON()
	if err == nil {
		err = set.FromJSON(bytes.NewReader(raw))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the managedFields of %s: %w", e.Manager, err)
	}
	return set, nil
}

func setPaths(e *metav1.ManagedFieldsEntry, set *fieldpath.Set) error {
	raw, err := set.ToJSON()
	if err != nil {
		return err
	}
	e.FieldsV1 = &metav1.FieldsV1{}
	return e.FieldsV1.UnmarshalJSON(raw)
}

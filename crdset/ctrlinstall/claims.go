package ctrlinstall

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/notice"
)

// claims is what all the selections ask for at one moment. It is immutable.
type claims struct {
	own *ownSelection
	// ownSet is the operator's own selection, with the default pattern if that holds.
	ownSet  *catalog.Set
	objects []selectionObject
	// readErr says why the CRDSelections are not known.
	readErr error
	// names is the union, sorted. A selection that is invalid adds what it had before.
	names []string

	// validSince is zero unless every selection is known and valid, so that what is not claimed is not wanted.
	validSince time.Time
	// releasedAt is when each CRD last lost its claim.
	releasedAt map[string]time.Time
}

func newClaims(own *ownSelection, objects []selectionObject, readErr error) *claims {
	c := &claims{own: own, ownSet: own.set, objects: objects, readErr: readErr}
	if len(objects) == 0 && readErr == nil {
		c.ownSet = own.byDefault
	}
	c.names = c.ownSet.Names()
	for _, object := range objects {
		c.names = append(c.names, object.crds...)
	}
	slices.Sort(c.names)
	c.names = slices.Compact(c.names)
	return c
}

func (c *claims) valid() bool {
	return c.own.err == nil && c.readErr == nil && !slices.ContainsFunc(c.objects, func(o selectionObject) bool { return o.err != nil })
}

func (c *claims) has(name string) bool {
	_, found := slices.BinarySearch(c.names, name)
	return found
}

// after fills in the times, from the claims that these replace.
func (c *claims) after(last *claims, now time.Time) *claims {
	if c.valid() {
		if c.validSince = last.validSince; c.validSince.IsZero() {
			c.validSince = now
		}
	}
	c.releasedAt = map[string]time.Time{}
	maps.Copy(c.releasedAt, last.releasedAt)
	for _, name := range last.names {
		if !c.has(name) {
			c.releasedAt[name] = now
		}
	}
	return c
}

// readClaims is the task that resolves the selections. It makes no request, except for Events.
func (r *reconciler) readClaims(ctx context.Context) (time.Duration, error) {
	var (
		objects []selectionObject
		readErr error
	)
	if r.objects != nil {
		objects, readErr = r.objects.cached()
	}
	last := r.claims.Load()
	next := newClaims(r.own.Load(), objects, readErr).after(last, r.clock.Now())
	r.claims.Store(next)
	r.pruning.stopIf(func(doomed string) bool { return next.has(doomed) || !next.valid() })
	if !slices.Equal(next.names, last.names) || next.own != last.own || (next.readErr == nil) != (last.readErr == nil) {
		r.enqueue(taskCreate, taskUpgrade)
	}
	r.enqueue(taskStatus, taskPrune)
	r.notices.Report(ctx, "Select", r.selectionNotices(next)...)
	return 0, nil
}

func (r *reconciler) selectionNotices(current *claims) (notices []notice.Notice) {
	operator := notice.AboutCatalog(r.catalog.Name())
	add := func(about corev1.ObjectReference, notes []catalog.Finding, err error) {
		if err != nil {
			notices = append(notices, notice.Warning(about, reasonInvalid, err.Error()))
		}
		for _, note := range notes {
			// An operator may well select nothing itself, and leave that to CRDSelections.
			expected := note.Code == catalog.RuleEmptySelection && r.objects != nil && about == operator
			if note.Severity != catalog.Info && !expected {
				notices = append(notices, notice.Warning(about, reasonWarning, note.String()))
			}
		}
	}
	add(operator, current.ownSet.Notes(), current.own.err)
	if err := current.readErr; err != nil && !errors.Is(err, errNotReadYet) {
		notices = append(notices, notice.Warning(operator, reasonFailed, err.Error()))
	}
	if r.catalog.Version() == "" && r.options.Management == Install {
		notices = append(notices, notice.Warning(operator, reasonWarning,
			"the catalog has no version, so in a rolling update the old leader undoes the upgrade of a CRD; give each release a higher version"))
	}
	if !r.isLeader() {
		return notices
	}
	for _, o := range current.objects {
		add(corev1.ObjectReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), UID: o.GetUID()}, o.notes, o.err)
	}
	return notices
}

package judge

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// planSchemas adds a look for each version whose objects a change of schema concerns.
//
// With no webhook, the server converts an object by pruning it, so all that matters is the version
// that the object is stored in. A read does not tell which that is, so each stored version is tried.
func (c *Case) planSchemas() {
	converts := schemadiff.HasWebhook(c.live) || schemadiff.HasWebhook(c.next)
	stored := schemadiff.Stored(c.live)
	live, next := newServer(c.live, c.terms), newServer(c.next, c.terms)
	for i := range c.live.Spec.Versions {
		from := &c.live.Spec.Versions[i]
		kept, isStored := schemadiff.Version(c.next, from.Name), slices.Contains(stored, from)
		if kept == nil || !isStored && (!converts || !from.Served || !kept.Served) {
			continue
		}
		var changes, ofOthers, toApplies []risk
		for _, change := range c.changes {
			if change.Version == from.Name {
				changes = append(changes, risk{Change: change, to: from.Name})
			} else if !schemadiff.HasWebhook(c.next) {
				ofOthers = append(ofOthers, risk{Change: change})
			}
		}
		if isStored && !schemadiff.HasWebhook(c.next) {
			changes, toApplies = append(changes, c.acrossVersions(from)...), c.risksToApplies(live, next, from)
		}
		reasons := slices.DeleteFunc(slices.Concat(changes, ofOthers, toApplies), func(r risk) bool { return !r.ConcernsObjects() })
		if len(reasons) == 0 {
			continue
		}
		// Validation is most of a look's cost. It has nothing new to say if the new CRD only prunes, and not from this object.
		onlyPrunes := !slices.ContainsFunc(reasons, func(r risk) bool { return r.Effect != schemadiff.Prunes })
		risks := c.risksAmong(changes, isStored)
		for _, r := range toApplies {
			if !slices.ContainsFunc(risks, func(other risk) bool { return other.Path == r.Path }) {
				risks = append(risks, r)
			}
		}
		c.lookAt(from, risks, func(h *hearing, object *unstructured.Unstructured) ([]harm, error) {
			if onlyPrunes && h.next.keepsAll(contentOf(object), from.Name) {
				return nil, nil
			}
			return h.upgrade(object, from)
		})
	}
}

// lookAt adds the looks that show the most of the objects of a live version.
func (c *Case) lookAt(from *version, risks []risk, examine func(*hearing, *unstructured.Unstructured) ([]harm, error)) {
	served := schemadiff.Served(c.live)
	switch {
	case from.Served:
		c.looks = append(c.looks, look{version: from.Name, risks: risks, examine: examine})
	case len(served) > 0 && !schemadiff.HasWebhook(c.live):
		for _, v := range served {
			c.looks = append(c.looks, look{version: v.Name, risks: risks, examine: examine})
		}
	default:
		c.lookForAny(risks, func(*hearing, *unstructured.Unstructured) ([]harm, error) {
			return nil, fmt.Errorf("some exist, and %s is not served", from.Name)
		})
	}
}

// acrossVersions returns how the new CRD's other versions newly differ from a stored version.
func (c *Case) acrossVersions(from *version) (changes []risk) {
	storage, served := schemadiff.Storage(c.live), schemadiff.Served(c.next)
	lostAnyway := c.between(from, c.live, storage)
	for i := range c.next.Spec.Versions {
		to := &c.next.Spec.Versions[i]
		if to.Name == from.Name || !to.Served && !to.Storage {
			continue
		}
		// Now that every write goes through it, a version's old flaws are new harm.
		var known []schemadiff.Change
		if was := schemadiff.Version(c.live, to.Name); was != nil && (was.Storage || was.Served && !to.Storage) {
			known = c.between(from, c.live, was)
		}
		for _, change := range schemadiff.Between(c.live, from, c.next, to) {
			isKnown := prunes(lostAnyway, change.At) || slices.ContainsFunc(known, func(k schemadiff.Change) bool {
				return k.Path == change.Path && k.Message == change.Message && k.Rule == change.Rule
			})
			hides := isKnown && change.Effect == schemadiff.Prunes && len(served) > 0 && c.withdraws() &&
				c.shows(c.live, from, change.At) && !c.shows(c.next, from, change.At)
			// Only the stored version's defaults apply to a read.
			if change.Kind != schemadiff.DefaultChanged && (!isKnown || hides) {
				change.Message += " in " + to.Name
				changes = append(changes, risk{Change: change, to: to.Name})
			}
		}
	}
	return changes
}

// between compares a live version with a version of either CRD, unless a webhook converts between them.
func (c *Case) between(from *version, of *crd, to *version) []schemadiff.Change {
	if to == nil || schemadiff.HasWebhook(of) {
		return nil
	}
	return schemadiff.Between(c.live, from, of, to)
}

// shows reports whether some served version of a CRD keeps a path of a live version.
func (c *Case) shows(of *crd, from *version, at schemadiff.Path) bool {
	return slices.ContainsFunc(schemadiff.Served(of), func(v *version) bool { return !prunes(c.between(from, of, v), at) })
}

func prunes(changes []schemadiff.Change, at schemadiff.Path) bool {
	return slices.ContainsFunc(changes, func(c schemadiff.Change) bool { return c.Effect == schemadiff.Prunes && c.At.Contains(at) })
}

// risksAmong returns the changes that could harm an object, and notes the removals that are excused.
func (c *Case) risksAmong(changes []risk, stored bool) (risks []risk) {
	for _, r := range changes {
		validates := schemadiff.Version(c.next, r.to).Served
		switch {
		case c.excuse(r.Change) != "":
			if r.Effect == schemadiff.Prunes {
				c.excused = append(c.excused, r.Path)
			}
		case r.Kind == schemadiff.DefaultChanged && !stored:
		case r.Effect >= schemadiff.Alters,
			validates && r.Effect == schemadiff.Freezes,
			validates && r.Effect == schemadiff.Tightens && !c.excusesUnchanged(r.Kind):
			r.code = report.CodeDataLoss
			risks = append(risks, r)
		}
	}
	return risks
}

// excusesUnchanged reports whether an object still takes writes when it breaks a constraint of that kind.
func (c *Case) excusesUnchanged(kind schemadiff.Kind) bool {
	if kind == schemadiff.MergingChanged {
		return len(schemadiff.Served(c.next)) < 2
	}
	return c.terms.Ratcheting
}

// The reasons why a loss is no harm.
const (
	isRetired  = "the catalog has retired the field"
	isStatus   = "it is status, which the new release's controller writes"
	isHarmless = "objects hold only its default or zero value"
)

// excuse says why no object can object to a change, or returns "".
func (c *Case) excuse(change schemadiff.Change) string {
	switch {
	case change.Effect == schemadiff.Prunes && slices.Contains(c.terms.Retired, change.Path):
		return isRetired
	case (change.Effect == schemadiff.Prunes || change.Kind == schemadiff.DefaultChanged) && c.mayRewriteStatus(change.At):
		return isStatus
	default:
		return ""
	}
}

func (c *Case) mayRewriteStatus(at schemadiff.Path) bool {
	return c.terms.Higher && len(at) > 0 && at[0].Name == "status"
}

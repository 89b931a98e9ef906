package judge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// undeclared finds the values that break applies where versions differ and no webhook converts them.
// An apply takes the object to the version of each of its managers, served or not, without pruning it,
// and fails on a field that this version does not declare. A version's first manager erases such a
// field, unless a default brings it back.
func (s *server) undeclared(stored fields, managers []metav1.ManagedFieldsEntry) (harms []harm, err error) {
	if !s.versionsDiffer() || schemadiff.Storage(s.crd) == nil {
		return nil, nil
	}
	var all []*endpoint
	for _, v := range s.crd.Spec.Versions {
		e, err := s.endpoint(v.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	storage, served := s.endpoints[schemadiff.Storage(s.crd).Name], slices.DeleteFunc(slices.Clone(all), func(e *endpoint) bool { return !e.Served })
	for _, managed := range all {
		object := stored
		if !slices.ContainsFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return m.APIVersion == s.crd.Spec.Group+"/"+managed.Name }) {
			if !managed.Served {
				continue
			}
			object = storage.decoded(managed.pruned(stored))
		}
		for _, through := range served {
			applied := through.pruned(object)
			compare(applied, managed.pruned(applied), nil, func(at schemadiff.Path, _ any, _ bool) {
				if !managed.failsApplies(at) {
					return
				}
				harms = append(harms, harm{
					severity: catalog.Blocking, code: report.CodeDataLoss, version: through.Name, via: managed.Name,
					at: at, exact: exactly(at), path: locate(through.schema, at).path.String(),
					cause: managed.Name + " lacks the field", would: "refuse server-side applies once " + managed.Name + " has written it",
					remedy: declareIn(managed.Name) + ", " + orAllow,
				})
			})
		}
	}
	return harms, nil
}

// failsApplies reports whether a field that the version lacks makes an apply fail. To an apply, an
// object that declares no field may have any.
func (e *endpoint) failsApplies(lacked schemadiff.Path) bool {
	parent := locate(e.schema, lacked[:len(lacked)-1]).schema
	return len(lacked) == 1 || parent != nil && len(parent.Properties) > 0
}

// gapsIn returns those of the changes that are fields on which applies fail in a version.
func (s *server) gapsIn(v *version, changes []schemadiff.Change) []schemadiff.Change {
	changes = slices.DeleteFunc(changes, func(gap schemadiff.Change) bool { return gap.Kind != schemadiff.FieldRemoved })
	if len(changes) == 0 {
		return nil
	}
	e, err := s.endpoint(v.Name)
	return slices.DeleteFunc(changes, func(gap schemadiff.Change) bool { return err == nil && !e.failsApplies(gap.At) })
}

func declareIn(version string) string {
	return "give " + version + " the field too, or first stop serving it and migrate"
}

// risksToApplies returns the fields that objects of a stored version may newly show, and another version lacks.
func (c *Case) risksToApplies(live, next *server, from *version) (risks []risk) {
	kept := schemadiff.Version(c.next, from.Name)
	for i := range c.next.Spec.Versions {
		other := &c.next.Spec.Versions[i]
		was := schemadiff.Version(c.live, other.Name)
		if was == nil && !other.Served {
			continue // nobody has written it, or will
		}
		gaps := next.gapsIn(other, schemadiff.Between(c.next, kept, c.next, other))
		if len(gaps) == 0 {
			continue
		}
		lackedBefore, lackedAfter := live.gapsIn(was, c.between(from, c.live, was)), c.between(from, c.next, other)
		for _, gap := range gaps {
			gainsDefault := slices.ContainsFunc(c.changes, func(change schemadiff.Change) bool {
				return change.Kind == schemadiff.DefaultAdded && change.Version == from.Name && change.At.Contains(gap.At)
			})
			if gainsDefault || prunes(lackedAfter, gap.At) && !prunes(lackedBefore, gap.At) {
				gap.Kind, gap.Effect, gap.Message = schemadiff.VersionsChanged, schemadiff.Freezes, other.Name+" lacks the field, which can break server-side applies"
				risks = append(risks, risk{Change: gap, to: other.Name, code: report.CodeDataLoss, remedy: declareIn(other.Name)})
			}
		}
	}
	return risks
}

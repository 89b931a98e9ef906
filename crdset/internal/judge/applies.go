package judge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// undeclared finds the values that break applies where versions differ and no webhook converts them.
// An apply takes the object to the version of each of its managers without pruning it, and fails on
// a field that this version does not declare. A version's first manager erases such a field, unless
// a default brings it back.
func (s *server) undeclared(stored fields, managers []metav1.ManagedFieldsEntry) (harms []harm, err error) {
	if !s.isLossy() {
		return nil, nil
	}
	storage, err := s.endpoint(schemadiff.Storage(s.crd).Name)
	if err != nil {
		return nil, err
	}
	var served []*endpoint
	for _, v := range schemadiff.Served(s.crd) {
		e, err := s.endpoint(v.Name)
		if err != nil {
			return nil, err
		}
		served = append(served, e)
	}
	for _, managed := range served {
		object := stored
		if !slices.ContainsFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return m.APIVersion == s.crd.Spec.Group+"/"+managed.Name }) {
			object = storage.decoded(managed.pruned(stored))
		}
		for _, through := range served {
			applied := through.pruned(object)
			compare(applied, managed.pruned(applied), nil, func(at schemadiff.Path, _ any, _ bool) {
				// To an apply, an object that declares no field may have any.
				if parent := locate(managed.schema, at[:len(at)-1]).schema; len(at) > 1 && (parent == nil || len(parent.Properties) == 0) {
					return
				}
				harms = append(harms, harm{
					severity: catalog.Blocking, code: report.CodeDataLoss, version: through.Name, via: managed.Name,
					at: at, exact: exactly(at), path: locate(through.schema, at).path.String(),
					cause: managed.Name + " lacks the field", would: "refuse server-side applies once " + managed.Name + " has written it",
					remedy: "give every served version the field, or stop serving " + managed.Name + ", " + orAllow,
				})
			})
		}
	}
	return harms, nil
}

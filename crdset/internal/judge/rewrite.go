package judge

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// Rewrite prepares the case of writing again, through the CRD's most readable version, the objects
// that are stored in these versions. A status field that the storage version lacks is no loss here,
// since the controller's next write drops it anyway.
func Rewrite(crd *apiextensionsv1.CustomResourceDefinition, storedVersions []string, terms Terms) *Case {
	terms.Higher = true
	c := &Case{live: crd, next: crd, terms: terms}
	through, storage := schemadiff.Version(crd, schemadiff.ReadableVersion(crd)), schemadiff.Storage(crd)
	if through == nil || storage == nil {
		return &Case{}
	}
	for _, name := range storedVersions {
		if from := schemadiff.Version(crd, name); from != nil {
			c.planRewrite(from, slices.Compact([]*version{through, storage}))
		}
	}
	if !c.NeedsObjects() {
		return &Case{}
	}
	return c
}

func (c *Case) planRewrite(from *version, targets []*version) {
	var changes []risk
	for _, to := range targets {
		for _, change := range c.between(from, c.live, to) {
			if change.Effect >= schemadiff.Alters && change.Kind != schemadiff.DefaultChanged {
				change.Message += " in " + to.Name
				changes = append(changes, risk{Change: change, to: to.Name})
			}
		}
	}
	if len(changes) == 0 {
		return
	}
	risks := c.risksAmong(changes, true)
	hidden := slices.DeleteFunc(slices.Clone(risks), func(r risk) bool { return c.shows(c.live, from, r.At) })
	c.lookAt(from, risks, func(h *hearing, object *unstructured.Unstructured) (harms []harm, err error) {
		for _, r := range hidden {
			if owners := ownersOf(object); len(owners) == 0 || owners.mayOwn(r.At) {
				r.Message += " (judged by managedFields, since no served version shows it)"
				r.remedy = "serve " + from.Name + " again, save the values and take them out of the objects, " + orAllow
				harms = append(harms, r.harms(loseData))
			}
		}
		source, content, err := h.storedAs(object, from)
		if content == nil {
			return harms, err
		}
		for _, to := range targets {
			target, err := h.next.endpoint(to.Name)
			if err != nil {
				return nil, err
			}
			harms = append(harms, h.losses(content, source, target)...)
		}
		// What the storage version would add is no loss.
		return slices.DeleteFunc(harms, func(x harm) bool { return x.code == codeNewDefault }), nil
	})
}

package judge

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

const managedFields = "metadata.managedFields"

func newRisk(code catalog.Code, version, path, message, remedy string) risk {
	return risk{Change: schemadiff.Change{Version: version, Path: path, Message: message}, code: code, remedy: remedy}
}

// harms words the risk as something that would happen to an object.
func (r risk) harms(would string, clients ...string) harm {
	return harm{severity: catalog.Blocking, code: r.code, version: r.Version, path: r.Path, cause: r.Message, would: would, remedy: r.remedy, clients: clients}
}

// lookForAny adds a look that ends at the first object.
func (c *Case) lookForAny(risks []risk, examine func(*hearing, *unstructured.Unstructured) ([]harm, error)) {
	c.looks = append(c.looks, look{version: schemadiff.ReadableVersion(c.live), metadataOnly: true, firstOnly: true, risks: risks, examine: examine})
}

// blockIfAny adds a risk that every object runs.
func (c *Case) blockIfAny(r risk, would string) {
	c.lookForAny([]risk{r}, func(*hearing, *unstructured.Unstructured) ([]harm, error) { return []harm{r.harms(would)}, nil })
}

func (c *Case) withdraws() bool {
	return slices.ContainsFunc(c.changes, func(change schemadiff.Change) bool { return change.Kind == schemadiff.VersionWithdrawn })
}

// planVersions finds what the server refuses, and the versions that go while objects depend on them.
func (c *Case) planVersions() {
	if apihelpers.IsCRDConditionTrue(c.live, apiextensionsv1.Established) {
		c.immutable("spec.scope", string(c.live.Spec.Scope), string(c.next.Spec.Scope))
		c.immutable("spec.names.kind", c.live.Spec.Names.Kind, c.next.Spec.Names.Kind)
	}
	var dropped []risk
	var withdrawn []string
	for i := range c.live.Spec.Versions {
		v := &c.live.Spec.Versions[i]
		switch kept := schemadiff.Version(c.next, v.Name); {
		case kept == nil && slices.Contains(schemadiff.Stored(c.live), v):
			c.refuseDrop(v)
		case kept == nil:
			// The server converts an object to the version of each of its managedFields, at every apply.
			dropped = append(dropped, newRisk(report.CodeNeedsMigration, v.Name, managedFields,
				"version dropped, which breaks server-side apply of objects whose managedFields name it",
				"move the clients that write "+v.Name+" to another version, then migrate with this catalog"))
			withdrawn = append(withdrawn, v.Name)
		case v.Served && !kept.Served:
			withdrawn = append(withdrawn, v.Name)
		}
	}
	switch {
	case c.withdraws() && len(schemadiff.Served(c.next)) == 0:
		c.blockIfAny(newRisk(report.CodeDataLoss, "", "spec.versions", "no version stays served", "keep one served or delete the objects first, "+orAllow),
			"be out of every client's reach")
	case len(withdrawn) > 0:
		c.looks = append(c.looks, look{version: schemadiff.ReadableVersion(c.live), metadataOnly: true, risks: dropped,
			examine: func(_ *hearing, object *unstructured.Unstructured) ([]harm, error) {
				return c.dependence(object, dropped, withdrawn), nil
			}})
	case slices.ContainsFunc(c.refusals, func(r risk) bool { return r.recreate }):
		c.lookForAny(nil, func(*hearing, *unstructured.Unstructured) ([]harm, error) { return nil, nil })
	}
}

func (c *Case) immutable(path, from, to string) {
	if from != to {
		r := newRisk("", "", path, fmt.Sprintf("it cannot change from %s to %s", from, to),
			"save and delete the objects and remove the CRD first, or give the new CRD another name")
		r.recreate = true
		c.refusals = append(c.refusals, r)
	}
}

func (c *Case) refuseDrop(v *version) {
	r := newRisk(report.CodeNeedsMigration, "", "status.storedVersions",
		fmt.Sprintf("objects may be stored as %s, which this catalog drops", v.Name), "migrate the stored objects first")
	if v.Storage {
		r.code, r.recreate = "", true
		r.remedy = "first install a release that still lists it but stores another version, then migrate the stored objects"
	}
	c.refusals = append(c.refusals, r)
}

// dependence finds the clients that an object's metadata shows to depend on the versions that go.
func (c *Case) dependence(object *unstructured.Unstructured, dropped []risk, withdrawn []string) (harms []harm) {
	writers := map[string][]string{}
	for _, entry := range object.GetManagedFields() {
		writers[entry.APIVersion] = append(writers[entry.APIVersion], entry.Manager)
	}
	for _, r := range dropped {
		if clients := writers[c.live.Spec.Group+"/"+r.Version]; len(clients) > 0 {
			harms = append(harms, r.harms("be left with entries for "+r.Version, clients...))
		}
	}
	for _, name := range withdrawn {
		notice := harm{
			severity: catalog.Warning, code: codeVersionWithdrawn, version: name, cause: "version withdrawn",
			would: "be out of reach of whatever still names " + name, clients: writers[c.live.Spec.Group+"/"+name],
			remedy: "move such clients to a served version, and rewrite ownerReferences that name it, or their holders are never collected",
		}
		if marks := object.GetAnnotations(); marks["meta.helm.sh/release-name"] != "" {
			notice.would = "keep its Helm release from being upgraded if the stored manifest names " + name
			notice.clients = []string{"Helm release " + marks["meta.helm.sh/release-namespace"] + "/" + marks["meta.helm.sh/release-name"]}
			notice.remedy = "upgrade such a release to a served version first, and rewrite ownerReferences that name " + name
		}
		harms = append(harms, notice)
	}
	return harms
}

// planWebhook finds what a dropped webhook did. Equal schemas do not show that it did nothing, since
// it may change what a value means. So the versions that stay in use must have the same fields, and each
// object must read the same in all of them.
func (c *Case) planWebhook() {
	storage := schemadiff.Storage(c.next)
	if !schemadiff.HasWebhook(c.live) || schemadiff.HasWebhook(c.next) || storage == nil {
		return
	}
	var inUse []*version
	var unmigrated string
	for i := range c.live.Spec.Versions {
		v := &c.live.Spec.Versions[i]
		kept, stored := schemadiff.Version(c.next, v.Name), slices.Contains(schemadiff.Stored(c.live), v)
		if kept != nil && (stored || kept.Served || kept.Storage) {
			inUse = append(inUse, v)
		}
		if kept != nil && stored && v.Name != storage.Name {
			unmigrated = v.Name
		}
	}
	if len(inUse) < 2 {
		return
	}
	r := newRisk(report.CodeDataLoss, "", "spec.conversion", "conversion webhook dropped while several versions stay served",
		"keep the webhook or serve only "+storage.Name+", "+orAllow)
	if unmigrated != "" {
		r = newRisk(report.CodeNeedsMigration, unmigrated, "spec.conversion",
			fmt.Sprintf("conversion webhook dropped, so objects still stored as %s would be misread as %s", unmigrated, storage.Name),
			"migrate the stored objects first, while the webhook runs")
		if was := schemadiff.Storage(c.live); was == nil || was.Name != storage.Name {
			r.code, r.remedy = report.CodeDataLoss, "first install a release that stores "+storage.Name+" and keeps the webhook, then migrate the stored objects"
		}
	}
	if len(c.flaws) > 0 || slices.ContainsFunc(inUse, func(v *version) bool { return !v.Served }) {
		c.blockIfAny(r, "no longer be converted")
		return
	}
	for _, v := range inUse {
		c.looks = append(c.looks, look{version: v.Name, risks: []risk{r}, examine: func(h *hearing, object *unstructured.Unstructured) ([]harm, error) {
			same, err := h.readsAlike(object)
			if same || err != nil {
				return nil, err
			}
			return []harm{r.harms("show other values")}, nil
		}})
	}
}

// readsAlike reports whether an object has the content that it had when it was first read, in
// another version. Only a hash of each is kept.
func (h *hearing) readsAlike(object *unstructured.Unstructured) (bool, error) {
	content := contentOf(object)
	delete(content, "apiVersion")
	data, err := json.Marshal(content)
	name, sum := maphash.String(h.seed, nameOf(object)), maphash.Bytes(h.seed, data)
	first, seen := h.contents[name]
	if !seen {
		h.contents[name] = sum
	}
	return !seen || first == sum, err
}

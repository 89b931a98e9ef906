package judge

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// changedDefaults finds the values that an object may show only because the server fills them in
// at each read, and that the new CRD fills in otherwise.
//
// A read does not tell whether a value that equals its default is stored. It is if some manager owns
// it, or if the object was written under the live schema.
func (h *hearing) changedDefaults(object *unstructured.Unstructured, content fields, source, target *endpoint) (harms []harm) {
	if !slices.Contains(schemadiff.Stored(h.live.crd), source.version) || !slices.ContainsFunc(h.changes, func(c schemadiff.Change) bool {
		return c.Kind == schemadiff.DefaultChanged && c.Version == source.Name
	}) {
		return nil
	}
	bare := runtime.DeepCopyJSON(content)
	dropDefaults(bare, source.schema, ownersOf(object))
	written := h.writtenSinceSchema(object)
	compare(target.decoded(content), target.decoded(bare), nil, func(at schemadiff.Path, _ any, gained bool) {
		if gained || h.mayRewriteStatus(at) || written && h.everyWriteStores(source, at) {
			return
		}
		harms = append(harms, harm{
			severity: catalog.Blocking, code: report.CodeDataLoss, version: source.Name, path: locate(source.schema, at).path.String(), exact: exactly(at),
			cause: "default changed or removed", would: "no longer show the old one, which it may not have stored",
			remedy: "store it by changing each such object in any way, as with `kubectl annotate`, " + orAllow,
		})
	})
	return harms
}

// dropDefaults takes out of a value the fields that equal their default and have no owner.
func dropDefaults(value any, s *structural, by owners) {
	switch value := value.(type) {
	case fields:
		for name, inner := range value {
			schema, isProperty := child(s, schemadiff.Step{Name: name})
			owned := by.field(name)
			if isProperty && len(owned) == 0 && schema.Default.Object != nil && reflect.DeepEqual(inner, filledDefault(schema)) {
				delete(value, name)
			} else if schema != nil {
				dropDefaults(inner, schema, owned)
			}
		}
	case []any:
		for _, inner := range value {
			if s.Items != nil {
				dropDefaults(inner, s.Items, by.item(inner))
			}
		}
	}
}

// writtenSinceSchema reports whether an object was written after the live CRD got its versions.
func (h *hearing) writtenSinceSchema(object *unstructured.Unstructured) bool {
	live := h.live.crd
	if live.Generation == 1 {
		return true
	}
	changed := latest(live.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.FieldsV1 != nil && bytes.Contains(rawFields(e.FieldsV1), []byte(`"f:versions"`))
	})
	written := latest(object.GetManagedFields(), func(metav1.ManagedFieldsEntry) bool { return true })
	if created := object.GetCreationTimestamp(); created.After(written) {
		written = created.Time
	}
	// These times are whole seconds. For what falls in the same or the next, the two revisions decide,
	// since one etcd numbers the writes of CRDs and of their objects.
	order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), live.ResourceVersion)
	return !changed.IsZero() && written.After(changed.Add(time.Second)) || !written.Before(changed) && err == nil && order > 0
}

func latest(entries []metav1.ManagedFieldsEntry, counts func(metav1.ManagedFieldsEntry) bool) (last time.Time) {
	for _, e := range entries {
		if e.Time != nil && e.Time.After(last) && counts(e) {
			last = e.Time.Time
		}
	}
	return last
}

func rawFields(f *metav1.FieldsV1) []byte {
	data, _ := json.Marshal(f) // it is JSON already
	return data
}

// everyWriteStores reports whether a write stores the default at a path, whichever version it goes through.
// A create does not store status if that is a subresource.
func (h *hearing) everyWriteStores(source *endpoint, at schemadiff.Path) bool {
	want := locate(source.schema, at).defaults
	return !slices.ContainsFunc(schemadiff.Served(h.live.crd), func(v *version) bool {
		e, err := h.live.endpoint(v.Name)
		dropsStatus := at[0].Name == "status" && v.Subresources != nil && v.Subresources.Status != nil
		return err != nil || dropsStatus || !reflect.DeepEqual(locate(e.schema, at).defaults, want)
	})
}

// owners holds, for each manager of a value, the part of its FieldsV1 that is about the value.
type owners []fields

func ownersOf(object *unstructured.Unstructured) (o owners) {
	entries, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	list, _ := entries.([]any)
	for _, entry := range list {
		entry, _ := entry.(fields)
		if owned, ok := entry["fieldsV1"].(fields); ok {
			o = append(o, owned)
		}
	}
	return o
}

func (o owners) where(matches func(key string) bool) (inner owners) {
	for _, owned := range o {
		for key, value := range owned {
			if value, ok := value.(fields); ok && matches(key) {
				inner = append(inner, value)
			}
		}
	}
	return inner
}

func (o owners) field(name string) owners {
	return o.where(func(key string) bool { return key == "f:"+name })
}

// item finds an item of a list by its keys.
func (o owners) item(value any) owners {
	object, _ := value.(fields)
	return o.where(func(key string) bool {
		var keys fields
		if text, ok := strings.CutPrefix(key, "k:"); !ok || kjson.Unmarshal([]byte(text), &keys) != nil {
			return false
		}
		for name, want := range keys {
			if !reflect.DeepEqual(object[name], want) {
				return false
			}
		}
		return true
	})
}

// mayOwn reports whether some manager may have set a value at a path. A node with no children may
// stand for a whole atomic value.
func (o owners) mayOwn(at schemadiff.Path) bool {
	if len(o) == 0 || len(at) == 0 {
		return len(o) > 0
	}
	return slices.ContainsFunc(o, func(owned fields) bool { return len(owned) == 0 }) || o.where(func(key string) bool {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			return at[:1].Contains(schemadiff.Path{{Name: name}})
		}
		return key != "." && at[0].Items
	}).mayOwn(at[1:])
}

package absent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/crdset/go-crdset/discovery/internal/apis"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// refusal is the error of a create of an absent kind. It keeps only the text of an installer's
// error, which could be a NotFound.
type refusal struct {
	kind   schema.GroupVersionKind
	remedy string
}

// Refusal returns the error of a create of an absent kind, where there is no installer.
func Refusal(kind schema.GroupVersionKind) error { return refusal{kind, "install its CRD"} }

func (e refusal) Error() string {
	return "cannot create an object of " + apis.KindName(e.kind) + ", because the cluster lacks that kind: " + e.remedy
}

func (e refusal) Unwrap() error { return NoMatch(e.kind) }

// write answers creates, updates and patches.
func (r *request) write(ctx context.Context) (*http.Response, error) {
	if err := r.check(ctx); err != nil {
		return nil, err
	}
	response, err := r.exchange(ctx, readPatience, false)
	if !errors.Is(err, errAbsent) {
		return response, err
	}
	if r.subresource != "" || r.method != http.MethodPost && !r.isApply() {
		return r.notFound()
	}
	c, kind := r.clients, r.groupVersionKind()
	switch err = r.install(ctx); {
	case errors.Is(err, gateseam.ErrNotMine):
		err = Refusal(kind)
	case err != nil:
		err = refusal{kind, err.Error()}
	default:
		c.Monitor.Hint()
		if err := r.check(ctx); err != nil {
			return nil, err
		}
		if response, err = r.exchange(ctx, arrivalPatience, true); !errors.Is(err, errAbsent) {
			return response, err
		}
		err = refusal{kind, "its CRD was installed and is gone again"}
	}
	c.Refused(ctx, kind.GroupKind(), err, !r.kind.wasRefused.Swap(true))
	return nil, err
}

func (r *request) install(ctx context.Context) error {
	if r.query.Has("dryRun") {
		return gateseam.ErrNotMine
	}
	r.clients.mu.RLock()
	installers := r.clients.installers
	r.clients.mu.RUnlock()
	for _, install := range installers {
		if err := install(ctx, r.groupVersionKind(), r.kind.wasServed.Load()); !errors.Is(err, gateseam.ErrNotMine) {
			return err
		}
	}
	return gateseam.ErrNotMine
}

func (r *request) hasType(patch types.PatchType) bool {
	return strings.HasPrefix(r.header.Get("Content-Type"), string(patch))
}

func (r *request) isApply() bool {
	return r.hasType(types.ApplyYAMLPatchType) || r.hasType(types.ApplyCBORPatchType)
}

// check refuses a write that would lose data. A body that cannot be read is the server's to refuse.
func (r *request) check(ctx context.Context) error {
	r.clients.mu.RLock()
	checkFor := r.clients.checkFor
	r.clients.mu.RUnlock()
	if checkFor == nil {
		return nil
	}
	check := checkFor(r.groupVersionKind())
	if check == nil {
		return nil
	}
	objects, dropsFinalizer := r.written()
	for _, object := range objects {
		err := check(ctx, r.version, r.subresource, object)
		if err != nil && !dropsFinalizer && !r.removesFinalizer(ctx, object) {
			// Only the text is kept, so that a reconciler neither ignores the error nor takes it for final.
			return fmt.Errorf("this write of %s is held back until its CRD is upgraded, because it would lose data: %s", apis.KindName(r.groupVersionKind()), err.Error())
		}
	}
	return nil
}

// written returns what the body sets: one object, or one for each value of a JSON patch.
func (r *request) written() (objects []map[string]any, dropsFinalizer bool) {
	if !r.hasType(types.JSONPatchType) {
		var object map[string]any
		if body, err := yaml.ToJSON(r.body); err != nil || json.Unmarshal(body, &object) != nil {
			return nil, false
		}
		return []map[string]any{object}, false
	}
	var operations []struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		Value runtime.RawExtension `json:"value"`
	}
	if json.Unmarshal(r.body, &operations) != nil {
		return nil, false
	}
	for _, operation := range operations {
		if strings.HasPrefix(operation.Path, "/metadata/finalizers") {
			dropsFinalizer = dropsFinalizer || operation.Op == "remove" || operation.Op == "replace"
		}
		var value any
		if operation.Op != "add" && operation.Op != "replace" || json.Unmarshal(operation.Value.Raw, &value) != nil {
			continue
		}
		for _, name := range slices.Backward(strings.Split(operation.Path, "/")[1:]) {
			if _, err := strconv.Atoi(name); err == nil || name == "-" {
				value = []any{value}
			} else {
				value = map[string]any{strings.NewReplacer("~1", "/", "~0", "~").Replace(name): value}
			}
		}
		if object, ok := value.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects, dropsFinalizer
}

// removesFinalizer compares the write with the live object.
func (r *request) removesFinalizer(ctx context.Context, object map[string]any) bool {
	_, states, _ := unstructured.NestedFieldNoCopy(object, "metadata", "finalizers")
	if r.name == "" || r.subresource != "" || !states && r.method == http.MethodPatch && !r.isApply() {
		return false
	}
	written := &unstructured.Unstructured{Object: object}
	var live metav1.PartialObjectMetadata
	response, err := r.get(nil, runtime.ContentTypeJSON).exchange(ctx, 0, false)
	if err != nil {
		return written.GetDeletionTimestamp() != nil
	}
	body, err := buffer(response)
	if err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &live) != nil {
		return written.GetDeletionTimestamp() != nil
	}
	return slices.ContainsFunc(live.Finalizers, func(finalizer string) bool {
		// An apply removes only what its own manager applied before.
		applied := func(entry metav1.ManagedFieldsEntry) bool {
			fields, _ := json.Marshal(entry.FieldsV1)
			return entry.Manager == r.query.Get("fieldManager") && bytes.Contains(fields, []byte(`v:\"`+finalizer+`\"`))
		}
		return !slices.Contains(written.GetFinalizers(), finalizer) && (!r.isApply() || slices.ContainsFunc(live.ManagedFields, applied))
	})
}

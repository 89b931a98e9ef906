package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// WithFields makes the gate treat a kind as Absent while its schema lacks one of the fields.
// Use it for a field that an older CRD would silently prune from what you write.
//
// A path is names joined by dots, such as "spec.ports.protocol": lists are passed through, and a
// map takes any key. A field below x-kubernetes-preserve-unknown-fields is not pruned, so it counts.
//
// The schema comes from the server's OpenAPI, which any authenticated user may read. That adds
// one conditional request to each check, for each such group-version that is served.
func WithFields(kind schema.GroupVersionKind, paths ...string) GateOption {
	return func(c *gateConfig) { c.fields[kind] = append(c.fields[kind], paths...) }
}

// fieldChecker looks for the wanted fields in OpenAPI v3 documents.
type fieldChecker struct {
	server *apis.Reader
	wanted map[schema.GroupVersionKind][]string

	mu   sync.Mutex
	last map[schema.GroupVersion]fieldAnswer
}

// fieldAnswer is what one document said. A kind that it does not describe is not in missing.
type fieldAnswer struct {
	etag    string
	missing map[schema.GroupVersionKind][]string
	err     error
}

func newFieldChecker(server *apis.Reader, wanted map[schema.GroupVersionKind][]string) (*fieldChecker, error) {
	if len(wanted) > 0 && !server.CanGet() {
		return nil, errors.New("WithFields needs a client that can read OpenAPI: pass client-go's real discovery client, or one from discoverytest")
	}
	for kind, paths := range wanted {
		if err := apis.Validate(kind); err != nil {
			return nil, err
		}
		for _, field := range paths {
			if slices.Contains(strings.Split(field, "."), "") || strings.ContainsAny(field, "[] ") {
				return nil, fmt.Errorf(`the field %q of %s is malformed: join names by dots, with nothing for a list, as in "spec.ports.protocol"`, field, apis.KindName(kind))
			}
		}
	}
	return &fieldChecker{server: server, wanted: wanted, last: map[schema.GroupVersion]fieldAnswer{}}, nil
}

// apply changes each Present result whose kind lacks a field, or whose schema cannot be read.
func (f *fieldChecker) apply(ctx context.Context, results []Result) {
	answers := map[schema.GroupVersion]fieldAnswer{}
	for i, result := range results {
		if result.State != Present || len(f.wanted[result.Kind]) == 0 {
			continue
		}
		gv := result.Kind.GroupVersion()
		if _, asked := answers[gv]; !asked {
			answers[gv] = f.read(ctx, gv)
		}
		missing, described := answers[gv].missing[result.Kind]
		switch {
		case answers[gv].err != nil:
			results[i] = unknown(result.Kind, fmt.Errorf("reading its schema: %w", answers[gv].err))
		case !described:
			results[i] = unknown(result.Kind, errors.New("the server's OpenAPI does not describe it yet"))
		case len(missing) > 0:
			results[i].State = Absent
			results[i].Reason = "it is served, but its schema lacks " + strings.Join(missing, ", ") + ": upgrade its CRD"
		}
	}
}

// lacking makes no request.
func (f *fieldChecker) lacking(kind schema.GroupVersionKind) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last[kind.GroupVersion()].missing[kind]
}

func (f *fieldChecker) read(ctx context.Context, gv schema.GroupVersion) fieldAnswer {
	location := path.Join("/openapi/v3/apis", gv.String())
	if gv.Group == "" {
		location = path.Join("/openapi/v3/api", gv.Version)
	}
	f.mu.Lock()
	last := f.last[gv]
	f.mu.Unlock()
	reply, err := f.server.Get(ctx, location, last.etag)
	if err != nil {
		return fieldAnswer{err: err}
	}
	if reply.NotModified {
		return last
	}
	var document openAPIDocument
	if err := json.Unmarshal(reply.Body, &document); err != nil {
		return fieldAnswer{err: fmt.Errorf("GET %s did not return an OpenAPI document: %w", location, err)}
	}
	answer := fieldAnswer{etag: reply.ETag, missing: map[schema.GroupVersionKind][]string{}}
	for _, root := range document.Components.Schemas {
		for _, described := range root.Kinds {
			kind := schema.GroupVersionKind(described)
			answer.missing[kind] = slices.DeleteFunc(slices.Clone(f.wanted[kind]), func(field string) bool {
				return document.keeps(root, strings.Split(field, "."), 0)
			})
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last[gv] = answer
	return answer
}

type openAPIDocument struct {
	Components struct {
		Schemas map[string]openAPISchema `json:"schemas"`
	} `json:"components"`
}

// openAPISchema is the part of a schema that decides what is pruned.
type openAPISchema struct {
	Kinds           []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	Ref             string                    `json:"$ref"`
	AllOf           []openAPISchema           `json:"allOf"`
	Properties      map[string]openAPISchema  `json:"properties"`
	Items           *openAPISchema            `json:"items"`
	MapValues       json.RawMessage           `json:"additionalProperties"` // a schema or a boolean
	PreserveUnknown bool                      `json:"x-kubernetes-preserve-unknown-fields"`
}

// maxSchemaDepth ends the walk through a document whose references form a cycle.
const maxSchemaDepth = 200

// keeps reports whether the server stores the field at that path below the schema.
func (d openAPIDocument) keeps(s openAPISchema, names []string, depth int) bool {
	if len(names) == 0 {
		return true
	}
	if depth > maxSchemaDepth {
		return false
	}
	if property, ok := s.Properties[names[0]]; ok {
		return d.keeps(property, names[1:], depth+1)
	}
	switch {
	case s.Ref != "":
		return d.keeps(d.Components.Schemas[path.Base(s.Ref)], names, depth+1)
	case s.Items != nil:
		items := *s.Items
		items.PreserveUnknown = items.PreserveUnknown || s.PreserveUnknown
		return d.keeps(items, names, depth+1)
	case s.MapValues != nil:
		var values openAPISchema
		_ = json.Unmarshal(s.MapValues, &values) // a boolean keeps the keys and nothing below them
		return d.keeps(values, names[1:], depth+1)
	}
	// The server wraps a reference that has a description in allOf.
	return s.PreserveUnknown || slices.ContainsFunc(s.AllOf, func(part openAPISchema) bool { return d.keeps(part, names, depth+1) })
}

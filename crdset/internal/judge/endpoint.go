package judge

import (
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

type (
	structural = structuralschema.Structural
	// fields is an object as decoded JSON.
	fields = map[string]any
)

// A server stands for an API server that has one CRD. It builds each version's endpoint when an
// object first needs it, since most CRDs have none.
type server struct {
	crd            *crd
	terms          Terms
	endpoints      map[string]*endpoint
	versionsDiffer func() bool
}

func newServer(crd *crd, terms Terms) *server {
	return &server{crd, terms, map[string]*endpoint{}, sync.OnceValue(func() bool { return schemadiff.VersionsDiffer(crd) })}
}

// An endpoint does to an object what the API server's handler for one version does.
type endpoint struct {
	*version
	crd       *crd
	schema    *structural
	validator func() (validation.SchemaValidator, error)
	rules     func() *cel.Validator
}

func (s *server) endpoint(name string) (*endpoint, error) {
	if e, built := s.endpoints[name]; built {
		return e, nil
	}
	e := &endpoint{version: schemadiff.Version(s.crd, name), crd: s.crd}
	props := &apiextensions.JSONSchemaProps{}
	var err error
	if e.Schema != nil && e.Schema.OpenAPIV3Schema != nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(e.Schema.OpenAPIV3Schema, props, nil)
	}
	if err == nil {
		e.schema, err = structuralschema.NewStructural(props)
	}
	switch {
	case err == nil:
		err = defaulting.PruneDefaults(e.schema)
	case s.crd.Spec.PreserveUnknownFields:
		e.schema, err = &structural{}, nil // only such a CRD may have a schema that is not structural
	}
	if err != nil {
		return nil, fmt.Errorf("the schema of %s is not one that a server accepts: %w", name, err)
	}
	e.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(e.schema, true, celconfig.PerCallLimit) })
	e.validator = sync.OnceValues(func() (validation.SchemaValidator, error) {
		// A server checks the formats that the release before it knew.
		formats := environment.DefaultCompatibilityVersion()
		if s.terms.Server != nil {
			formats = s.terms.Server.SubtractMinor(1)
		}
		validator, _, err := validation.NewSchemaValidatorForVersion(props, formats)
		return validator, err
	})
	s.endpoints[name] = e
	return e, nil
}

// keepsAll reports whether no schema would prune anything from an object of that version.
func (s *server) keepsAll(object fields, own string) bool {
	return !slices.ContainsFunc(s.crd.Spec.Versions, func(v version) bool {
		if v.Name != own && schemadiff.HasWebhook(s.crd) {
			return false
		}
		e, err := s.endpoint(v.Name)
		return err != nil || !reflect.DeepEqual(object, e.pruned(object))
	})
}

// pruned returns a copy without the fields that the version does not keep.
func (e *endpoint) pruned(object fields) fields {
	object = runtime.DeepCopyJSON(object)
	if !e.crd.Spec.PreserveUnknownFields {
		pruning.Prune(object, e.schema, true)
	}
	return object
}

// converted returns a copy as a client of this version reads it, if it is stored in another.
func (e *endpoint) converted(object fields) fields {
	object = e.pruned(object)
	if !e.crd.Spec.PreserveUnknownFields {
		defaulting.PruneNonNullableNullsWithoutDefaults(object, e.schema)
		_ = objectmeta.Coerce(nil, object, e.schema, false, true) // it drops what is invalid, and validation finds the rest
	}
	return object
}

// decoded returns a copy as the server takes it from storage or from a request in this version.
func (e *endpoint) decoded(object fields) fields {
	object = e.converted(object)
	defaulting.Default(object, e.schema)
	return object
}

// label puts a label on a stored object through this version. It returns why the server refuses
// that, and what else it would refuse but for ratcheting. The removal of a finalizer and an apply
// of other metadata fare alike.
func (e *endpoint) label(stored fields, ratcheting bool) (refusals, excused field.ErrorList, err error) {
	validator, err := e.validator()
	if err != nil {
		return nil, nil, err
	}
	old := e.converted(stored)
	old["apiVersion"] = e.crd.Spec.Group + "/" + e.Name
	object := runtime.DeepCopyJSON(old)
	defaulting.Default(object, e.schema)
	(&unstructured.Unstructured{Object: object}).SetLabels(map[string]string{"label": "new"})
	if e.Subresources != nil && e.Subresources.Status != nil {
		delete(object, "status")
		if status, has := old["status"]; has {
			object["status"] = status
		}
	}
	refusals = e.validate(validator, object, old, nil)
	if ratcheting && len(refusals) > 0 {
		excused = refusals
		refusals = e.validate(validator, object, old, common.NewCorrelatedObject(object, old, &model.Structural{Structural: e.schema}))
	}
	// Every server excuses duplicates in a list if the object had any before.
	return refusals, append(excused, listtype.ValidateListSetsAndMaps(nil, e.schema, old)...), nil
}

// validate follows the server's validation of an update. With no correlation nothing is ratcheted.
func (e *endpoint) validate(validator validation.SchemaValidator, object, old fields, correlation *common.CorrelatedObject) (errs field.ErrorList) {
	if correlation == nil {
		errs = validation.ValidateCustomResource(nil, object, validator)
	} else {
		errs = validation.ValidateCustomResourceUpdate(nil, object, old, validator, validation.WithRatcheting(correlation))
	}
	errs = slices.Concat(errs, e.validateScale(object), validateEmbedded(object, e.schema))
	if len(listtype.ValidateListSetsAndMaps(nil, e.schema, old)) == 0 {
		errs = append(errs, listtype.ValidateListSetsAndMaps(nil, e.schema, object)...)
	}
	if rules := e.rules(); rules != nil && len(errs) == 0 {
		errs, _ = rules.Validate(context.Background(), nil, e.schema, object, old, celconfig.RuntimeCELCostBudget, cel.WithRatcheting(correlation))
	}
	return errs
}

// validateEmbedded calls a function that takes a context in later versions of its module.
func validateEmbedded(object fields, s *structural) field.ErrorList {
	switch validate := any(objectmeta.Validate).(type) {
	case func(*field.Path, any, *structural, bool) field.ErrorList:
		return validate(nil, object, s, false)
	case func(context.Context, *field.Path, any, *structural, bool) field.ErrorList:
		return validate(context.Background(), nil, object, s, false)
	default:
		return field.ErrorList{field.InternalError(nil, fmt.Errorf("crdset cannot call %T to check embedded resources; upgrade crdset", validate))}
	}
}

// validateScale is the server's test of the fields behind /scale, which lives in a package that links etcd's client.
func (e *endpoint) validateScale(object fields) (errs field.ErrorList) {
	if e.Subresources == nil || e.Subresources.Scale == nil {
		return nil
	}
	scale := e.Subresources.Scale
	keys := func(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }
	refuse := func(path, detail string) {
		errs = append(errs, field.Invalid(field.NewPath(strings.TrimPrefix(path, ".")), nil, detail))
	}
	for _, path := range []string{scale.SpecReplicasPath, scale.StatusReplicasPath} {
		if replicas, _, err := unstructured.NestedInt64(object, keys(path)...); err != nil || replicas < 0 || replicas > math.MaxInt32 {
			refuse(path, "the scale subresource needs a number of replicas here")
		}
	}
	if path := ptr.Deref(scale.LabelSelectorPath, ""); path != "" {
		if _, _, err := unstructured.NestedString(object, keys(path)...); err != nil {
			refuse(path, "the scale subresource needs a string here")
		}
	}
	return errs
}

// contentOf returns a shallow copy of an object, with only the metadata that a schema can speak of.
func contentOf(object *unstructured.Unstructured) fields {
	content, metadata := maps.Clone(object.Object), fields{"name": object.GetName()}
	if prefix := object.GetGenerateName(); prefix != "" {
		metadata["generateName"] = prefix
	}
	content["metadata"] = metadata
	return content
}

package judge

import (
	"encoding/json"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// FenceMessage tells a client why its write is refused, and marks the fence's rules.
const FenceMessage = "crdset is upgrading this CRD and the new schema may not keep this value; try again in a moment"

type props = apiextensionsv1.JSONSchemaProps

// A Rule makes one node of the live CRD's schema refuse the values that an upgrade would lose.
//
// Most are an enum under allOf, which lists the harmless values and the message. Unlike a CEL rule
// it has no cost to exceed in a long list, and works on a node with no type.
type Rule struct {
	version string
	at      schemadiff.Path
	admits  []any
	// unchanged is set for a CEL rule that admits whatever value the object has already.
	unchanged bool
}

// fence returns the rules for every served version, since a write through any of them is stored.
func (c *Case) fence(live *server, empty bool) (rules []Rule) {
	for _, v := range schemadiff.Served(c.live) {
		e, err := live.endpoint(v.Name)
		if err != nil {
			continue // the server cannot serve it either
		}
		for _, l := range c.looks {
			for _, r := range l.risks {
				rule, needed := c.rule(e, r)
				// Through a webhook, any field of another version may become the one that is lost.
				if needed && empty && r.Version != v.Name && schemadiff.HasWebhook(c.live) {
					rule = Rule{version: v.Name}
				}
				if needed && (empty || len(rule.at) > 0) && !slices.ContainsFunc(rules, func(other Rule) bool { return reflect.DeepEqual(rule, other) }) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules
}

// rule returns the rule against one risk. One with no path refuses every object.
func (c *Case) rule(e *endpoint, r risk) (Rule, bool) {
	p := locate(e.schema, r.At)
	switch {
	case r.Kind == "":
		return Rule{version: e.Name}, r.Path != managedFields // a migration mends those afterwards too
	case r.Effect < schemadiff.Alters, r.Kind == schemadiff.DefaultChanged, r.Kind == schemadiff.FormatChanged, r.Kind == schemadiff.NullableChanged:
		return Rule{}, false // no value that a client writes meanwhile is lost
	case r.Kind == schemadiff.FieldRemoved && p.harmless() != nil:
		return Rule{version: e.Name, at: p.path, admits: p.harmless()}, true
	case r.Kind == schemadiff.TypeChanged && p.schema != nil && (p.schema.XIntOrString || p.schema.Type == "number"):
		return Rule{}, false // some values stay right, and none is pruned
	case r.Kind == schemadiff.SchemaAdded && c.isScalar(r):
		return Rule{}, false
	case r.Kind == schemadiff.TypeChanged && p.schema != nil && p.schema.Type != "":
		return Rule{version: e.Name, at: p.path, admits: p.defaults}, true
	}
	// No rule can name keys that the schema does not. So the value that holds them takes no new content.
	if p.schema == nil || r.Kind == schemadiff.UnknownPruned && len(p.path) > 0 && p.path[len(p.path)-1].Others {
		p = locate(e.schema, p.path[:min(p.known, len(p.path)-1)])
		if e.Name != r.Version && !schemadiff.HasWebhook(c.live) && !p.schema.XPreserveUnknownFields && p.schema.AdditionalProperties == nil {
			return Rule{}, false // this version prunes the value itself
		}
	}
	onlyFields := !slices.ContainsFunc(p.path, func(s schemadiff.Step) bool { return s.Items || s.Others })
	unchanged := c.terms.Ratcheting && len(p.path) > 0 && onlyFields && len(p.defaults) == 0 && p.schema.Type == "object" && p.schema.AdditionalProperties == nil
	return Rule{version: e.Name, at: p.path, admits: append(p.defaults, fields{}), unchanged: unchanged}, true
}

// isScalar reports whether the new schema of a risk's field prunes nothing within it.
func (c *Case) isScalar(r risk) bool {
	scalar := false
	edit(schemadiff.Version(c.next, r.to).Schema.DeepCopy().OpenAPIV3Schema, r.At, func(s *props) {
		scalar = s.Type != "object" && s.Type != "array"
	})
	return scalar
}

// Raise adds a fence's rules to the CRD that they were made for, in place.
func Raise(crd *apiextensionsv1.CustomResourceDefinition, rules []Rule) {
	for _, rule := range rules {
		if v := schemadiff.Version(crd, rule.version); v != nil && v.Schema != nil {
			edit(v.Schema.OpenAPIV3Schema, rule.at, rule.addTo)
		}
	}
}

func (r Rule) addTo(s *props) {
	if r.unchanged {
		// These are two rules, since an optional oldSelf cannot be compared with a value that has unknown fields.
		s.XValidations = append(s.XValidations,
			apiextensionsv1.ValidationRule{Rule: "oldSelf.hasValue()", OptionalOldSelf: ptr.To(true), Message: FenceMessage},
			apiextensionsv1.ValidationRule{Rule: "self == oldSelf", Message: FenceMessage})
		return
	}
	branch := props{Enum: []apiextensionsv1.JSON{literal(FenceMessage)}}
	for _, value := range r.admits {
		// A null never gets as far as allOf.
		if value != nil && !slices.ContainsFunc(branch.Enum, func(j apiextensionsv1.JSON) bool { return reflect.DeepEqual(j, literal(value)) }) {
			branch.Enum = append(branch.Enum, literal(value))
		}
	}
	// An enum takes 0.5 for 0.
	if (s.Type == "number" || s.Type == "") && !slices.ContainsFunc(r.admits, func(v any) bool { _, fraction := v.(float64); return fraction }) {
		branch.MultipleOf = ptr.To(1.0)
	}
	s.AllOf = append(s.AllOf, branch)
}

func literal(value any) apiextensionsv1.JSON {
	data, _ := json.Marshal(value) // it is decoded JSON
	return apiextensionsv1.JSON{Raw: data}
}

// edit changes the node at a path, if there is one.
func edit(s *props, at schemadiff.Path, change func(*props)) {
	if s == nil {
		return
	}
	if len(at) == 0 {
		change(s)
		return
	}
	property, declared := s.Properties[at[0].Name]
	switch {
	case at[0].Items && s.Items != nil:
		edit(s.Items.Schema, at[1:], change)
	case at[0].Items:
	case declared && !at[0].Others:
		edit(&property, at[1:], change)
		s.Properties[at[0].Name] = property
	case s.AdditionalProperties != nil:
		edit(s.AdditionalProperties.Schema, at[1:], change)
	}
}

// Lift takes the rules of any upgrade's fence out of a CRD, in place, and reports whether it had some.
func Lift(crd *apiextensionsv1.CustomResourceDefinition) (lifted bool) {
	for _, v := range crd.Spec.Versions {
		lifted = v.Schema != nil && lift(v.Schema.OpenAPIV3Schema) || lifted
	}
	return lifted
}

func lift(s *props) (lifted bool) {
	if s == nil {
		return false
	}
	isBranch := func(p props) bool { return len(p.Enum) > 0 && string(p.Enum[0].Raw) == `"`+FenceMessage+`"` }
	isRule := func(r apiextensionsv1.ValidationRule) bool {
		return r.Message == FenceMessage
	}
	if slices.ContainsFunc(s.AllOf, isBranch) || slices.ContainsFunc(s.XValidations, isRule) {
		s.AllOf, s.XValidations, lifted = without(s.AllOf, isBranch), without(s.XValidations, isRule), true
	}
	for name, property := range s.Properties {
		if lift(&property) {
			s.Properties[name], lifted = property, true
		}
	}
	lifted = s.Items != nil && lift(s.Items.Schema) || lifted
	return s.AdditionalProperties != nil && lift(s.AdditionalProperties.Schema) || lifted
}

// without returns nil if nothing is left, as the list was before the fence.
func without[S ~[]E, E any](list S, drop func(E) bool) S {
	if list = slices.DeleteFunc(list, drop); len(list) > 0 {
		return list
	}
	return nil
}

package schemadiff

import (
	"cmp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/utils/ptr"
)

// constraints compares what two schemas demand of a value itself, as opposed to its children.
// A keyword counts only if it applies to one of the types in shared.
func (r *report) constraints(at path, live, next *schema, shared types) {
	r.checkedBy(at, func() schema { return schema{Enum: next.Enum} }, func() { r.enum(at, live.Enum, next.Enum) })
	r.rules(at, live.XValidations, next.XValidations)
	r.junctors(at, live, next)
	if shared == texts && strfmt.Default.ContainsName(next.Format) {
		r.checkedBy(at, func() schema { return schema{Type: "string", Format: next.Format} }, func() { r.format(at, live.Format, next.Format) })
	} else {
		r.format(at, live.Format, next.Format)
	}
	if shared.overlaps(numbers) {
		r.numberConstraints(at, live, next)
	}
	if shared.overlaps(texts) {
		r.textConstraints(at, live, next)
	}
	if shared.overlaps(arrays) {
		r.listConstraints(at, live, next)
	}
	if shared.overlaps(objects) {
		r.objectConstraints(at, live, next)
	}
}

func (r *report) numberConstraints(at path, live, next *schema) {
	r.checkedBy(at, func() schema { return schema{Minimum: next.Minimum, ExclusiveMinimum: next.ExclusiveMinimum} }, func() {
		r.bound(at, "minimum", lower, limit{live.Minimum, live.ExclusiveMinimum}, limit{next.Minimum, next.ExclusiveMinimum})
	})
	r.checkedBy(at, func() schema { return schema{Maximum: next.Maximum, ExclusiveMaximum: next.ExclusiveMaximum} }, func() {
		r.bound(at, "maximum", upper, limit{live.Maximum, live.ExclusiveMaximum}, limit{next.Maximum, next.ExclusiveMaximum})
	})
	r.checkedBy(at, func() schema { return schema{MultipleOf: next.MultipleOf} }, func() { r.multipleOf(at, live.MultipleOf, next.MultipleOf) })
}

func (r *report) textConstraints(at path, live, next *schema) {
	r.checkedBy(at, func() schema { return schema{MinLength: next.MinLength} }, func() { r.count(at, "minLength", lower, live.MinLength, next.MinLength) })
	r.checkedBy(at, func() schema { return schema{MaxLength: next.MaxLength} }, func() { r.count(at, "maxLength", upper, live.MaxLength, next.MaxLength) })
	r.checkedBy(at, func() schema { return schema{Pattern: next.Pattern} }, func() { r.pattern(at, live.Pattern, next.Pattern) })
}

func (r *report) listConstraints(at path, live, next *schema) {
	r.checkedBy(at, func() schema { return schema{MinItems: next.MinItems} }, func() { r.count(at, "minItems", lower, live.MinItems, next.MinItems) })
	r.checkedBy(at, func() schema { return schema{MaxItems: next.MaxItems} }, func() { r.count(at, "maxItems", upper, live.MaxItems, next.MaxItems) })
	r.flag(at, live.UniqueItems, next.UniqueItems, "items must now be unique", "items need no longer be unique")
	r.listType(at, live, next)
}

func (r *report) objectConstraints(at path, live, next *schema) {
	r.checkedBy(at, func() schema { return schema{MinProperties: next.MinProperties} }, func() {
		r.count(at, "minProperties", lower, live.MinProperties, next.MinProperties)
	})
	r.checkedBy(at, func() schema { return schema{MaxProperties: next.MaxProperties} }, func() {
		r.count(at, "maxProperties", upper, live.MaxProperties, next.MaxProperties)
	})
	r.checkedBy(at, func() schema { return schema{AdditionalProperties: next.AdditionalProperties} }, func() {
		r.flag(at, closed(live), closed(next), "additional properties forbidden", "additional properties no longer forbidden")
	})
	r.required(at, live, next)
	if was, is := valueOr(live.XMapType, "granular"), valueOr(next.XMapType, "granular"); was != is {
		r.add(Tightens, at, "map type changed from %s to %s"+mergesDifferently, was, is)
	}
}

// restrictions compares, at every depth, schemas that restrict values but have no say in pruning.
// Either may be nil.
func (r *report) restrictions(at path, live, next *schema) {
	if live == nil && next == nil {
		return
	}
	live, next = cmp.Or(live, &schema{}), cmp.Or(next, &schema{})
	r.constraints(at, live, next, allTypes)
	for _, name := range propertyNames(live, next) {
		r.restrictions(at.field(name), ptr.To(live.Properties[name]), ptr.To(next.Properties[name]))
	}
	r.restrictions(at.items(), itemsOf(live), itemsOf(next))
	r.restrictions(at.others(nil), entriesOf(live), entriesOf(next))
}

func entriesOf(s *schema) *schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

func closed(s *schema) bool {
	return s.AdditionalProperties != nil && s.AdditionalProperties.Schema == nil && !s.AdditionalProperties.Allows
}

func (r *report) required(at path, live, next *schema) {
	for _, name := range missing(next.Required, live.Required) {
		add := func() { r.add(Tightens, at.field(name), "field newly required") }
		if property := next.Properties[name]; defaultOf(&property) != "" {
			add() // the server fills it in, so no object lacks it
		} else {
			r.checkedBy(at, func() schema { return schema{Required: []string{name}} }, add)
		}
	}
	for _, name := range missing(live.Required, next.Required) {
		r.add(Loosens, at.field(name), "field no longer required")
	}
}

func (r *report) pattern(at path, live, next string) {
	switch {
	case live == next:
	case live == "":
		r.add(Tightens, at, "pattern added: %s", brief(next))
	case next == "":
		r.add(Loosens, at, "pattern removed")
	default:
		r.add(Tightens, at, "pattern changed to %s", briefAgainst(next, live))
	}
}

func (r *report) format(at path, live, next string) {
	switch {
	case live == next:
	case live == "":
		r.add(Tightens, at, "format %s added", next)
	case next == "":
		r.add(Loosens, at, "format %s removed", live)
	case live == "int32" && next == "int64", live == "float" && next == "double":
		r.add(Loosens, at, "format changed from %s to %s", live, next)
	default:
		r.add(Tightens, at, "format changed from %s to %s", live, next)
	}
}

const mergesDifferently = ", so applies merge differently"

// listType warns of every change, since an apply then replaces or keeps other items than before.
func (r *report) listType(at path, live, next *schema) {
	was, is := valueOr(live.XListType, "atomic"), valueOr(next.XListType, "atomic")
	switch {
	case was != is:
		r.add(Tightens, at, "list type changed from %s to %s"+mergesDifferently, was, is)
	case len(missing(live.XListMapKeys, next.XListMapKeys))+len(missing(next.XListMapKeys, live.XListMapKeys)) > 0:
		r.add(Tightens, at, "list keys changed from %s to %s"+mergesDifferently, list(live.XListMapKeys), list(next.XListMapKeys))
	default:
		return
	}
	if is != "atomic" {
		r.last().at, r.last().invalid = at, hasDuplicates(next)
	}
}

// rules matches CEL rules by what they check, so that rewording or reordering them is no change.
func (r *report) rules(at path, live, next apiextensionsv1.ValidationRules) {
	removed := rulesNotIn(live, next)
	for _, rule := range rulesNotIn(next, live) {
		i := slices.IndexFunc(removed, func(old apiextensionsv1.ValidationRule) bool { return ruleName(old) == ruleName(rule) })
		if i < 0 {
			r.add(Tightens, at, "CEL rule added: %s", brief(ruleName(rule)))
		} else {
			removed = slices.Delete(removed, i, i+1)
			r.add(Tightens, at, "CEL rule changed: %s", brief(ruleName(rule)))
		}
		r.last().CEL = true
	}
	for _, rule := range removed {
		r.add(Loosens, at, "CEL rule removed: %s", brief(ruleName(rule)))
	}
}

func rulesNotIn(from, other apiextensionsv1.ValidationRules) apiextensionsv1.ValidationRules {
	return slices.DeleteFunc(slices.Clone(from), func(a apiextensionsv1.ValidationRule) bool {
		return slices.ContainsFunc(other, func(b apiextensionsv1.ValidationRule) bool {
			return strings.TrimSpace(a.Rule) == strings.TrimSpace(b.Rule) &&
				valueOr(a.OptionalOldSelf, false) == valueOr(b.OptionalOldSelf, false)
		})
	})
}

func ruleName(rule apiextensionsv1.ValidationRule) string { return cmp.Or(rule.Message, rule.Rule) }

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

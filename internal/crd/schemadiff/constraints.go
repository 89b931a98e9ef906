package schemadiff

import (
	"cmp"
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// constraints compares what two schemas demand of a value itself, as opposed to its children.
// A keyword counts only if it applies to one of the types in shared.
func (r *report) constraints(at Path, live, next *schema, shared types) {
	r.enum(at, live.Enum, next.Enum)
	r.rules(at, live.XValidations, next.XValidations)
	r.junctors(at, live, next)
	r.format(at, live, next.Format)
	if shared.overlaps(numbers) {
		r.bound(at, "minimum", lower, limit{live.Minimum, live.ExclusiveMinimum}, limit{next.Minimum, next.ExclusiveMinimum})
		r.bound(at, "maximum", upper, limit{live.Maximum, live.ExclusiveMaximum}, limit{next.Maximum, next.ExclusiveMaximum})
		r.multipleOf(at, live.MultipleOf, next.MultipleOf)
	}
	if shared.overlaps(texts) {
		r.count(at, "minLength", lower, live.MinLength, next.MinLength)
		r.count(at, "maxLength", upper, live.MaxLength, next.MaxLength)
		r.pattern(at, live.Pattern, next.Pattern)
	}
	if shared.overlaps(arrays) {
		r.count(at, "minItems", lower, live.MinItems, next.MinItems)
		r.count(at, "maxItems", upper, live.MaxItems, next.MaxItems)
		r.flag(ConstraintChanged, Tightens, at, live.UniqueItems, next.UniqueItems, "items must now be unique", "items need no longer be unique")
		r.listType(at, live, next)
	}
	if shared.overlaps(objects) {
		r.count(at, "minProperties", lower, live.MinProperties, next.MinProperties)
		r.count(at, "maxProperties", upper, live.MaxProperties, next.MaxProperties)
		r.flag(ConstraintChanged, Freezes, at, closed(live), closed(next), "additional properties forbidden", "additional properties no longer forbidden")
		r.required(at, live, next)
		if was, is := ptr.Deref(live.XMapType, "granular"), ptr.Deref(next.XMapType, "granular"); was != is {
			r.add(MergingChanged, Breaks, at, "map type changed from %s to %s"+mergesDifferently, was, is)
		}
	}
}

// restrictions compares, at every depth, schemas that restrict values but have no say in pruning.
// Either may be nil.
func (r *report) restrictions(at Path, live, next *schema) {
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

func closed(s *schema) bool {
	return s.AdditionalProperties != nil && s.AdditionalProperties.Schema == nil && !s.AdditionalProperties.Allows
}

func (r *report) required(at Path, live, next *schema) {
	for _, name := range missing(next.Required, live.Required) {
		effect := Tightens
		if property := next.Properties[name]; defaultOf(&property) != "" || len(at) == 0 && slices.Contains(metaFields(), name) {
			effect = Loosens // the server fills it in, so no object lacks it
		}
		r.add(RequiredChanged, effect, at.field(name), "field newly required")
	}
	for _, name := range missing(live.Required, next.Required) {
		r.add(RequiredChanged, Loosens, at.field(name), "field no longer required")
	}
}

func (r *report) pattern(at Path, live, next string) {
	switch {
	case live == next:
	case live == "":
		r.add(PatternChanged, Tightens, at, "pattern added: %s", brief(next))
	case next == "":
		r.add(PatternChanged, Loosens, at, "pattern removed")
	default:
		r.add(PatternChanged, Tightens, at, "pattern changed to %s", briefAgainst(next, live))
	}
}

func (r *report) format(at Path, was *schema, next string) {
	live, effect := was.Format, Tightens
	switch next {
	case "int32", "date-time", "byte":
		effect = Alters // a typed client decodes these into types of their own
	case "int64", "double", "":
		effect = Loosens // every stored number fits
	}
	if next == "int32" && ptr.Deref(was.Minimum, math.Inf(-1)) >= math.MinInt32 && ptr.Deref(was.Maximum, math.Inf(1)) <= math.MaxInt32 {
		effect = Loosens
	}
	switch {
	case live == next:
	case live == "":
		r.add(FormatChanged, effect, at, "format %s added", next)
	case next == "":
		r.add(FormatChanged, effect, at, "format %s removed", live)
	default:
		r.add(FormatChanged, effect, at, "format changed from %s to %s", live, next)
	}
}

const mergesDifferently = ", so applies merge differently"

// listType reports every change, since an apply then replaces or keeps other items than before.
func (r *report) listType(at Path, live, next *schema) {
	effect, item := Tightens, cmp.Or(itemsOf(live), &schema{})
	was, is := listTypeOf(live), listTypeOf(next)
	mayLack := func(key string) bool {
		return !slices.Contains(item.Required, key) && defaultOf(ptr.To(cmp.Or(itemsOf(next), item).Properties[key])) == ""
	}
	switch {
	case is == "atomic":
		effect = Breaks
	case item.Nullable, slices.ContainsFunc(next.XListMapKeys, mayLack), is == "set" && (item.Type == "object" || item.Type == "array"):
		effect = Freezes // an apply fails on an item that it cannot identify
	}
	switch {
	case was != is:
		r.add(MergingChanged, effect, at, "list type changed from %s to %s"+mergesDifferently, was, is)
	case len(missing(live.XListMapKeys, next.XListMapKeys))+len(missing(next.XListMapKeys, live.XListMapKeys)) > 0:
		r.add(MergingChanged, effect, at, "list keys changed from %s to %s"+mergesDifferently, list(live.XListMapKeys), list(next.XListMapKeys))
	}
}

// rules matches CEL rules by what they check, so that rewording or reordering them is no change.
// Ratcheting excuses no rule that fails to evaluate, so any new one may freeze an object.
func (r *report) rules(at Path, live, next apiextensionsv1.ValidationRules) {
	removed := rulesNotIn(live, next)
	for _, rule := range rulesNotIn(next, live) {
		effect := Freezes
		if slices.Contains([]string{"self==oldSelf", "oldSelf==self"}, strings.Join(strings.Fields(rule.Rule), "")) {
			effect = Breaks // every unchanged value meets it
		}
		i := slices.IndexFunc(removed, func(old apiextensionsv1.ValidationRule) bool { return ruleName(old) == ruleName(rule) })
		if i < 0 {
			r.add(RuleAdded, effect, at, "CEL rule added: %s", brief(rule.Rule))
		} else {
			r.add(RuleChanged, effect, at, "CEL rule changed from %s to %s", briefAgainst(removed[i].Rule, rule.Rule), briefAgainst(rule.Rule, removed[i].Rule))
			removed = slices.Delete(removed, i, i+1)
		}
		r.changes[len(r.changes)-1].Rule = rule.Rule
	}
	for _, rule := range removed {
		r.add(RuleRemoved, Loosens, at, "CEL rule removed: %s", brief(rule.Rule))
	}
}

func rulesNotIn(from, other apiextensionsv1.ValidationRules) apiextensionsv1.ValidationRules {
	return slices.DeleteFunc(slices.Clone(from), func(a apiextensionsv1.ValidationRule) bool {
		return slices.ContainsFunc(other, func(b apiextensionsv1.ValidationRule) bool {
			return strings.TrimSpace(a.Rule) == strings.TrimSpace(b.Rule) &&
				ptr.Deref(a.OptionalOldSelf, false) == ptr.Deref(b.OptionalOldSelf, false)
		})
	})
}

func ruleName(rule apiextensionsv1.ValidationRule) string { return cmp.Or(rule.Message, rule.Rule) }

package judge

import (
	"context"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// canFreeze tries a new CEL rule on made-up values that the live schema admits. Ratcheting excuses
// most rules, but not one at the root, one that fails on an unchanged oldSelf, or one that errs, as
// on a field that is not there. It is true if it cannot tell.
func (h *hearing) canFreeze(r risk) bool {
	const draws, most, enough = 5000, 300, 10
	source, errLive := h.live.endpoint(r.Version)
	target, errNext := h.next.endpoint(r.to)
	if errLive != nil || errNext != nil {
		return true
	}
	was, is := locate(source.schema, r.At).schema, locate(target.schema, r.At).schema
	if was == nil || is == nil {
		return true
	}
	root := len(r.At) == 0
	oldRules := onlyRules(was, root, func(string) bool { return true })
	newRule := onlyRules(is, root, func(rule string) bool { return rule == r.Rule })
	m := maker{random: rand.New(rand.NewPCG(1, 1)), text: r.Rule, pools: map[*structuralschema.ValueValidation][]any{},
		unknownKeys: !slices.ContainsFunc(r.At, func(s schemadiff.Step) bool { return s.Items })}
	for _, old := range was.XValidations {
		m.text += " " + old.Rule
	}
	tried := 0
	for i := 0; i < draws && tried < most; i++ {
		value := m.value(was)
		defaulting.Default(value, was)
		if errs, _ := oldRules.Validate(context.Background(), nil, was, value, value, celconfig.RuntimeCELCostBudget); len(errs) > 0 {
			continue
		}
		tried++
		pruning.Prune(value, is, root)
		defaulting.Default(value, is)
		var correlation *common.CorrelatedObject
		if !root {
			correlation = common.NewCorrelatedObject(value, value, &model.Structural{Structural: is})
		}
		if errs, _ := newRule.Validate(context.Background(), nil, is, value, value, celconfig.RuntimeCELCostBudget, cel.WithRatcheting(correlation)); len(errs) > 0 {
			return true
		}
	}
	return tried < enough
}

// onlyRules compiles some of a node's own rules, and none of those below it.
func onlyRules(s *structural, root bool, keep func(rule string) bool) *cel.Validator {
	bare := s.DeepCopy()
	own := slices.DeleteFunc(bare.XValidations, func(r apiextensionsv1.ValidationRule) bool { return !keep(r.Rule) })
	(&structuralschema.Visitor{Structural: func(s *structural) bool { s.XValidations = nil; return true }}).Visit(bare)
	bare.XValidations = own
	return cel.NewValidator(bare, root || s.XEmbeddedResource, celconfig.PerCallLimit)
}

// A maker makes up values. Of an object's optional fields it sets only those that a text names.
type maker struct {
	random      *rand.Rand
	text        string
	unknownKeys bool
	pools       map[*structuralschema.ValueValidation][]any
}

func (m maker) value(s *structural) any {
	limits := s.ValueValidation
	if limits == nil {
		limits = &structuralschema.ValueValidation{}
	}
	switch s.Type {
	case "array":
		list := []any{}
		for range m.size(limits.MinItems, limits.MaxItems) {
			list = append(list, m.value(s.Items))
		}
		return list
	case "object":
		return m.object(s, limits)
	}
	if m.pools[limits] == nil {
		m.pools[limits] = m.scalars(s, limits)
	}
	return m.pools[limits][m.random.IntN(len(m.pools[limits]))]
}

func (m maker) size(least, most *int64) int64 {
	n := m.random.Int64N(3)
	if least != nil {
		n += min(*least, 20)
	}
	if most != nil {
		n = min(n, *most)
	}
	return n
}

func (m maker) object(s *structural, limits *structuralschema.ValueValidation) fields {
	object := fields{}
	odds := 1 + m.random.IntN(4) // so that some have nearly all fields, and some nearly none
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		escaped, _ := apiservercel.Escape(name)
		named := strings.Contains(m.text, name) || escaped != "" && strings.Contains(m.text, escaped)
		if property := s.Properties[name]; slices.Contains(limits.Required, name) || named && m.random.IntN(5) < odds {
			object[name] = m.value(&property)
		}
	}
	if entries, _ := child(s, schemadiff.Step{Others: true}); entries != nil {
		for i := range m.size(limits.MinProperties, limits.MaxProperties) {
			object["key"+strconv.FormatInt(i, 10)] = m.value(entries)
		}
	} else if s.XPreserveUnknownFields && m.unknownKeys && m.random.IntN(2) == 0 {
		object["unknown"] = "x"
	}
	return object
}

var literals = regexp.MustCompile(`'([^']*)'|"([^"]*)"|\d+`)

// scalars returns some usual values, and those of the rules and the enum, if they meet a node's constraints.
func (m maker) scalars(s *structural, limits *structuralschema.ValueValidation) []any {
	pool := []any{
		true, false, int64(-1), int64(0), int64(1), int64(100), int64(65536), 0.5,
		"", "x", "1", "1s", "1h", "1Gi", "50%", "/", "eA==", "example.com", "https://example.com", "192.0.2.1", "192.0.2.0/24",
		"2001-02-03", "2001-02-03T04:05:06Z", strings.Repeat("x", 300),
	}
	for _, match := range literals.FindAllStringSubmatch(m.text, -1) {
		if n, err := strconv.ParseInt(match[0], 10, 64); err == nil {
			pool = append(pool, n-1, n, n+1)
		} else {
			pool = append(pool, match[1]+match[2])
		}
	}
	for _, value := range limits.Enum {
		pool = append(pool, value.Object)
	}
	pool = slices.DeleteFunc(pool, func(value any) bool { return undecodable(value, s) != "" })
	validator := validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI())
	valid := slices.DeleteFunc(slices.Clone(pool), func(value any) bool { return !validator.Validate(value).IsValid() })
	if len(valid) == 0 {
		return append(pool, "x")[:max(1, len(pool))]
	}
	return valid
}

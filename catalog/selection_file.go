package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// selectionKeys are the keys that a selection file shares with a CRDSelection's spec.
type selectionKeys[Term string | located] struct {
	Include         []Term          `json:"include,omitempty"`
	Exclude         []Term          `json:"exclude,omitempty"`
	Prefer          []Term          `json:"prefer,omitempty"`
	Defaults        *bool           `json:"defaults,omitempty"`
	Recommends      *bool           `json:"recommends,omitempty"`
	RecommendsDepth *int            `json:"recommendsDepth,omitempty"`
	Values          yamlread.Values `json:"values,omitempty"`
}

type selectionFile[Term string | located] struct {
	header
	selectionKeys[Term]
	Overrides Overrides `json:"overrides,omitzero"`
}

// selectionObject has no overrides: whoever may write one must not be able to redirect a webhook.
type selectionObject struct {
	header
	Metadata any `json:"metadata"` // ignored, as the status is
	Status   any `json:"status"`
	Spec     struct {
		selectionKeys[located]
		Catalog located `json:"catalog"`
	} `json:"spec"`
}

// ReadSelection reads a selection file, or a CRDSelection object. Its name is for messages.
//
// A file that states nothing is an error, since a failed pipe or template leaves one. Include is
// empty and not nil for `include: []`.
func ReadSelection(name string, r io.Reader) (Selection, error) {
	data, err := yamlread.ReadAll(name, r)
	if err != nil {
		return Selection{}, err
	}
	doc, found, err := yamlread.Single(name, data)
	isObject := doc.Kind == selectionObjectKind
	switch {
	case !found && err == nil:
		return Selection{}, statesNothing(name)
	case !found, err != nil && isObject:
		return Selection{}, err
	case err != nil:
		return Selection{}, cmp.Or(checkHeader(doc, selectionKind), err)
	case isObject:
		return readSelectionObject(doc)
	}
	var file selectionFile[located]
	if err := decodeSettings(doc, selectionKind, &file); err != nil {
		return Selection{}, err
	}
	where := func(path ...string) string {
		return yamlread.Place(name, doc.Line(append([]string{"overrides"}, path...)...))
	}
	if err := file.Overrides.validate(where); err != nil {
		return Selection{}, err
	}
	s, err := toSelection(name, file.selectionKeys, doc.Line("recommendsDepth"))
	s.Overrides = file.Overrides
	if err == nil && s.Equal(Selection{}) && s.Include == nil && file.Defaults == nil && file.Recommends == nil {
		return Selection{}, statesNothing(name)
	}
	return s, err
}

func statesNothing(file string) error {
	return fmt.Errorf("%s states no selection; check what wrote it, or write `defaults: true` for just the default groups", file)
}

func readSelectionObject(doc yamlread.Document) (Selection, error) {
	var object selectionObject
	if err := decodeSettings(doc, selectionObjectKind, &object); err != nil {
		return Selection{}, err
	}
	s, err := toSelection(doc.File, object.Spec.selectionKeys, doc.Line("spec", "recommendsDepth"))
	s.catalog = term{strings.TrimSpace(object.Spec.Catalog.Text), place(doc.File, object.Spec.Catalog)}
	return s, err
}

func toSelection(file string, keys selectionKeys[located], depthLine int) (Selection, error) {
	s := Selection{
		NoDefaults: keys.Defaults != nil && !*keys.Defaults, NoRecommends: keys.Recommends != nil && !*keys.Recommends, Values: keys.Values,
	}
	if depth := keys.RecommendsDepth; depth != nil {
		if *depth < 0 {
			return Selection{}, fmt.Errorf("%s: recommendsDepth is %d; give 0 or more, or leave it out for no limit",
				yamlread.Place(file, depthLine), *depth)
		}
		s.RecommendsDepth, s.NoRecommends = *depth, s.NoRecommends || *depth == 0
	}
	s.Include, s.includedAt = readTerms(file, keys.Include)
	s.Exclude, s.excludedAt = readTerms(file, keys.Exclude)
	s.Prefer, s.preferredAt = readTerms(file, keys.Prefer)
	return s, nil
}

func readTerms(file string, list []located) (texts []string, where places) {
	where = places{}
	if list != nil && len(list) == 0 {
		texts = []string{}
	}
	for _, t := range placed(file, list) {
		texts, where[t.text] = append(texts, t.text), t.where
	}
	return texts, where
}

// YAML returns the selection as a file that [ReadSelection] reads. A file cannot hold CRDs,
// Kinds or a CA bundle, so those are an error.
func (s Selection) YAML() ([]byte, error) {
	if len(s.CRDs)+len(s.Kinds)+len(s.references) > 0 || len(s.Overrides.CABundle) > 0 {
		return nil, errors.New("a selection file cannot hold CRDs, Kinds or Overrides.CABundle; clear them, and use Include for the kinds")
	}
	keys := selectionKeys[string]{Include: s.Include, Exclude: s.Exclude, Prefer: s.Prefer, Values: s.Values}
	if s.NoDefaults {
		keys.Defaults = ptr.To(false)
	}
	if s.NoRecommends {
		keys.Recommends = ptr.To(false)
	}
	if s.RecommendsDepth != 0 {
		keys.RecommendsDepth = &s.RecommendsDepth
	}
	head, err := yaml.Marshal(header{formatVersion, selectionKind})
	if err != nil {
		return nil, err
	}
	body, err := yaml.Marshal(selectionFile[string]{selectionKeys: keys, Overrides: s.Overrides})
	if string(body) == "{}\n" {
		body = []byte("defaults: true\n")
	}
	return append(head, body...), err
}

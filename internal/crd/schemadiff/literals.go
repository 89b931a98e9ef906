package schemadiff

import (
	"encoding/json"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

func (r *report) defaults(at Path, live, next *schema) {
	switch was, is := defaultOf(live), defaultOf(next); {
	case was == is:
	case was == "":
		r.add(DefaultAdded, Fills, at, "default %s added", brief(is))
	case is == "":
		r.add(DefaultChanged, Alters, at, "default %s removed", brief(was))
	default:
		r.add(DefaultChanged, Alters, at, "default changed from %s to %s", briefAgainst(was, is), briefAgainst(is, was))
	}
}

// defaultOf returns "" if there is no default, which to the server a default of null also means.
func defaultOf(s *schema) string {
	if s.Default == nil {
		return ""
	}
	if text := canonical(*s.Default); text != "null" {
		return text
	}
	return ""
}

func (r *report) enum(at Path, live, next []apiextensionsv1.JSON) {
	was, is := canonicals(live), canonicals(next)
	switch {
	case len(was) == 0 && len(is) == 0:
	case len(was) == 0:
		r.add(EnumChanged, Tightens, at, "enum added: only %s", list(is))
	case len(is) == 0:
		r.add(EnumChanged, Loosens, at, "enum removed")
	default:
		if removed := missing(was, is); len(removed) > 0 {
			r.add(EnumChanged, Tightens, at, "enum narrowed: no longer %s", list(removed))
		}
		if added := missing(is, was); len(added) > 0 {
			r.add(EnumChanged, Loosens, at, "enum widened: also %s", list(added))
		}
	}
}

func canonicals(values []apiextensionsv1.JSON) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = canonical(value)
	}
	return out
}

// canonical decodes a literal as the server does and encodes it again, so that spacing, escapes,
// the order of keys and the spelling of numbers make no difference.
func canonical(literal apiextensionsv1.JSON) string {
	var value any
	if len(literal.Raw) > 0 && kjson.Unmarshal(literal.Raw, &value) != nil {
		return string(literal.Raw)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return string(literal.Raw)
	}
	return strings.TrimSpace(text.String())
}

func list(values []string) string { return brief(strings.Join(values, ", ")) }

// briefLength is how many characters of a schema's text a message quotes.
const briefLength = 100

// brief fits text from a schema into one line of a message.
func brief(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > briefLength {
		return string(runes[:briefLength]) + "..."
	}
	return string(runes)
}

// briefAgainst is brief, but starts late enough to show where text first differs from other.
func briefAgainst(text, other string) string {
	const lead = 20
	a, b := []rune(text), []rune(other)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < briefLength-lead {
		return brief(text)
	}
	return "..." + brief(string(a[same-lead:]))
}

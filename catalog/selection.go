package catalog

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdset/go-crdset/internal/input/helmvalues"
)

// Selection is what a user wants of a catalog. The zero value means the default groups.
type Selection struct {
	// Include and Exclude are terms. A CRD that both match is excluded.
	Include, Exclude []string
	// CRDs includes the CRDs with exactly these names, which a term could confuse with an API group.
	CRDs []string
	// Kinds includes the CRDs of these kinds, such as those of a user's objects; see [Selection.AddObjects].
	// A kind from outside the catalog is passed over, and a version that is not served is an error.
	Kinds []schema.GroupVersionKind
	// NoDefaults leaves out the default groups. A group whose condition is true still comes in.
	NoDefaults bool
	// NoRecommends follows requirements alone. A reference in a schema is a recommendation.
	NoRecommends bool
	// RecommendsDepth is how many recommendations in a row are followed. Zero means no limit.
	RecommendsDepth int
	// Prefer lists API groups, or globs of them, best first. A bare word with several meanings
	// takes the one in the first entry that has any.
	Prefer []string
	// Values are Helm values, for the groups' conditions.
	Values    map[string]any
	Overrides Overrides

	references                          []objectReference // from AddObjects
	excludedCRDs                        []string          // from Exact
	includedAt, excludedAt, preferredAt places
	catalog                             term // the catalog that a CRDSelection object names
}

// Equal reports whether two selections have the same settings, with their lists in the same
// order. An empty list or map equals nil, and the file that a term came from makes no difference.
func (s Selection) Equal(other Selection) bool {
	return slices.Equal(s.Include, other.Include) && slices.Equal(s.Exclude, other.Exclude) && slices.Equal(s.Prefer, other.Prefer) &&
		slices.Equal(s.CRDs, other.CRDs) && slices.Equal(s.excludedCRDs, other.excludedCRDs) &&
		slices.Equal(s.Kinds, other.Kinds) && slices.Equal(s.references, other.references) && s.catalog.text == other.catalog.text &&
		s.NoDefaults == other.NoDefaults && s.NoRecommends == other.NoRecommends && s.RecommendsDepth == other.RecommendsDepth &&
		sameValues(s.Values, other.Values) && conversion.Equalities{}.DeepEqual(s.Overrides, other.Overrides)
}

// sameValues compares as JSON, since a number's Go type depends on what decoded it.
func sameValues(a, b map[string]any) bool {
	if len(a) == 0 || len(b) == 0 {
		return len(a) == len(b)
	}
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	if errA != nil || errB != nil {
		return reflect.DeepEqual(a, b)
	}
	return bytes.Equal(x, y)
}

// places holds the file and line of each term that came from a file.
type places map[string]string

func (p places) terms(texts []string) []term {
	list := unplaced(texts)
	for i := range list {
		list[i].where = p[list[i].text]
	}
	return list
}

func (s Selection) clone() Selection {
	s.Include, s.Exclude, s.Kinds = slices.Clone(s.Include), slices.Clone(s.Exclude), slices.Clone(s.Kinds)
	s.CRDs, s.Prefer, s.references = slices.Clone(s.CRDs), slices.Clone(s.Prefer), slices.Clone(s.references)
	if s.Values != nil {
		s.Values = helmvalues.Merge(s.Values, nil)
	}
	o := &s.Overrides
	o.Labels, o.Annotations, o.CABundle = maps.Clone(o.Labels), maps.Clone(o.Annotations), slices.Clone(o.CABundle)
	o.KeepVersions, o.Clear = slices.Clone(o.KeepVersions), slices.Clone(o.Clear)
	return s
}

package definition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// OnlyVersions returns a copy that has the storage version, these versions, and no others. Names
// that the CRD lacks are passed over. If that leaves one of several versions, there is nothing to
// convert, and the copy has no conversion webhook.
func (m Manifest) OnlyVersions(names ...string) Manifest {
	m.definition = m.whole.only(names)
	return m
}

// WithVersions returns a copy that also has these versions, if the catalog's CRD has them.
func (m Manifest) WithVersions(names ...string) Manifest {
	return m.OnlyVersions(append(m.definition.VersionNames(), names...)...)
}

// Omitted returns the versions of the catalog's CRD that the manifest leaves out.
func (m Manifest) Omitted() []string {
	if m.definition == m.whole {
		return nil
	}
	kept := m.definition.VersionNames()
	return slices.DeleteFunc(m.whole.VersionNames(), func(name string) bool { return slices.Contains(kept, name) })
}

// spec returns the outline's spec as it is sent.
func (m Manifest) spec() node {
	if m.definition != m.whole && len(m.definition.Versions) == 1 {
		return m.outline.at("spec").withoutKey("conversion")
	}
	return m.outline.at("spec")
}

// VersionNames returns the names of the versions, in the CRD's order.
func (d *Definition) VersionNames() []string {
	names := make([]string, len(d.Versions))
	for i, v := range d.Versions {
		names[i] = v.Name
	}
	return names
}

// only returns d itself if no version goes. Otherwise the digest is derived from d's, and the size
// is an estimate, so that no schema is read until the CRD is written.
func (d *Definition) only(names []string) *Definition {
	goes := func(v Version) bool { return !v.Storage && !slices.Contains(names, v.Name) }
	if !slices.ContainsFunc(d.Versions, goes) {
		return d
	}
	part := *d
	part.Versions = slices.DeleteFunc(slices.Clone(d.Versions), goes)
	part.Digest = Sum([]byte(d.Digest + " " + strings.Join(part.VersionNames(), " ")))
	part.Size = d.Size / len(d.Versions) * len(part.Versions)
	part.ReadVersions = func() ([]byte, error) {
		data, err := d.ReadVersions()
		if err != nil {
			return nil, err
		}
		var all []json.RawMessage
		if err := json.Unmarshal(data, &all); err != nil || len(all) != len(d.Versions) {
			return nil, fmt.Errorf("the versions of %s do not match the catalog's index", d.Name)
		}
		out := []byte{'['}
		for i, v := range d.Versions {
			if !goes(v) {
				out = append(append(out, all[i]...), ',')
			}
		}
		out[len(out)-1] = ']'
		return out, nil
	}
	return &part
}

// NewestVersion returns the newest stable served version. Without a stable one it takes the newest
// of the most mature, so that a kind stays usable. It is empty if no version is served.
func (d *Definition) NewestVersion() (newest string) {
	for _, v := range d.Versions {
		if v.Served && (newest == "" || compareVersions(v.Name, newest) > 0) {
			newest = v.Name
		}
	}
	return newest
}

var (
	number = regexp.MustCompile(`\d+`)
	date   = regexp.MustCompile(`\d{8}`)
)

// compareVersions orders names by maturity, then by their dates, then by their numbers. The date
// comes first since a project may change how it spells one: v1api20250101 follows v20240101.
func compareVersions(a, b string) int {
	return cmp.Or(
		cmp.Compare(maturity(a), maturity(b)),
		cmp.Compare(date.FindString(a), date.FindString(b)),
		slices.CompareFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), compareNumbers),
		cmp.Compare(a, b),
	)
}

func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// maturity is highest for a stable name. A storage version is the operator's own, and not for users.
func maturity(name string) int {
	words := []string{"storage", "alpha", "preview", "beta"}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(name, word) }); i >= 0 {
		return i
	}
	return len(words)
}

package catalog_test

import (
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

func TestObjectsBringTheKindsThatTheyReferTo(t *testing.T) {
	const oven, sack, tray = "ovens.bake.kit.io", "sacks.store.kit.io", "trays.bake.kit.io"
	cat := load(t, files{"catalog.yaml": "tolerant: true", "crds.yaml": crd("bake.kit.io", "Oven", ref("fuel", "far.io", "Bin")) + crd("bake.kit.io", "Tray") + crd("bake.kit.io", "Secret") +
		crd("store.kit.io", "Tray") + crd("store.kit.io", "Sack") + crd("store.kit.io", "Jar") + crd("sell.kit.io", "Jar") +
		crd("store.kit.io", "Bin") + crd("far.io", "Bin") + crd("far.io", "User")})
	const anOven = "apiVersion: bake.kit.io/v1\nkind: Oven\n"
	for _, tc := range []struct {
		name, objects string
		want          []string
		warning       string
	}{
		{name: "group", objects: anOven + "spec: {a: [{b: {group: store.kit.io, kind: Tray, name: x}}]}", want: []string{oven, "trays.store.kit.io"}},
		{name: "apiGroup, from outside the catalog", objects: "{apiVersion: v1, kind: Pod, spec: {a: {apiGroup: far.io, kind: User, name: x}}}", want: []string{"users.far.io"}},
		{name: "apiVersion", objects: anOven + "spec: {a: {apiVersion: store.kit.io/v1, kind: Sack, name: x}}", want: []string{oven, sack}},
		{
			name: "an embedded object, and what it refers to", want: []string{oven, tray},
			objects: "{apiVersion: x.io/v1, kind: Composition, spec: {resources: [{base: {apiVersion: bake.kit.io/v1, kind: Oven, spec: {a: {kind: Tray, name: x}}}}]}}",
		},
		{
			name: "an embedded object of another version", objects: anOven + "spec: {a: {apiVersion: store.kit.io/v9, kind: Sack}}", want: []string{oven, sack},
			warning: `warning skipped: sacks.store.kit.io: an object of the kind Oven names it as "v9", which the catalog does not serve; change that apiVersion`,
		},
		{name: "what the schema refers to", objects: anOven + "spec: {fuel: {kind: Bin, name: x}}", want: []string{"bins.far.io", oven}},
		{name: "its own group", objects: anOven + "spec: {a: {kind: Tray, name: x}}", want: []string{oven, tray}},
		{name: "a group beside it", objects: anOven + "spec: {a: {kind: Sack, name: x}}", want: []string{oven, sack}},
		{name: "through an alias in a list", objects: "- {apiVersion: bake.kit.io/v1, kind: Oven, status: &r {kind: Sack, name: x}, spec: {a: *r}}", want: []string{oven, sack}},
		{name: "the core group", objects: anOven + "spec: {a: {group: '', kind: Tray, name: x}, b: {kind: Secret, name: x}}", want: []string{oven}},
		{name: "a distant group", objects: anOven + "spec: {subjects: [{kind: User, name: x}]}", want: []string{oven}},
		{name: "no reference", objects: anOven + "spec: {a: {kind: Tray}}\nstatus: {a: {kind: Tray, name: x}}", want: []string{oven}},
		{
			name: "two groups beside it", objects: anOven + "spec: {a: {kind: Jar, name: x}}", want: []string{oven},
			warning: "warning ambiguous-reference: Oven.bake.kit.io: an object refers to the kind Jar, which could be jars.sell.kit.io, jars.store.kit.io; select the right one",
		},
	} {
		s := catalog.Selection{NoRecommends: true}
		check(t, s.AddObjects("objects.yaml", strings.NewReader(tc.objects)))
		set := resolve(t, cat, s)
		equal(t, tc.name, tc.want, set.Names())
		equal(t, tc.name+": notes", tc.warning, strings.Join(lines(set.Notes()), "\n"))
	}

	s := catalog.Selection{Exclude: []string{tray}}
	check(t, s.AddObjects("objects.yaml", strings.NewReader(anOven+"spec: {a: {kind: Sack, name: x}, b: {kind: Tray, name: x}}")))
	equal(t, "reason", "an object refers to it", resolve(t, cat, s).Reason(sack))
	equal(t, "an exclusion wins", false, resolve(t, cat, s).Has(tray))

	before := s
	if err := s.AddObjects("bad.yaml", strings.NewReader(anOven+"---\n[")); !strings.HasPrefix(message(err), "bad.yaml:") || !s.Equal(before) {
		t.Errorf("a faulty file gave %v, and left %+v", err, s)
	}
}

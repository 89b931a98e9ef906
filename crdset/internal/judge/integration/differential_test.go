package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// Each seed makes an upgrade and some objects, forces the upgrade, and sees what became of the objects.
// Plan must have blocked it exactly if one was harmed. Ratcheting is as the server has it, so a run on
// Kubernetes 1.29 covers its absence.
func TestVerdictsAreWhatTheServerDoes(t *testing.T) {
	t.Parallel()
	rounds := 1
	if os.Getenv("CRDSET_TEST_SOAK") != "" {
		rounds = 10
	}
	var counts outcomes
	for round := range rounds {
		t.Run(fmt.Sprint("round", round), func(t *testing.T) { tryEveryEdit(t, uint64(round), &counts) })
	}
	harmful, harmless, empty := counts.harmful.Load(), counts.harmless.Load(), counts.empty.Load()
	t.Logf("%d upgrades harmed an object, %d did not, and %d had none", harmful, harmless, empty)
	if all := harmful + harmless + empty; all >= int64(len(edits())) && min(harmful, harmless) < all/10 {
		t.Error("the generator gives too few of one outcome to test it")
	}
}

// A value that is harmless to lose can still break applies, if one version has it and another does not.
func TestAFieldThatOneVersionLacksBlocksIfItBreaksApplies(t *testing.T) {
	t.Parallel()
	const none = "b: {type: string}"
	const unserved = "unserved" // a version that has the fields of none, and is no longer served
	const plain, defaulted = none + ", a: {type: string}", none + ", a: {type: string, default: x}"
	for name, tc := range map[string]struct {
		live, next []string
		// writer is the version in which the object is applied, with that spec.
		writer, spec string
		harmed       bool
	}{
		"a default, and a new version without it":         {[]string{defaulted}, []string{defaulted, none}, "v1", "{}", true},
		"a new version with no field at all":              {[]string{defaulted}, []string{defaulted, ""}, "v1", "{}", false},
		"a new default that an old writer lacks":          {[]string{none, none}, []string{defaulted, unserved}, "v2", "{}", true},
		"a new default that only an unused version lacks": {[]string{none, none}, []string{defaulted, unserved}, "v1", "{}", false},
		"a new default around another": {[]string{none + ", o: {type: object, properties: {" + defaulted + "}}", none + ", o: {type: object, properties: {" + none + "}}"},
			[]string{none + ", o: {type: object, default: {}, properties: {" + defaulted + "}}", none + ", o: {type: object, properties: {" + none + "}}"}, "v2", "{}", true},
		"a version that gains its first field":      {[]string{defaulted, ""}, []string{defaulted, none}, "v2", "{}", true},
		"a version that stays without fields":       {[]string{none, ""}, []string{defaulted, ""}, "v2", "{}", false},
		"a new default in the storage version only": {[]string{none, none}, []string{defaulted, none}, "v2", "{}", true},
		"a new default in the other version only":   {[]string{none, none}, []string{none, defaulted}, "v2", "{}", false},
		"a zero value that its own version loses":   {[]string{plain, plain}, []string{plain, none}, "v2", "{a: ''}", true},
		"a zero value that another version loses":   {[]string{plain, plain}, []string{plain, none}, "v1", "{a: ''}", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := &upgrade{cluster: newCluster(t)}
			release := func(specs []string) *crd {
				var roots []props
				for _, spec := range specs {
					roots = append(roots, parse[props]("type: object, properties: {spec: {type: object, properties: {"+strings.Replace(spec, unserved, none, 1)+"}}}"))
				}
				c := u.with(roots...)
				c.Spec.Versions[len(specs)-1].Served = specs[len(specs)-1] != unserved
				return c
			}
			live, next := release(tc.live), release(tc.next)
			u.force(live)
			u.check(u.apply("user", tc.writer, "object", parse[fields]("spec: "+tc.spec)))
			findings, canBlock := u.plan(next), judge.Upgrade(u.live, next, u.terms).CanBlock()
			u.force(next)
			var harm error
			served := schemadiff.Served(next)
			for _, v := range append(served, served[0]) {
				harm = errors.Join(harm, u.write(v.Name, "object", metav1.DryRunAll), u.write(v.Name, "object"))
			}
			if (harm != nil) != tc.harmed || blocks(findings) != tc.harmed || tc.harmed && !canBlock {
				t.Errorf("the harm is: %v\nfindings: %v", harm, findings)
			}
		})
	}
}

// An install takes a pack's word that a change only adds, so the judge must have nothing to say to one.
func TestAnAdditionNeedsNoObjectsWhereverTheyAreStored(t *testing.T) {
	t.Parallel()
	const seeds = 3000
	all, additions := edits(), 0
	for seed := range uint64(seeds) {
		g := &generator{rand.New(rand.NewPCG(seed, 0))}
		vary := func(root props) props {
			edited, _ := g.edited(root, pick(g, all))
			return pick(g, []props{root, edited})
		}
		// Either version may be what the other was, or will be.
		first := vary(g.root())
		lacking, _ := g.edited(first, all[slices.IndexFunc(all, func(e edit) bool { return e.name == "field removed" })])
		second, c := pick(g, []props{vary(first), lacking}), cluster{base: &crd{}}
		if g.oneIn(3) {
			c.base.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
		}
		live, next := c.with(first, second), c.with(vary(first), vary(pick(g, []props{first, second})))
		if g.oneIn(3) {
			live.Spec.Versions[1].Served, next.Spec.Versions[1].Served = false, false
		}
		if reflect.DeepEqual(live, next) || !schemadiff.OnlyAdds(live, next) {
			continue
		}
		additions++
		for _, live.Status.StoredVersions = range [][]string{{"v1"}, {"v1", "v2"}} {
			if judge.Upgrade(live, next, judge.Terms{}).NeedsObjects() {
				t.Errorf("seed %d: stored as %v\nlive: %s\nnext: %s", seed, live.Status.StoredVersions, toJSON(live.Spec), toJSON(next.Spec))
			}
		}
	}
	if additions < seeds/100 {
		t.Errorf("only %d upgrades were additions", additions)
	}
}

type outcomes struct{ harmful, harmless, empty atomic.Int64 }

// tryEveryEdit has a server of its own, since a CRD whose objects are frozen cannot be deleted.
func tryEveryEdit(t *testing.T, round uint64, counts *outcomes) {
	config, all := testcluster.Fresh(t), edits()
	if clusterOn(t, config).terms.Ratcheting {
		all = append(all, edit{to: "string", set: `x-kubernetes-validations: [{rule: "oldSelf.orValue('') != 'a'", optionalOldSelf: true}]`})
	}
	var running errgroup.Group
	running.SetLimit(4)
	for i, main := range all {
		running.Go(func() error {
			t.Run(fmt.Sprint("edit", i), func(t *testing.T) {
				u := &upgrade{cluster: clusterOn(t, config), generator: &generator{rand.New(rand.NewPCG(uint64(i), round))}}
				u.run(main, all, counts)
			})
			return nil
		})
	}
	_ = running.Wait() // the subtests report for themselves
}

type upgrade struct {
	*cluster
	*generator
	labels int
}

func (u *upgrade) run(main edit, all []edit, counts *outcomes) {
	live, next := u.releases(main, all)
	u.populate(live)
	before := u.read(live)
	u.Logf("edit: %s\nlive: %s\nnext: %s\nobjects: %s", main, toJSON(live.Spec.Versions), toJSON(next.Spec.Versions), toJSON(before["v1"]))

	findings := u.plan(next)
	upgrade := judge.Upgrade(u.live, next, u.terms)
	worst, _ := upgrade.Worst(nil)
	if fence := upgrade.Judge(u.objects).Fence; len(fence) > 0 {
		fenced := u.live.DeepCopy()
		judge.Raise(fenced, fence)
		if err := u.send(fenced, metav1.DryRunAll); err != nil {
			u.Errorf("the server refuses the fence: %v", err)
		}
	}
	u.force(next)
	harm := u.observe(live, next, before)
	if blocks(findings) != (harm != nil) {
		u.Errorf("blocked: %t, but the harm is: %v\nfindings: %v", blocks(findings), harm, findings)
	}
	if harm != nil && (!upgrade.CanBlock() || !blocks(worst)) {
		u.Errorf("with no objects to go by, it would pass, but the harm is: %v\nfindings: %v", harm, worst)
	}
	if harm != nil && schemadiff.OnlyAdds(live, next) {
		u.Errorf("a pack would call it an addition, but the harm is: %v", harm)
	}
	switch {
	case harm != nil:
		counts.harmful.Add(1)
	case len(before["v1"]) > 0:
		counts.harmless.Add(1)
	default:
		counts.empty.Add(1)
	}
}

func blocks(findings []catalog.Finding) bool {
	return slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Severity == catalog.Blocking })
}

func (u *upgrade) plan(next *crd) []catalog.Finding {
	cat, err := catalog.New([]*crd{next}, catalog.WithName(next.Spec.Group))
	u.check(err)
	set, err := cat.Resolve(catalog.Selection{Include: []string{"*"}})
	u.check(err)
	report, err := crdset.Plan(u.Context(), u.config, set, crdset.WithAdopt())
	if !errors.Is(err, crdset.ErrBlocked) {
		u.check(err)
	}
	return report.CRDs[0].Findings
}

// releases draws until the server accepts both CRDs.
func (u *upgrade) releases(main edit, all []edit) (live, next *crd) {
	for range 2000 {
		was := u.root()
		for range u.IntN(3) {
			was, _ = u.edited(was, pick(u.generator, all))
		}
		is, suits := u.edited(was, main)
		if !suits {
			continue
		}
		if u.oneIn(4) {
			is, _ = u.edited(is, pick(u.generator, all))
		}
		if u.oneIn(8) {
			was, is = is, was
		}
		switch live, next = u.with(was), u.with(is); u.IntN(10) {
		case 0:
			next = u.with(was, is)
		case 1:
			live, next = u.with(was, was), u.with(was, is)
		case 2:
			live, next = u.with(was, was), u.with(is, is)
		case 3:
			next = u.with(was, is)
			next.Spec.Versions[0].Storage, next.Spec.Versions[1].Storage = false, true
		}
		if u.send(live, metav1.DryRunAll) == nil && u.send(next, metav1.DryRunAll) == nil {
			return live, next
		}
	}
	u.Fatalf("found no schema for %s", main)
	return nil, nil
}

// populate stores objects that the live CRD does not harm. Some are stored before their fields have defaults.
func (u *upgrade) populate(live *crd) {
	first := live.DeepCopy()
	for _, v := range first.Spec.Versions {
		walk(v.Schema.OpenAPIV3Schema, func(s *props) {
			if s.Default != nil && string(s.Default.Raw) == `"fallback"` {
				s.Default = nil
			}
		})
	}
	if u.oneIn(3) || u.send(first, metav1.DryRunAll) != nil {
		first = live
	}
	u.force(first)
	var names []string
	for try, want := 0, 1+u.IntN(3); try < 20 && len(names) < want; try++ {
		content, _ := u.value(*live.Spec.Versions[0].Schema.OpenAPIV3Schema).(fields)
		name := fmt.Sprint("o", len(names))
		content["metadata"] = fields{"finalizers": []any{"example.com/hold"}}
		if u.apply("user", "v1", name, content) == nil {
			names = append(names, name)
		}
	}
	if !reflect.DeepEqual(first, live) {
		u.force(live)
	}
	for _, name := range names {
		if u.write("v1", name, metav1.DryRunAll) != nil || u.decodes(live, "v1", name) != nil {
			// It cannot lose its finalizer under the live schema.
			u.force(u.with(slices.Repeat([]props{parse[props]("type: object, x-kubernetes-preserve-unknown-fields: true")}, len(live.Spec.Versions))...))
			u.check(u.patch("v1", name, `{"metadata": {"finalizers": null}}`))
			u.check(u.resource("v1").Delete(u.Context(), name, metav1.DeleteOptions{}))
			u.force(live)
		}
	}
}

// read returns each object's content, by version and name.
func (u *upgrade) read(c *crd) map[string]map[string]fields {
	all := map[string]map[string]fields{}
	for _, v := range c.Spec.Versions {
		all[v.Name] = map[string]fields{}
		for object, err := range u.objects(v.Name, false) {
			u.check(err)
			all[v.Name][object.GetName()] = object.Object
			delete(object.Object, "metadata")
		}
	}
	return all
}

// unique returns a value that makes a write change something.
func (u *upgrade) unique() string {
	u.labels++
	return fmt.Sprint("n", u.labels)
}

func (u *upgrade) write(version, name string, dryRun ...string) error {
	return errors.Join(
		u.patch(version, name, `{"metadata": {"labels": {"`+version+`": "`+u.unique()+`"}}}`, dryRun...),
		u.apply("other", version, name, fields{"metadata": fields{"labels": fields{"applied": u.unique()}}}, dryRun...),
		u.patch(version, name, `{"metadata": {"finalizers": null}}`, dryRun...))
}

// observe returns all that went wrong with the objects.
func (u *upgrade) observe(live, next *crd, before map[string]map[string]fields) (harm error) {
	compare := func() {
		after := u.read(live)
		for _, v := range live.Spec.Versions {
			for name, was := range before[v.Name] {
				harm = errors.Join(harm, shows(after[v.Name][name], was, v.Schema.OpenAPIV3Schema, next, name))
			}
		}
	}
	compare()
	// The first version comes again at the end, when the object has managers in every version. A dry
	// run goes first, since a real label can wipe the managedFields on which an apply would fail.
	for _, v := range slices.Concat(next.Spec.Versions, next.Spec.Versions[:len(next.Spec.Versions)-1]) {
		for _, name := range slices.Sorted(maps.Keys(before["v1"])) {
			harm = errors.Join(harm, u.decodes(next, v.Name, name), u.write(v.Name, name, metav1.DryRunAll), u.write(v.Name, name))
		}
	}
	compare()
	return harm
}

// shows returns an error unless all of an earlier value is still there, but for removed fields that
// held their default or, having none, their zero value.
func shows(now, was any, s *props, next *crd, path string) (err error) {
	if s == nil {
		s = &props{}
	}
	object, isObject := now.(fields)
	list, isList := now.([]any)
	if was, ok := was.(fields); ok && isObject {
		for name, value := range was {
			property, declared := s.Properties[name]
			inner := &property
			if !declared && s.AdditionalProperties != nil {
				inner = s.AdditionalProperties.Schema
			}
			if kept, found := object[name]; found {
				err = errors.Join(err, shows(kept, value, inner, next, path+"\n"+name))
			} else if !declared || !saysNothing(value, property) || !isRemoved(next, path+"\n"+name) {
				err = errors.Join(err, fmt.Errorf("%q is gone", path+"\n"+name))
			}
		}
		return err
	}
	if was, ok := was.([]any); ok && isList && len(was) == len(list) {
		var items *props
		if s.Items != nil {
			items = s.Items.Schema
		}
		for i := range was {
			err = errors.Join(err, shows(list[i], was[i], items, next, path+"\n[]"))
		}
		return err
	}
	if !reflect.DeepEqual(now, was) {
		return fmt.Errorf("%q went from %v to %v", path, was, now)
	}
	return nil
}

func saysNothing(value any, s props) bool {
	if s.Default != nil {
		return reflect.DeepEqual(value, defaultOf(s))
	}
	return slices.Contains([]string{`null`, `""`, `0`, `false`, `[]`}, string(toJSON(value)))
}

func defaultOf(s props) (value any) {
	if err := kjson.Unmarshal(s.Default.Raw, &value); err != nil {
		panic(err)
	}
	if object, ok := value.(fields); ok {
		for name, property := range s.Properties {
			if property.Default != nil {
				object[name] = defaultOf(property)
			}
		}
	}
	return value
}

// isRemoved reports whether some version has no place for a path, whose steps follow the object's name on lines of their own.
func isRemoved(c *crd, path string) bool {
	return slices.ContainsFunc(c.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		s := v.Schema.OpenAPIV3Schema
		for _, step := range strings.Split(path, "\n")[1:] {
			switch property, declared := s.Properties[step]; {
			case declared:
				s = &property
			case step == "[]" && s.Items != nil:
				s = s.Items.Schema
			case step != "[]" && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
				s = s.AdditionalProperties.Schema
			default:
				return s.XPreserveUnknownFields == nil
			}
		}
		return false
	})
}

// decodes reads an object into the Go type that its schema would be generated from.
func (u *upgrade) decodes(c *crd, version, name string) error {
	object, err := u.resource(version).Get(u.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(c.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version })
	return json.Unmarshal(toJSON(object), reflect.New(goType(*c.Spec.Versions[i].Schema.OpenAPIV3Schema)).Interface())
}

func goType(s props) reflect.Type {
	if t, special := map[string]reflect.Type{
		"integer int32": reflect.TypeFor[int32](), "string date-time": reflect.TypeFor[metav1.Time](), "string byte": reflect.TypeFor[[]byte](),
	}[s.Type+" "+s.Format]; special {
		return t
	}
	switch {
	case s.XIntOrString:
		return reflect.TypeFor[quantityLike]()
	case s.Type == "array":
		return reflect.SliceOf(goType(*s.Items.Schema))
	case s.Type == "object" && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return reflect.MapOf(reflect.TypeFor[string](), goType(*s.AdditionalProperties.Schema))
	case s.Type == "object":
		var members []reflect.StructField
		for name, property := range s.Properties {
			members = append(members, reflect.StructField{Name: "F" + name, Type: goType(property), Tag: reflect.StructTag(`json:"` + name + `"`)})
		}
		return reflect.StructOf(members)
	}
	return map[string]reflect.Type{
		"string": reflect.TypeFor[string](), "integer": reflect.TypeFor[int64](), "number": reflect.TypeFor[float64](),
		"boolean": reflect.TypeFor[bool](), "": reflect.TypeFor[json.RawMessage](),
	}[s.Type]
}

// quantityLike takes a string or an integer of any size.
type quantityLike struct{}

func (*quantityLike) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, new(string)) == nil {
		return nil
	}
	return json.Unmarshal(data, new(int64))
}

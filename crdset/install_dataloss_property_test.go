package crdset_test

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

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// An upgrade that goes ahead loses no stored value when each object is then written through each
// served version, unless a warning names the field. And one that is blocked for a removed field
// does lose it when it is forced.
func TestRandomUpgradesLoseOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	testcluster.Shared(t) // keeps one server running for all the seeds
	seeds := uint64(40)
	if os.Getenv("CRDSET_TEST_SOAK") != "" {
		seeds = 600
	}
	var outcomes upgradeOutcomes
	t.Cleanup(func() {
		whole, warned, blocked := outcomes.whole.Load(), outcomes.warned.Load(), outcomes.blocked.Load()
		t.Logf("upgrades: %d lost nothing, %d lost what a warning named, %d were blocked", whole, warned, blocked)
		if uint64(whole+warned+blocked) == seeds && min(whole, warned, blocked) < 3 {
			t.Error("the generator gives too few of one outcome to test it")
		}
	})
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			u := &randomUpgrade{fixture: newFixture(t), random: rand.New(rand.NewPCG(seed, 1)), stored: map[string]any{}}
			u.run(&outcomes)
		})
	}
}

type upgradeOutcomes struct{ whole, warned, blocked atomic.Int64 }

type randomUpgrade struct {
	*fixture
	random *rand.Rand
	// stored is each object's spec as the server stored it.
	stored map[string]any
}

func (u *randomUpgrade) oneIn(n int) bool { return u.random.IntN(n) == 0 }

func (u *randomUpgrade) run(outcomes *upgradeOutcomes) {
	live := u.setUp()
	next := u.nextRelease(live)
	set := u.all("3.0.0", next)
	u.Logf("live: %s\nnext: %s\nstored: %s", must(json.Marshal(live.Spec.Versions))(u), must(json.Marshal(next.Spec.Versions))(u), must(json.Marshal(u.stored))(u))
	report, err := u.try(crdset.Install, set)
	findings := report.CRDs[0].Findings
	if errors.Is(err, crdset.ErrBlocked) {
		outcomes.blocked.Add(1)
		// Which of two versions an object is stored in cannot be seen, so there a block may be needless.
		if i := slices.IndexFunc(findings, blocksForARemovedField); i >= 0 && len(u.live("Widget").Status.StoredVersions) == 1 {
			_, err := u.try(crdset.Install, set, crdset.WithAllowDataLoss())
			overlaps := func(path string) bool {
				return isWithin(path, findings[i].Path) || isWithin(findings[i].Path, strings.ReplaceAll(path, ".key", ".*"))
			}
			if err == nil && !slices.ContainsFunc(u.rewriteAll(next), overlaps) {
				u.Errorf("nothing was lost, yet it was blocked: %s", findings[i])
			}
		}
		return
	}
	if err != nil {
		u.Fatal(err)
	}
	lost := u.rewriteAll(next)
	for _, path := range lost {
		if !slices.ContainsFunc(findings, func(f crdset.Finding) bool { return warnsOfLoss(f) && isWithin(path, f.Path) }) {
			u.Errorf("%s was lost, and no warning names it: %+v", path, findings)
		}
	}
	if len(lost) > 0 {
		outcomes.warned.Add(1)
	} else {
		outcomes.whole.Add(1)
	}
}

func blocksForARemovedField(f crdset.Finding) bool {
	return f.Severity == crdset.Blocking && strings.HasPrefix(f.Message, "field removed")
}

func warnsOfLoss(f crdset.Finding) bool {
	return f.Severity == crdset.Warning && f.Path != "" && !strings.HasPrefix(f.Message, "default ") && !strings.Contains(f.Message, "no object would lose data")
}

// isWithin compares paths in which the one key of a map may stand as *.
func isWithin(path, field string) bool {
	return slices.ContainsFunc([]string{path, strings.ReplaceAll(path, ".key", ".*")}, func(path string) bool {
		return path == field || strings.HasPrefix(path, field+".") || strings.HasPrefix(path, field+"[]")
	})
}

// setUp installs up to three versions, and stores objects in one or two of them.
func (u *randomUpgrade) setUp() *crd {
	live := u.crd("Widget", []string{"v1", "v2", "v3"}[:min(1+u.random.IntN(5), 3)]...)
	spec := u.object(2)
	for i := range live.Spec.Versions {
		specs(live, i)["spec"] = *spec.DeepCopy()
		if i > 0 && !u.oneIn(3) {
			specs(live, i)["spec"] = u.mutate(u.mutate(spec, 2), 2)
		}
	}
	u.install(u.all("1.0.0", live))
	u.store(live, 0)
	if last := len(live.Spec.Versions) - 1; last > 0 && u.oneIn(2) {
		if u.oneIn(2) {
			live.Spec.Versions[0].Storage, live.Spec.Versions[last].Storage = false, true
		}
		live.Spec.Versions[0].Served = !u.oneIn(3)
		u.install(u.all("2.0.0", live), crdset.WithAllowDataLoss())
		if live.Spec.Versions[last].Storage {
			u.store(live, last)
		}
	}
	return live
}

func specs(c *crd, version int) map[string]props {
	return c.Spec.Versions[version].Schema.OpenAPIV3Schema.Properties
}

func (u *randomUpgrade) store(c *crd, version int) {
	for range 2 {
		name := fmt.Sprint("o", len(u.stored))
		spec, _ := u.value(specs(c, version)["spec"]).(fields)
		u.stored[name] = must(u.applyAs("user", "Widget", c.Spec.Versions[version].Name, name, spec))(u).Object["spec"]
	}
}

func (u *randomUpgrade) nextRelease(live *crd) *crd {
	next := with(live.DeepCopy(), "added", props{Type: "string"})
	versions := &next.Spec.Versions
	if u.oneIn(3) {
		added := (*versions)[u.random.IntN(len(*versions))].DeepCopy()
		added.Name, added.Served, added.Storage = "v4", true, false
		*versions = append(*versions, *added)
	}
	for i := range *versions {
		if u.oneIn(3) {
			specs(next, i)["spec"] = u.mutate(specs(next, i)["spec"], 2)
		}
		if u.oneIn(4) {
			(*versions)[i].Served = !(*versions)[i].Served
		}
	}
	if u.oneIn(3) {
		storage := u.random.IntN(len(*versions))
		for i := range *versions {
			(*versions)[i].Storage = i == storage
		}
	}
	if i := u.random.IntN(len(*versions)); !(*versions)[i].Storage && u.oneIn(4) {
		*versions = slices.Delete(*versions, i, i+1)
	}
	if !slices.ContainsFunc(*versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }) {
		(*versions)[0].Served = true
	}
	return next
}

// rewriteAll labels each object through each served version, and returns the paths of what is lost.
func (u *randomUpgrade) rewriteAll(c *crd) (lost []string) {
	for name, spec := range u.stored {
		for _, v := range c.Spec.Versions {
			if !v.Served {
				continue
			}
			label := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"written"}}}`, v.Name)
			if _, err := u.objects("Widget", v.Name).Patch(u.Context(), name, types.MergePatchType, label, metav1.PatchOptions{}); err != nil && !apierrors.IsInvalid(err) {
				u.Fatal(err)
			}
		}
		for _, v := range c.Spec.Versions {
			if v.Served {
				now := must(u.objects("Widget", v.Name).Get(u.Context(), name, metav1.GetOptions{}))(u)
				lost = append(lost, missingFrom(now.Object["spec"], spec, "spec")...)
			}
		}
	}
	return lost
}

func missingFrom(now, before any, path string) (lost []string) {
	object, isObject := now.(fields)
	list, isList := now.([]any)
	switch before := before.(type) {
	case fields:
		for key, value := range before {
			if kept, found := object[key]; found {
				lost = append(lost, missingFrom(kept, value, path+"."+key)...)
			} else {
				lost = append(lost, path+"."+key)
			}
		}
		if isObject {
			return lost
		}
	case []any:
		if isList && len(list) == len(before) {
			for i := range before {
				lost = append(lost, missingFrom(list[i], before[i], path+"[]")...)
			}
			return lost
		}
	default:
		if reflect.DeepEqual(now, before) {
			return nil
		}
	}
	return append(lost, path)
}

func (u *randomUpgrade) object(depth int) props {
	s := props{Type: "object", Properties: map[string]props{}}
	for _, name := range []string{"a", "b", "c"} {
		if name == "a" || !u.oneIn(4) {
			s.Properties[name] = u.schema(depth - 1)
		}
	}
	if u.oneIn(6) {
		s.XPreserveUnknownFields = ptr.To(true)
	}
	return s
}

func (u *randomUpgrade) schema(depth int) props {
	kinds := 4
	if depth > 0 {
		kinds = 8
	}
	switch u.random.IntN(kinds) {
	case 0:
		return props{Type: "string"}
	case 1:
		return props{Type: "integer"}
	case 2:
		return props{Type: "string", Default: literal(`"default"`)}
	case 3:
		return props{Type: "string", Nullable: true}
	case 4:
		return props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: ptr.To(u.object(depth))}}
	case 5:
		return props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: ptr.To(u.object(depth))}}
	default:
		return u.object(depth)
	}
}

// mutate makes one change to a copy of a schema.
func (u *randomUpgrade) mutate(original props, depth int) props {
	s := *original.DeepCopy()
	switch {
	case s.Items != nil:
		s.Items.Schema = ptr.To(u.mutate(*s.Items.Schema, depth))
	case s.AdditionalProperties != nil:
		s.AdditionalProperties.Schema = ptr.To(u.mutate(*s.AdditionalProperties.Schema, depth))
	case len(s.Properties) == 0 && s.Type != "object":
		return u.schema(0)
	case s.XPreserveUnknownFields != nil && u.oneIn(2):
		s.XPreserveUnknownFields = nil
	case len(s.Properties) < 2 || u.oneIn(5):
		s.Properties["d"] = u.schema(depth - 1)
	default:
		name := slices.Sorted(maps.Keys(s.Properties))[u.random.IntN(len(s.Properties))]
		if u.oneIn(2) {
			delete(s.Properties, name)
		} else {
			s.Properties[name] = u.mutate(s.Properties[name], depth-1)
		}
	}
	return s
}

func (u *randomUpgrade) value(s props) any {
	switch {
	case s.Nullable && u.oneIn(2):
		return nil
	case s.Type == "string":
		return "text"
	case s.Type == "integer":
		return int64(7)
	case s.Items != nil:
		return []any{u.value(*s.Items.Schema)}
	case s.AdditionalProperties != nil:
		return fields{"key": u.value(*s.AdditionalProperties.Schema)}
	}
	object := fields{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !u.oneIn(3) {
			object[name] = u.value(s.Properties[name])
		}
	}
	if s.XPreserveUnknownFields != nil && u.oneIn(2) {
		object["unknown"] = "text"
	}
	return object
}

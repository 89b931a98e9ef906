package integration_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/judge"
)

func TestAFenceRefusesWhatWouldBeLostAndAdmitsTheRest(t *testing.T) {
	t.Parallel()
	const preserve = "x-kubernetes-preserve-unknown-fields: true"
	object := func(fields string) string {
		return "type: object, properties: {kept: {type: string}, " + fields + "}"
	}
	deep := func(fields string) string {
		return object("l: {type: array, items: {type: array, items: {type: object, additionalProperties: {" + object(fields) + "}}}}")
	}
	for _, tc := range []struct {
		name, live, next string
		// existing is a spec that an object has beforehand.
		existing          string
		admitted, refused []string
	}{
		{"a string", object("a: {type: string}"), object(""), "a: ''", []string{"a: ''", "kept: x"}, []string{"a: x"}},
		{"a number", object("a: {type: number}"), object(""), "a: 0", []string{"a: 0"}, []string{"a: 0.5", "a: 1"}},
		{"a default", object("a: {type: boolean, default: true}"), object(""), "", []string{"", "a: true"}, []string{"a: false"}},
		{"an object with a default", object("a: {default: {}, " + object("b: {type: integer, default: 3}") + "}"), object(""), "", []string{"", "a: {b: 3}"}, []string{"a: {b: 4}"}},
		{"an empty object", object("a: {type: object}"), object(""), "", []string{""}, []string{"a: {}"}},
		{"no type, and a name that CEL cannot say", object("'1 a/b': {" + preserve + "}"), object(""), "", []string{"'1 a/b': ''"}, []string{"'1 a/b': [x]", "'1 a/b': 0.5"}},
		{"int-or-string", object("a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}"), object(""), "a: 0", []string{"a: ''"}, []string{"a: 1", "a: x"}},
		{"within lists and maps of any length", deep("a: {type: string}"), deep(""), "l: [[{k: {a: ''}}]]", []string{"l: [[{k: {kept: x}}]]"}, []string{"l: [[{k: {a: x}}]]"}},
		{"a changed type", object("a: {type: string}"), object("a: {type: integer}"), "", []string{"kept: x"}, []string{"a: ''"}},
		{"unknown fields", object("a: {type: object, " + preserve + "}"), object("a: {" + object("") + "}"), "", []string{"kept: x"}, []string{"a: {stray: x}"}},
		{"unknown fields in a list", deep("a: {type: object, " + preserve + "}"), deep("a: {type: object}"), "l: [[{k: {a: {}}}]]", []string{"kept: x"}, []string{"l: [[{k: {a: {stray: x}}}]]"}},
		{"a map's entries", object("a: {type: object, additionalProperties: {type: string}}"), object("a: {type: object}"), "a: {}", []string{"a: {}"}, []string{"a: {k: ''}"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			root := func(spec string) props { return parse[props]("type: object, properties: {spec: {" + spec + "}}") }
			spec := func(text string) fields { return parse[fields]("spec: {" + text + "}") }
			c.force(c.with(root(tc.live), root(tc.live)))
			c.check(c.apply("user", "v1", "existing", spec(tc.existing)))
			before := c.raise(c.with(root(tc.next), root(tc.next)))
			for _, version := range []string{"v1", "v2"} {
				c.check(c.patch(version, "existing", `{"metadata": {"labels": {"a": "b"}}}`, metav1.DryRunAll))
				for _, text := range tc.admitted {
					c.check(c.apply("user", version, "new", spec(text), metav1.DryRunAll))
				}
				for _, text := range tc.refused {
					c.wantFenced(c.apply("user", version, "new", spec(text), metav1.DryRunAll))
				}
			}
			if !judge.Lift(c.live) || judge.Lift(c.live) {
				t.Error("the fence was not lifted exactly once")
			}
			for i, v := range before.Spec.Versions {
				if diff := cmp.Diff(v.Schema, c.live.Spec.Versions[i].Schema); diff != "" {
					t.Errorf("after lifting (-before +after):\n%s", diff)
				}
			}
		})
	}
}

func TestAFreeFormValueThatIsFencedStillTakesALabel(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	if !c.terms.Ratcheting {
		t.Skip("the rule needs optionalOldSelf")
	}
	c.force(c.with(parse[props]("type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}")))
	c.check(c.apply("user", "v1", "existing", parse[fields]("spec: {task: x}")))
	c.raise(c.with(parse[props]("type: object, properties: {spec: {type: object, properties: {task: {type: string}}}}")))
	c.check(c.patch("v1", "existing", `{"metadata": {"labels": {"a": "b"}}}`))
	c.wantFenced(c.patch("v1", "existing", `{"spec": {"stray": "x"}}`))
	c.wantFenced(c.apply("user", "v1", "new", parse[fields]("spec: {stray: x}")))
}

func TestOnlyAKindWithNoObjectsIsFencedAtItsRoot(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	root := parse[props]("type: object, x-kubernetes-preserve-unknown-fields: true")
	c.force(c.with(root, root))
	unserved := c.with(root, root)
	unserved.Spec.Versions[0].Served, unserved.Spec.Versions[1].Served = false, false
	unfenced := c.raise(unserved)
	c.wantFenced(c.apply("user", "v2", "new", nil))

	c.force(unfenced)
	c.check(c.apply("user", "v1", "existing", nil))
	if verdict := judge.Upgrade(c.live, c.with(parse[props]("type: object"), root), c.terms).Judge(c.objects); len(verdict.Fence) > 0 || blocks(verdict.Findings) {
		t.Errorf("verdict: %+v", verdict)
	}
}

// raise fences the live CRD for an upgrade, and returns it as it was.
func (c *cluster) raise(next *crd) *crd {
	c.Helper()
	before, fenced := c.live, c.live.DeepCopy()
	verdict := judge.Upgrade(c.live, next, c.terms).Judge(c.objects)
	if len(verdict.Fence) == 0 {
		c.Fatalf("no fence: %v", verdict.Findings)
	}
	judge.Raise(fenced, verdict.Fence)
	c.force(fenced)
	return before
}

func (c *cluster) wantFenced(err error) {
	c.Helper()
	// The refusal of a fraction alone has no room for the message.
	if err == nil || !strings.Contains(err.Error(), judge.FenceMessage) && !strings.Contains(err.Error(), "multiple of 1") {
		c.Errorf("got %v, want the fence's refusal", err)
	}
}

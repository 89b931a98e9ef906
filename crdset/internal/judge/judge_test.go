package judge_test

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
)

const (
	a, b     = "a: {type: string}", "b: {type: string}"
	preserve = "x-kubernetes-preserve-unknown-fields: true"
	stores   = "served: true, storage: true"
	serves   = "served: true"
	webhook  = ", conversion: {strategy: Webhook}"
)

func object(fields ...string) string {
	return "type: object, properties: {" + strings.Join(fields, ", ") + "}"
}

func spec(fields ...string) string { return object("spec: {" + object(fields...) + "}") }

func version(name, settings, root string) string {
	return fmt.Sprintf("{name: %s, %s, schema: {openAPIV3Schema: {%s}}}", name, settings, root)
}

func versions(each ...string) string { return "versions: [" + strings.Join(each, ", ") + "]" }

func v1(root string) string { return versions(version("v1", stores, root)) }

func crdOf(t testing.TB, spec string, stored ...string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	text := `{metadata: {name: widgets.example.com, generation: 2, resourceVersion: "10"}, spec: {group: example.com, names: {kind: Widget}, ` + spec +
		`}, status: {conditions: [{type: Established, status: "True"}]}}`
	if err := yaml.UnmarshalStrict([]byte(text), &crd); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	crd.Status.StoredVersions = stored
	return &crd
}

func objectOf(t testing.TB, name, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: Widget, "+text+"}"), &o.Object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	o.SetName(name)
	return o
}

// stream yields objects o0, o1 and so on. One whose text has a "|" reads as the part after it in v2.
func stream(t testing.TB, texts ...string) judge.Objects {
	return func(version string, _ bool) iter.Seq2[*unstructured.Unstructured, error] {
		return func(yield func(*unstructured.Unstructured, error) bool) {
			for i, text := range texts {
				text, inV2, differs := strings.Cut(text, "|")
				if differs && version == "v2" {
					text = inV2
				}
				if !yield(objectOf(t, fmt.Sprint("o", i), text), nil) {
					return
				}
			}
		}
	}
}

// graveOnes sums up the findings that are more than Info.
func graveOnes(findings []catalog.Finding) (lines []string) {
	for _, f := range findings {
		if f.Severity != catalog.Info {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(f.Severity, string(f.Code), f.Path, f.Object)), " "))
		}
	}
	return lines
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	status := func(fields ...string) string { return v1(object("status: {" + object(fields...) + "}")) }
	policy := func(value string) string { return v1(spec("a: {type: string, default: " + value + "}")) }
	both := func(first, second string) string {
		return versions(version("v1", first, spec(a, b)), version("v2", second, spec(a, b)))
	}
	differing := func(first, second string) string {
		return versions(version("v1", first, spec(a, b)), version("v2", second, spec(a)))
	}
	const lossy, helm = "warning lossy-versions spec.b", "metadata: {annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: web}}"
	const list, set = "l: {type: array, items: {type: string}}", "l: {type: array, items: {type: string}, x-kubernetes-list-type: set}"
	ratcheting := judge.Terms{Ratcheting: true}
	for _, tc := range []struct {
		name, live, next string
		stored, objects  []string
		terms            judge.Terms
		want, removed    []string
		// says is a part of the first finding's message.
		says string
	}{{
		name: "a removed field that is in use", live: v1(spec(a, b)), next: v1(spec(a)), objects: []string{"spec: {b: ''}", "spec: {b: x}", "spec: {b: z}"},
		want: []string{"blocking data-loss spec.b o1"}, says: "field removed, and Widget o1 would lose data (and 1 more: Widget o2); save the values",
	}, {
		name: "a removed field that no object has", live: v1(spec(a, b)), next: v1(spec(a)), objects: []string{"spec: {a: x}"},
	}, {
		name: "zero values", live: v1(spec(a, "i: {type: integer}", "t: {type: boolean}")), next: v1(spec()), objects: []string{"spec: {a: '', i: 0, t: false}"},
		removed: []string{"spec.a", "spec.i", "spec.t"},
	}, {
		name: "a zero that is not the default", live: policy("x"), next: v1(spec()), objects: []string{"spec: {a: x}", "spec: {a: ''}"},
		want: []string{"blocking data-loss spec.a o1"},
	}, {
		name: "what an outer default holds", live: v1(spec("o: {" + object(a) + ", default: {a: x}}")), next: v1(spec("o: {type: object, default: {}}")),
		objects: []string{"spec: {o: {a: x}}"}, removed: []string{"spec.o.a"},
	}, {
		name: "an empty object", live: v1(spec("o: {type: object}")), next: v1(spec()), objects: []string{"spec: {o: {}}"}, want: []string{"blocking data-loss spec.o o0"},
	}, {
		name: "the very key", live: v1(spec("l: {type: array, items: {type: object, " + preserve + "}}")), next: v1(spec("l: {type: array, items: {" + object(a) + "}}")),
		objects: []string{"spec: {l: [{a: x}, {Stray: ''}]}"}, want: []string{"blocking data-loss spec.l[].Stray o0"}, says: "at spec.l[1].Stray",
	}, {
		name: "a retired field", live: v1(spec(a, b)), next: v1(spec(a)), objects: []string{"spec: {b: x}"}, terms: judge.Terms{Retired: []string{"spec.b"}}, removed: []string{"spec.b"},
	}, {
		name: "retired keys", live: v1(object("spec: {type: object, " + preserve + "}")), next: v1(spec(a)), objects: []string{"spec: {b: x}"},
		terms: judge.Terms{Retired: []string{"spec.*"}}, removed: []string{"spec.*"},
	}, {
		name: "a field within a retired one", live: v1(spec(a, b)), next: v1(spec(a)), objects: []string{"spec: {b: x}"},
		terms: judge.Terms{Retired: []string{"spec", "spec.*"}}, want: []string{"blocking data-loss spec.b o0"},
	}, {
		name: "a retired field's type", live: v1(spec(b)), next: v1(spec("b: {type: integer}")), objects: []string{"spec: {b: x}"},
		terms: judge.Terms{Retired: []string{"spec.b"}, Ratcheting: true}, want: []string{"blocking data-loss spec.b o0"}, says: "type changed to integer",
	}, {
		name: "a loss that is allowed", live: v1(spec(a, b)), next: v1(spec(a)), objects: []string{"spec: {b: x}"},
		terms: judge.Terms{AllowDataLoss: true}, want: []string{"warning data-loss spec.b o0"},
	}, {
		name: "status, by the same version", live: status(a, b), next: status(a), objects: []string{"status: {b: x}"}, want: []string{"blocking data-loss status.b o0"},
	}, {
		name: "status, by a higher version", live: status(a, b), next: status(a), objects: []string{"status: {b: x}"}, terms: judge.Terms{Higher: true}, removed: []string{"status.b"},
	}, {
		name: "the type of status", live: status(b), next: status("b: {type: integer}"), objects: []string{"status: {b: x}"},
		terms: judge.Terms{Higher: true, Ratcheting: true}, want: []string{"blocking data-loss status.b o0"},
	}, {
		name: "a changed default", live: policy("x"), next: policy("z"), want: []string{"blocking data-loss spec.a o3"}, says: "kubectl annotate",
		objects: []string{
			"spec: {a: other}", "spec: {a: x}, metadata: {managedFields: [{fieldsV1: {'f:spec': {'f:a': {}}}}]}",
			"spec: {a: x}, metadata: {resourceVersion: '11'}", "spec: {a: x}, metadata: {resourceVersion: '9'}",
		},
	}, {
		name: "a new default", live: v1(spec()), next: policy("x"), objects: []string{"spec: {}"}, want: []string{"warning new-default spec.a o0"},
	}, {
		name: "a constraint with ratcheting", live: v1(spec(a)), next: v1(spec("a: {type: string, maxLength: 1}")), objects: []string{"spec: {a: xx}"},
		terms: ratcheting, want: []string{"warning invalid-object spec.a o0"},
	}, {
		name: "and without", live: v1(spec(a)), next: v1(spec("a: {type: string, maxLength: 1}")), objects: []string{"spec: {a: xx}"},
		want: []string{"blocking data-loss spec.a o0"}, says: "would refuse every write",
	}, {
		name: "an object that is frozen already", live: v1(spec(a, b) + ", required: [status]"), next: v1(spec(a) + ", required: [status]"), objects: []string{"spec: {}"}, terms: ratcheting,
	}, {
		name: "duplicates in a list that becomes a set", live: v1(spec(list)), next: v1(spec(set)), objects: []string{"spec: {l: [x, x]}"},
		want: []string{"warning invalid-object spec.l[] o0"},
	}, {
		name: "and in a CRD with several versions", live: v1(spec(list)), next: versions(version("v1", stores, spec(set)), version("v2", serves, spec(set))),
		objects: []string{"spec: {l: [x, x]}"}, want: []string{"blocking data-loss spec.l[] o0"}, says: "applies through other versions",
	}, {
		name: "a scale subresource", live: v1(spec(a)), objects: []string{"spec: {a: x}"}, terms: ratcheting, want: []string{"blocking data-loss spec.a o0"},
		next: versions(version("v1", stores+", subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.n}}", spec(a))),
	}, {
		name: "a new version that lacks a field", live: v1(spec(a, b)), next: differing(stores, serves), objects: []string{"spec: {b: x}"},
		want: []string{"blocking data-loss spec.b o0", lossy}, says: "field removed in v2",
	}, {
		name: "with a webhook", live: v1(spec(a, b)), next: differing(stores, serves) + webhook, objects: []string{"spec: {b: x}"},
		want: []string{"warning conversion-changed"},
	}, {
		name: "a flaw that the live CRD has", live: differing(stores, serves), objects: []string{"spec: {b: x}|spec: {}"}, want: []string{lossy},
		next: strings.ReplaceAll(differing(stores, serves), a, "a: {type: string, maxLength: 9}"),
	}, {
		name: "the flawed version becomes the storage version", live: differing(stores, serves), next: differing(serves, stores), objects: []string{"spec: {b: x}|spec: {}"},
		want: []string{"blocking data-loss spec.b o0", lossy},
	}, {
		name: "the last version to keep a field is withdrawn", live: differing(stores, serves), next: differing("storage: true", serves), objects: []string{"spec: {b: x}|spec: {}"},
		want: []string{"blocking data-loss spec.b o0", "warning version-withdrawn o0", lossy},
	}, {
		name: "the last version is withdrawn", live: v1(spec(a)), next: versions(version("v1", "storage: true", spec(a))), objects: []string{""},
		want: []string{"blocking data-loss spec.versions o0", "warning version-withdrawn"},
	}, {
		name: "a version in managedFields is dropped", live: both(serves, stores), next: versions(version("v2", stores, spec(a, b))),
		objects: []string{"", "metadata: {managedFields: [{apiVersion: example.com/v1, manager: flux}]}"},
		want:    []string{"blocking needs-migration metadata.managedFields o1", "warning version-withdrawn o0"}, says: "written by flux",
	}, {
		name: "a Helm release's object", live: both(serves, stores), next: both("served: false", stores), objects: []string{helm},
		want: []string{"warning version-withdrawn o0"}, says: "Helm release web/shop",
	}, {
		name: "a stored version is dropped", live: both(serves, stores), stored: []string{"v1", "v2"}, next: versions(version("v2", stores, spec(a, b))),
		terms: judge.Terms{AllowDataLoss: true}, want: []string{"blocking needs-migration status.storedVersions", "warning version-withdrawn"},
	}, {
		name: "the only version of an empty kind is replaced", live: v1(spec(a)), next: versions(version("v2", stores, spec(a))),
		want: []string{"blocking status.storedVersions", "warning version-withdrawn"}, says: "`crdset remove widgets.example.com`",
	}, {
		name: "that of a kind with objects", live: v1(spec(a)), next: versions(version("v2", stores, spec(a))), objects: []string{""},
		want: []string{"blocking status.storedVersions", "warning version-withdrawn"}, says: "first install a release that still lists it",
	}, {
		name: "the scope", live: v1(spec(a)), next: v1(spec(a)) + ", scope: Cluster", objects: []string{""}, want: []string{"blocking spec.scope", "warning names-changed"},
	}, {
		name: "a webhook that converts is dropped", live: both(serves, stores) + webhook, next: both(serves, stores), objects: []string{"", "spec: {a: '2'}|spec: {a: '2048'}"},
		want: []string{"blocking data-loss spec.conversion o1", "warning conversion-changed"},
	}, {
		name: "one that does nothing", live: both(serves, stores) + webhook, next: both(serves, stores), objects: []string{"spec: {a: x}"}, want: []string{"warning conversion-changed"},
	}, {
		name: "one between versions that differ", live: differing(stores, serves) + webhook, next: differing(stores, serves), objects: []string{"spec: {a: x}"},
		want: []string{"blocking data-loss spec.conversion o0", lossy, "warning conversion-changed"},
	}, {
		name: "one that stored objects need", live: both(serves, stores) + webhook, stored: []string{"v1", "v2"}, next: both("served: false", stores), objects: []string{"spec: {a: '2'}|spec: {a: '2048'}"},
		want: []string{"blocking needs-migration spec.conversion o0", "warning version-withdrawn o0", "warning conversion-changed"},
	}, {
		name: "one that no version in use needs", live: both(serves, stores) + webhook, next: both("served: false", stores), objects: []string{"spec: {a: '2'}|spec: {a: '2048'}"},
		want: []string{"warning version-withdrawn o0", "warning conversion-changed"},
	}, {
		name: "a field goes from a version that a webhook makes up", live: both(stores, serves) + webhook, next: differing(stores, serves) + webhook,
		objects: []string{"spec: {}|spec: {b: x}"}, want: []string{"blocking data-loss spec.b o0"},
	}, {
		name: "pruning begins", live: v1(spec(a)) + ", preserveUnknownFields: true", next: v1(spec(a)), objects: []string{"spec: {c: x}"}, want: []string{"blocking data-loss spec.c o0"},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			live, next := crdOf(t, tc.live, tc.stored...), crdOf(t, tc.next)
			verdict := judge.Upgrade(live, next, tc.terms).Judge(stream(t, tc.objects...))
			if diff := cmp.Diff(tc.want, graveOnes(verdict.Findings)) + cmp.Diff(tc.removed, verdict.Removed); diff != "" {
				t.Fatalf("(-want +got):\n%s%v", diff, verdict.Findings)
			}
			if tc.says != "" && !strings.Contains(verdict.Findings[0].Message, tc.says) {
				t.Errorf("%q does not say %q", verdict.Findings[0].Message, tc.says)
			}
			if diff := cmp.Diff(crdOf(t, tc.live, tc.stored...), live) + cmp.Diff(crdOf(t, tc.next), next); diff != "" {
				t.Errorf("the CRDs were changed:\n%s", diff)
			}
		})
	}
}

func TestUnreadableObjectsBlockOnlyWhatCouldHarmThem(t *testing.T) {
	t.Parallel()
	denied := errors.New("not allowed to list")
	unreadable := func(string, bool) iter.Seq2[*unstructured.Unstructured, error] {
		return func(yield func(*unstructured.Unstructured, error) bool) { yield(nil, denied) }
	}
	two := func(settings string) string {
		return versions(version("v1", stores, spec(a, b)), version("v2", settings, spec(a, b)))
	}
	hook := func(config string) string {
		return two(serves) + ", conversion: {strategy: Webhook, webhook: {clientConfig: {" + config + "}}}"
	}
	live := v1(spec(a, b))
	for _, tc := range []struct {
		name, live, next string
		terms            judge.Terms
		looks, blocks    bool
	}{
		{name: "a field is added", live: live, next: v1(spec(a, b, "c: {type: string}"))},
		{name: "a version is added", live: live, next: two(serves)},
		{name: "a webhook is repaired", live: hook("url: 'https://a.example'"), next: hook("url: 'https://b.example', caBundle: Cg==")},
		{name: "a default is added", live: live, next: v1(spec(a, b, "c: {type: string, default: x}")), looks: true},
		{name: "a constraint is ratcheted", live: live, next: v1(spec(a, "b: {type: string, minLength: 1}")), terms: judge.Terms{Ratcheting: true}, looks: true},
		{name: "a retired field is removed", live: live, next: v1(spec(a)), terms: judge.Terms{Retired: []string{"spec.b"}}, looks: true},
		{name: "a loss is allowed", live: live, next: v1(spec(a)), terms: judge.Terms{AllowDataLoss: true}, looks: true},
		{name: "a constraint is not ratcheted", live: live, next: v1(spec(a, "b: {type: string, minLength: 1}")), looks: true, blocks: true},
		{name: "a field is removed", live: live, next: v1(spec(a)), looks: true, blocks: true},
		{name: "a webhook is dropped", live: hook(""), next: two(serves), looks: true, blocks: true},
		{name: "a version is dropped", live: two(serves), next: live, looks: true, blocks: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := judge.Upgrade(crdOf(t, tc.live), crdOf(t, tc.next), tc.terms)
			verdict := c.Judge(unreadable)
			blocks := len(verdict.Findings) > 0 && verdict.Findings[0].Severity == catalog.Blocking
			if c.NeedsObjects() != tc.looks || c.CanBlock() != tc.blocks || blocks != tc.blocks || errors.Is(verdict.Cause, denied) != tc.blocks {
				t.Errorf("needs objects: %t, can block: %t, verdict: %+v", c.NeedsObjects(), c.CanBlock(), verdict)
			}
			if blocks && !strings.Contains(verdict.Findings[0].Message, denied.Error()) {
				t.Errorf("%q does not name what is lacking", verdict.Findings[0].Message)
			}
		})
	}
}

func TestACRDThatWasNeverServedCanBeMended(t *testing.T) {
	t.Parallel()
	live := crdOf(t, v1(spec(a, b)))
	live.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{{Type: "Established", Status: "False"}, {Type: "NamesAccepted", Status: "False"}}
	if got := graveOnes(judge.Upgrade(live, crdOf(t, v1(spec(a))), judge.Terms{}).Judge(nil).Findings); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestRewrite(t *testing.T) {
	t.Parallel()
	owning := func(field string) string {
		return "spec: {}, metadata: {managedFields: [{fieldsV1: {'f:spec': {'f:" + field + "': {}}}}]}"
	}
	for _, tc := range []struct {
		name, settings, more string
		objects, want        []string
	}{
		{"the storage version lacks a field", serves, "", []string{"spec: {b: ''}", "spec: {b: x}"}, []string{"blocking data-loss spec.b o1"}},
		{"a webhook converts", serves, webhook, []string{"spec: {b: x}"}, nil},
		{"only managedFields tell of the field", "served: false", "", []string{owning("a"), owning("b")}, []string{"blocking data-loss spec.b o1"}},
	} {
		crd := crdOf(t, versions(version("v1", tc.settings, spec(a, b)), version("v2", stores, spec(a)))+tc.more, "v1", "v2")
		verdict := judge.Rewrite(crd, []string{"v1"}, judge.Terms{}).Judge(stream(t, tc.objects...))
		if diff := cmp.Diff(tc.want, graveOnes(verdict.Findings)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestLacks(t *testing.T) {
	t.Parallel()
	wanted, free := v1(spec(a, b)), v1(object("spec: {type: object, "+preserve+"}"))
	for _, tc := range []struct {
		name, live, wanted string
		want               []string
	}{
		{"it only adds", v1(spec(a, b, "c: {type: string, default: x}")), wanted, nil},
		{"it keeps anything", free, wanted, nil},
		{"a field", v1(spec(b)), wanted, []string{"v1 spec.a"}},
		{"an excused field", v1(spec(a)), wanted, nil},
		{"an excused field's type", v1(spec(a, "b: {type: integer}")), wanted, []string{"v1 spec.b"}},
		{"unknown fields", wanted, free, []string{"v1 spec.*"}},
		{"a version", versions(version("v2", stores, spec(a, b))), wanted, []string{"v1 "}},
		{"the storage version prunes", versions(version("v1", serves, spec(a, b)), version("v2", stores, spec(b))), wanted, []string{"v1 spec.a"}},
		{"a webhook converts", versions(version("v1", serves, spec(a, b)), version("v2", stores, spec(b))) + webhook, wanted, nil},
		{"no storage version is known", versions(version("v1", serves, spec(a, b))), wanted, nil},
		{"subresources", wanted, versions(version("v1", stores+", subresources: {status: {}, scale: {}}", spec(a, b))), []string{"v1 ", "v1 "}},
		{"the scope", wanted + ", scope: Cluster", wanted + ", scope: Namespaced", []string{" spec.scope"}},
	} {
		var got []string
		for _, f := range judge.Lacks(crdOf(t, tc.live), crdOf(t, tc.wanted), []string{"spec.b"}) {
			got = append(got, f.Version+" "+f.Path)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestLoses(t *testing.T) {
	t.Parallel()
	wanted := crdOf(t, v1(spec(a, "l: {type: array, items: {"+object(b)+"}}", "free: {"+object(a)+", "+preserve+"}")))
	for text, want := range map[string]string{
		"spec: {a: '', l: [{b: ''}], free: {a: x}}": "",
		"spec: {l: [{}, {b: x}]}":                   "spec.l[].b",
		"spec: {free: {key: ''}}":                   "spec.free.*",
		"spec: {a: x, free: {key: x}}":              "spec.a",
	} {
		if got := judge.Loses(wanted, "v1", []string{"spec.a", "spec.l[].b", "spec.free.*"}, objectOf(t, "o", text).Object); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// Each object has a key of its own, so that a tally without bounds would grow.
func TestManyObjectsAreStreamed(t *testing.T) {
	const objects, limit = 20_000, 10 << 20
	live := crdOf(t, v1(object("spec: {"+object(a)+", "+preserve+"}")))
	next := crdOf(t, v1(spec(a)+`, x-kubernetes-validations: [{rule: "has(self.spec.a)"}]`))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var first, last int64
	verdict := judge.Upgrade(live, next, judge.Terms{Ratcheting: true}).Judge(func(string, bool) iter.Seq2[*unstructured.Unstructured, error] {
		return func(yield func(*unstructured.Unstructured, error) bool) {
			for i := range objects {
				o := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"a": strings.Repeat("x", 4096), fmt.Sprint("key", i): "x"}}}
				o.SetName(fmt.Sprint("o", i))
				if !yield(o, nil) {
					return
				}
				if i == 0 {
					first = heap()
				}
			}
			last = heap()
		}
	})
	t.Logf("the heap went from %d to %d KiB", first>>10, last>>10)
	if last == 0 || last-first > limit || len(verdict.Findings) > 1000 || verdict.Findings[0].Severity != catalog.Blocking {
		t.Errorf("the heap grew by %d bytes, for %d findings", last-first, len(verdict.Findings))
	}
}

// BenchmarkLargeObject judges one object of 3,000 entries, which the change does not harm.
func BenchmarkLargeObject(bench *testing.B) {
	entries := func(limit string) string {
		return "entries: {type: array, items: {" + object(a, "b: {type: string"+limit+"}") + "}}"
	}
	live := crdOf(bench, v1(spec(entries(""), "unused: {type: string}")))
	large := objectOf(bench, "o", "spec: {entries: ["+strings.Repeat("{a: x, b: x}, ", 3000)+"]}")
	for name, next := range map[string]string{"a removed field": entries(""), "also a new limit": entries(", maxLength: 9")} {
		change := judge.Upgrade(live, crdOf(bench, v1(spec(next))), judge.Terms{Ratcheting: true})
		bench.Run(name, func(bench *testing.B) {
			for bench.Loop() {
				verdict := change.Judge(func(string, bool) iter.Seq2[*unstructured.Unstructured, error] {
					return func(yield func(*unstructured.Unstructured, error) bool) { yield(large, nil) }
				})
				if verdict.Findings[0].Severity == catalog.Blocking {
					bench.Fatal(verdict.Findings)
				}
			}
		})
	}
}

package decision_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/decision"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

type (
	crd   = apiextensionsv1.CustomResourceDefinition
	marks = map[string]string
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func widget(versions ...string) *crd { return testcrd.New("example.com", "Widget", versions...) }

func withField(c *crd, name string) *crd {
	testcrd.SpecFields(c, 0)[name] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	return c
}

func withWebhook(c *crd, service string) *crd {
	c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: service}},
	}}
	return c
}

func annotated(c *crd, key, value string) *crd {
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, key, value)
	return c
}

func inBundle(c *crd, version, channel string) *crd {
	return annotated(annotated(c, decision.BundleAnnotation, version), "gateway.networking.k8s.io/channel", channel)
}

func wanted(t testing.TB, version string, c *crd, changes ...func(*decision.Wanted)) decision.Wanted {
	t.Helper()
	set := must(must(catalog.New([]*crd{c}))(t).Resolve(catalog.Selection{Include: []string{"*"}}))(t)
	w := decision.Wanted{Manifest: definition.Manifest(must(set.Manifest(c.Name))(t)), Catalog: "operator", Version: version}
	for _, change := range changes {
		change(&w)
	}
	w.Manifest = w.Manifest.With(w.Overrides)
	return w
}

// installed returns the CRD as a server would hold it after a first install.
func installed(t testing.TB, w decision.Wanted) *crd {
	t.Helper()
	manifest := must(decision.Decide(w, decision.Live{}, decision.Policy{}))(t).Write.Manifest
	live := must(manifest.Typed())(t)
	paths := manifest.SpecPaths()
	for field, keys := range map[string]marks{"labels": live.Labels, "annotations": live.Annotations} {
		for key := range keys {
			paths = append(paths, []string{"metadata", field, key})
		}
	}
	owned := fieldpath.NewSet()
	for _, keys := range paths {
		var path fieldpath.Path
		for _, key := range keys {
			path = append(path, fieldpath.FieldNameElement(key))
		}
		owned.Insert(path)
	}
	entry := metav1.ManagedFieldsEntry{Manager: "crdset", Operation: metav1.ManagedFieldsOperationApply}
	if err := json.Unmarshal(must(owned.ToJSON())(t), &entry.FieldsV1); err != nil {
		t.Fatal(err)
	}
	live.ManagedFields = []metav1.ManagedFieldsEntry{entry}
	return live
}

// foreign returns the CRD as a server would hold it from another tool.
func foreign(c *crd) *crd {
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(c)
	return c
}

// decide gives metadata first, as the installer does, and reports whether that was not enough.
func decide(t *testing.T, w decision.Wanted, live *crd, p decision.Policy) (d decision.Decision, downloaded bool) {
	t.Helper()
	d = must(decision.Decide(w, decision.Live{Metadata: decision.Downloaded(live).Metadata}, p))(t)
	if d.Action != decision.Download {
		return d, false
	}
	return must(decision.Decide(w, decision.Downloaded(live), p))(t), true
}

// summary is the action, then "download", and the severity and code of each finding.
func summary(d decision.Decision, downloaded bool) string {
	words := []string{string(d.Action)}
	if downloaded {
		words = append(words, "download")
	}
	for _, f := range d.Findings {
		words = append(words, strings.TrimSuffix(map[catalog.Severity]string{catalog.Blocking: "block:", catalog.Warning: "warn:", catalog.Info: "info:"}[f.Severity]+string(f.Code), ":"))
	}
	return strings.Join(words, " ")
}

func TestDecide(t *testing.T) {
	own := func(version string, c *crd) *crd { return installed(t, wanted(t, version, c)) }
	changedIn := func(version string) func(*decision.Wanted) { return func(w *decision.Wanted) { w.ChangedIn = version } }
	using := func(version string) func(*decision.Wanted) {
		return func(w *decision.Wanted) { w.RequiredVersions = []string{version} }
	}
	terminating, edited := own("1.0.0", widget()), withField(own("1.0.0", widget()), "stray")
	terminating.DeletionTimestamp, edited.ManagedFields = &metav1.Time{}, nil
	partial := annotated(own("1.0.0", widget()), decision.NotStoredAnnotation, "selectableFields")
	full := strings.Repeat("x", 256<<10-60)
	adopt, downgrade := decision.Policy{Adopt: true}, decision.Policy{AllowDowngrade: true}

	for _, tc := range []struct {
		name   string
		wanted decision.Wanted
		live   *crd
		policy decision.Policy
		want   string
	}{
		{name: "absent", wanted: wanted(t, "1.0.0", widget()), want: "create"},
		{name: "terminating", wanted: wanted(t, "1.0.0", widget()), live: terminating, want: "create"},
		{name: "the same", wanted: wanted(t, "1.0.0", widget()), live: own("1.0.0", widget()), want: "unchanged"},
		{name: "edited", wanted: wanted(t, "1.0.0", widget()), live: edited, want: "update download"},
		{name: "changed", wanted: wanted(t, "2.0.0", withField(widget(), "new")), live: own("1.0.0", widget()), want: "update download"},
		{name: "only the stamp is old", wanted: wanted(t, "2.0.0", widget()), live: own("1.0.0", widget()), want: "update"},
		{name: "the stamp is at the last change", wanted: wanted(t, "3.0.0", widget(), changedIn("1.0.0")), live: own("1.0.0", widget()), want: "unchanged"},
		{name: "the stamp is after the last change", wanted: wanted(t, "3.0.0", widget(), changedIn("1.0.0")), live: own("2.0.0", widget()), want: "unchanged"},
		{name: "it changed and changed back", wanted: wanted(t, "3.0.0", widget(), changedIn("3.0.0")), live: own("1.0.0", widget()), want: "update"},
		{name: "there is no stamp", wanted: wanted(t, "3.0.0", widget(), changedIn("1.0.0")), live: own("", widget()), want: "update"},
		{name: "a downgrade lowers the stamp", wanted: wanted(t, "2.0.0", widget(), changedIn("1.0.0")), live: own("3.0.0", widget()), policy: downgrade, want: "update"},
		{name: "newer", wanted: wanted(t, "1.0.0", widget()), live: own("2.0.0", widget()), want: "newer"},
		{name: "newer, and it only adds", wanted: wanted(t, "1.0.0", widget()), live: own("2.0.0", withField(widget(), "new")), want: "newer download"},
		{name: "newer, and it lacks a field", wanted: wanted(t, "1.0.0", withField(widget(), "old")), live: own("2.0.0", widget()), want: "newer download warn:lacks block:newer"},
		{name: "newer, and it retired the field", wanted: wanted(t, "1.0.0", withField(widget(), "old")), live: annotated(own("2.0.0", widget()), "crdset.io/removed", "spec.a\nspec.old"), want: "newer download"},
		{name: "a build after the tag", wanted: wanted(t, "v1.0.0-3-g1a2b3c4", withField(widget(), "new")), live: own("v1.0.0", widget()), want: "update download"},
		{name: "newer, with another version served", wanted: wanted(t, "1.0.0", widget("v1", "v2")), live: own("2.0.0", widget("v2")), want: "newer download warn:lacks block:newer"},
		{name: "newer, and a downgrade could not work", wanted: wanted(t, "1.0.0", widget()), live: own("2.0.0", widget("v2")), want: "newer download warn:lacks block"},

		{name: "external and equal", wanted: wanted(t, "1.0.0", widget()), live: foreign(widget()), want: "external download"},
		{name: "external and ahead", wanted: wanted(t, "1.0.0", widget()), live: foreign(withField(widget(), "new")), want: "external download info:external"},
		{name: "external and behind", wanted: wanted(t, "1.0.0", withField(widget(), "new")), live: foreign(widget()), want: "external download warn:lacks block:external"},
		{name: "external, and adoption could not work", wanted: wanted(t, "1.0.0", widget()), live: foreign(widget("v2")), want: "external download warn:lacks block"},
		{name: "external, without a required version", wanted: wanted(t, "1.0.0", widget("v1", "v2"), using("v2")), live: foreign(widget()), want: "external download warn:lacks block:external"},
		{name: "the catalog lacks a required version", wanted: wanted(t, "1.0.0", widget(), using("v2")), want: "create block"},
		{name: "adopted", wanted: wanted(t, "1.0.0", widget()), live: foreign(widget()), policy: adopt, want: "update download info"},
		{name: "adopted, with no room", wanted: wanted(t, "1.0.0", widget()), live: foreign(annotated(widget(), "a", full)), policy: adopt, want: "update download info block"},

		{name: "a webhook without a CA", wanted: wanted(t, "1.0.0", withWebhook(widget(), "a")), want: "create warn:no-ca"},
		{name: "a webhook with an injector", wanted: wanted(t, "1.0.0", annotated(withWebhook(widget(), "a"), definition.InjectCAAnnotation, "a/b")), want: "create"},
		{name: "not all was stored", wanted: wanted(t, "1.0.0", widget()), live: partial, want: "unchanged warn:not-stored"},
		{name: "and it is sent again", wanted: wanted(t, "1.0.0", widget()), live: partial, policy: decision.Policy{Resend: true}, want: "update"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, downloaded := decide(t, tc.wanted, tc.live, tc.policy)
			if got := summary(d, downloaded); got != tc.want {
				t.Errorf("got %q, want %q: %s %+.200v", got, tc.want, d.Reason, d.Findings)
			}
		})
	}
}

func TestBundleOrder(t *testing.T) {
	const dev = "v0.0.0-dev"
	// The three outcomes: at the same catalog version, at a later one, and with a downgrade allowed.
	for _, tc := range []struct{ live, next, want string }{
		{"v1.2.0", "v1.10.0", "update update update"},
		{"v1.10.0", "v1.2.0", "newer newer newer"},
		{"v1.2.0", "v1.2.0", "unchanged unchanged unchanged"},
		{"monthly-2025.12", "monthly-2026.01", "update update update"},
		{"monthly-2026.05", "monthly-2026.01", "newer newer newer"},
		{"monthly-2026.05", "v1.6.0", "newer update update"},
		{"v1.6.0", "monthly-2026.05", "newer update update"},
		{"v1.0.0", dev, "update update update"},
		{dev, "v1.0.0", "newer update update"},
	} {
		live := installed(t, wanted(t, "1.0.0", inBundle(widget(), tc.live, "standard")))
		action := func(version string, p decision.Policy) report.Action {
			d, _ := decide(t, wanted(t, version, inBundle(widget(), tc.next, "standard")), live, p)
			return d.Action
		}
		got := fmt.Sprint(action("1.0.0", decision.Policy{}), " ", action("2.0.0", decision.Policy{}), " ", action("1.0.0", decision.Policy{AllowDowngrade: true}))
		if got != tc.want {
			t.Errorf("%s, then %s: got %q, want %q", tc.live, tc.next, got, tc.want)
		}
	}
}

func TestJudgeMix(t *testing.T) {
	standard, experimental := decision.Bundle{Version: "v1.5.0", Channel: "standard"}, decision.Bundle{Version: "v1.5.0", Channel: "experimental"}
	for _, tc := range []struct {
		name     string
		next     decision.Bundle
		creating bool
		staying  []decision.Bundle
		want     string
	}{
		{"alone", experimental, true, nil, ""},
		{"beside its own bundle", standard, true, []decision.Bundle{standard}, ""},
		{"a second channel", experimental, true, []decision.Bundle{standard}, " block"},
		{"the cluster has both channels already", standard, true, []decision.Bundle{experimental, standard}, ""},
		{"an update brings no channel", experimental, false, []decision.Bundle{standard}, ""},
		{"a second version", decision.Bundle{Version: "v1.6.0", Channel: "standard"}, true, []decision.Bundle{standard}, " warn"},
	} {
		var members []decision.BundleMember
		for _, bundle := range tc.staying {
			members = append(members, decision.BundleMember{Name: "other", Bundle: bundle})
		}
		if got := summary(decision.Decision{Findings: decision.JudgeMix(tc.next, tc.creating, members)}, false); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestWhatARunDoesNotStateIsUnchanged(t *testing.T) {
	definedAs := func(service, team string) *crd {
		c := annotated(withWebhook(widget(), service), definition.InjectCAAnnotation, "system/cert")
		c.Labels = marks{"team": team}
		return c
	}
	first := definition.Overrides{ServiceNamespace: "ops", InjectCAFrom: "ops/cert", Labels: marks{"team": "ops", "tier": "1"}}
	for _, tc := range []struct {
		name              string
		next              *crd
		stated            definition.Overrides
		cleared, recorded bool
		want              string
	}{
		{"nothing is stated", definedAs("a", "dev"), definition.Overrides{}, false, true, "unchanged ops/a ops/cert ops 1"},
		{"the catalog renames its Service", definedAs("b", "dev"), definition.Overrides{}, false, true, "update ops/b ops/cert ops 1"},
		{"one value is stated", definedAs("a", "dev"), definition.Overrides{ServiceNamespace: "new"}, false, true, "update new/a ops/cert ops 1"},
		{"all is cleared", definedAs("a", "dev"), definition.Overrides{}, true, true, "update system/a system/cert dev "},
		{"there is no record", definedAs("a", "dev"), definition.Overrides{}, false, false, "unchanged ops/a ops/cert ops 1"},
		{"there is no record, and the catalog changed", withField(definedAs("a", "core"), "new"), definition.Overrides{}, false, false, "update ops/a ops/cert core 1"},
	} {
		live := installed(t, wanted(t, "1.0.0", definedAs("a", "dev"), func(w *decision.Wanted) { w.Overrides = first }))
		if !tc.recorded {
			delete(live.Annotations, "crdset.io/overrides")
		}
		d, _ := decide(t, wanted(t, "1.0.0", tc.next, func(w *decision.Wanted) {
			if w.Overrides = tc.stated; tc.cleared {
				w.Clear = []string{definition.ClearWebhook, definition.ClearInjectCAFrom, definition.ClearLabels}
			}
		}), live, decision.Policy{})
		c := must(d.Write.Manifest.Outline())(t)
		service := c.Spec.Conversion.Webhook.ClientConfig.Service
		got := fmt.Sprintf("%s %s/%s %s %s %s", d.Action, service.Namespace, service.Name, c.Annotations[definition.InjectCAAnnotation], c.Labels["team"], c.Labels["tier"])
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAMarkThatTheCatalogChangesOrDropsIsNoOverride(t *testing.T) {
	live := installed(t, wanted(t, "1.0.0", annotated(annotated(widget(), "changed", "a"), "dropped", "a")))
	d, _ := decide(t, wanted(t, "2.0.0", annotated(widget(), "changed", "b")), live, decision.Policy{})
	if _, annotations := d.Write.Manifest.Marks(); annotations["changed"] != "b" || annotations["dropped"] != "" {
		t.Errorf("got %v", annotations)
	}
}

// Live CRDs carry this text, so it must go on being read.
func TestTheRecordOfOverridesIsFrozen(t *testing.T) {
	const frozen = `{"serviceNamespace":"ops","serviceName":"b","servicePort":8443,"injectCAFrom":"ops/cert","labels":["team"],"annotations":["note"]}`
	live := installed(t, wanted(t, "1.0.0", annotated(withWebhook(widget(), "a"), definition.InjectCAAnnotation, "system/cert"), func(w *decision.Wanted) {
		w.Overrides = definition.Overrides{
			ServiceNamespace: "ops", ServiceName: "b", ServicePort: 8443, InjectCAFrom: "ops/cert", Labels: marks{"team": "a"}, Annotations: marks{"note": "b"},
		}
	}))
	if diff := cmp.Diff(frozen, live.Annotations["crdset.io/overrides"]); diff != "" {
		t.Error(diff)
	}
}

func TestNotStored(t *testing.T) {
	sent := withField(widget(), "new")
	sent.Spec.Versions[0].SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".spec.size"}}
	for want, stored := range map[string]*crd{
		"":                      withField(sent.DeepCopy(), "added"),
		"selectableFields":      withField(widget(), "new"),
		"new, selectableFields": widget(),
	} {
		if got := decision.NotStored(sent, stored); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// This is what a restart costs for each CRD.
func BenchmarkUnchanged(b *testing.B) {
	w := wanted(b, "1.0.0", widget())
	live := decision.Live{Metadata: &installed(b, w).ObjectMeta}
	b.ReportAllocs()
	for b.Loop() {
		if d := must(decision.Decide(w, live, decision.Policy{}))(b); d.Action != report.Unchanged {
			b.Fatal(d.Action)
		}
	}
}

package integration_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

func (f *fixture) overridden(version string, o catalog.Overrides, term string, crds ...*crd) *catalog.Set {
	f.Helper()
	return must(f.catalog(version, crds).Resolve(catalog.Selection{Include: []string{term}, Overrides: o}))(f)
}

func TestACRDKeepsTheOverridesThatARunDoesNotState(t *testing.T) {
	for name, o := range map[string]catalog.Overrides{
		"a Service": {WebhookService: catalog.Service{Namespace: "ops", Port: 8443}, InjectCAFrom: "ops/cert", Labels: map[string]string{"team": "a"}},
		"a URL":     {WebhookURL: "https://127.0.0.1:1/convert", CABundle: newCA(t), Annotations: map[string]string{"note": "b"}},
	} {
		for record, patch := range map[string]string{"recorded": "{}", "from before there was a record": `{"metadata": {"annotations": {"crdset.io/overrides": null}}}`} {
			t.Run(name+", "+record, func(t *testing.T) {
				f := newFixture(t)
				widget := withWebhook(f.crd("Widget"))
				widget.Annotations = map[string]string{definition.InjectCAAnnotation: "system/cert"}
				f.install(f.overridden("1.0.0", o, "Widget", widget, f.crd("Gadget")))
				f.edit("Widget", patch)
				before := f.live("Widget")

				f.wantActions(f.install(f.overridden("1.0.0", catalog.Overrides{}, "Gadget", widget, f.crd("Gadget"))), actions{"widgets": crdset.Unchanged, "gadgets": crdset.Create})
				with(widget, "added", props{Type: "string"})
				f.install(f.overridden("2.0.0", catalog.Overrides{}, "Gadget", widget, f.crd("Gadget")))
				if diff := cmp.Diff(before.Spec.Conversion, f.live("Widget").Spec.Conversion); diff != "" {
					t.Error(diff)
				}
				must(f.try(crdset.Verify, f.overridden("2.0.0", o, "Widget", widget)))(t)

				f.wantActions(f.install(f.overridden("2.0.0", catalog.Overrides{}, "Widget", widget, f.crd("Gadget"))), actions{"widgets": crdset.Unchanged, "gadgets": crdset.Unchanged})

				f.install(f.overridden("2.0.0", catalog.Overrides{Clear: []string{"webhook", "injectCAFrom", "labels", "annotations"}}, "Widget", widget))
				live := f.live("Widget")
				if live.Spec.Conversion.Webhook.ClientConfig.Service.Namespace != "system" || live.Annotations[definition.InjectCAAnnotation] != "system/cert" || live.Labels["team"]+live.Annotations["note"] != "" {
					t.Errorf("after clearing: %v, %v, %+v", live.Labels, live.Annotations, live.Spec.Conversion.Webhook.ClientConfig)
				}
			})
		}
	}
}

func TestTheOperatorSuppliesTheCAAndTheCommandDoesNot(t *testing.T) {
	f := newFixture(t)
	widget, ca := withWebhook(f.crd("Widget")), newCA(t)
	command := func(version string) *catalog.Set { return f.all(version, widget) }
	operator := func(version string) *catalog.Set {
		return f.overridden(version, catalog.Overrides{CABundle: ca}, "*", widget)
	}
	if findings := f.install(command("1.0.0")).CRDs[0].Findings; len(findings) != 1 || findings[0].Code != crdset.CodeNoCA {
		t.Errorf("with no CA: %+v", findings)
	}
	f.install(operator("1.0.0"))
	f.proxy.Take()
	for _, op := range []operation{crdset.Verify, crdset.Install} {
		if findings := must(f.try(op, command("1.0.0")))(t).CRDs[0].Findings; len(findings) > 0 {
			t.Errorf("with the operator's CA: %+v", findings)
		}
	}
	f.wantNoWrites()

	f.install(command("2.0.0"))
	f.wantCA(ca)
	must(f.try(crdset.Verify, operator("2.0.0")))(t)
}

func TestAWebhookThatSomeoneElsePlacedStaysWhereItIs(t *testing.T) {
	const moved = `{"metadata": {"annotations": {"cert-manager.io/inject-ca-from": "ops/cert"}}, "spec": {"conversion": {"webhook": {"clientConfig": {"service": {"namespace": "ops"}}}}}}`
	for _, adopted := range []bool{true, false} {
		t.Run(fmt.Sprint("adopted: ", adopted), func(t *testing.T) {
			f := newFixture(t)
			widget := withWebhook(f.crd("Widget"))
			widget.Annotations = map[string]string{definition.InjectCAAnnotation: "system/cert"}
			if adopted {
				f.foreign(widget)
			} else {
				f.install(f.all("1.0.0", widget))
			}
			f.edit("Widget", moved)
			for _, set := range []*catalog.Set{f.all("1.0.0", widget), f.all("2.0.0", with(widget, "added", props{Type: "string"}))} {
				f.install(set, crdset.WithAdopt())
				if live := f.live("Widget"); live.Spec.Conversion.Webhook.ClientConfig.Service.Namespace != "ops" || live.Annotations[definition.InjectCAAnnotation] != "ops/cert" {
					t.Errorf("got %v, %+v", live.Annotations, live.Spec.Conversion.Webhook.ClientConfig.Service)
				}
				f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})
			}
		})
	}
}

func TestARolledBackReleaseStillRotatesTheCAAndNothingElse(t *testing.T) {
	f := newFixture(t)
	first, second := newCA(t), newCA(t)
	f.install(f.overridden("2.0.0", catalog.Overrides{CABundle: first}, "*", with(withWebhook(f.crd("Widget")), "added", props{Type: "string"})))
	want := f.live("Widget")
	older := f.overridden("1.0.0", catalog.Overrides{CABundle: second}, "*", withWebhook(f.crd("Widget")))
	_, err := f.try(crdset.Verify, older)
	wantError(t, err, crdset.ErrDrift, "would write the CA")
	f.wantActions(f.install(older), actions{"widgets": crdset.Newer})
	want.Spec.Conversion.Webhook.ClientConfig.CABundle = second
	if live := f.live("Widget"); !cmp.Equal(want.Spec, live.Spec) || live.Annotations["crdset.io/version"] != "2.0.0" {
		t.Errorf("%v: %s", live.Annotations, cmp.Diff(want.Spec, live.Spec))
	}
	f.proxy.Take()
	f.install(older)
	f.wantNoWrites()
}

func TestOfTwoInstallationsWithOtherOverridesTheFirstStands(t *testing.T) {
	f := newFixture(t)
	team := func(version, name string) *catalog.Set {
		return f.overridden(version, catalog.Overrides{Labels: map[string]string{"team": name}}, "*", f.crd("Widget"))
	}
	f.install(team("1.0.0", "a"), crdset.WithInstallation("first"))
	f.proxy.Take()
	wantFinding(t, f.install(team("1.0.0", "b"), crdset.WithInstallation("second")).CRDs[0].Findings, crdset.Warning, "the installation first wrote it with other overrides")
	f.wantNoWrites()
	f.wantActions(f.install(team("1.0.0", "c"), crdset.WithInstallation("first")), actions{"widgets": crdset.Update})
	f.wantActions(f.install(team("2.0.0", "b"), crdset.WithInstallation("second")), actions{"widgets": crdset.Update})
}

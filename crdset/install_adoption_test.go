package crdset_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestAdoptionWarnsUnlessHelmItselfKeepsTheCRD(t *testing.T) {
	f := newKubeFixture(t)
	chart, kubeconfig := t.TempDir(), testcluster.Kubeconfig(t, f.admin)
	helm := func(args ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), testcluster.Program(t, "helm"), append(args, "--kubeconfig", kubeconfig)...)
		command.Env = append(os.Environ(), "HOME="+t.TempDir())
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("helm %s: %v\n%s", args, err, out)
		}
	}
	kept := f.crd("Kept")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	for name, data := range map[string][]byte{
		"Chart.yaml":            []byte("{apiVersion: v2, name: crds, version: 1.0.0}"),
		"templates/kept.yaml":   must(json.Marshal(kept))(t),
		"templates/widget.yaml": must(json.Marshal(f.crd("Widget")))(t),
	} {
		path := filepath.Join(chart, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	helm("install", f.group, chart)
	f.edit("Widget", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)

	report := f.install(f.all("1.0.0", f.crd("Kept"), f.crd("Widget")), crdset.WithAdoptFrom("helm:default/"+f.group))
	wantFinding(t, f.result(report, "Widget").Findings, crdset.Warning, "`helm uninstall` would still delete it")
	if result := f.result(report, "Kept"); result.Action != crdset.Update || len(result.Findings) > 0 {
		t.Errorf("got %+v", result)
	}

	// Both verdicts are right.
	helm("uninstall", f.group)
	testcluster.Eventually(t, "Helm to delete the CRD", func() bool { return !f.exists("Widget") })
	if f.live("Kept").DeletionTimestamp != nil {
		t.Error("Helm deleted the CRD that its chart keeps")
	}
}

func TestConsentIsNarrow(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.crd("Theirs"))
	for _, kind := range []string{"First", "Second"} {
		must(f.crds.Create(t.Context(), f.crd(kind), metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"}))(t)
		f.awaitObjects(kind, "v1")
		f.put(kind, "object", fields{"color": "red"})
	}
	set := f.all("1.0.0", f.crd("Theirs"), f.crd("First"), f.crd("Second"))
	f.wantActions(f.install(set, crdset.WithAdopt(), crdset.WithAdoptFrom("kubectl"), crdset.WithAdoptFor("First", "Theirs")),
		actions{"theirss": crdset.External, "firsts": crdset.Update, "seconds": crdset.External})
	f.wantActions(f.install(set, crdset.WithAdoptFrom("kubectl")), actions{"theirss": crdset.External, "firsts": crdset.Unchanged, "seconds": crdset.Update})

	lossy := f.all("2.0.0", without(f.crd("First"), "color"), without(f.crd("Second"), "color"))
	report := f.refused(crdset.Install, lossy, "would lose data", crdset.WithAllowDataLossFor("First"))
	f.wantActions(report, actions{"firsts": crdset.Update, "seconds": crdset.Blocked})
	f.install(lossy, crdset.WithAllowDataLossFor("First", f.name("Second")))

	for _, bad := range []crdset.Option{crdset.WithAllowDataLossFor("Frist"), crdset.WithAdoptFor(""), crdset.WithAdoptFrom("helm:db")} {
		_, err := f.try(crdset.Install, set, bad)
		wantError(t, err, crdset.ErrUsage, "")
	}
}

func TestADifferingExternalCRDCanBeAnError(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.crd("Widget"))
	must(f.try(crdset.Verify, f.all("1.0.0", f.crd("Widget")), crdset.WithStrictExternal()))(t)

	set := f.all("2.0.0", with(f.crd("Widget"), "added", props{Type: "string"}))
	must(f.try(crdset.Verify, set))(t)
	_, err := f.try(crdset.Verify, set, crdset.WithStrictExternal())
	wantError(t, err, crdset.CodeExternal, "it differs from this catalog's")
	owner := f.refused(crdset.Install, set, "or adopt it", crdset.WithStrictExternal()).CRDs[0].Owner
	f.wantActions(f.install(set, crdset.WithStrictExternal(), crdset.WithAdoptFrom(owner)), actions{"widgets": crdset.Update})
}

func TestAdoptionFromAnotherCatalogIsRecorded(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct{ catalog, version, want string }{
		{"b", "1.0.0", ""}, {"a", "1.0.0", "b"}, {"a", "2.0.0", "b"}, {"c", "1.0.0", "a,b"}, {"b", "1.0.0", "a,c"},
	} {
		cat := f.catalog(step.version, []*crd{f.crd("Widget")}, catalog.WithName(step.catalog+"."+f.group))
		f.install(f.resolve(cat, "*"), crdset.WithAdopt())
		if got := strings.ReplaceAll(f.live("Widget").Annotations["crdset.io/adopted-from"], "."+f.group, ""); got != step.want {
			t.Errorf("after %+v it was adopted from %q", step, got)
		}
	}
}

func TestLeftoversDoNotStopAnAdoption(t *testing.T) {
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	filled := func(f *fixture, key string) *crd {
		c := f.crd("Widget")
		c.Annotations = map[string]string{key: strings.Repeat("x", 256<<10-len(key)-10)}
		return c
	}
	for name, theirs := range map[string]func(*fixture) *crd{
		"a copy that fills the annotations": func(f *fixture) *crd { return filled(f, lastApplied) },
		"a webhook at a URL": func(f *fixture) *crd {
			c := withWebhook(f.crd("Widget"))
			config := c.Spec.Conversion.Webhook.ClientConfig
			config.Service, config.URL = nil, ptr.To("https://127.0.0.1:1/convert")
			return c
		},
		"a placeholder for the CA": func(f *fixture) *crd {
			c := withWebhook(f.crd("Widget"))
			c.Spec.Conversion.Webhook.ClientConfig.CABundle = []byte("\n")
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, next := range []*crd{withWebhook(f.crd("Widget")), f.crd("Widget")} {
				must(f.crds.Create(t.Context(), theirs(f), metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"}))(t)
				// The server writes the status until it has established the CRD, or refused its CA.
				testcluster.Eventually(t, "the status to settle", func() bool {
					c := apihelpers.FindCRDCondition(f.live("Widget"), apiextensionsv1.Established)
					return c != nil && c.Reason != "Installing" && c.Reason != "NotAccepted"
				})
				set := f.all("1.0.0", next)
				must(f.try(crdset.Plan, set, crdset.WithAdopt(), crdset.WithServerDryRun()))(t)
				f.wantActions(f.install(set, crdset.WithAdopt()), actions{"widgets": crdset.Update})
				f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})
				must(f.try(remove("Widget"), set))(t)
				f.awaitWidgetUnserved()
			}
		})
	}
	t.Run("an unknown annotation that fills them is named", func(t *testing.T) {
		f := newFixture(t)
		f.foreign(filled(f, "example.com/notes"))
		set := f.all("1.0.0", f.crd("Widget"))
		f.refused(crdset.Install, set, "kubectl annotate crd "+f.name("Widget")+" example.com/notes-", crdset.WithAdopt())
		f.edit("Widget", `{"metadata": {"annotations": {"example.com/notes": null}}}`)
		f.install(set, crdset.WithAdopt())
	})
}

func TestADowngradeIsOfferedOnlyIfItWorks(t *testing.T) {
	f := newFixture(t)
	later := f.crd("Widget", "v2", "v1")
	later.Spec.Versions[1].Served = false
	f.install(f.all("2.0.0", later))
	if code := f.refused(crdset.Install, f.all("1.0.0", f.crd("Widget")), "use that version").CRDs[0].Findings[0].Code; code != "" {
		t.Errorf("the code is %q, though the older catalog does not list the stored version", code)
	}
	set := f.all("1.5.0", f.crd("Widget", "v1", "v2"))
	_, err := f.try(crdset.Install, set)
	wantError(t, err, crdset.CodeNewer, "allow a downgrade")
	f.install(set, crdset.WithAllowDowngrade())
}

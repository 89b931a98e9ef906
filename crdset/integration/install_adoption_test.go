package integration_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// helm runs Helm on the fixture's cluster. Files, unless nil, are a chart's, which is the last argument.
func (f *fixture) helm(files map[string][]byte, args ...string) {
	f.Helper()
	if files != nil {
		chart := fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v2, name: chart, version: 1.0.0}")}}
		for name, data := range files {
			chart[name] = &fstest.MapFile{Data: data}
		}
		args = append(args, f.TempDir())
		must(0, os.CopyFS(args[len(args)-1], chart))(f)
	}
	command := exec.CommandContext(f.Context(), testcluster.Program(f, "helm"), append(args, "--kubeconfig", testcluster.Kubeconfig(f, f.admin))...)
	command.Env = append(os.Environ(), "HOME="+f.TempDir())
	if out, err := command.CombinedOutput(); err != nil {
		f.Fatalf("helm %s: %v\n%s", args, err, out)
	}
}

func TestAdoptionFromHelmSucceedsOnlyOnceHelmCannotDelete(t *testing.T) {
	f := newKubeFixture(t)
	kept := f.crd("Kept")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	f.helm(map[string][]byte{
		"templates/kept.yaml":   must(json.Marshal(kept))(t),
		"templates/widget.yaml": must(json.Marshal(f.crd("Widget")))(t),
		"crds/folder.yaml":      must(json.Marshal(f.crd("Folder")))(t),
	}, "install", f.group)
	f.awaitObjects("Widget", "v1")
	f.put("Widget", "precious", fields{"size": "large"})
	release := crdset.WithAdoptFrom("helm:default/" + f.group)

	folder := f.all("1.0.0", f.crd("Folder"))
	f.refused(crdset.Install, folder, `nothing is adopted from it; name one of "field manager helm"`, release)
	for _, result := range f.install(f.all("1.0.0", f.crd("Folder"), f.crd("Kept")), crdset.WithAdoptFrom("helm")).CRDs {
		if result.Action != crdset.Update || len(result.Findings) > 0 {
			t.Errorf("got %+v", result)
		}
	}

	set := f.all("1.0.0", f.crd("Folder"), f.crd("Kept"), f.crd("Widget"))
	f.refused(crdset.Plan, set, "`helm uninstall` would delete it", release)
	for range 2 { // its own mark does not convince the second run
		_, err := f.try(crdset.Install, set, release)
		wantError(t, err, crdset.ErrBlocked, "kubectl annotate crd "+f.name("Widget")+" meta.helm.sh/release-name-")
	}
	f.helm(map[string][]byte{}, "upgrade", f.group)
	f.edit("Widget", `{"metadata": {"annotations": {"meta.helm.sh/release-name": null}}}`)
	f.wantActions(f.install(set, release), actions{"folders": crdset.Unchanged, "kepts": crdset.Unchanged, "widgets": crdset.Update})
	f.helm(nil, "uninstall", f.group)
	f.wantSpec("Widget", "v1", "precious", fields{"size": "large"})
	must(f.try(crdset.Verify, set, release))(t)
}

// Flux removes what only kubectl has set.
func TestAnAdoptedCRDKeepsItsMarksUnderOurOwnManager(t *testing.T) {
	f := newFixture(t)
	theirs := f.crd("Widget")
	theirs.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "crds", "kustomize.toolkit.fluxcd.io/namespace": "flux"}
	f.foreign(theirs)
	f.edit("Widget", `{"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled", "argocd.argoproj.io/sync-options": "Replace=true,Prune=true"}}}`)
	f.install(f.all("1.0.0", f.crd("Widget")), crdset.WithAdoptFrom("flux"))
	set := f.all("2.0.0", with(f.crd("Widget"), "added", props{Type: "string"}))
	f.install(set)
	live := f.live("Widget")
	for key, value := range map[string]string{
		"helm.sh/resource-policy": "keep", "kustomize.toolkit.fluxcd.io/prune": "disabled", "argocd.argoproj.io/sync-options": "Replace=true,Prune=false,Delete=false",
	} {
		if live.Annotations[key] != value || !ownership.Applied(live.ManagedFields, "metadata", "annotations", key) {
			t.Errorf("%s is %q, or not crdset's", key, live.Annotations[key])
		}
	}
	f.wantActions(f.install(set), actions{"widgets": crdset.Unchanged})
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

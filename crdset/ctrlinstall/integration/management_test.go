package integration_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func addNoControllers(ctrl.Manager, *ctrlgate.Gate) error { return nil }

// mount changes a file as the kubelet changes a mounted ConfigMap: by swapping a link.
func mount(t *testing.T, path, content string) {
	t.Helper()
	target := filepath.Join(t.TempDir(), "data")
	check(t, os.WriteFile(target, []byte(content), 0o600))
	check(t, os.Symlink(target, path+".new"))
	check(t, os.Rename(path+".new", path))
}

func TestTheSelectionFileAndTheCAAreFollowed(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	dir := t.TempDir()
	options := ctrlinstall.Options{
		Pattern: "Topic", SelectionFile: filepath.Join(dir, "selection.yaml"), CAFile: filepath.Join(dir, "ca.crt"), Selections: true,
		Overrides: catalog.Overrides{WebhookService: catalog.Service{Namespace: "from-go", Name: "from-go"}},
	}
	firstCA, _ := newCertificate(t)
	secondCA, _ := newCertificate(t)
	mount(t, options.CAFile, string(firstCA))
	mount(t, options.SelectionFile, "overrides: {webhookService: {namespace: from-file}}")
	o.deploy(o.release(1, []*crd{o.crd("Topic", 1), o.crd("Bucket", 1), withWebhook(o.crd("Widget", 1))}), options)
	o.selects("team", "include: [Widget]")
	o.awaitStatus("team", "Served")
	webhook := o.live("Widget").Spec.Conversion.Webhook.ClientConfig
	same(t, "the webhook's Service", "from-file/from-go", webhook.Service.Namespace+"/"+webhook.Service.Name)
	same(t, "the CA", firstCA, webhook.CABundle)

	mount(t, options.SelectionFile, "{include: [Bucket], overrides: {webhookService: {namespace: from-file}}}")
	o.wantController(1, "Bucket")
	o.wantController(1, "Widget")
	o.awaitInstalled("Topic", "Bucket", "Widget")
	o.resync()

	mount(t, options.CAFile, "half a file")
	wantText(t, o.awaitEvent(o.group, "InvalidSelection")[0], "holds no certificate")
	same(t, "writes with a bad CA", nil, o.writesAtRest())

	// The CA rotates even while the selection has a typo, and no controller is restarted for it.
	mount(t, options.SelectionFile, "include: [Bukcet]")
	mount(t, options.CAFile, string(secondCA))
	testcluster.Eventually(t, "the new CA", func() bool { return bytes.Equal(definition.CABundle(o.live("Widget")), secondCA) })
	same(t, "the webhook's namespace", "from-file", o.live("Widget").Spec.Conversion.Webhook.ClientConfig.Service.Namespace)
	o.resync()
	same(t, "starts of the controller", 1, o.leader().status("Widget").Starts)
}

func TestOnlyTheLeaderRepairs(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.deploy(o.sample(1), ctrlinstall.Options{Pattern: "Bucket;Queue"})
	o.wantController(1, "Bucket")
	same(t, "writes at rest", nil, o.writesAtRest())

	edit := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec"}]`))
	check(t, o.admin.Patch(t.Context(), o.live("Bucket"), edit))
	testcluster.Eventually(t, "the edit to be undone", func() bool {
		_, restored := o.live("Bucket").Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
		return restored
	})
	deleted := o.live("Queue")
	check(t, o.admin.Delete(t.Context(), deleted))
	o.awaitRecreated(deleted)
	o.wantController(1, "Queue")
	for _, pod := range o.running() {
		for _, write := range testproxy.Writes(pod.proxy.Take()) {
			if !pod.leads() && strings.Contains(write.Path, "customresourcedefinitions") {
				t.Errorf("the follower wrote %s", write.Path)
			}
		}
	}
}

func TestVerifyHoldsBackOnlyControllersWhoseCRDsAreStale(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Management: ctrlinstall.Verify, Pattern: "Topic"}
	second := o.release(2, []*crd{o.crd("Bucket", 2), o.crd("Queue", 2), o.crd("Topic", 2)})
	// Queue has this release's schema under the last release's stamp.
	o.install(o.release(1, []*crd{o.crd("Bucket", 1), o.crd("Queue", 2)}), options, "*")
	o.put("v1", "Bucket", "early", nil)

	o.deploy(second, options)
	o.wantController(2, "Queue")
	o.awaitHeld("Bucket", "is behind this release")
	o.awaitHeld("Topic", "is not installed")
	o.awaitEvent(o.crdName("Bucket"), "Stale")
	same(t, "writes", nil, o.writesAtRest())

	o.install(second, options, "*")
	o.awaitReconciled(2, "v1", "Bucket", "early")
	o.wantController(2, "Topic")
}

func TestSomeoneElsesCRDIsUsedOnlyIfItIsNotBehind(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket"}
	check(t, o.admin.Create(t.Context(), o.crd("Bucket", 1), client.FieldOwner("kubectl-create")))
	o.deploy(o.sample(2), options)
	o.awaitHeld("Bucket", "status.seenBy2")

	// Neither is selected.
	check(t, o.admin.Create(t.Context(), o.crd("Queue", 1)))
	check(t, o.admin.Create(t.Context(), o.crd("Topic", 3)))
	o.wantController(2, "Topic")
	o.awaitHeld("Queue", "status.seenBy2")

	options.AdoptFrom = "helm,kubectl"
	o.recreate(o.sample(2), options)
	o.wantController(2, "Bucket")
}

func TestTheRoleForOneSelectionIsEnoughToInstallIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options, first := ctrlinstall.Options{Pattern: "Server"}, o.sample(1)
	set, err := first.catalog.Resolve(catalog.Selection{Include: []string{options.Pattern}})
	check(t, err)
	data, err := render.RBAC(set)
	check(t, err)
	var role rbacv1.ClusterRole
	check(t, yaml.Unmarshal(data, &role))
	o.startWith(first, options, role.Rules...)
	o.wantController(1, "Server")
	o.install(first, options, "Bucket")
	o.wantController(1, "Bucket")
}

func TestControllersRunWhileTheirCRDIsDeletedSoThatFinalizersFinish(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket"}
	o.install(o.sample(1), options, "Bucket")
	bucket, deleted := o.object("v1", "Bucket", "guarded"), o.live("Bucket")
	bucket.SetFinalizers([]string{"example.com/cleanup"})
	check(t, o.tryApply(bucket))
	check(t, o.admin.Delete(t.Context(), deleted))

	o.deploy(o.sample(1), options)
	o.awaitReconciled(1, "v1", "Bucket", "guarded")
	same(t, "writes while it waits", nil, o.writesAtRest())
	same(t, "starts of the controller", 1, o.leader().status("Bucket").Starts)
	check(t, o.admin.Patch(t.Context(), bucket, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))))
	o.awaitRecreated(deleted)
	o.wantController(1, "Bucket")
}

// awaitRecreated waits until the new CRD is established. Before that, a request can still reach the old one.
func (o *operator) awaitRecreated(deleted *crd) {
	o.Helper()
	testcluster.Eventually(o, deleted.Name+" to be back", func() bool {
		live := o.liveByName(deleted.Name)
		return live != nil && live.UID != deleted.UID && apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established)
	})
}

// It is not parallel, since it deletes every test's CRDSelections.
func TestTheKindsCRDIsRepairedAndSelectionsAreFollowedAgain(t *testing.T) {
	o := newOperator(t)
	o.deploy(o.sample(1), followSelections)
	o.selects("team", "include: [Bucket]")
	o.awaitStatus("team", "Served")
	deleted := o.liveByName("crdselections.crdset.io")
	check(t, o.admin.Delete(t.Context(), deleted))
	o.awaitRecreated(deleted)
	testcluster.Eventually(t, "the kind to be back", func() bool { return o.trySelect("again", "include: [Queue]") == nil })
	o.awaitStatus("again", "Served")
}

func TestAnUpgradeGoesOnWhileACRDThatItRequiresIsDeleted(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Server"}
	o.install(o.release(1, []*crd{o.crd("Server", 1), o.crd("Network", 2)}), options, "*")
	network := o.object("v1", "Network", "guarded")
	network.SetFinalizers([]string{"example.com/cleanup"})
	check(t, o.tryApply(network))
	check(t, o.admin.Delete(t.Context(), o.live("Network")))
	o.deploy(o.sample(2), options)
	o.wantController(2, "Server")
	check(t, o.admin.Patch(t.Context(), network, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))))
}

func TestTheDefaultPatternHoldsWhileNothingElseSelects(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		"overrides: {labels: {team: a}}": {"Bucket", "Queue", "Topic"},
		"exclude: [Queue]":               {"Bucket", "Topic"},
		"include: [Network]":             {"Network"},
		"include: []":                    nil,
	} {
		t.Run(file, func(t *testing.T) {
			o, path := newOperator(t), filepath.Join(t.TempDir(), "selection.yaml")
			mount(t, path, file)
			o.startOne(o.sample(1), ctrlinstall.Options{DefaultPattern: "Bucket;Queue;Topic", SelectionFile: path}).awaitHealthy(t)
			same(t, "CRDs", o.crdNames(want...), o.installed())
		})
	}
	t.Run("a CRDSelection", func(t *testing.T) {
		o := newOperator(t)
		o.install(release{catalog: selectionKind(t)}, ctrlinstall.Options{})
		o.selects("team", "include: [Network]")
		o.startOne(o.sample(1), ctrlinstall.Options{DefaultPattern: "Bucket", Selections: true}).awaitHealthy(t)
		o.resync()
		same(t, "CRDs", o.crdNames("Network"), o.installed())
		check(t, o.admin.Delete(t.Context(), o.selection("team")))
		o.awaitInstalled("Network", "Bucket")
	})
	t.Run("another mode", func(t *testing.T) {
		o := newOperator(t)
		o.startWith(o.sample(1), ctrlinstall.Options{DefaultPattern: "*", Management: ctrlinstall.None}).awaitHealthy(t)
		o.stopAll()
		o.startOne(o.sample(1), ctrlinstall.Options{DefaultPattern: "Bucket", Management: ctrlinstall.Verify})
		o.awaitHeld("Bucket", "is not installed")
	})
}

func TestOfTwoInstallationsTheFirstStands(t *testing.T) {
	t.Parallel()
	first, second := newOperator(t), newOperator(t)
	second.group, second.lease = first.group, second.group
	labelled := func(team string) ctrlinstall.Options {
		return ctrlinstall.Options{Pattern: "Bucket", Overrides: catalog.Overrides{Labels: map[string]string{"team": team}}}
	}
	first.startOne(first.sample(1), labelled("a")).awaitHealthy(t)
	written := first.live("Bucket")
	pod := second.startOne(second.sample(1), labelled("b"))
	pod.awaitHealthy(t)
	wantText(t, strings.Join(second.awaitEvent(written.Name, "Warning"), "\n"), first.user.Impersonate.UserName)
	same(t, "the second's writes", nil, second.writesAtRest())
	same(t, "the first's writes", nil, first.writesAtRest())
	same(t, "the label", "a", first.live("Bucket").Labels["team"])

	// One installation may change its own mind.
	first.stopAll()
	first.startOne(first.sample(1), labelled("c"))
	testcluster.Eventually(t, "the new label", func() bool { return first.live("Bucket").Labels["team"] == "c" })
}

func TestAnOlderOperatorRotatesTheCAAndChangesNothingElse(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Widget", CAFile: filepath.Join(t.TempDir(), "ca.crt")}
	firstCA, _ := newCertificate(t)
	secondCA, _ := newCertificate(t)
	mount(t, options.CAFile, string(firstCA))
	o.install(o.release(2, []*crd{withWebhook(o.crd("Widget", 2))}), options, "Widget")
	want := o.live("Widget")

	o.startOne(o.release(1, []*crd{withWebhook(o.crd("Widget", 1))}), options)
	o.wantController(1, "Widget")
	mount(t, options.CAFile, string(secondCA))
	testcluster.Eventually(t, "the new CA", func() bool { return bytes.Equal(definition.CABundle(o.live("Widget")), secondCA) })
	want.Spec.Conversion.Webhook.ClientConfig.CABundle = secondCA
	got := o.live("Widget")
	same(t, "the spec", want.Spec, got.Spec)
	same(t, "the release", "2.0.0", got.Annotations[definition.VersionAnnotation])
}

func TestTheCommandRemovesACRDWhileTheOperatorRuns(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := ctrlinstall.Options{Pattern: "Bucket"}
	o.install(o.sample(1), options, "Bucket", "Queue")
	o.deploy(o.sample(1), options)
	o.wantController(1, "Bucket")
	_, err := crdset.Remove(t.Context(), o.config, o.sample(1).catalog, []string{"Queue"})
	check(t, err)
	o.resync()
	same(t, "CRDs", o.crdNames("Bucket"), o.installed())
}

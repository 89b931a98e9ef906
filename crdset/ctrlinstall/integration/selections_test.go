package integration_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

var followSelections = ctrlinstall.Options{Selections: true}

// kubectl leaves out standard error, where kubectl warns of API groups that other tests are deleting.
func (o *operator) kubectl(args ...string) string {
	o.Helper()
	args = append(args, "--kubeconfig", testcluster.Kubeconfig(o, o.config), "--cache-dir", o.TempDir())
	var stderr strings.Builder
	cmd := exec.CommandContext(o.Context(), testcluster.Program(o, "kubectl"), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		o.Fatalf("kubectl %v: %v\n%s%s", args, err, out, stderr.String())
	}
	return string(out)
}

func TestASelectionIsServedAndReconciledWithNoRestart(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	options := followSelections
	options.Overrides.Labels = map[string]string{"team": "platform"}
	o.deploy(o.sample(1), options)
	o.awaitHeld("Database", "is not selected")
	same(t, "CRDs before any selection", nil, o.installed())

	began := time.Now()
	o.selects("data", "include: [Database]")
	name := "crdselection/" + o.selection("data").GetName()
	o.kubectl("wait", "--for=condition=Ready", "--timeout=2m", name)
	for _, kind := range []string{"Database", "Server", "Network"} {
		o.put("v1", kind, "first", nil) // at once: Ready means served
		o.awaitReconciled(1, "v1", kind, "first")
		same(t, "the operator's label on "+kind, "platform", o.live(kind).Labels["team"])
	}
	closure := o.crdNames("Database", "Server", "Network")
	status := o.awaitStatus("data", "Served")
	same(t, "status.crds", closure, status.CRDs)
	same(t, "conditions", "map[Ready:True]", fmt.Sprint(status.summary()))
	same(t, "CRDs", closure, o.installed())
	wantText(t, strings.Join(strings.Fields(o.kubectl("get", name)), " "), "CATALOG READY STATUS AGE", o.group+" True 3 of 3 CRDs are served")

	same(t, "writes at rest", nil, o.writesAtRest())
	for _, pod := range o.running() {
		same(t, "warnings", 0, pod.logged(`"type"="Warning"`))
	}
	same(t, "ready and unselected CRDs", []float64{3, 3}, []float64{o.gauge("crdset_install_crds", "ready"), o.gauge("crdset_install_crds", "unselected")})
	if at := o.gauge("crdset_install_last_success_timestamp_seconds"); at < float64(began.Unix()) {
		t.Errorf("the last success is at %v, before the selection", at)
	}

	// The other replica carries on.
	o.leader().stop()
	o.selects("data", "include: [Database, Bucket]")
	o.awaitStatus("data", "Served")
	o.wantController(1, "Bucket")
}

func TestEachSelectionIsResolvedAlone(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.deploy(o.sample(1), followSelections)
	o.selects("one", "include: [Server, Bucket]")
	o.selects("other", "{include: [Queue, Bucket], exclude: [Bucket, Network]}")
	same(t, "one's CRDs", o.crdNames("Server", "Network", "Bucket"), o.awaitStatus("one", "Served").CRDs)
	same(t, "the other's CRDs", o.crdNames("Queue"), o.awaitStatus("other", "Served").CRDs)

	o.selects("one", "include: [Sevrer]")
	status := o.awaitStatus("one", "InvalidSelection")
	wantText(t, strings.ToLower(status.ready().Message), "sevrer", "server")
	same(t, "conditions while a rollout may bring the name", "map[Ready:False Reconciling:True]", fmt.Sprint(status.summary()))
	o.pass(3 * time.Minute)
	testcluster.Eventually(t, "the typo to stall", func() bool {
		return fmt.Sprint(o.awaitStatus("one", "InvalidSelection").summary()) == "map[Ready:False Stalled:True]"
	})
	same(t, "the CRDs that it had before", o.crdNames("Server", "Network", "Bucket"), status.CRDs)
	o.selects("other", "include: [Topic]")
	o.awaitStatus("other", "Served")
	o.resync()
	same(t, "Events on the typo", 1, len(o.awaitEvent(o.selection("one").GetName(), "InvalidSelection")))
	same(t, "log lines on the typo", 1, o.leader().logged("Sevrer"))

	// What it had before is still repaired, even by a new process.
	o.stopAll()
	check(t, o.admin.Delete(t.Context(), o.live("Bucket")))
	o.awaitInstalled("Server", "Network", "Queue", "Topic")
	o.deploy(o.sample(1), followSelections)
	o.wantController(1, "Bucket")

	o.selects("one", "include: [Server]")
	same(t, "conditions", "map[Ready:True]", fmt.Sprint(o.awaitStatus("one", "Served").summary()))
}

func TestTwoOperatorsShareTheClusterAndTheKind(t *testing.T) {
	t.Parallel()
	a, b := newOperator(t), newOperator(t)
	for _, o := range []*operator{a, b} {
		o.deploy(o.sample(1), ctrlinstall.Options{
			Selections: true, PruneAfter: time.Second, Overrides: catalog.Overrides{Labels: map[string]string{"operator": o.group}},
		})
	}
	a.selects("team", "include: [Server]")
	b.selects("team", "include: [Bucket]")
	a.selects("nobodys", "{catalog: nobody, include: [Topic]}")
	same(t, "a's claim", a.crdNames("Server", "Network"), a.awaitStatus("team", "Served").CRDs)
	same(t, "b's claim", b.crdNames("Bucket"), b.awaitStatus("team", "Served").CRDs)
	a.wantController(1, "Server")
	b.wantController(1, "Bucket")
	for _, o := range []*operator{a, b} {
		same(t, "writes at rest", nil, o.writesAtRest())
	}
	a.awaitInstalled("Server", "Network")
	b.awaitInstalled("Bucket")
	wantText(t, a.kubectl("get", "crd", "crdselections.crdset.io", "-o", "jsonpath={.metadata.labels}"), `{"crdset.io/`, `":"crdset"}`)
	same(t, "the status of a selection that nobody serves", "-1 Unknown",
		a.kubectl("get", "crdselection", a.selection("nobodys").GetName(), "-o", "jsonpath={.status.observedGeneration} {.status.conditions[0].status}"))
}

func TestASelectionThatNamesTheNextReleasesKindNeverStalls(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.startOne(o.release(1, []*crd{o.crd("Bucket", 1)}), followSelections)
	o.selects("team", "include: [Bucket, Queue]")
	same(t, "conditions", "map[Ready:False Reconciling:True]", fmt.Sprint(o.awaitStatus("team", "InvalidSelection").summary()))
	o.roll(o.sample(2), followSelections)
	o.awaitStatus("team", "Served")

	// No release can mend this one.
	o.selects("team", "{include: [Server], exclude: [Network]}")
	same(t, "conditions", "map[Ready:False Stalled:True]", fmt.Sprint(o.awaitStatus("team", "InvalidSelection").summary()))
}

func TestSelectionsThatChangeNothingCauseNoWork(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	r := o.sample(1)
	r.addControllers = addNoControllers
	pod := o.startOne(r, followSelections)
	o.selects("team", "include: [Bucket]")
	o.awaitStatus("team", "Served")
	o.resync()

	pod.proxy.Take()
	for i := range 10 {
		o.selects(fmt.Sprint("theirs", i), "{catalog: another, include: [Queue]}")
	}
	o.selects("same", "include: [Bucket]") // the watch brings this one last
	o.awaitStatus("same", "Served")
	var requests []string
	for _, request := range pod.proxy.Take() {
		// Other tests' CRDs make the gate look at discovery, and one of them repairs the kind.
		if strings.Contains(request.Path, "/crdselections/") || strings.Contains(request.Path, "s."+o.group) {
			requests = append(requests, request.Method+" "+request.Path)
		}
	}
	same(t, "requests", []string{"PUT /apis/crdset.io/v1/crdselections/same." + o.group + "/status"}, slices.Compact(requests))
}

func TestTheServerRefusesABadSelection(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.install(release{catalog: selectionKind(t)}, ctrlinstall.Options{})
	o.selects("team", "include: [sql]")
	for spec, want := range map[string]string{
		"catalog: another":    "the catalog cannot change",
		"catalog: 'a b'":      "spec.catalog",
		"include: ['']":       "spec.include",
		"include: sql":        "spec.include",
		"recommendsDepth: -1": "spec.recommendsDepth",
		"overrides: {webhookService: {name: mine}}": "spec.overrides",
	} {
		if err := o.trySelect("team", spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", spec, err, want)
		}
	}
	noCatalog := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"catalog": null}}`))
	if err := o.admin.Patch(t.Context(), o.selection("team"), noCatalog); !apierrors.IsInvalid(err) {
		t.Errorf("without a catalog: %v", err)
	}
}

// BenchmarkSelectionOfFiveCRDs times a CRDSelection from its apply until it is Ready and the
// controllers of its five CRDs have each reconciled an object. Two replicas run.
func BenchmarkSelectionOfFiveCRDs(b *testing.B) {
	o := newOperator(b)
	var (
		crds         []*crd
		dependencies []catalog.Dependency
	)
	kinds := func(round int) (kinds []string) {
		for _, letter := range "ABCDE" {
			kinds = append(kinds, fmt.Sprintf("Kind%d%c", round, letter))
		}
		return kinds
	}
	for round := range b.N {
		for _, kind := range kinds(round) {
			crds = append(crds, o.crd(kind, 1))
		}
		dependencies = append(dependencies, catalog.Dependency{From: kinds(round)[:1], Requires: kinds(round)[1:]})
	}
	o.deploy(o.release(1, crds, dependencies...), followSelections)
	o.selects("none", "include: []")
	o.awaitStatus("none", "Served")

	var untilReady, slowest time.Duration
	b.ResetTimer()
	for round := range b.N {
		began, name := time.Now(), fmt.Sprint("round", round)
		o.selects(name, "include: ["+kinds(round)[0]+"]")
		o.awaitStatus(name, "Served")
		untilReady += time.Since(began)
		for _, kind := range kinds(round) {
			o.put("v1", kind, "first", nil)
		}
		for _, kind := range kinds(round) {
			o.awaitReconciled(1, "v1", kind, "first")
		}
		slowest = max(slowest, time.Since(began))
	}
	b.StopTimer()
	b.ReportMetric(untilReady.Seconds()/float64(b.N), "s-until-Ready/op")
	b.ReportMetric(slowest.Seconds(), "s-slowest")
}

func TestAnInferredRequirementThatIsExcludedStaysOut(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	bucket := o.crd("Bucket", 1)
	testcrd.SpecFields(bucket, 0)["providerConfigRef"] = apiextensionsv1.JSONSchemaProps{
		Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"name": {Type: "string"}},
	}
	o.deploy(o.release(1, []*crd{bucket, o.crd("ProviderConfig", 1)}), followSelections)
	o.selects("team", "{include: [Bucket], exclude: [ProviderConfig]}")
	o.awaitStatus("team", "Served")
	same(t, "CRDs", o.crdNames("Bucket"), o.installed())
	o.selects("team", "include: [Bucket]")
	o.awaitStatus("team", "Served")
	same(t, "CRDs", o.crdNames("Bucket", "ProviderConfig"), o.installed())
}

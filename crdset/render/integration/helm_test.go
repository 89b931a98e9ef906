package integration_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/render"
	"github.com/crdset/go-crdset/internal/input/helmvalues"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func TestHelmKeepsEveryCRDAndObject(t *testing.T) {
	s, group := testshell.New(t, testcluster.SharedKube(t)), testcluster.Group()
	project, server, network := testcrd.New(group, "Project"), testcrd.New(group, "Server"), testcrd.New(group, "Network")
	project.Annotations = map[string]string{"helm.sh/hook": "crd-install", "helm.sh/resource-policy": "delete"}
	renderChart := func() {
		check(t, render.Helm(setOf(t, catalog.Selection{}, []*crd{project, server, network},
			catalog.WithVersion("v1.2.3"),
			catalog.WithGroups(
				catalog.Group{Name: "core", CRDs: []string{"Project"}, Default: true},
				catalog.Group{Name: "sql", CRDs: []string{"Server"}, Condition: "sql.enabled"}),
			catalog.WithDependencies(catalog.Dependency{From: []string{"sql"}, Requires: []string{"Network"}})), s.Path("chart")))
	}
	create := func(c *crd) {
		s.Run(fmt.Sprintf(`kubectl wait --for condition=established crd/%s
			echo '{"apiVersion": "%s/v1", "kind": "%s", "metadata": {"name": "a"}, "spec": {"size": "big"}}' | kubectl create -f -`, c.Name, group, c.Spec.Names.Kind))
	}
	renderChart()
	s.Run("helm lint --strict chart; helm lint --strict chart --set sql.enabled=true; helm install keep ./chart")
	same(t, "after install", []string{project.Name}, slices.Sorted(maps.Keys(liveCRDs(s, "."+group))))
	create(project)

	const description = `Write {{ .Name }} or {{ fail "x" }}.`
	project.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = description
	renderChart()
	s.Run("helm upgrade keep ./chart --set sql.enabled=true")
	same(t, "upgraded description", description, liveCRDs(s, "."+group)[project.Name].Spec.Versions[0].Schema.OpenAPIV3Schema.Description)
	create(server)

	state := fmt.Sprintf(`kubectl get crd/%s crd/%s crd/%s %[1]s/a %[2]s/a -o jsonpath='{range .items[*]}{.metadata.uid} {.metadata.deletionTimestamp} {.spec.size};{end}'`,
		project.Name, server.Name, network.Name)
	want := s.Run(state)
	for _, step := range []string{"helm upgrade keep ./chart --set sql.enabled=false", "helm upgrade keep ./chart --set sql.enabled=true", "helm uninstall keep"} {
		s.Run(step)
		same(t, step, want, s.Run(state))
	}
}

func TestChartAgreesWithResolve(t *testing.T) {
	var crds []*crd
	for _, kind := range []string{"Core", "Alpha", "Beta", "Gamma", "Odd", "Shared", "Extra"} {
		crds = append(crds, testcrd.New("example.com", kind))
	}
	opts := []catalog.Option{
		catalog.WithGroups(
			catalog.Group{Name: "core", CRDs: []string{"Core"}, Default: true},
			catalog.Group{Name: "a", CRDs: []string{"Alpha"}, Condition: "a.enabled, global.all"},
			catalog.Group{Name: "b", CRDs: []string{"Beta"}, Condition: "b.enabled,global.all", Default: true},
			catalog.Group{Name: "no", CRDs: []string{"Gamma"}, Condition: "a"},
			catalog.Group{Name: "1e3", CRDs: []string{"Odd"}, Condition: `on.x-"y"`, Description: "{{ fail 1 }}\nb: {enabled: false}"}),
		catalog.WithDependencies(
			catalog.Dependency{From: []string{"a", "b"}, Requires: []string{"Shared"}},
			catalog.Dependency{From: []string{"a"}, Recommends: []string{"Extra"}}),
	}
	for name, selection := range map[string]catalog.Selection{
		"defaults":   {},
		"nothing":    {NoDefaults: true, NoRecommends: true},
		"named":      {Include: []string{"b"}, Exclude: []string{"Extra"}},
		"own values": {Values: helmvalues.Values{"global": helmvalues.Values{"all": true, "password": "hunter2"}, "on": helmvalues.Values{`x-"y"`: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := testshell.New(t, nil)
			set := setOf(t, selection, crds, opts...)
			check(t, render.Helm(set, s.Path("chart")))
			if strings.Contains(fmt.Sprint(readTree(t, s.Path("chart"))), "hunter2") {
				t.Error("the chart holds a value that is no switch")
			}
			for _, given := range []string{
				`{}`, `{"a": {"enabled": true}, "b": {"enabled": false}}`, `{"global": {"all": true}, "a": {"enabled": false}}`,
				`{"a": true, "b": {"enabled": "false"}, "on": {"x-\"y\"": true}}`, `{"a": [1], "b": {"enabled": null}, "global": {"all": false}}`,
			} {
				more, _, err := helmvalues.ReadFile("values", []byte(given))
				check(t, err)
				changed := set.Selection()
				changed.Values = helmvalues.Merge(changed.Values, more)
				s.Write("values.json", given)
				same(t, given, append([]string{}, setOf(t, changed, crds, opts...).Names()...), crdNames(t, s.Run("helm template x ./chart -f values.json")))
			}
		})
	}
}

func TestGroupThatRequiresAnExcludedCRD(t *testing.T) {
	s := testshell.New(t, nil)
	set := resolve(t, sampleCatalog, catalog.Selection{Exclude: []string{"sql.example.com/Server"}})
	renderAll(t, s, set)
	same(t, "with the group off", set.Names(), crdNames(t, s.Run("helm template x ./chart")))
	s.Fails("helm template x ./chart --set sql.enabled=true", "requires servers.sql.example.com, which is excluded")
	s.Run("test ! -e base/components/sql; test -d base/components/storage; grep -q 'no components/sql' base/kustomization.yaml")
}

// The largest chart that is not refused must install, and fill most of the Secret.
func TestHelmSizeLimitIsHelms(t *testing.T) {
	s, group := testshell.New(t, testcluster.SharedKube(t)), testcluster.Group()
	renderNoise := func(size int) error {
		noise := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
		big := testcrd.New(group, "Big")
		testcrd.SpecFields(big, 0)["size"] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: base64.StdEncoding.EncodeToString(noise)}
		return render.Helm(setOf(t, catalog.Selection{}, []*crd{big},
			catalog.WithGroups(catalog.Group{Name: "big", CRDs: []string{"Big"}, Condition: "big"})), s.Path("chart"))
	}
	const tooMuch = 400_000
	err := renderNoise(tooMuch)
	if !errors.Is(err, render.ErrTooLarge) || !strings.Contains(err.Error(), "a pack without descriptions") {
		t.Fatalf("got %v, want ErrTooLarge with remedies", err)
	}
	if _, err := os.Stat(s.Path("chart")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a refusal made the folder: %v", err)
	}
	kib, err := strconv.Atoi(regexp.MustCompile(`release of (\d+) KiB`).FindStringSubmatch(err.Error())[1])
	check(t, err)
	size := tooMuch * 1024 / kib
	for size > 1000 && renderNoise(size) != nil {
		size -= 1000
	}
	stored, err := strconv.Atoi(strings.TrimSpace(s.Run(`helm install big ./chart --set big=true >&2
		kubectl get secret sh.helm.release.v1.big.v1 -o jsonpath='{.data.release}' | base64 -d | wc -c`)))
	check(t, err)
	if stored < 995<<10 {
		t.Errorf("the largest chart makes a release of %d KiB, so charts that fit are refused", stored>>10)
	}
}

func TestAChartFarAboveTheLimitIsRefusedBeforeAllOfItIsRendered(t *testing.T) {
	var crds []*crd
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 500_000)
	for i := range 6 {
		_, _ = random.Read(noise) // it never fails
		crds = append(crds, testcrd.New("example.com", fmt.Sprint("Big", i)))
		crds[i].Spec.Versions[0].Schema.OpenAPIV3Schema.Description = base64.StdEncoding.EncodeToString(noise)
	}
	if err := render.Helm(setOf(t, everything(), crds), t.TempDir()); !errors.Is(err, render.ErrTooLarge) || !strings.Contains(err.Error(), "the first 4 of its 6 CRDs") {
		t.Errorf("got %v, want ErrTooLarge after four CRDs", err)
	}
}

package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

// documented returns the first script under a heading of the manual.
func documented(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/gitops.md")
	check(t, err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	script, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("the manual has no script under %q", heading)
	}
	return script
}

func TestMovesBetweenHelmAndCrdset(t *testing.T) {
	t.Run("Helm 4", func(t *testing.T) { moveBothWays(t, testshell.New(t, testcluster.FreshKube(t)), "v4.") })
	t.Run("Helm 3", func(t *testing.T) {
		helm := os.Getenv("CRDSET_TEST_HELM3")
		if helm == "" {
			t.Skip("set CRDSET_TEST_HELM3 to the path of Helm 3's program")
		}
		s := testshell.New(t, testcluster.FreshKube(t))
		bin := t.TempDir()
		check(t, os.Symlink(helm, filepath.Join(bin, "helm")))
		s.Env = append(s.Env, "PATH="+bin+":"+s.Run(`printf %s "$PATH"`))
		moveBothWays(t, s, "v3.")
	})
}

func moveBothWays(t *testing.T, s testshell.Shell, helmVersion string) {
	t.Helper()
	if got := s.Run("helm version --short"); !strings.HasPrefix(got, helmVersion) {
		t.Fatalf("Helm's version is %s, want %s…", got, helmVersion)
	}
	check(t, os.CopyFS(s.Path("catalog"), os.DirFS(sampleCatalog)))
	const server = "servers.sql.example.com"
	original := readTree(t, sampleCatalog)["sql.yaml"]
	// A release changes the atomic list of versions and a field outside it: apply treats them differently.
	release := func(shortNames, description string) {
		s.Write("catalog/sql.yaml", strings.NewReplacer(
			"plural: servers", "plural: servers, shortNames: ["+shortNames+"]", "A managed SQL server.", description).Replace(original))
	}
	expect := func(owner, shortNames, description string) {
		t.Helper()
		crds := liveCRDs(s, "")
		for name, live := range crds {
			same(t, "owner of "+name, owner, live.Labels["crdset.io/owner"])
		}
		same(t, "short names", shortNames, strings.Join(crds[server].Spec.Names.ShortNames, ","))
		same(t, "description", description, crds[server].Spec.Versions[0].Schema.OpenAPIV3Schema.Description)
	}
	const (
		identities = `kubectl get crd,` + server + ` -o jsonpath='{range .items[*]}{.metadata.uid} {.metadata.deletionTimestamp} {.spec.storageGiB};{end}'`
		changes    = `kubectl get crd -o jsonpath='{range .items[*]}{.metadata.generation} {.metadata.labels} {.metadata.annotations};{end}'`
		install    = "crdset install -c catalog -f selection.yaml"
		upgrade    = "crdset render helm -c catalog -f selection.yaml --out chart; helm upgrade crds ./chart"
	)

	release("one", "first")
	s.Run(documented(t, "Helm"))
	s.Run(`crdset wait sql.example.com/v1/Server
		echo '{"apiVersion": "sql.example.com/v1", "kind": "Server", "metadata": {"name": "a"}, "spec": {"storageGiB": 7}}' | kubectl create -f -`)
	before := s.Run(identities)
	// The manual's way back to a revision with a kept CRD that the current one lacks.
	s.Run("helm upgrade crds ./chart --set sql.enabled=false; helm upgrade crds ./chart --set sql.enabled=true")

	s.Run(documented(t, "From Helm to crdset"))
	expect("sample-operator", "one", "first")
	same(t, "Helm's releases", "", strings.TrimSpace(s.Run("helm list -q")))
	s.Run("crdset verify -c catalog -f selection.yaml")
	release("", "second")
	s.Run(install + "; crdset verify -c catalog -f selection.yaml")
	expect("sample-operator", "", "second")
	release("two", "third")
	s.Run(install)
	// Without the traces of the first release, the way back is that of CRDs which Helm never had.
	s.Run("kubectl label crd --all app.kubernetes.io/managed-by-; kubectl annotate crd --all meta.helm.sh/release-name- meta.helm.sh/release-namespace-")

	s.Run(documented(t, "From crdset to Helm"))
	expect("", "two", "third")
	release("", "fourth")
	settled := s.Run(changes)
	s.Run(install)
	same(t, "CRDs after an install by crdset", settled, s.Run(changes))
	s.Run(upgrade)
	expect("", "", "fourth")
	// On a CRD that the chart lacks, the last step must fail and take nothing away.
	s.Run("crdset install -c catalog storage.example.com/Bucket")
	_, handOver, _ := strings.Cut(documented(t, "From crdset to Helm"), "--namespace default\n")
	s.Fails(handOver, "is invalid")
	s.Run("crdset verify -c catalog storage.example.com/Bucket; kubectl delete crd buckets.storage.example.com")
	same(t, "CRDs and objects after both moves", before, s.Run(identities))
}

package repocheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

func readmeBlock(t *testing.T, language, holding string) string {
	t.Helper()
	all := blocks(t, readme, language)
	i := slices.IndexFunc(all, func(block string) bool { return strings.Contains(block, holding) })
	if i < 0 {
		t.Fatalf("the README has no %s block with %q", language, holding)
	}
	return all[i]
}

func readmeProgram(t *testing.T) string {
	t.Helper()
	return readmeBlock(t, "go", "package main")
}

// It takes the library from the last commit, and the instructions from the working tree.
func TestUseFromAnotherModule(t *testing.T) {
	if os.Getenv("CRDSET_TEST_OUTSIDE") == "" {
		t.Skip("set CRDSET_TEST_OUTSIDE=1 to run this: it downloads modules, and builds for minutes")
	}
	clone, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	s := withSample(t, testshell.Shell{T: t, Dir: t.TempDir(), Env: append(os.Environ(),
		"CLONE="+clone, "GOBIN="+bin, "GIT_CONFIG_GLOBAL="+filepath.Join(bin, "gitconfig"),
		"KUBECONFIG="+testcluster.Kubeconfig(t, testcluster.FreshKube(t)),
		"PATH="+bin+":"+filepath.Dir(testcluster.Program(t, "kubectl"))+":"+os.Getenv("PATH"), "KUBECACHEDIR="+t.TempDir(),
	)})
	s.Write("main.go", readmeProgram(t))
	// The operator is on the oldest supported modules before it takes crdset, and must stay there.
	const oldest = "k8s.io/api v0.35.0\nk8s.io/apiextensions-apiserver v0.35.0\nk8s.io/apimachinery v0.35.0\nk8s.io/client-go v0.35.0\nsigs.k8s.io/controller-runtime v0.23.0\n"
	s.Write("oldest", oldest)
	create, build, _ := strings.Cut(readmeBlock(t, "bash", "go mod init"), "\n")
	s.Run(readmeBlock(t, "bash", "insteadOf") + create + `
		go get $(tr ' ' @ <oldest)
		` + build + `
		[[ $(crdset --version) == *${COMMIT:0:12}* ]]`)
	if diff := cmp.Diff(oldest, s.Run(`go list -m $(cut -d ' ' -f 1 oldest)`)); diff != "" {
		t.Errorf("crdset raised modules (-before +after):\n%s", diff)
	}

	s.Fails("grep go.etcd.io/etcd/server go.sum", "")

	operator := s.Command("exec ./my-operator --crd-pattern storage >log 2>&1")
	if err := operator.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = operator.Wait() // it is killed when the test ends
		t.Log(read(t, s.Path("log")))
	})
	logged := func(words string) func() bool {
		return func() bool {
			log, _ := os.ReadFile(s.Path("log")) // it may not be there yet
			return strings.Contains(string(log), words)
		}
	}
	testcluster.Eventually(t, "the operator to install storage", func() bool {
		_, _, err := s.Try("crdset verify -c crds.zip storage")
		return err == nil
	})
	s.Fails("kubectl get crd servers.sql.example.com", "NotFound")
	s.Run(`crdset install -c crds.zip sql
		echo '{"apiVersion": "sql.example.com/v1", "kind": "Server", "metadata": {"name": "first"}}' | kubectl create -f -`)
	testcluster.Eventually(t, "the controller to reconcile", logged("reconciling default/first"))
}

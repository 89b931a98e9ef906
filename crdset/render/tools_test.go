package render_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/cli"
	"github.com/crdset/go-crdset/internal/testcluster"
)

const sampleCatalog = "../../examples/quickstart/catalog"

type crd = apiextensionsv1.CustomResourceDefinition

func TestMain(m *testing.M) {
	// Scripts find this program on their PATH as crdset, which saves building the command.
	if filepath.Base(os.Args[0]) == "crdset" {
		os.Exit(cli.Main())
	}
	testcluster.Main(m)
}

// A shell runs the real tools in a scratch folder that is also their home.
type shell struct {
	t      *testing.T
	dir    string
	env    []string
	config *rest.Config
}

// newShell takes a nil config for work that needs no cluster.
func newShell(t *testing.T, config *rest.Config) shell {
	t.Helper()
	dir, bin := t.TempDir(), t.TempDir()
	self, err := os.Executable()
	check(t, err)
	check(t, os.Symlink(self, filepath.Join(bin, "crdset")))
	for _, name := range []string{"kubectl", "helm", "kustomize"} {
		check(t, os.Symlink(testcluster.Program(t, name), filepath.Join(bin, name)))
	}
	kubeconfig := filepath.Join(bin, "no-cluster")
	if config != nil {
		kubeconfig = testcluster.Kubeconfig(t, config)
	}
	return shell{t, dir, []string{"HOME=" + dir, "KUBECONFIG=" + kubeconfig, "PATH=" + bin + ":" + os.Getenv("PATH")}, config}
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) write(name, text string) {
	s.t.Helper()
	check(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	check(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s shell) try(script string) (stdout, stderr string, err error) {
	cmd := exec.CommandContext(s.t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	var out, log bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &out, &log
	err = cmd.Run()
	return out.String(), log.String(), err
}

func (s shell) run(script string) string {
	s.t.Helper()
	stdout, stderr, err := s.try(script)
	if err != nil {
		s.t.Fatalf("%s: %v\n%.2000s\n%.2000s", script, err, stdout, stderr)
	}
	return stdout
}

func (s shell) fails(script, want string) {
	s.t.Helper()
	if _, stderr, err := s.try(script); err == nil || !strings.Contains(stderr, want) {
		s.t.Errorf("%s: got %v, want a failure with %q:\n%.2000s", script, err, want, stderr)
	}
}

// live returns the cluster's CRDs whose names end so.
func (s shell) live(suffix string) map[string]crd {
	s.t.Helper()
	list, err := clientset.NewForConfigOrDie(s.config).ApiextensionsV1().CustomResourceDefinitions().List(s.t.Context(), metav1.ListOptions{})
	check(s.t, err)
	crds := map[string]crd{}
	for _, item := range list.Items {
		if strings.HasSuffix(item.Name, suffix) {
			crds[item.Name] = item
		}
	}
	return crds
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

func resolve(t *testing.T, path string, selection catalog.Selection) *catalog.Set {
	t.Helper()
	cat, err := catalog.LoadPath(path, catalog.WithName("sample-operator"))
	check(t, err)
	set, err := cat.Resolve(selection)
	check(t, err)
	return set
}

func setOf(t *testing.T, selection catalog.Selection, crds []*crd, opts ...catalog.Option) *catalog.Set {
	t.Helper()
	cat, err := catalog.New(crds, append(opts, catalog.WithName("test"))...)
	check(t, err)
	set, err := cat.Resolve(selection)
	check(t, err)
	return set
}

func everything() catalog.Selection { return catalog.Selection{Include: []string{"*"}} }

// decode reads a stream as kubectl does.
func decode[T any](t *testing.T, stream string) (objects []T) {
	t.Helper()
	for document := range strings.SplitSeq("\n"+stream, "\n---\n") {
		data, err := yaml.YAMLToJSON([]byte(document))
		check(t, err)
		if string(data) != "null" {
			var object T
			check(t, kjson.Unmarshal(data, &object))
			objects = append(objects, object)
		}
	}
	return objects
}

// crdNames returns the sorted names of a stream's CRDs, repeats included.
func crdNames(t *testing.T, stream string) []string {
	t.Helper()
	names := []string{}
	for _, object := range decode[metav1.PartialObjectMetadata](t, stream) {
		if object.Kind == "CustomResourceDefinition" {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

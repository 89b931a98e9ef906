package catalog_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/crdset/go-crdset/catalog"
)

// files are a folder's contents, by path.
type files map[string]string

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func (f files) zip(t testing.TB) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		check(t, err)
		_, err = w.Write([]byte(f[name]))
		check(t, err)
	}
	check(t, archive.Close())
	return out.Bytes()
}

// widget is the CRD that tests of files edit. They count on its line numbers.
const widget = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  names:
    kind: Widget
    plural: widgets
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: Größe 📦
        type: object
`

// edit replaces each old text with the new one after it.
func edit(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("edit: no " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// crd returns a document whose plural is the kind with an "s". Spec is its spec's properties, in flow style.
func crd(group, kind string, spec ...string) string {
	plural := strings.ToLower(kind) + "s"
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]s}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[4]s}}}}}}
`, group, kind, plural, strings.Join(spec, ", "))
}

// ref returns a property from which an edge is inferred.
func ref(field, group, kind string) string {
	return fmt.Sprintf("%s: {type: object, properties: {group: {type: string, default: %s}, kind: {type: string, default: %s}, name: {type: string}}}", field, group, kind)
}

// The CRDs of cloud. A server refers to a network and a key, and a key to a ring.
const (
	project  = "projects.core.io"
	server   = "servers.sql.io"
	database = "databases.sql.io"
	network  = "networks.net.io"
	key      = "keys.vault.io"
	ring     = "rings.vault.io"
	machine  = "servers.compute.io"
)

func cloud(config string) files {
	return files{"catalog.yaml": config, "crds.yaml": crd("core.io", "Project") +
		crd("sql.io", "Server", ref("networkRef", "net.io", "Network"), ref("keyRef", "vault.io", "Key")) +
		edit(crd("sql.io", "Database"), "plural:", "shortNames: [dbs], plural:") +
		crd("net.io", "Network") + crd("vault.io", "Key", ref("ringRef", "vault.io", "Ring")) + crd("vault.io", "Ring") +
		crd("compute.io", "Server")}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, want, got T, opts ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(opts, cmpopts.EquateEmpty())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// message returns an error's text, with "/" in paths on every system.
func message(err error) string {
	if err == nil {
		return "no error"
	}
	return strings.ReplaceAll(err.Error(), string(os.PathSeparator), "/")
}

func load(t testing.TB, f files, opts ...catalog.Option) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.Load(f.fs(), opts...)
	check(t, err)
	return cat
}

func resolve(t testing.TB, cat *catalog.Catalog, s catalog.Selection) *catalog.Set {
	t.Helper()
	set, err := cat.Resolve(s)
	check(t, err)
	return set
}

func include(terms ...string) catalog.Selection { return catalog.Selection{Include: terms} }

func selection(t testing.TB, text string) catalog.Selection {
	t.Helper()
	s, err := catalog.ReadSelection("selection.yaml", strings.NewReader(text))
	check(t, err)
	return s
}

func packed(t testing.TB, cat *catalog.Catalog, opts ...catalog.PackOption) []byte {
	t.Helper()
	data, err := cat.Pack(opts...)
	check(t, err)
	return data
}

func open(t testing.TB, data []byte, opts ...catalog.Option) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.Open(data, opts...)
	check(t, err)
	return cat
}

func manifestOf(t testing.TB, set *catalog.Set, name string) catalog.Manifest {
	t.Helper()
	m, err := set.Manifest(name)
	check(t, err)
	return m
}

// sent returns the JSON that a server would get.
func sent(t testing.TB, set *catalog.Set, name string) string {
	t.Helper()
	data, err := manifestOf(t, set, name).JSON()
	check(t, err)
	return string(data)
}

func digests(t testing.TB, cat *catalog.Catalog) map[string]string {
	t.Helper()
	set, out := resolve(t, cat, include("*")), map[string]string{}
	for _, name := range set.Names() {
		out[name] = manifestOf(t, set, name).Digest()
	}
	return out
}

// closures returns what each CRD brings, with the reasons.
func closures(t testing.TB, cat *catalog.Catalog) map[string]map[string]string {
	t.Helper()
	out := map[string]map[string]string{}
	for _, name := range cat.Names() {
		out[name] = reasons(resolve(t, cat, include(name)))
	}
	return out
}

func reasons(set *catalog.Set) map[string]string {
	out := map[string]string{}
	for _, name := range set.Names() {
		out[name] = set.Reason(name)
	}
	return out
}

func lines(findings []catalog.Finding) (out []string) {
	for _, f := range findings {
		out = append(out, fmt.Sprintf("%s %s: %s", f.Severity, f.Code, strings.ReplaceAll(f.String(), string(os.PathSeparator), "/")))
	}
	return out
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

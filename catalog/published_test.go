package catalog_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

func (f files) tar(t testing.TB, more ...*tar.Header) string {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range more {
		check(t, archive.WriteHeader(header))
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name]))}))
		_, err := io.WriteString(archive, f[name])
		check(t, err)
	}
	check(t, archive.Close())
	return out.String()
}

func (f files) tgz(t testing.TB) string {
	t.Helper()
	return gzipped(t, f.tar(t))
}

func gzipped(t testing.TB, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	check(t, err)
	check(t, w.Close())
	return out.String()
}

// chart returns a chart in dir, with the files that every chart has and these.
func chart(dir string, own files) files {
	all := files{
		"Chart.yaml":             "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
		"README.md":              "# Shop\n",
		"values.yaml":            "# Whether to install each CustomResourceDefinition.\ncrds: true\ncrds: false\n",
		"values.schema.json":     `{"type": "object"}`,
		"templates/_helpers.tpl": `{{- define "name" }}shop{{ end }}`,
		"templates/service.yaml": "kind: Service\nmetadata:\n  name: {{ include \"name\" . }}\n",
		"templates/role.yaml":    "{{- if .Values.rbac }}\nkind: ClusterRole\nrules:\n- apiGroups: [apiextensions.k8s.io]\n{{- end }}\n",
	}
	maps.Copy(all, own)
	placed := files{}
	for name, text := range all {
		placed[dir+"/"+name] = text
	}
	return placed
}

func warningsOf(cat *catalog.Catalog) []string {
	return lines(slices.DeleteFunc(cat.Notes(), func(f catalog.Finding) bool { return f.Severity == catalog.Info }))
}

func TestPublishedFormsGiveTheSameCRDsWithNoWarning(t *testing.T) {
	want := digests(t, load(t, files{"a.yaml": widget}))
	shop := chart("shop", files{"crds/a.yaml": widget})
	withSubchart := chart("parent", files{"charts/shop-1.0.0.tgz": shop.tgz(t)})
	for _, tc := range []struct {
		name, path string
		files      files
	}{
		{"a chart's folder", "shop", shop},
		{"a chart's archive", "shop-1.0.0.tgz", files{"shop-1.0.0.tgz": shop.tgz(t)}},
		{"an archive by any name", "download", files{"download": shop.tgz(t)}},
		{"a plain tar", "a.tar", files{"a.tar": shop.tar(t)}},
		{"a subchart's archive", "parent", withSubchart},
		{"an archive in an archive", "p.tgz", files{"p.tgz": withSubchart.tgz(t)}},
		{"an archive that git or tar wrote", "a.tar.gz", files{"a.tar.gz": gzipped(t, files{"./a.yaml": widget, "./._a.yaml": "\x00\x05"}.tar(t,
			&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a commit"}},
			&tar.Header{Typeflag: tar.TypeDir, Name: "./"}))}},
		{"a compressed file", "a.yaml.gz", files{"a.yaml.gz": gzipped(t, widget)}},
		{"a compressed file in a folder", "crds", files{"crds/A.YAML.GZ": gzipped(t, widget)}},
		{"a folder with an old build of itself", "crds", files{
			"crds/a.yaml": widget, "crds/old.tgz": files{"a.yaml": edit(widget, "Größe", "Old")}.tgz(t)}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Chdir(onDisk(t, tc.files, nil))
			cat, err := catalog.LoadPath(tc.path)
			check(t, err)
			equal(t, "digests", want, digests(t, cat))
			equal(t, "warnings", nil, warningsOf(cat))
			if data, ok := tc.files[tc.path]; ok {
				cat, err := catalog.LoadPaths([]string{"-"}, catalog.WithStdin(strings.NewReader(data)))
				check(t, err)
				equal(t, "digests from standard input", want, digests(t, cat))
				equal(t, "digests from Open", want, digests(t, open(t, []byte(data))))
			}
		})
	}
}

func TestALinkInAnArchiveIsReportedAndNotFollowed(t *testing.T) {
	data := files{"a.yaml": widget}.tar(t, &tar.Header{Typeflag: tar.TypeSymlink, Name: "b.yaml", Linkname: "../b.yaml"})
	equal(t, "warnings", []string{"warning skipped: b.yaml: skipped: a link in an archive, or no regular file; put the file itself there"},
		warningsOf(open(t, []byte(data))))
}

func TestInputThatCannotBeReadSaysWhatToDo(t *testing.T) {
	const (
		damaged = "it is damaged or cut short: %s; download or write it again"
		url     = " is a URL, and crdset downloads nothing; load the output of "
	)
	archive := chart("shop", files{"crds/a.yaml": widget}).tgz(t)
	templated := chart("my shop", files{"templates/crd.yaml": "{{- if .Values.crds }}\n" + widget + "{{- end }}\n"})
	f := files{
		"cut.tgz": archive[:len(archive)-4], "half.tgz": archive[:len(archive)-60], "cut.yaml.gz": gzipped(t, widget)[:40],
		"changed.tgz": archive[:len(archive)-8] + "\x00\x00\x00\x00" + archive[len(archive)-4:], "templated.tgz": templated.tgz(t),
	}
	maps.Copy(f, templated)
	t.Chdir(onDisk(t, f, nil))
	for path, want := range map[string]string{
		"cut.tgz":     "cut.tgz: " + fmt.Sprintf(damaged, "unexpected EOF"),
		"half.tgz":    "half.tgz: " + fmt.Sprintf(damaged, "unexpected EOF"),
		"changed.tgz": "changed.tgz: " + fmt.Sprintf(damaged, "gzip: invalid checksum"),
		"cut.yaml.gz": "cut.yaml.gz: " + fmt.Sprintf(damaged, "unexpected EOF"),

		"my shop":       "my shop/templates/crd.yaml:1: " + template + ": `helm template --include-crds 'my shop'`",
		"templated.tgz": "templated.tgz/my shop/templates/crd.yaml:1: " + template + ": `helm template --include-crds templated.tgz`",

		"https://example.com/a.yaml?v=1": "https://example.com/a.yaml?v=1" + url + "`curl -fsSL 'https://example.com/a.yaml?v=1'`",
		"oci://example.com/shop":         "oci://example.com/shop" + url + "`helm template --include-crds oci://example.com/shop`",

		"-": "standard input: no CRD found; check that the command before the pipe prints some, which `helm template` may do only with " +
			`--include-crds (standard input:1: skipped: its kind is "Service", not a CRD)`,
	} {
		_, err := catalog.LoadPath(path, catalog.WithStdin(strings.NewReader("kind: Service\n")))
		equal(t, path, want, message(err))
	}
}

func TestSeveralInputsMakeOneCatalog(t *testing.T) {
	generatedBy := func(version, description string) string {
		return edit(widget, "spec:", "  annotations: {generator: "+version+"}\nspec:", "Größe", description)
	}
	sql, net := crd("sql.io", "Server", ref("networkRef", "net.io", "Network")), crd("net.io", "Network")
	t.Chdir(onDisk(t, files{
		"sql.tgz":           chart("sql", files{"crds/a.yaml": sql, "crds/shared.yaml": generatedBy("v1", "Size")}).tgz(t),
		"same/a.yaml":       net + "---\n" + generatedBy("v1", "Size"),
		"newer/a.yaml":      generatedBy("v2", "The size"),
		"other/a.yaml":      edit(widget, "Namespaced", "Cluster"),
		"one/catalog.yaml":  "name: one\n",
		"one/a.yaml":        net,
		"two/catalog.yaml":  "name: two\n",
		"edges/vendor.yaml": "name: mine\ndependencies: [{from: net.io, requires: example.com}]\n",
		"edges/typo.yaml":   "name: mine\ndependencies: [{from: net.io, requires: exampel.com}]\n",
		"crds.zip":          string(packed(t, load(t, files{"a.yaml": net}))),
	}, nil))
	all := []string{network, server, "widgets.example.com"}
	for _, tc := range []struct {
		name, paths, catalogFile string
		wantName, wantErr        string
		want, wantWarnings       []string
	}{
		{name: "an identical shared CRD", paths: "sql.tgz same", want: []string{network, server}},
		{name: "standard input among them", paths: "sql.tgz - -", want: []string{network, server}},
		{name: "a shared CRD from another generator", paths: "sql.tgz newer", want: []string{server}, wantWarnings: []string{
			"warning skipped: newer/a.yaml:1: skipped: widgets.example.com is taken from sql.tgz/sql/crds/shared.yaml:1, " +
				"which differs only in descriptions, labels or annotations"}},
		{name: "a shared CRD with another spec", paths: "newer other",
			wantErr: "other/a.yaml:1: widgets.example.com is also defined at newer/a.yaml:1, with another spec; use releases"},
		{name: "one catalog.yaml", paths: "sql.tgz one one/catalog.yaml", wantName: "one", want: []string{network, server}},
		{name: "two of them", paths: "one two", wantErr: "one/catalog.yaml and two/catalog.yaml each describe a catalog; write one"},
		{name: "a catalog file that replaces them", paths: "sql.tgz one two", catalogFile: "edges/vendor.yaml", wantName: "mine", want: all},
		{name: "a faulty catalog file", paths: "same", catalogFile: "edges/typo.yaml", wantErr: `edges/typo.yaml:2: "exampel.com" matches nothing`},
		{name: "a missing catalog file", paths: "same", catalogFile: "gone.yaml", wantErr: "open gone.yaml: "},
		{name: "a pack among them", paths: "sql.tgz crds.zip", wantErr: "crds.zip is a pack, which is a whole catalog; load it alone"},
		{name: "a pack and a catalog file", paths: "crds.zip", catalogFile: "edges/vendor.yaml", wantErr: "crds.zip: a pack's groups and edges are fixed"},
		{name: "none", wantErr: "no path was given"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cat, err := catalog.LoadPaths(strings.Fields(tc.paths), catalog.WithCatalogFile(tc.catalogFile), catalog.WithStdin(strings.NewReader(net)))
			if tc.wantErr != "" {
				if !strings.HasPrefix(message(err), tc.wantErr) {
					t.Errorf("got %v, want %s…", err, tc.wantErr)
				}
				return
			}
			check(t, err)
			equal(t, "name", tc.wantName, cat.Name())
			equal(t, "closure", tc.want, resolve(t, cat, include(server)).Names())
			equal(t, "warnings", tc.wantWarnings, warningsOf(cat))
		})
	}
}

func TestProgressCountsEveryCRDOnce(t *testing.T) {
	var got []int
	f := cloud("")
	f["a.yaml"] = widget
	load(t, f, catalog.WithProgress(func(crds int) { got = append(got, crds) }))
	equal(t, "counts", []int{1, 2, 3, 4, 5, 6, 7, 8}, got)
}

func TestNoKustomizePatchIsPassedOverInSilence(t *testing.T) {
	const (
		head           = "resources: [bases/widgets.yaml]\n"
		strategicPatch = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
			"spec: {conversion: {strategy: Webhook}}\n"
		operations = "'[{op: add, path: /spec/conversion, value: {strategy: Webhook}}]'"
		labels     = "'[{op: add, path: /metadata/labels, value: {a: b}}] # not conversion: labels'"
		warning    = "warning unapplied-patch: config/crd/kustomization.yaml: its patches to the CRDs are not applied; load the output of `kustomize build %s`"
		refusal    = "config/crd/kustomization.yaml: it patches in a conversion webhook, without which objects lose fields; load the output of `kustomize build %s`"
	)
	for _, tc := range []struct {
		name, kustomization string
		patchFile           bool
		want                string
	}{
		{"no patches", "", false, ""},
		{"a patch file", "patches: [{path: patches/webhook.yaml}]", true, refusal},
		{"a patch file under the older key", "patchesStrategicMerge: [patches/webhook.yaml]", true, refusal},
		{"a patch file that is not used", "#patches: [{path: patches/webhook.yaml}]", true, ""},
		{"an inline patch", fmt.Sprintf("patches: [{patch: %q}]", strategicPatch), false, refusal},
		{"a JSON patch", "patches: [{target: {kind: CustomResourceDefinition}, patch: " + operations + "}]", false, refusal},
		{"a JSON patch by name", "patchesJson6902: [{target: {name: widgets.example.com}, patch: " + operations + "}]", false, refusal},
		{"a replacement", "replacements: [{targets: [{select: {kind: Custom.*}, fieldPaths: [spec.conversion.webhook]}]}]", false, refusal},
		{"a component's patch", "components: [hook]", false, refusal},
		{"a patch that cannot be read", "patches: [{target: {kind: CustomResourceDefinition}, path: gone.yaml}]", false, refusal},
		{"a patch of labels", "patches: [{target: {kind: CustomResourceDefinition}, patch: " + labels + "}]", false, warning},
		{"a replacement of an annotation", "replacements: [{targets: [{select: {kind: Custom.*}, fieldPaths: [metadata.annotations.a]}]}]", false, warning},
		{"patches to other objects", "patches: [{target: {kind: Deployment}, patch: '[]'}, {target: {name: manager}, patch: '[]'}]", false, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := files{"config/crd/kustomization.yaml": head + tc.kustomization, "config/crd/bases/widgets.yaml": widget}
			if strings.HasPrefix(tc.kustomization, "components") {
				f["config/crd/hook/Kustomization"] = "kind: Component\npatches: [{target: {kind: CustomResourceDefinition}, patch: " + operations + "}]"
			}
			if tc.patchFile {
				f["config/crd/patches/webhook.yaml"] = strategicPatch
			}
			t.Chdir(onDisk(t, f, nil))
			expect := func(build string) {
				t.Helper()
				for _, path := range []string{"config", "config/crd", "config/crd/bases/", "config/crd/bases/widgets.yaml"} {
					cat, err := catalog.LoadPath(path)
					got := message(err)
					if err == nil {
						got = strings.Join(warningsOf(cat), "\n")
					}
					equal(t, path, strings.Replace(tc.want, "%s", build, 1), got)
				}
			}
			expect("config/crd")
			check(t, os.CopyFS("config/default", files{"kustomization.yaml": "namePrefix: shop-\nresources: [../crd]\n"}.fs()))
			expect("config/default")
		})
	}
}

func TestAChartGivesTheNameAndVersionThatNothingElseDoes(t *testing.T) {
	t.Chdir(onDisk(t, files{
		"shop/Chart.yaml": "name: shop\nversion: 1.10.0\nappVersion: 9.0.0\n", "shop/crds/a.yaml": widget,
		"shop/charts/till/Chart.yaml": "name: till\nversion: 2.0.0\n",
		"loose/Chart.yaml":            "name: loose\nversion: 1.10\n", "loose/crds/a.yaml": widget,
		"shop.tgz":  files{"shop/Chart.yaml": "{name: shop, version: 3.0.0}", "shop/crds/a.yaml": widget}.tgz(t),
		"mine.yaml": "name: mine\n",
	}, nil))
	for _, tc := range []struct {
		paths, want string
		option      catalog.Option
	}{
		{"shop", "shop 1.10.0", catalog.WithName("")},
		{"shop.tgz", "shop 3.0.0", catalog.WithName("")},
		{"shop", "shop 4.0.0", catalog.WithVersion("4.0.0")},
		{"shop", "mine 1.10.0", catalog.WithCatalogFile("mine.yaml")},
		{"loose", " ", catalog.WithName("")},
		{"shop loose", " ", catalog.WithName("")},
	} {
		cat, err := catalog.LoadPaths(strings.Fields(tc.paths), tc.option)
		check(t, err)
		equal(t, tc.paths, tc.want, cat.Name()+" "+cat.Version())
	}
}

func TestACallWithNoPathsRefusesStandardInput(t *testing.T) {
	_, err := catalog.Load(cloud("").fs(), catalog.WithStdin(strings.NewReader(widget)))
	equal(t, "error", `WithStdin gives a meaning to a path, and this call takes none; use LoadPath with the path "-"`, message(err))
}

func TestAFaultyKustomizationIsRefusedIfItHasPatches(t *testing.T) {
	for text, refused := range map[string]bool{"resources:\n\t- bases\npatches:\n\t- path: a.yaml": true, "resources:\n\t- bases\n#patches:": false} {
		t.Chdir(onDisk(t, files{"crd/kustomization.yaml": text, "crd/bases/a.yaml": widget}, nil))
		for _, path := range []string{"crd", "crd/bases"} {
			_, err := catalog.LoadPath(path)
			equal(t, path, refused, strings.HasSuffix(message(err), "correct it, since its patches may add a conversion webhook"))
		}
	}
}

package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/internal/input/filetree"
)

// An Option adds to, or replaces, what catalog.yaml says.
type Option func(*options)

type options struct {
	name, version string
	groups        []Group
	dependencies  []Dependency
	noInference   bool
	stdin         io.Reader
	catalogFile   string
	progress      func(crds int)
}

// WithName sets the catalog's name, which owns what it installs. An empty name changes nothing.
func WithName(name string) Option { return func(o *options) { o.name = name } }

// WithVersion sets the catalog's semantic version, which guards against downgrades. An empty
// version changes nothing.
func WithVersion(version string) Option { return func(o *options) { o.version = version } }

// WithGroups declares groups. A pack cannot take it.
func WithGroups(groups ...Group) Option {
	return func(o *options) { o.groups = append(o.groups, groups...) }
}

// WithDependencies declares edges. A pack cannot take it.
func WithDependencies(dependencies ...Dependency) Option {
	return func(o *options) { o.dependencies = append(o.dependencies, dependencies...) }
}

// WithoutInference reads no edges from the schemas. A pack cannot take it.
func WithoutInference() Option { return func(o *options) { o.noInference = true } }

// WithCatalogFile reads the catalog's name, groups and dependencies from the file at path, in
// place of any catalog.yaml among the CRDs. A pack cannot take it.
func WithCatalogFile(path string) Option { return func(o *options) { o.catalogFile = path } }

// WithStdin makes the path "-" stand for what r holds, such as the output of `helm template`.
// Only [LoadPath] and [LoadPaths] take it.
func WithStdin(r io.Reader) Option { return func(o *options) { o.stdin = r } }

// WithProgress has report called after each CRD that is read from a file, with their number so
// far. Calls never overlap, and end before the load returns. Opening a pack makes none.
func WithProgress(report func(crds int)) Option { return func(o *options) { o.progress = report } }

func collect(opts []Option) (o options) {
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Load reads every YAML and JSON file of fsys, and catalog.yaml at its root if there is one.
// If the root holds only a folder, as in an embed.FS, that folder is the root.
// The error lists every faulty file.
func Load(fsys fs.FS, opts ...Option) (*Catalog, error) {
	l := newLoader(opts)
	if err := l.addFolder(folder{fsys: fsys}); err != nil {
		return nil, err
	}
	return l.finish(".")
}

// LoadPath reads a file of CRDs, a folder, a pack, or a zip or tar archive of a folder, such as
// a Helm chart. A file or a tar archive may be compressed with gzip. A chart that is the only input
// gives the catalog its name and version, unless catalog.yaml or an option does.
func LoadPath(path string, opts ...Option) (*Catalog, error) {
	return LoadPaths([]string{path}, opts...)
}

// LoadPaths makes one catalog of several inputs, each of which is what [LoadPath] reads. A pack
// must be the only input, and at most one input may have a catalog.yaml, unless
// [WithCatalogFile] replaces them.
//
// Inputs may repeat a CRD. If the copies differ only in descriptions, labels or annotations, the
// first is used and [Catalog.Notes] says so. Any other difference is an error.
func LoadPaths(paths []string, opts ...Option) (*Catalog, error) {
	if len(paths) == 0 {
		return nil, errors.New("no path was given; " + inputRemedy)
	}
	l := newLoader(opts)
	var origins []string
	var errs []error
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		l.inputs++
		origins, errs = append(origins, l.origin(path)), append(errs, l.addPath(path))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return l.finish(strings.Join(origins, ", "))
}

// Open reads a pack, or a zip or tar archive of a folder. It inflates only a pack's index, so it
// is quick enough for every start of an operator. The caller must not change data afterwards.
func Open(data []byte, opts ...Option) (*Catalog, error) {
	l := newLoader(opts)
	add := l.addZip
	if filetree.IsGzip(data) || filetree.IsTar(data) {
		add = l.addData
	}
	if err := add("", data); err != nil {
		return nil, err
	}
	return l.finish(".")
}

// New makes a catalog of CRD objects. It keeps no reference to them.
func New(crds []*apiextensionsv1.CustomResourceDefinition, opts ...Option) (*Catalog, error) {
	l := newLoader(opts)
	for i, crd := range crds {
		if crd == nil {
			return nil, fmt.Errorf("crds[%d] is nil; leave it out", i)
		}
		withType := *crd
		withType.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		data, err := json.Marshal(&withType)
		if err != nil {
			return nil, fmt.Errorf("crds[%d]: %w", i, err)
		}
		l.addFile(fmt.Sprintf("crds[%d]", i), data)
		l.files[i].origin = "" // the objects are one input
	}
	return l.finish("")
}

package catalog

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/crdset/go-crdset/internal/input/filetree"
)

// maxSubchartDepth bounds the nesting of chart archives.
const maxSubchartDepth = 8

// folder is a tree of files: a folder on disk, an archive or an fs.FS.
type folder struct {
	fsys fs.FS
	// origin is put before a file's name in messages.
	origin    string
	isArchive bool
	// For the archive of a subchart: the chart that holds it, and how many archives are around it.
	parentChart string
	depth       int

	filetree.Listing
	charts map[string]bool // the folders that hold a Chart.yaml
}

func (f folder) label(name string) string { return filepath.Join(f.origin, filepath.FromSlash(name)) }

// chartDirs returns the folders of the charts that hold a file, outermost first.
func (f folder) chartDirs(name string) (dirs []string) {
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		if f.charts[dir] {
			dirs = append(dirs, dir)
		}
	}
	slices.Reverse(dirs)
	return dirs
}

// chartOf returns what `helm template` takes to render a file, and the folder of the file's own
// chart. Outside any chart, they are "" and the root.
func (f folder) chartOf(name string) (chart, dir string) {
	dirs := f.chartDirs(name)
	switch {
	case len(dirs) == 0:
		return "", "."
	case f.isArchive:
		return cmp.Or(f.parentChart, f.origin, "CHART"), dirs[len(dirs)-1]
	}
	return f.label(dirs[0]), dirs[len(dirs)-1]
}

func (l *loader) addFolder(f folder) (err error) {
	f.Listing, err = filetree.List(f.fsys)
	if err != nil {
		return fmt.Errorf("reading the catalog %s: %w", f.label("."), err)
	}
	f.charts = map[string]bool{}
	for _, name := range f.Files {
		if path.Base(name) == "Chart.yaml" {
			f.charts[path.Dir(name)] = true
		}
	}
	names := slices.DeleteFunc(slices.Clone(f.Files), f.isConfig)
	for _, name := range f.Others {
		if isCompressedDataName(name) {
			names = append(names, name)
		}
	}
	files := l.parseAll(f, names)
	l.files = append(l.files, checkKustomizations(f, names, files))
	l.files = append(l.files, files...)
	l.addConfigs(f)
	if f.charts[f.Root] && f.depth == 0 {
		l.addChart(f)
	}
	for _, name := range f.Others {
		if !isCompressedDataName(name) {
			l.addOther(f, name)
		}
	}
	return nil
}

func (f folder) isConfig(name string) bool {
	return path.Dir(name) == f.Root && isConfigName(path.Base(name))
}

func isCompressedDataName(name string) bool {
	inner, compressed := strings.CutSuffix(strings.ToLower(name), ".gz")
	return compressed && filetree.HasDataExtension(inner)
}

// parseAll returns a result for each name.
func (l *loader) parseAll(f folder, names []string) []parsedFile {
	files := make([]parsedFile, len(names))
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		// Files are read here, since an fs.FS need not be safe to share.
		data, err := filetree.Read(f.fsys, name, f.label(name))
		if err == nil && filetree.IsGzip(data) {
			data, err = l.unpacker.Gunzip(f.label(name), data)
		}
		if err != nil {
			files[i].errs = []error{err}
			continue
		}
		chart, chartDir := f.chartOf(name)
		pending := &rawFile{f.label(name), data, chart}
		parsers.Go(func() error {
			raw := *pending
			pending.data = nil // so that the bytes can be freed once they are decoded
			files[i] = l.parse(raw)
			files[i].origin = f.label(chartDir)
			return nil
		})
	}
	_ = parsers.Wait() // faults are in files
	return files
}

func (l *loader) fail(err error) { l.files = append(l.files, parsedFile{errs: []error{err}}) }

func (l *loader) addConfigs(f folder) {
	found := ""
	for _, name := range f.Files {
		switch label := f.label(name); {
		case !f.isConfig(name):
		case f.depth > 0:
			l.files = append(l.files, skippedFile(label, "a subchart's catalog settings do not count"))
		case l.catalogFile != "":
			l.files = append(l.files, skippedFile(label, "the catalog's settings are read from "+l.catalogFile))
		case found != "":
			l.fail(fmt.Errorf("%s and %s are both here; keep one", found, label))
		default:
			found = label
			l.addConfig(f, name)
		}
	}
}

func (l *loader) addConfig(f folder, name string) {
	data, err := filetree.Read(f.fsys, name, f.label(name))
	if err != nil {
		l.fail(err)
		return
	}
	cfg, err := readConfig(f.label(name), data)
	if err != nil {
		l.fail(err)
		return
	}
	if !slices.ContainsFunc(l.configs, func(other config) bool { return other.file == cfg.file }) {
		l.configs = append(l.configs, cfg)
	}
}

// addOther reads the archive of a subchart, and reports any other file. Other archives are left
// alone, since a folder often holds old builds of itself.
func (l *loader) addOther(f folder, name string) {
	lower := strings.ToLower(name)
	switch {
	case filetree.HasDataExtension(name):
		l.files = append(l.files, parsedFile{notes: []Finding{newFinding(Warning, RuleSkipped, f.label(name),
			"skipped: a link in an archive, or no regular file; put the file itself there")}})
	case !strings.HasSuffix(lower, ".tgz") && !strings.HasSuffix(lower, ".tar.gz"):
		l.files = append(l.files, skippedFile(f.label(name), "not a .yaml, .yml or .json file"))
	default:
		chart, chartDir := f.chartOf(name)
		if chart == "" || path.Dir(name) != path.Join(chartDir, "charts") {
			l.files = append(l.files, skippedFile(f.label(name), "an archive is read only as an input of its own, or as a subchart"))
		} else if err := l.addSubchart(f, name, chart); err != nil {
			l.fail(err)
		}
	}
}

func (l *loader) addSubchart(f folder, name, chart string) error {
	if f.depth == maxSubchartDepth {
		return fmt.Errorf("%s: chart archives are nested more than %d deep; unpack them", f.label(name), maxSubchartDepth)
	}
	data, err := filetree.Read(f.fsys, name, f.label(name))
	if err != nil {
		return err
	}
	archive, err := l.unpacker.Tar(data)
	if err != nil {
		return inFile(f.label(name), err)
	}
	return l.addFolder(folder{fsys: archive, origin: f.label(name), isArchive: true, parentChart: chart, depth: f.depth + 1})
}

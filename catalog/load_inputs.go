package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/crdset/go-crdset/internal/input/filetree"
	"github.com/crdset/go-crdset/internal/input/pack"
	"github.com/crdset/go-crdset/internal/input/yamlread"
)

const (
	stdinPath   = "-"
	stdinName   = "standard input"
	inputRemedy = "give a file, folder or zip of CRDs, or a pack"
)

// loader gathers the inputs of one catalog. Its add methods return the faults that keep an input
// from being read at all. Those of single files are in files.
type loader struct {
	options
	inputs   int // the number of paths
	unpacker filetree.Unpacker

	files   []parsedFile
	configs []config
	charts  []chart
	packs   []openedPack

	progressLock sync.Mutex
	crdsRead     int
}

type openedPack struct {
	*Catalog
	path string
}

func newLoader(opts []Option) *loader { return &loader{options: collect(opts)} }

func (l *loader) isStdin(path string) bool { return path == stdinPath && l.stdin != nil }

// origin is what messages call an input.
func (l *loader) origin(path string) string {
	if l.isStdin(path) {
		return stdinName
	}
	return filepath.Clean(path)
}

func (l *loader) addPath(path string) error {
	l.unpacker = filetree.Unpacker{}
	if l.isStdin(path) {
		data, err := yamlread.ReadAll(stdinName, l.stdin)
		if err != nil {
			return err
		}
		return l.addData(stdinName, data)
	}
	f, err := os.Open(path)
	if err != nil {
		return openError(path, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		l.checkKustomizationsAbove(path)
		return l.addFolder(folder{fsys: os.DirFS(path), origin: path})
	}
	data, err := yamlread.ReadAll(path, f)
	if err != nil {
		return err
	}
	if isConfigName(filepath.Base(path)) && len(new(loader).parse(rawFile{name: path, data: data}).crds) == 0 {
		return l.addPath(filepath.Dir(path))
	}
	l.checkKustomizationsAbove(path)
	return l.addData(path, data)
}

var urlScheme = regexp.MustCompile(`^[a-zA-Z][-+a-zA-Z0-9]+://`)

func openError(path string, err error) error {
	const refusal = "%s is a URL, and crdset downloads nothing; load the output of `%s`"
	switch scheme := strings.ToLower(urlScheme.FindString(path)); {
	case path == stdinPath:
		return fmt.Errorf("%w; to read standard input, pass it with catalog.WithStdin", err)
	case scheme == "":
		return fmt.Errorf("%w; %s", err, inputRemedy)
	case scheme == "oci://":
		return yamlread.NeedsTool(fmt.Errorf(refusal, path, commandLine("helm template --include-crds", path)))
	default:
		return yamlread.NeedsTool(fmt.Errorf(refusal, path, commandLine("curl -fsSL", path)))
	}
}

var plainShellWord = regexp.MustCompile(`^[-\w./:@%+=,]+$`)

// commandLine returns a tool and its argument, quoted for a shell.
func commandLine(tool, argument string) string {
	if !plainShellWord.MatchString(argument) {
		argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
	return tool + " " + argument
}

// addData reads a file that is a whole input. Its content says what it is.
func (l *loader) addData(name string, data []byte) (err error) {
	switch {
	case filetree.IsZip(data), filepath.Ext(name) == ".zip":
		return l.addZip(name, data)
	case filetree.IsTar(data):
		return l.addTar(name, data)
	case filetree.IsGzip(data):
		data, err = l.unpacker.Gunzip(name, data)
		if err != nil {
			return err
		}
	}
	l.addFile(name, data)
	return nil
}

func (l *loader) addFile(name string, data []byte) {
	file := l.parse(rawFile{name: name, data: data})
	file.origin = name
	for _, where := range file.patches {
		file.errs = append(file.errs, patchError(where, "FOLDER"))
	}
	l.files = append(l.files, file)
}

func (l *loader) addTar(name string, data []byte) error {
	archive, err := l.unpacker.Tar(data)
	if err != nil {
		return inFile(name, err)
	}
	return l.addFolder(folder{fsys: archive, origin: name, isArchive: true})
}

func (l *loader) addZip(name string, data []byte) error {
	archive, err := l.unpacker.Zip(data)
	switch {
	case errors.Is(err, filetree.ErrNotZip), err != nil && pack.Recognise(data):
		return inFile(name, pack.Damaged(err))
	case err != nil:
		return inFile(name, err)
	case !pack.Is(archive):
		return l.addFolder(folder{fsys: archive, origin: name, isArchive: true})
	case l.catalogFile != "":
		return inFile(name, fmt.Errorf("a pack's groups and edges are fixed, so %s cannot change them; load the files that it was made from", l.catalogFile))
	}
	c, err := openPack(archive, data, l.options)
	if err != nil {
		return inFile(name, err)
	}
	l.packs = append(l.packs, openedPack{c, name})
	return nil
}

func inFile(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// finish makes the catalog. Origin names the inputs in messages.
func (l *loader) finish(origin string) (*Catalog, error) {
	switch {
	case l.stdin != nil && l.inputs == 0:
		return nil, errors.New("WithStdin gives a meaning to a path, and this call takes none; use LoadPath with the path \"-\"")
	case len(l.packs) == 1 && l.inputs <= 1:
		return l.packs[0].Catalog, nil
	case len(l.packs) > 0:
		return nil, fmt.Errorf("%s is a pack, which is a whole catalog; load it alone, or load the files that it was made from", l.packs[0].path)
	}
	cfg, err := l.config()
	if err != nil {
		l.fail(err)
	}
	if len(l.charts) == 1 && l.inputs <= 1 {
		cfg.defaultTo(l.charts[0])
	}
	return build(origin, cfg, l.files, l.options)
}

func (l *loader) config() (config, error) {
	if l.catalogFile != "" {
		return readCatalogFile(l.catalogFile)
	}
	switch len(l.configs) {
	case 0:
		return config{}, nil
	case 1:
		return l.configs[0], nil
	}
	return config{}, fmt.Errorf("%s and %s each describe a catalog; write one catalog file for all the inputs, and name it as the one to use",
		l.configs[0].file, l.configs[1].file)
}

func readCatalogFile(path string) (config, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config{}, fmt.Errorf("%w; give the path of a catalog.yaml", err)
	}
	if err != nil {
		return config{}, err
	}
	defer f.Close()
	data, err := yamlread.ReadAll(path, f)
	if err != nil {
		return config{}, err
	}
	return readConfig(path, data)
}

// countCRD reports progress. Files are parsed in parallel.
func (l *loader) countCRD() {
	if l.progress == nil {
		return
	}
	l.progressLock.Lock()
	defer l.progressLock.Unlock()
	l.crdsRead++
	l.progress(l.crdsRead)
}

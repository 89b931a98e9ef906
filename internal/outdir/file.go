package outdir

import (
	"bytes"
	"path/filepath"
	"strings"
)

// Header is the first line of a generated YAML file.
const Header = "# Written by crdset render. To change this file, render again.\n"

// WriteFile writes one file in one step. It replaces only a file that is empty or starts with
// [Header], and otherwise returns [ErrForeign].
func WriteFile(path string, data []byte) error {
	// The user named this very path, so a link is theirs to follow.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer f.Close()
	name := filepath.Base(path)
	old, _, err := f.read(name)
	if err != nil {
		return err
	}
	if len(old) > 0 && !bytes.HasPrefix(old, []byte(strings.TrimSpace(Header))) {
		return f.obstacle(name, "was not written by crdset; delete it, or write to another file")
	}
	return f.replace(name, data)
}

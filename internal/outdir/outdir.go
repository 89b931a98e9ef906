// Package outdir keeps generated files in a folder that may hold other people's files too.
// It does not guard against two writers at once.
package outdir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ErrForeign means that writing would replace or remove something that Write did not make.
var ErrForeign = errors.New("the folder holds someone else's work")

// Files maps slash-separated paths to contents.
type Files map[string]Content

// Content makes a file's bytes, and the same ones each time. Write calls it once to plan and
// again to write, so that only one file is in memory at a time.
type Content func() ([]byte, error)

// Bytes returns a Content that is made already.
func Bytes(data []byte) Content { return func() ([]byte, error) { return data, nil } }

// Write makes dir hold these files, and removes those of an earlier Write that are not among
// them. It checks everything first: after [ErrForeign], nothing has changed.
func Write(dir string, files Files) error {
	if dir == "" {
		return errors.New("no folder to write to; name one")
	}
	wanted := record{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !isInside(name) {
			return fmt.Errorf("%q is not a path inside %s", name, dir)
		}
		data, err := files[name]()
		if err != nil {
			return err
		}
		wanted.add(name, digest(data))
	}
	f, err := open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	c, err := f.plan(wanted)
	if err != nil {
		return err
	}
	if err := f.apply(c, files); err != nil {
		return fmt.Errorf("writing to %s: %w; correct that and run again, which finishes the job", dir, err)
	}
	return nil
}

// Written calls visit with each file that an earlier Write left in dir. It passes over what cannot
// be read, which the next Write reports.
func Written(dir string, visit func(name string, data []byte)) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	f := folder{root}
	stored, _, _ := f.read(RecordName)
	listed, _ := parseRecord(stored)
	for name := range listed {
		if data, exists, err := f.read(name); exists && err == nil {
			visit(name, data)
		}
	}
}

type folder struct{ *os.Root }

func open(dir string) (folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return folder{}, fmt.Errorf("%w; name a folder that can be written", err)
	}
	root, err := os.OpenRoot(dir)
	return folder{root}, err
}

// A change is what one Write has to do.
type change struct {
	write, remove  []string
	during, after  record
	recordIsStored bool
}

func (f folder) plan(after record) (change, error) {
	stored, _, err := f.read(RecordName)
	if err != nil {
		return change{}, f.refuse(err)
	}
	before, err := parseRecord(stored)
	if err != nil {
		return change{}, f.refuse(f.obstacle(RecordName, fmt.Sprintf("is damaged (%v); restore it, or write to an empty folder", err)))
	}
	c := change{during: maps.Clone(before), after: after}
	for name, sums := range after {
		c.during.add(name, sums[0])
	}
	c.recordIsStored = bytes.Equal(stored, c.after.bytes())
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(c.during)) {
		wanted := after[name] != nil
		have, exists, err := f.read(name)
		sum := digest(have)
		isWanted := slices.Contains(after[name], sum)
		switch {
		case !wanted && errors.As(err, new(obstacle)): // the generated file is gone, and what took its place stays
		case err != nil:
			faults = append(faults, err)
		case exists && isWanted && !bytes.Contains(have, []byte("\r\n")):
		case exists && before[name] == nil && !isWanted:
			faults = append(faults, f.obstacle(name, "was not written by crdset; move it away, or write to another folder"))
		case exists && !slices.Contains(c.during[name], sum):
			faults = append(faults, f.obstacle(name, "was edited after crdset wrote it; move the edit to a file of your own, and delete this one"))
		case wanted:
			c.write = append(c.write, name)
		case exists:
			c.remove = append(c.remove, name)
		}
	}
	// One link in the way of many files is one fault.
	return c, f.refuse(slices.CompactFunc(faults, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// read follows no link, even one that stays inside the folder: crdset did not write its target.
func (f folder) read(name string) (data []byte, exists bool, err error) {
	for end := range len(name) + 1 {
		last := end == len(name)
		if !last && name[end] != '/' {
			continue
		}
		switch info, err := f.Lstat(name[:end]); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, false, nil
		case err != nil:
			return nil, false, err
		case info.Mode()&fs.ModeSymlink != 0:
			return nil, false, f.obstacle(name[:end], "is a link; remove it, or write to another folder")
		case last && !info.Mode().IsRegular(), !last && !info.IsDir():
			return nil, false, f.obstacle(name[:end], "is in the way; move it away, or write to another folder")
		}
	}
	data, err = f.ReadFile(name)
	return data, true, err
}

// An obstacle is a path that crdset must not change, with the reason and the remedy.
type obstacle string

func (o obstacle) Error() string        { return string(o) }
func (o obstacle) Is(target error) bool { return target == ErrForeign }

func (f folder) obstacle(name, why string) error {
	return obstacle(filepath.Join(f.Name(), name) + " " + why)
}

func (f folder) refuse(faults ...error) error {
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was written to %s:\n%w", f.Name(), errors.Join(faults...))
}

func (f folder) apply(c change, files Files) error {
	if c.recordIsStored && len(c.write) == 0 {
		return nil
	}
	if err := f.replace(RecordName, c.during.bytes()); err != nil {
		return err
	}
	// Removal comes first: where case is ignored, a stale name may be a new one too.
	for _, name := range c.remove {
		if err := f.Remove(name); err != nil {
			return err
		}
		// Remove refuses a folder that holds anything.
		for dir := path.Dir(name); dir != "." && f.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, listed := slices.BinarySearch(c.write, name); !listed {
			if _, err := f.Lstat(name); err == nil {
				continue
			}
		}
		data, err := files[name]()
		if err != nil {
			return err
		}
		if err := f.replace(name, data); err != nil {
			return err
		}
	}
	return f.replace(RecordName, c.after.bytes())
}

// replace never leaves half a file, which the next Write would take for someone's edit.
func (f folder) replace(name string, data []byte) error {
	if err := f.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	temporary := path.Join(path.Dir(name), ".crdset-"+rand.Text())
	err := f.WriteFile(temporary, data, 0o666)
	if err == nil {
		err = f.Rename(temporary, name)
	}
	if err != nil {
		_ = f.Remove(temporary) // the first error is the one to report
	}
	return err
}

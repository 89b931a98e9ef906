// Package yamlread reads YAML and JSON files as people save them, and writes them as
// canonical JSON.
//
// Parsing is left to go.yaml.in/yaml/v3 and encoding/json. This package adds the limits, the
// remedies in errors, and the writer on which digests depend.
//
// YAML alone cannot say whether `off` is a word or a boolean, so conversion is directed by
// the Go type that the document describes. Nothing is dropped for being unknown to that
// type, and no integer passes through a float.
package yamlread

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input, far above any real CRD set.
const (
	// MaxFileSize bounds one file.
	MaxFileSize = 256 << 20
	// maxDepth bounds the nesting of mappings and lists.
	maxDepth = 200
	// maxAliasBytes bounds what YAML aliases may add to one file.
	maxAliasBytes = 16 << 20
	// To one document, aliases may add aliasAllowance values, and aliasFactor more for each that
	// the file has written out. A value of a few bytes can be a schema, which takes kilobytes to lint.
	aliasAllowance = 15_000
	aliasFactor    = 10
)

// Error is a fault at a place in a file.
type Error struct {
	File    string
	Line    int // 0 if the fault has no one line
	Message string
}

func (e *Error) Error() string { return Place(e.File, e.Line) + ": " + e.Message }

// ErrNeedsTool marks an input that another tool must fetch or render first. The error's message
// has that tool's command line.
var ErrNeedsTool = errors.New("the input needs another tool")

// NeedsTool adds [ErrNeedsTool] to an error, and nothing to its message.
func NeedsTool(err error) error { return toolError{err} }

type toolError struct{ error }

func (e toolError) Unwrap() []error { return []error{e.error, ErrNeedsTool} }

// Place writes a file and a line as editors do.
func Place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

func errorf(file string, line int, format string, args ...any) error {
	return &Error{file, line, fmt.Sprintf(format, args...)}
}

// ReadAll reads a file's bytes, up to MaxFileSize. A file that knows it is larger is not read.
func ReadAll(file string, r io.Reader) ([]byte, error) {
	var data bytes.Buffer
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil {
			if err := CheckSize(file, info.Size()); err != nil {
				return nil, err
			}
			data.Grow(int(max(0, info.Size())) + bytes.MinRead)
		}
	}
	if _, err := data.ReadFrom(io.LimitReader(r, MaxFileSize+1)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return data.Bytes(), CheckSize(file, int64(data.Len()))
}

// CheckSize refuses a file that is larger than MaxFileSize.
func CheckSize(file string, size int64) error {
	if size > MaxFileSize {
		return errorf(file, 0, "the file is larger than %d MiB; split it", MaxFileSize>>20)
	}
	return nil
}

// A File is a file's text, and how to read it.
type File struct {
	Name string
	// Text is UTF-8, with LF line ends and no byte-order marks.
	Text []byte
	// OnRepeatedKey, if set, makes the last of a mapping's repeated keys count, and is told of
	// each value that is lost. Otherwise a key that is repeated with another value is an error.
	OnRepeatedKey func(warning string)
	// Wanted, if set, tells from an object's apiVersion and kind whether the caller needs the rest.
	// If not, the object may repeat keys below its top level, and a large one may be yielded with
	// nothing but those two fields.
	Wanted func(Document) bool
}

// NewFile decodes a file's bytes, which are UTF-8, or UTF-16 with a byte-order mark.
// It keeps no reference to them.
func NewFile(name string, data []byte) (File, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return File{}, fmt.Errorf("reading %s: %w", name, err)
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	// Files joined with cat keep their marks, at the start of a line.
	const mark = "\uFEFF"
	if bytes.Contains(text, []byte(mark)) {
		text = bytes.ReplaceAll(bytes.TrimLeft(text, mark), []byte("\n"+mark), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return File{}, errorf(name, number, "the text is not UTF-8, nor UTF-16 with a byte-order mark; save the file as UTF-8")
		}
	}
	return File{Name: name, Text: text}, nil
}

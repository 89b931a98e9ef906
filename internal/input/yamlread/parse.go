package yamlread

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"

	"go.yaml.in/yaml/v3"
)

var (
	// The parser wants "---" after "...", and refuses the directive of the YAML version that it reads.
	documentEnd   = regexp.MustCompile(`(?m)^\.\.\.[ \t]*(?:#.*)?\n((?:[ \t]*(?:#.*)?\n)*(?:%|---))?`)
	yamlDirective = regexp.MustCompile(`(?m)^%YAML +1\.2`)
)

// Document is one value of a file. Its aliases and merge keys are resolved, its keys are
// sorted, and none repeats.
type Document struct {
	File string
	node *yaml.Node
	// APIVersion and Kind are empty where the document has none.
	APIVersion, Kind string
}

// Documents yields the documents that are not empty. It stops after an error.
func (f File) Documents() iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		resolver := f.newResolver()
		for node, err := range f.nodes() {
			if err == nil {
				err = resolver.document(node)
			}
			if err != nil {
				yield(Document{}, explainTemplate(err, f.Text))
				return
			}
			if !isNull(node) && !yield(newDocument(f.Name, node), nil) {
				return
			}
		}
	}
}

// Documents is [File.Documents] for a file's bytes.
func Documents(name string, data []byte) iter.Seq2[Document, error] {
	return fromBytes(name, data, File.Documents)
}

// Objects is [File.Objects] for a file's bytes.
func Objects(name string, data []byte) iter.Seq2[Document, error] {
	return fromBytes(name, data, File.Objects)
}

func fromBytes(name string, data []byte, read func(File) iter.Seq2[Document, error]) iter.Seq2[Document, error] {
	f, err := NewFile(name, data)
	if err != nil {
		return func(yield func(Document, error) bool) { yield(Document{}, err) }
	}
	return read(f)
}

func newDocument(file string, node *yaml.Node) Document {
	d := Document{File: file, node: node}
	d.APIVersion, d.Kind = d.Scalar("apiVersion"), d.Scalar("kind")
	return d
}

// Scalar returns the text at a path of keys, or "".
func (d Document) Scalar(path ...string) string {
	node := d.at(path)
	if node == nil || isNull(node) {
		return ""
	}
	return node.Value
}

func (d Document) at(path []string) *yaml.Node {
	node := d.node
	for _, key := range path {
		node = field(node, key)
	}
	return node
}

// Line returns the line of the last key of the path that exists, or else of the document.
func (d Document) Line(path ...string) int {
	node, line := d.node, d.node.Line
	for _, key := range path {
		i := keyIndex(node, key)
		if i < 0 {
			break
		}
		node, line = node.Content[i+1], node.Content[i].Line
	}
	return line
}

// ItemLine returns the line of an item of the list at a key, or else of the key.
func (d Document) ItemLine(key string, i int) int {
	if list := field(d.node, key); list != nil && list.Kind == yaml.SequenceNode && i < len(list.Content) {
		return list.Content[i].Line
	}
	return d.Line(key)
}

func keyIndex(node *yaml.Node, key string) int {
	if node != nil && node.Kind == yaml.MappingNode {
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

func field(node *yaml.Node, key string) *yaml.Node {
	if i := keyIndex(node, key); i >= 0 {
		return node.Content[i+1]
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func (f File) nodes() iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if in := f.asJSON(); in != nil {
			for in.More() {
				if !yield(in.value(), nil) {
					return
				}
			}
			return
		}
		decoder := yaml.NewDecoder(bytes.NewReader(plainMarkers(f.Text)))
		for {
			var document yaml.Node
			switch err := decoder.Decode(&document); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, syntaxError(f.Name, f.Text, err))
				return
			case !yield(document.Content[0], nil):
				return
			}
		}
	}
}

// plainMarkers rewrites the markers of YAML 1.2 that the parser refuses. Lines keep their numbers.
func plainMarkers(text []byte) []byte {
	if bytes.Contains(text, []byte("%YAML")) {
		text = yamlDirective.ReplaceAll(text, []byte("%YAML 1.1"))
	}
	if !bytes.HasPrefix(text, []byte("...")) && !bytes.Contains(text, []byte("\n...")) {
		return text
	}
	return documentEnd.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[len(match)-1] != '\n' {
			return match
		}
		return []byte("---\n")
	})
}

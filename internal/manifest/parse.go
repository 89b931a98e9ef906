package manifest

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// TemplateRemedy ends the message about an unrendered template.
const TemplateRemedy = "this is an unrendered Helm template; render it with `helm template` and use the output"

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// An action that opens a line or a value, where text in a description seldom has one.
	templateAction = regexp.MustCompile(`(?m)^[ \t]*(?:- )?(?:[\w./-]+: +)?\{\{`)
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

// Documents yields the documents of a file that are not empty. It stops after an error.
func Documents(file string, data []byte) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		text, err := Text(file, data)
		if err != nil {
			yield(Document{}, err)
			return
		}
		resolver := resolver{file: file, anchors: map[*yaml.Node]extent{}}
		for node, err := range nodes(file, text) {
			if err == nil {
				_, err = resolver.resolve(node, 0)
			}
			if err != nil {
				yield(Document{}, explainTemplate(err, text))
				return
			}
			if !isNull(node) && !yield(newDocument(file, node), nil) {
				return
			}
		}
	}
}

// Objects is Documents with every List, and every bare list, replaced by its items.
func Objects(file string, data []byte) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		for d, err := range Documents(file, data) {
			if err != nil {
				yield(d, err)
			} else if !d.flatten(yield) {
				return
			}
		}
	}
}

func (d Document) flatten(yield func(Document, error) bool) bool {
	items := d.node
	itemKind, isList := strings.CutSuffix(d.Kind, "List")
	if isList {
		items = field(d.node, "items")
	}
	if items == nil || items.Kind != yaml.SequenceNode {
		return yield(d, nil)
	}
	for _, node := range items.Content {
		item := newDocument(d.File, node)
		if item.Kind == "" && itemKind != "" { // the API's typed lists leave these out
			item.APIVersion, item.Kind = d.APIVersion, itemKind
		}
		if !item.flatten(yield) {
			return false
		}
	}
	return true
}

func newDocument(file string, node *yaml.Node) Document {
	d := Document{File: file, node: node}
	d.APIVersion, d.Kind = d.Scalar("apiVersion"), d.Scalar("kind")
	return d
}

// Scalar returns the text at a path of keys, or "".
func (d Document) Scalar(path ...string) string {
	node := d.node
	for _, key := range path {
		node = field(node, key)
	}
	if node == nil || isNull(node) {
		return ""
	}
	return node.Value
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

func nodes(file string, text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if values, ok := parseJSON(text); ok {
			for _, node := range values {
				if !yield(node, nil) {
					return
				}
			}
			return
		}
		decoder := yaml.NewDecoder(bytes.NewReader(plainMarkers(text)))
		for {
			var document yaml.Node
			switch err := decoder.Decode(&document); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, syntaxError(file, text, err))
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
	if !bytes.Contains(text, []byte("\n...")) {
		return text
	}
	return documentEnd.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[len(match)-1] != '\n' {
			return match
		}
		return []byte("---\n")
	})
}

func syntaxError(file string, text []byte, err error) error {
	line, message := 0, err.Error()
	if m := yamlErrorLine.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = message[len(m[0]):]
	}
	remedy := "check the indentation and the quotes here and just below"
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(file, line)
	case strings.Contains(message, "unknown anchor"), strings.Contains(message, "alphabetic or numeric"):
		remedy = `put quotes around a value that starts with "*" or "&"`
	case bytes.Contains(text, []byte("\n\t")):
		remedy = "indent with spaces, not tabs"
	case bytes.Contains(text, []byte("\n\u00a0")):
		remedy = "indent with plain spaces, not no-break spaces"
	case bytes.Contains(text, []byte("\n<<<<<<< ")):
		remedy = "resolve the merge conflict"
	}
	return errorf(file, line, "not valid YAML or JSON: %s; %s", message, remedy)
}

func explainTemplate(err error, text []byte) error {
	var fault *Error
	if !errors.As(err, &fault) || !strings.HasPrefix(fault.Message, "not valid YAML") {
		return err
	}
	// Braces far from the fault are more likely text in a description.
	const near = 3
	for _, at := range templateAction.FindAllIndex(text, 100) {
		line := 1 + bytes.Count(text[:at[0]], []byte("\n"))
		if fault.Line == 0 || line >= fault.Line-near && line <= fault.Line+near || HasHelmAction(text[at[0]:min(len(text), at[1]+200)]) {
			return errorf(fault.File, line, TemplateRemedy)
		}
	}
	return err
}

var helmAction = regexp.MustCompile(`\{\{[^}]*(\.Values|\.Release|\.Chart|\binclude |\btemplate )`)

// HasHelmAction reports whether text holds a template action that only Helm could fill in.
func HasHelmAction(text []byte) bool { return helmAction.Match(text) }

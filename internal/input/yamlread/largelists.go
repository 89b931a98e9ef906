package yamlread

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// LargeSize is the size from which a text is worth not parsing all at once. Its tree takes from
// five to a hundred times as much memory.
const LargeSize = 256 << 10

// readJSONList reads a file that is one list, an item at a time, or one object that is not wanted.
// It returns false if the file is anything else.
func (r *objectReader) readJSONList(in *jsonReader) bool {
	var header struct{ APIVersion, Kind string }
	isBare := bytes.TrimSpace(r.Text)[0] == '[' && json.Valid(r.Text)
	if !isBare && json.Unmarshal(r.Text, &header) != nil {
		return false
	}
	root := in.token()
	if isBare {
		r.readJSONItems(in, Document{})
		return true
	}
	list := newDocument(r.Name, withDefault(withDefault(root, "apiVersion", header.APIVersion), "kind", header.Kind))
	if !list.isList() {
		if r.Wanted == nil || r.Wanted(list) {
			return false
		}
		r.flatten(list, nil)
		return true
	}
	isRead := false
	for in.More() {
		key, value := in.token(), in.token()
		if key.Value != "items" || value.Kind != yaml.SequenceNode {
			in.fill(value)
		} else if isRead = true; !r.readJSONItems(in, list) {
			break
		}
	}
	return isRead
}

func (r *objectReader) readJSONItems(in *jsonReader, list Document) bool {
	for in.More() {
		if !r.flatten(r.resolveItem(list, in.value())) {
			return false
		}
	}
	in.token() // the closing bracket
	return true
}

// readYAMLList reads a List as `kubectl get -o yaml` prints it, cutting it at the lines that open
// its items. It returns false if the file is anything else, or if a piece does not parse alone,
// as when items share an anchor. The file must then be parsed whole.
func (r *objectReader) readYAMLList() bool {
	const key = "\nitems:\n"
	before, after, found := bytes.Cut(r.Text, []byte(key))
	if !found {
		return false
	}
	items, rest := cutItems(after)
	line := lineAt(r.Text, len(before)+1)
	node, ok := onlyNode(slices.Concat(before, []byte(key), rest))
	if !ok || len(items) == 0 {
		return false
	}
	list, err := r.resolveItem(Document{}, node)
	if err != nil || !list.isList() || list.Line("items") != line || !isNull(field(list.node, "items")) {
		return false
	}
	for _, text := range items {
		node, ok := onlyNode(text)
		if !ok || node.Kind != yaml.SequenceNode || len(node.Content) != 1 {
			return false
		}
		shiftLines(node, line)
		line += bytes.Count(text, []byte("\n"))
		item, err := r.resolveItem(list, node.Content[0])
		if err != nil {
			return false
		}
		if !r.flatten(item, nil) {
			break
		}
	}
	return true
}

// cutItems returns the text of each item of the block list that opens text, and what follows it.
func cutItems(text []byte) (items [][]byte, rest []byte) {
	dash := []byte(strings.Repeat(" ", len(text)-len(bytes.TrimLeft(text, " "))) + "- ")
	if !bytes.HasPrefix(text, dash) {
		return nil, text
	}
	start, end := 0, 0
	for line := range bytes.Lines(text) {
		opensItem := bytes.HasPrefix(line, dash)
		if !opensItem && strings.IndexByte(" #\n", line[0]) < 0 {
			break
		}
		if opensItem && end > start {
			items, start = append(items, text[start:end]), end
		}
		end += len(line)
	}
	return append(items, text[start:end]), text[end:]
}

// onlyNode parses a text that must be one valid document.
func onlyNode(text []byte) (only *yaml.Node, ok bool) {
	for node, err := range (File{Text: text}).nodes() {
		if err != nil || only != nil {
			return nil, false
		}
		only = node
	}
	return only, only != nil
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

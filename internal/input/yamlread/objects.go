package yamlread

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Objects is Documents with every List, and every bare list, replaced by its items. The items of
// a large list are parsed one at a time.
func (f File) Objects() iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		r := objectReader{File: f, yield: yield}
		if len(f.Text) >= LargeSize {
			if in := f.asJSON(); in != nil && r.readJSONList(in) || in == nil && r.readYAMLList() {
				return
			}
		}
		r.skip = r.yielded
		for d, err := range f.Documents() {
			if !r.flatten(d, err) {
				return
			}
		}
	}
}

// objectReader's methods return false when there is nothing more to yield.
type objectReader struct {
	File
	yield func(Document, error) bool
	// A second attempt at a file passes over the objects that the first one yielded.
	yielded, skip int
}

func (r *objectReader) flatten(d Document, err error) bool {
	if err != nil {
		r.yield(Document{}, err)
		return false
	}
	items := d.node
	if d.isList() {
		items = field(d.node, "items")
	}
	if items == nil || items.Kind != yaml.SequenceNode && (!d.isList() || !isNull(items)) {
		r.yielded++
		r.skip--
		return r.skip >= 0 || r.yield(d, nil)
	}
	for _, node := range items.Content {
		if !r.flatten(r.item(d, node), nil) {
			return false
		}
	}
	return true
}

func (d Document) isList() bool { return strings.HasSuffix(d.Kind, "List") }

// item adds the apiVersion and kind that the API's typed lists leave out of their items.
func (r *objectReader) item(list Document, node *yaml.Node) Document {
	if kind := strings.TrimSuffix(list.Kind, "List"); kind != "" {
		node = withDefault(withDefault(node, "apiVersion", list.APIVersion), "kind", kind)
	}
	return newDocument(r.Name, node)
}

func (r *objectReader) resolveItem(list Document, node *yaml.Node) (Document, error) {
	if err := r.newResolver().document(node); err != nil {
		return Document{}, err
	}
	return r.item(list, node), nil
}

// withDefault returns a mapping that has the key. It copies, since an alias may share the node.
func withDefault(mapping *yaml.Node, key, value string) *yaml.Node {
	if mapping.Kind != yaml.MappingNode || field(mapping, key) != nil {
		return mapping
	}
	i := 0
	for i < len(mapping.Content) && mapping.Content[i].Value < key {
		i += 2
	}
	word := func(text string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: mapping.Line}
	}
	copied := *mapping
	copied.Content = slices.Insert(slices.Clone(mapping.Content), i, word(key), word(value))
	return &copied
}

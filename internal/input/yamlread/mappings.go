package yamlread

import (
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Has reports whether there is a value other than null at a path of keys.
func (d Document) Has(path ...string) bool {
	node := d.at(path)
	return node != nil && !isNull(node)
}

// Mappings yields every mapping inside the document, at any depth, but for those under the
// top-level keys in except.
func (d Document) Mappings(except ...string) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		var visit func(node *yaml.Node) bool
		visit = func(node *yaml.Node) bool {
			if node.Kind == yaml.MappingNode && !yield(newDocument(d.File, node)) {
				return false
			}
			return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !visit(child) })
		}
		if d.node.Kind != yaml.MappingNode {
			return
		}
		for entry := range slices.Chunk(d.node.Content, 2) {
			if !slices.Contains(except, entry[0].Value) && !visit(entry[1]) {
				return
			}
		}
	}
}

// Items returns the items of the list at a path of keys.
func (d Document) Items(path ...string) (items []Document) {
	if list := d.at(path); list != nil && list.Kind == yaml.SequenceNode {
		for _, node := range list.Content {
			items = append(items, newDocument(d.File, node))
		}
	}
	return items
}

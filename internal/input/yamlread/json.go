package yamlread

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// JSON is left to encoding/json, since the YAML parser refuses some of it: surrogate pairs, very
// long keys, and values that follow each other as jq prints them.

// A jsonReader turns the tokens of valid JSON into the YAML parser's nodes.
type jsonReader struct {
	*json.Decoder
	File
	// line is that of the byte at offset.
	offset, line int
}

// asJSON returns nil unless the text is an object or an array, and then only more values.
func (f File) asJSON() *jsonReader {
	if start := bytes.TrimSpace(f.Text); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil
	}
	if !json.Valid(f.Text) {
		for values := json.NewDecoder(bytes.NewReader(f.Text)); len(bytes.TrimSpace(f.Text[values.InputOffset():])) > 0; {
			if values.Decode(new(json.RawMessage)) != nil {
				return nil
			}
		}
	}
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(f.Text)), File: f, line: 1}
	r.UseNumber()
	return r
}

// token returns the next token as a scalar, or as an empty mapping or list.
func (r *jsonReader) token() *yaml.Node {
	token, _ := r.Token() // the text is valid
	end := int(r.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.Text[r.offset:end], []byte("\n")), end
	node := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle, Tag: "!!null", Line: r.line}
	switch token := token.(type) {
	case string:
		node.Tag, node.Value = "!!str", token
	case bool:
		node.Tag, node.Value = "!!bool", fmt.Sprint(token)
	case json.Number:
		node.Tag, node.Value = "!!float", string(token)
	case json.Delim:
		node.Kind, node.Tag = yaml.SequenceNode, ""
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
	}
	return node
}

// value returns the next value. The decoder has found its depth to be within its own limit.
func (r *jsonReader) value() *yaml.Node { return r.fill(r.token()) }

// fill reads the rest of the value that a token opened.
func (r *jsonReader) fill(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.ScalarNode {
		for r.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.Token() // the closing bracket
	}
	return node
}

package definition

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A node is a JSON value in an outline. The zero node stands for one that is absent.
//
// Every run reads and changes the outline of every CRD, even if it then writes nothing. So nodes
// are immutable, a change copies only the objects on its path, and values are not decoded.
type node struct {
	key string
	// fields is not nil for an object, and is sorted by key.
	fields []node
	// raw is the JSON of any other value.
	raw []byte
}

func parseOutline(data []byte) node {
	compact := bytes.NewBuffer(make([]byte, 0, len(data)))
	if json.Compact(compact, data) != nil {
		return node{}
	}
	root, _ := cutNode(compact.Bytes(), make([]node, 0, 24))
	return root
}

// cutNode splits off the value that opens valid, compact JSON. It gathers an object's fields in
// the spare capacity of scratch, to allocate them once.
func cutNode(data []byte, scratch []node) (n node, rest []byte) {
	if data[0] != '{' {
		n.raw, rest = cutValue(data)
		return n, rest
	}
	for rest = data[1:]; rest[0] != '}'; rest = bytes.TrimPrefix(rest, []byte(",")) {
		var key, field node
		key.raw, rest = cutValue(rest)
		field, rest = cutNode(rest[1:], scratch[len(scratch):])
		field.key = key.text()
		scratch = append(scratch, field)
	}
	slices.SortFunc(scratch, byKey)
	return node{fields: append(make([]node, 0, len(scratch)), scratch...)}, rest[1:]
}

func cutValue(data []byte) (value, rest []byte) {
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case depth == 0 && (c == ',' || c == ':' || c == '}'):
			return data[:i], data[i:]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return data, nil
}

func byKey(a, b node) int { return strings.Compare(a.key, b.key) }

func stringNode(text string) node { return node{raw: appendQuoted(make([]byte, 0, len(text)+2), text)} }

func (n node) isObject() bool { return n.fields != nil }

// isSet reports whether the value is there, and not null.
func (n node) isSet() bool { return n.isObject() || n.raw != nil && string(n.raw) != "null" }

// text returns a string's value, and "" for any other node.
func (n node) text() string {
	if len(n.raw) > 0 && n.raw[0] == '"' && bytes.IndexByte(n.raw, '\\') < 0 {
		return string(n.raw[1 : len(n.raw)-1])
	}
	return unquote(n.raw)
}

func unquote(raw []byte) string {
	if len(raw) == 0 {
		return ""
	}
	var text string
	_ = json.Unmarshal(raw, &text) // any other value leaves it empty
	return text
}

func (n node) at(path ...string) node {
	for _, key := range path {
		fields := n.fields
		n = node{}
		for i := range fields {
			if fields[i].key == key {
				n = fields[i]
				break
			}
		}
	}
	return n
}

// with returns the object with a value at a path, and with the objects that lead there.
func (n node) with(value node, path ...string) node {
	if len(path) > 1 {
		value = n.at(path[0]).with(value, path[1:]...)
	}
	value.key = path[0]
	i, found := slices.BinarySearchFunc(n.fields, value, byKey)
	rest := n.fields[i:]
	if found {
		rest = rest[1:]
	}
	return node{key: n.key, fields: slices.Concat(n.fields[:i], []node{value}, rest)}
}

// withText is with for a string. An empty one changes nothing.
func (n node) withText(text string, path ...string) node {
	if text == "" {
		return n
	}
	return n.with(stringNode(text), path...)
}

// without returns the object without the fields that drop accepts.
func (n node) without(drop func(field node) bool) node {
	if slices.ContainsFunc(n.fields, drop) {
		n.fields = slices.DeleteFunc(slices.Clone(n.fields), drop)
	}
	return n
}

func (n node) withoutKey(key string) node {
	return n.without(func(field node) bool { return field.key == key })
}

// appendJSON writes the bytes that encode writes for the same value. Digests depend on that.
func (n node) appendJSON(out []byte) []byte {
	if !n.isObject() {
		return append(out, n.raw...)
	}
	return append(n.appendFields(out), '}')
}

// appendFields writes an object but for its closing brace.
func (n node) appendFields(out []byte) []byte {
	out = append(out, '{')
	for i, field := range n.fields {
		if i > 0 {
			out = append(out, ',')
		}
		out = field.appendJSON(append(appendQuoted(out, field.key), ':'))
	}
	return out
}

func appendQuoted(out []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := encode(text) // any string can be encoded
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

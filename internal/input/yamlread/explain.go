package yamlread

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// TemplateRemedy ends the message about an unrendered template.
const TemplateRemedy = "this is an unrendered Helm template; render it with `helm template` and use the output"

const noBreakRemedy = "replace the no-break spaces, which come with text copied from a web page, by plain ones"

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '([-\w]+)'`)
	control       = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\x{fffe}\x{ffff}]`)
	noBreakSyntax = regexp.MustCompile(`(?m)^ *(?:-|(?:- +)?[\w./-]+:)?\x{a0}`)
	jsonComment   = regexp.MustCompile(`(?ms)\A(?:\s*[{[].*?^)?[ \t]*(/[/*])`)
	// An action that opens a line or a value, where text in a description seldom has one.
	templateAction = regexp.MustCompile(`(?m)^[ \t]*(?:- )?(?:[\w./-]+: +)?\{\{`)
)

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func syntaxError(file string, text []byte, err error) error {
	line, message := 0, err.Error()
	if m := yamlErrorLine.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = message[len(m[0]):]
	}
	// The parser gives no number for the first line, nor for an alias or a control character.
	line = max(line, 1)
	if m := unknownAnchor.FindStringSubmatch(message); m != nil {
		alias := regexp.MustCompile(`(?m)(?:^[ \t]*|[-:][ \t]+|[,[][ \t]*)\*` + m[1] + `(?:[^-\w]|$)`)
		if at := alias.FindIndex(text); at != nil {
			line = lineAt(text, at[0])
		}
	}
	remedy := "check the indentation and the quotes here and just below"
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(file, line)
	case strings.Contains(message, "control characters") && control.Match(text):
		at := control.FindIndex(text)[0]
		character, _ := utf8.DecodeRune(text[at:])
		line, remedy = lineAt(text, at), fmt.Sprintf("remove the character %U", character)
	case strings.Contains(message, "unknown anchor"), strings.Contains(message, "alphabetic or numeric"):
		remedy = `put quotes around a value that starts with "*" or "&"`
	case jsonComment.Match(text):
		line, remedy = lineAt(text, jsonComment.FindSubmatchIndex(text)[2]), "remove the comments, which JSON does not allow"
	case bytes.Contains(text, []byte("\n\t")):
		remedy = "indent with spaces, not tabs"
	case noBreakSyntax.Match(text):
		line, remedy = lineAt(text, noBreakSyntax.FindIndex(text)[0]), noBreakRemedy
	case bytes.HasPrefix(text, []byte("```")), bytes.Contains(text, []byte("\n```")):
		remedy = "remove the lines of ``` that Markdown puts around code"
	case bytes.Contains(text, []byte("\n<<<<<<< ")):
		remedy = "resolve the merge conflict"
	}
	return errorf(file, line, "not valid YAML or JSON: %s; %s", message, remedy)
}

// checkSpaces refuses valid YAML whose structure a no-break space has changed: it has become
// part of a key, or has turned the lines under a key into one text.
func checkSpaces(file string, key, value *yaml.Node) error {
	opensLine := []*yaml.Node{key}
	if value.Line > key.Line {
		opensLine = append(opensLine, value)
	}
	for _, node := range opensLine {
		if node.Style == 0 && strings.Contains(node.Value, "\u00a0") && noBreakSyntax.MatchString(node.Value) {
			return errorf(file, node.Line, "%.60q is read as plain text; %s", node.Value, noBreakRemedy)
		}
	}
	return nil
}

func explainTemplate(err error, text []byte) error {
	var fault *Error
	if !errors.As(err, &fault) || !strings.HasPrefix(fault.Message, "not valid YAML") {
		return err
	}
	// Braces far from the fault are more likely text in a description.
	const near = 3
	for _, at := range templateAction.FindAllIndex(text, 100) {
		line := lineAt(text, at[0])
		if line >= fault.Line-near && line <= fault.Line+near || HasHelmAction(text[at[0]:min(len(text), at[1]+200)]) {
			return errorf(fault.File, line, TemplateRemedy)
		}
	}
	return err
}

var helmAction = regexp.MustCompile(`\{\{[^}]*(\.Values|\.Release|\.Chart|\binclude |\btemplate )`)

// HasHelmAction reports whether text holds a template action that only Helm could fill in.
func HasHelmAction(text []byte) bool { return helmAction.Match(text) }

// HelmActionLine returns the line of the first such action under a key, or 0.
func (d Document) HelmActionLine(path ...string) int { return helmActionLine(d.at(path)) }

func helmActionLine(node *yaml.Node) int {
	if node == nil {
		return 0
	}
	if helmAction.MatchString(node.Value) {
		return node.Line
	}
	for _, child := range node.Content {
		if line := helmActionLine(child); line > 0 {
			return line
		}
	}
	return 0
}

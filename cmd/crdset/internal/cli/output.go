package cli

import (
	"cmp"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/width"
)

// output is standard output or standard error. On a terminal, text is fitted to the window and
// coloured. In a pipe or a file text is plain, and each row stays one line, for grep.
type output struct {
	w io.Writer
	// columns is nil if w is not a terminal. It is asked each time, since a window can be resized.
	columns func() int
	colour  bool
	// err is the first failed write, so that a full disk is not a success.
	err error
}

func newOutput(w io.Writer) *output {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return newTerminal(w, func() int {
			columns, _, _ := term.GetSize(int(file.Fd())) // 0 if unknown
			return cmp.Or(columns, 80)
		})
	}
	return &output{w: w}
}

func newTerminal(w io.Writer, columns func() int) *output {
	if os.Getenv("TERM") == "dumb" {
		return &output{w: w}
	}
	// The old Windows console sets neither variable, and would print the codes as text.
	knowsColour := os.Getenv("TERM") != "" || os.Getenv("WT_SESSION") != ""
	return &output{w: w, columns: columns, colour: knowsColour && os.Getenv("NO_COLOR") == ""}
}

func stdout(cmd *cobra.Command) *output { return cmd.OutOrStdout().(*output) }

func stderr(cmd *cobra.Command) *output { return cmd.ErrOrStderr().(*output) }

func (o *output) Write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	if o.err == nil {
		o.err = err
	}
	return n, err
}

func (o *output) isTerminal() bool { return o.columns != nil }

// width is the longest line that does not wrap.
func (o *output) width() int {
	if !o.isTerminal() {
		return math.MaxInt32
	}
	return o.columns()
}

// fitted returns an output that wraps long text in a pipe or a file too, since people read logs.
func (o *output) fitted() *output {
	if o.isTerminal() {
		return o
	}
	return &output{w: o, columns: func() int { return summaryWidth }}
}

// style is a terminal's code for how text looks.
type style string

const (
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// styleOf gives a severity, an action or a state the same colour wherever it is printed.
func styleOf(word string) style {
	switch word {
	case "error", "blocking", "blocked", "failed", "delete":
		return red
	case "warning", "update", "rewrite", "skipped", "external", "newer", "orphaned", "unknown":
		return yellow
	case "create", "done":
		return green
	case "hint":
		return cyan
	}
	return ""
}

func (o *output) paint(s style, text string) string {
	if !o.colour || s == "" || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// line prints text that is already plain, and may be painted.
func (o *output) line(text string) {
	_, _ = io.WriteString(o, strings.TrimRight(text, " ")+"\n") // Run reports a failed write
}

// paragraph prints text at an indent. Lines that it wraps into are indented further.
func (o *output) paragraph(indent int, text string) { o.message(indent, "", text) }

// message is a paragraph that starts with a label, such as "warning".
func (o *output) message(indent int, label, text string) {
	if label != "" {
		text = label + ": " + text
	}
	const hanging = 2
	for i, line := range wrap(plain(text), o.width()-indent, o.width()-indent-hanging) {
		if i > 0 {
			line = spaces(hanging) + line
		} else if rest, ok := strings.CutPrefix(line, label); ok {
			line = o.paint(styleOf(label), label) + rest
		}
		o.line(spaces(indent) + line)
	}
}

// remark is a message whose clauses, such as a cause and its remedy, each start a line unless all fit in one.
func (o *output) remark(indent int, label, text string) {
	if indent+cells(label+": "+text) > o.width() {
		text = strings.ReplaceAll(text, "; ", ";\n")
	}
	first, rest, _ := strings.Cut(text, "\n")
	o.message(indent, label, first)
	for clause := range strings.Lines(rest) {
		o.paragraph(indent+2, strings.TrimSpace(clause))
	}
}

// wrap breaks text at spaces, into a first line and further lines of these widths. It never
// breaks a word or a `command`, so that those can be copied.
func wrap(text string, first, further int) (lines []string) {
	if cells(text) <= first {
		return []string{text}
	}
	line, room := "", first
	for _, word := range words(text) {
		if line != "" && cells(line)+1+cells(word) > room {
			lines, line, room = append(lines, line), "", further
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return append(lines, line)
}

func words(text string) (list []string) {
	paired, quoted := strings.Count(text, "`")%2 == 0, false
	for word := range strings.FieldsSeq(text) {
		if quoted {
			list[len(list)-1] += " " + word
		} else {
			list = append(list, word)
		}
		quoted = paired && quoted != (strings.Count(word, "`")%2 == 1)
	}
	return list
}

// cells returns how many columns of a terminal the text takes.
func cells(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

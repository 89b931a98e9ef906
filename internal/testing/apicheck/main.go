// Command apicheck holds a release to its promise: a name that the released manual shows is not
// removed or changed unless the changelog says so. Run it through .ci/api.
//
// It reads the export data of the ordinary build, so it compiles nothing that the tests do not.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const recordFile = ".ci/api-released.tsv"

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "check":
		err = check(".")
	case len(args) == 2 && args[0] == "record":
		err = record(args[1], ".")
	default:
		err = errors.New("usage: .ci/api check, or .ci/api record CHECKOUT")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// record writes down, in the checkout root, the names that the manual of a released checkout shows.
func record(released, root string) error {
	names, err := exported(released)
	if err != nil {
		return err
	}
	pages, _ := filepath.Glob(filepath.Join(released, "docs", "*.md")) // a bad pattern finds no page
	shown, err := namesInCode(append(pages, filepath.Join(released, "README.md"))...)
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if shown[lastPart(name)] {
			fmt.Fprintf(&out, "%s\t%s\n", name, names[name])
		}
	}
	return os.WriteFile(filepath.Join(root, recordFile), []byte(out.String()), 0o644)
}

func check(root string) error {
	released, err := os.ReadFile(filepath.Join(root, recordFile))
	if err != nil {
		return err
	}
	names, err := exported(root)
	if err != nil {
		return err
	}
	logged, err := namesInCode(filepath.Join(root, "CHANGELOG.md"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	var breaks []string
	for line := range strings.Lines(string(released)) {
		name, was, _ := strings.Cut(strings.TrimSpace(line), "\t")
		parent := name[:max(0, strings.LastIndex(name, "."))]
		switch is, exists := names[name]; {
		case is == was || logged[lastPart(name)]:
		case exists:
			breaks = append(breaks, fmt.Sprintf("%s was %s, and is %s", name, was, is))
		case strings.Contains(parent, ".") && names[parent] == "" && logged[lastPart(parent)]: // it went with its type
		default:
			breaks = append(breaks, name+" is gone")
		}
	}
	if len(breaks) > 0 {
		return fmt.Errorf("%s\nthe released manual shows these names; restore each, or name it in CHANGELOG.md, in backticks, with its upgrade step",
			strings.Join(breaks, "\n"))
	}
	return nil
}

func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }

var (
	code = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```|`([^`]*)`")
	word = regexp.MustCompile(`\b[A-Z]\w*`)
)

// namesInCode returns the capitalized words in the Go blocks and the backticks of Markdown files.
func namesInCode(files ...string) (map[string]bool, error) {
	names := map[string]bool{}
	for _, file := range files {
		page, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range code.FindAllStringSubmatch(string(page), -1) {
			text := match[3]
			if match[1] == "go" {
				text = match[2]
			}
			for _, name := range word.FindAllString(text, -1) {
				names[name] = true
			}
		}
	}
	return names, nil
}
